#include <algorithm>

#include "parvac/model/bounded_set.hpp"
#include "parvac/monitor/tables.hpp"

extern "C" {
#include "common/hashfn.h"
}

namespace parvac::monitor
{
namespace
{

static_assert(table_capacity % model::group_size == 0);

LWLock *lock;
std::span<TableTotals> slots;

bool is_free(const TableTotals &slot)
{
    return slot.vacuums == 0;
}

TableTotals &slot_of(const TableIdentity &table)
{
    const auto is_same = [&](const TableTotals &slot) {
        return slot.identity.relid == table.relid && slot.identity.database_id == table.database_id;
    };
    TableTotals &slot = model::slot_for(
        slots, hash_combine(murmurhash32(table.database_id), murmurhash32(table.relid)), is_same,
        [](const TableTotals &other) { return is_free(other) ? -1 : other.cost; });
    if (!is_same(slot))
        slot = {};
    return slot;
}

} // namespace

const pg::SharedRegion tables_region = {
    "parvac tables",
    [](pg::Carver &carver) { slots = carver.take<TableTotals>(table_capacity); },
    [](LWLock *region_lock) { lock = region_lock; },
};

void add_to_table_totals(const RunRecord &run)
{
    pg::locked(lock, LW_EXCLUSIVE, [&] {
        TableTotals &totals = slot_of(run.identity);
        totals.identity = static_cast<const TableIdentity &>(run.identity);
        totals.last_outcome = run.outcome;
        totals.unfinished_in_a_row = is_finished(run.outcome) ? 0 : totals.unfinished_in_a_row + 1;
        totals.vacuums++;
        totals.cost += run.cost;
        totals.wal_bytes += std::max<std::int64_t>(run.wal_bytes, 0);
        totals.rows_removed += std::max<std::int64_t>(run.rows_removed, 0);
        totals.elapsed += run.elapsed;
    });
}

std::optional<TableTotals> table_totals_at(std::size_t place)
{
    std::optional<TableTotals> totals;
    pg::locked(lock, LW_SHARED, [&] {
        if (!is_free(slots[place]))
            totals = slots[place];
    });
    return totals;
}

} // namespace parvac::monitor
