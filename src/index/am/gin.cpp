// GIN never vacuums its pending list, but flushes it into the index first. Older minor releases do
// so only in a vacuum's first call, and the newest before every bulk delete. An autovacuum worker
// stops at what was the list's end. Any other process goes on until the list is empty, which under
// steady inserts and a cost limit is never.
#include "parvac/index/am/access_method.hpp"

extern "C" {
#include "access/gin_private.h"
}

namespace parvac::index::am
{
namespace
{

using plan::Phase;

void describe_gin(Relation /*index*/, Phase phase, model::RunKind kind, plan::IndexFacts &facts)
{
    // Its compressed pages hold several times as many TIDs.
    if (phase == Phase::bulk_delete)
        facts.work_per_page *= 3;
    else
        facts.read_order = io::ReadOrder::physical;

    if (is_automatic(kind) && phase != Phase::cleanup_after_delete &&
        facts.restriction == plan::Restriction::none)
        facts.restriction = plan::Restriction::pending_list;
}

// A row that is added after the first flush and rolled back can be dead in a later pass. Without
// another flush it would keep its entries.
IndexBulkDeleteResult *delete_again(const intercept::IndexMethods &methods, IndexVacuumInfo &info,
                                    IndexBulkDeleteResult *stats, const DeadLookup &dead,
                                    model::RunKind kind)
{
    if (kind == model::RunKind::manual) {
        // Up to the present end. Where the server flushes too, this is merely its first round.
        GinState state;
        initGinState(&state, info.index);
        ginInsertCleanup(&state, false, true, true, stats);
        return methods.bulk_delete(&info, stats, dead.callback, dead.state);
    }

    // As a first call, which flushes exactly once on every release.
    IndexBulkDeleteResult *pass = methods.bulk_delete(&info, nullptr, dead.callback, dead.state);
    stats->num_index_tuples = pass->num_index_tuples;
    stats->tuples_removed += pass->tuples_removed;
    stats->pages_newly_deleted += pass->pages_newly_deleted;
    stats->pages_deleted += pass->pages_deleted;
    pfree(pass);
    return stats;
}

} // namespace

const AccessMethod gin = {describe_gin, delete_again};

} // namespace parvac::index::am
