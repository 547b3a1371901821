// What the vacuums of each table add up to since the server's start. There is room for a fixed
// number of tables; once it runs out, a new one replaces one whose vacuums have cost little.
//
// Locking: one LWLock covers it all.
#pragma once

#include <cstddef>
#include <optional>

#include "parvac/model/patience.hpp"
#include "parvac/model/urgency.hpp"
#include "parvac/monitor/records.hpp"
#include "parvac/pg/memory.hpp"

namespace parvac::monitor
{

extern const pg::SharedRegion tables_region;

inline constexpr std::size_t table_capacity = 16384;

// A shared catalog's database is InvalidOid.
struct TableKey {
    Oid database = InvalidOid;
    Oid relid = InvalidOid;

    static TableKey of(Relation table)
    {
        return {table->rd_rel->relisshared ? InvalidOid : MyDatabaseId, RelationGetRelid(table)};
    }
};

// What the next vacuum of a table, and the queue, can learn from those that finished.
struct TableHistory {
    model::RunKind last_kind = model::RunKind::manual;
    model::FutileStreak futile;
    std::optional<model::PastEffort> for_dead_rows;
};

struct TableTotals {
    TableIdentity identity; // as of its last vacuum
    model::Outcome last_outcome = model::Outcome::completed;
    std::int32_t unfinished_in_a_row = 0;
    std::int64_t vacuums = 0;
    std::int64_t cost = 0;
    std::int64_t wal_bytes = 0;
    std::int64_t rows_removed = 0;
    model::Duration elapsed{};
    std::int64_t put_off = 0;
    TableHistory history;
};

// These raise no error. The horizon is the one under which the run had to leave dead rows, or 0.
void add_to_table_totals(const RunRecord &run, TransactionId hindering_horizon);
void add_put_off(TableKey table);

TableHistory history_of(TableKey table);

// A copy of what a place below table_capacity holds. A table keeps its place until it is replaced.
std::optional<TableTotals> table_totals_at(std::size_t place);

} // namespace parvac::monitor
