// What the vacuums of each table add up to since the server's start. There is room for a fixed
// number of tables; once it runs out, a new one replaces one whose vacuums have cost little.
//
// Locking: one LWLock covers it all.
#pragma once

#include <cstddef>
#include <optional>

#include "parvac/monitor/records.hpp"
#include "parvac/pg/memory.hpp"

namespace parvac::monitor
{

extern const pg::SharedRegion tables_region;

inline constexpr std::size_t table_capacity = 16384;

struct TableTotals {
    TableIdentity identity; // as of its last vacuum
    model::Outcome last_outcome = model::Outcome::completed;
    std::int32_t unfinished_in_a_row = 0;
    std::int64_t vacuums = 0;
    std::int64_t cost = 0;
    std::int64_t wal_bytes = 0;
    std::int64_t rows_removed = 0;
    model::Duration elapsed{};
};

// Raises no error.
void add_to_table_totals(const RunRecord &run);

// A copy of what a place below table_capacity holds. A table keeps its place until it is replaced.
std::optional<TableTotals> table_totals_at(std::size_t place);

} // namespace parvac::monitor
