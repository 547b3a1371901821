#include <algorithm>

#include "parvac/model/bounded_set.hpp"
#include "parvac/monitor/tables.hpp"
#include "parvac/pg/clock.hpp"

extern "C" {
#include "common/hashfn.h"
}

namespace parvac::monitor
{
namespace
{

static_assert(table_capacity % model::group_size == 0);

LWLock *totals_lock;
std::span<TableTotals> all_totals;

bool is_free(const TableTotals &slot)
{
    return slot.vacuums == 0;
}

bool has_table(const TableTotals &slot, TableKey table)
{
    return slot.identity.relid == table.relid && slot.identity.database_id == table.database;
}

// The table's, or else the one that it would replace.
TableTotals &slot_for(TableKey table)
{
    return model::slot_for(
        all_totals, hash_combine(murmurhash32(table.database), murmurhash32(table.relid)),
        [&](const TableTotals &slot) { return has_table(slot, table); },
        [](const TableTotals &slot) { return is_free(slot) ? -1 : slot.cost; });
}

void learn(TableHistory &history, const RunRecord &run, TransactionId hindering_horizon)
{
    history.last_kind = run.identity.kind;
    history.futile.add(hindering_horizon, pg::now());
    if (run.identity.reason == model::Reason::dead_rows && run.rows_removed > 0)
        history.for_dead_rows = {{static_cast<model::Cost>(run.cost),
                                  std::max(run.elapsed - run.asleep, model::Duration::zero())},
                                 run.rows_removed};
}

} // namespace

const pg::SharedRegion tables_region = {
    "parvac tables",
    [](pg::Carver &carver) { all_totals = carver.take<TableTotals>(table_capacity); },
    [](LWLock *region_lock) { totals_lock = region_lock; },
};

void add_to_table_totals(const RunRecord &run, TransactionId hindering_horizon)
{
    const TableKey table = {run.identity.database_id, run.identity.relid};
    pg::locked(totals_lock, LW_EXCLUSIVE, [&] {
        TableTotals &totals = slot_for(table);
        if (!has_table(totals, table))
            totals = {};
        totals.identity = static_cast<const TableIdentity &>(run.identity);
        totals.last_outcome = run.outcome;
        totals.unfinished_in_a_row = is_finished(run.outcome) ? 0 : totals.unfinished_in_a_row + 1;
        totals.vacuums++;
        totals.cost += run.cost;
        totals.wal_bytes += std::max<std::int64_t>(run.wal_bytes, 0);
        totals.rows_removed += std::max<std::int64_t>(run.rows_removed, 0);
        totals.elapsed += run.elapsed;
        if (is_finished(run.outcome))
            learn(totals.history, run, hindering_horizon);
    });
}

void add_put_off(TableKey table)
{
    pg::locked(totals_lock, LW_EXCLUSIVE, [&] {
        if (TableTotals &totals = slot_for(table); has_table(totals, table))
            totals.put_off++;
    });
}

TableHistory history_of(TableKey table)
{
    TableHistory history;
    pg::locked(totals_lock, LW_SHARED, [&] {
        if (const TableTotals &totals = slot_for(table); has_table(totals, table))
            history = totals.history;
    });
    return history;
}

std::optional<TableTotals> table_totals_at(std::size_t place)
{
    std::optional<TableTotals> totals;
    pg::locked(totals_lock, LW_SHARED, [&] {
        if (!is_free(all_totals[place]))
            totals = all_totals[place];
    });
    return totals;
}

} // namespace parvac::monitor
