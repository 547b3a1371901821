// A parallel worker: takes indexes until none is left, or until it is not needed.
//
// It inherits PROC_IN_VACUUM with its leader's snapshot. It must never get PROC_IS_AUTOVACUUM, with
// which a lock waiter could cancel an anti-wraparound vacuum; it yields through its leader.
#include "parvac/index/shared_pass.hpp"
#include "parvac/intercept/server_state.hpp"
#include "parvac/plan/pool.hpp"
#include "parvac/model/plan.hpp"

extern "C" {
#include "access/table.h"
#include "pgstat.h"
#include "storage/dsm.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

PGDLLEXPORT void parvac_worker_main(dsm_segment *segment, shm_toc *toc);
}

using namespace parvac;
using namespace parvac::index;

namespace
{

// On a crowded machine a boost keeps no worker, so each judges by what its task would have been
// like without one: with the sleeps for all that the vacuum has spent meanwhile.
Effort unboosted_if_crowded(Effort effort, const budget::Payer &payer, std::int64_t spent_before)
{
    if (payer.boost() != budget::Boost::crowded)
        return effort;
    const auto spent = static_cast<model::Cost>(payer.total_spend().cost - spent_before);
    const auto at_plain_rate =
        std::chrono::ceil<model::Duration>(payer.for_workers(payer.top_rate()).time_for(spent));
    const model::Duration saved = std::max(at_plain_rate - effort.elapsed, model::Duration::zero());
    return {effort.elapsed + saved, effort.asleep + saved, effort.cost};
}

// Counts this worker out if the others can spend the budget without it. left_before is how many
// had left when it began the task that it judges by.
bool try_to_leave(PassHeader &header, const Effort &effort, std::uint32_t left_before)
{
    const int everyone = static_cast<int>(pg_atomic_read_u32(&header.workers_started)) + 1;
    std::uint32_t left = pg_atomic_read_u32(&header.workers_left);
    do {
        // Those that have left since have made the others busier.
        const int processes = everyone - static_cast<int>(left);
        const model::Duration busy =
            (effort.elapsed - effort.asleep) * (everyone - left_before) / processes;
        if (!model::one_fewer_suffices(processes, effort.elapsed - busy, effort.elapsed))
            return false;
    } while (!pg_atomic_compare_exchange_u32(&header.workers_left, &left, left + 1));
    return true;
}

// Monitors count the texts that begin as an autovacuum worker's does.
void show_index_of_autovacuum(Relation index)
{
    pgstat_report_activity(
        STATE_RUNNING,
        psprintf("parvac: index %s, for autovacuum",
                 quote_qualified_identifier(get_namespace_name(RelationGetNamespace(index)),
                                            RelationGetRelationName(index))));
}

} // namespace

void parvac_worker_main(dsm_segment * /*segment*/, shm_toc *toc)
{
    const SharedPass pass = SharedPass::attach(toc);
    PassHeader &header = *pass.header;

    const model::RunKind kind = header.invitation.kind;
    const char *query = pstrdup(pass.query.data());
    intercept::become_index_worker(kind, query, header.worker_work_mem);
    pgstat_report_activity(STATE_RUNNING, query);
    pgstat_report_query_id(header.query_id, false);

    // The leader's locks, which do not conflict within its lock group.
    Relation table = table_open(header.relid, ShareUpdateExclusiveLock);
    BufferAccessStrategy strategy = intercept::make_ring(header.ring_size);
    pg_atomic_fetch_add_u32(&header.workers_started, 1);

    if (pass.wait_until_prepared() == Stage::running) {
        InstrStartParallelQuery();
        Participant self;
        self.kind = kind;
        self.leader = header.invitation.leader;
        self.payer.join(header.invitation);
        self.enter();
        while (Task *task = pass.take_task(self)) {
            const std::uint32_t left_before = pg_atomic_read_u32(&header.workers_left);
            const std::int64_t spent_before = self.payer.total_spend().cost;
            Relation index = index_open(task->indexrelid, RowExclusiveLock);
            if (is_automatic(kind))
                show_index_of_autovacuum(index);
            pass.run_task(self, *task, table, index, intercept::IndexMethods::of(index), strategy);
            index_close(index, RowExclusiveLock);
            if (is_automatic(kind) && plan::owes_slot()) {
                pg_atomic_fetch_add_u32(&header.slots_given_up, 1);
                break;
            }
            const Effort effort = unboosted_if_crowded(task->effort, self.payer, spent_before);
            if (header.workers_may_leave && try_to_leave(header, effort, left_before))
                break;
        }
        self.leave();
    }
    table_close(table, ShareUpdateExclusiveLock);
}
