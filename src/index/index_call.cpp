#include "parvac/index/index_call.hpp"
#include "parvac/budget/delay_loop.hpp"
#include "parvac/monitor/activity.hpp"
#include "parvac/pg/clock.hpp"
#include "parvac/index/leaf_prefetch.hpp"

extern "C" {
#include "access/gin_private.h"
#include "catalog/pg_am.h"
}

namespace parvac::vacuum
{
namespace
{

// GIN never vacuums its pending list, and flushes it only before a vacuum's first pass. A row that
// is added after that and rolled back can be dead in a later pass, and would keep its entries.
void flush_pending_list(Relation index, IndexBulkDeleteResult *stats)
{
    GinState state;
    initGinState(&state, index);
    // Up to the list's present end, and after any other process that is flushing it. Writers
    // may reuse the freed pages at once.
    ginInsertCleanup(&state, false, true, true, stats);
}

} // namespace

IndexBulkDeleteResult *IndexCall::run(IndexVacuumInfo &info, IndexBulkDeleteResult *stats,
                                      Effort &effort) const
{
    using monitor::IndexState;

    const bool deleting = phase == Phase::bulk_delete;
    monitor::show_index_state(leader, index,
                              deleting ? IndexState::vacuuming : IndexState::cleaning_up);
    const budget::Spend before = budget::process_spend();
    const model::Time start = pg::now();

    if (deleting) {
        if (stats != nullptr && info.index->rd_rel->relam == GIN_AM_OID)
            flush_pending_list(info.index, stats);
        LeafPrefetch prefetch;
        const DeadLookup lookup = prefetch.lookup_for(info.index, dead);
        stats = methods.bulk_delete(&info, stats, lookup.callback, lookup.state);
    } else {
        stats = methods.cleanup(&info, stats);
    }
    // Hash indexes have no delay point without a lock, and BRIN has none at all.
    budget::settle();

    const budget::Spend after = budget::process_spend();
    effort = {pg::now() - start, after.asleep - before.asleep, after.cost - before.cost};
    monitor::show_index_state(leader, index, IndexState::done);
    return stats;
}

} // namespace parvac::vacuum
