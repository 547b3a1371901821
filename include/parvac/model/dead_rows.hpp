// What became of a table's dead rows in a vacuum.
//
// The server keeps its own counts private, so they are pieced together. It writes the dead rows
// that it left into the cumulative statistics, and every row that it removes from a table with
// indexes is handed to those, unless a HOT update had replaced it. For the rest there is only the
// fall of the statistics' count, which lags behind the sessions that write.
#pragma once

#include <cstdint>
#include <optional>

namespace parvac::model
{

struct TableCounts {
    std::int64_t live = 0;
    std::int64_t dead = 0;
    std::int64_t ever_died = 0; // by an update or a delete
    std::int64_t ever_hot_updated = 0;
};

struct DeadItems {
    std::int64_t in_passes = 0; // handed to the indexes
    // At most so many more were found; empty if that is not known.
    std::optional<std::int64_t> elsewhere;
};

struct DeadRows {
    std::int64_t removed = 0;
    std::int64_t left = 0;
    // Most of the rows that were dead at the start had to stay, and they are enough to matter.
    bool held_back = false;
};

DeadRows dead_rows_of(const TableCounts &before, const TableCounts &after, const DeadItems &items,
                      bool due_for_dead_rows);

} // namespace parvac::model
