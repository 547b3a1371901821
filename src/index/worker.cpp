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

// Counts this worker out if the others can spend the budget without it. left_before is how many
// had left when it began the task that it judges by.
bool try_to_leave(PassHeader &header, const budget::Payer &payer, Effort effort,
                  std::uint32_t left_before)
{
    const int everyone = static_cast<int>(pg_atomic_read_u32(&header.workers_started)) + 1;
    if (payer.boost() == budget::Boost::crowded) {
        // A boost keeps no worker on a crowded machine. Without it, this one would have slept.
        const auto cost_of_all = static_cast<model::Cost>(effort.cost) * (everyone - left_before);
        const auto unboosted = std::chrono::ceil<model::Duration>(
            payer.for_workers(payer.top_rate()).time_for(cost_of_all));
        const model::Duration saved = std::max(unboosted - effort.elapsed, model::Duration::zero());
        effort.elapsed += saved;
        effort.asleep += saved;
    }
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
            Relation index = index_open(task->indexrelid, RowExclusiveLock);
            if (is_automatic(kind))
                show_index_of_autovacuum(index);
            pass.run_task(self, *task, table, index, intercept::IndexMethods::of(index), strategy);
            index_close(index, RowExclusiveLock);
            if (is_automatic(kind) && plan::owes_slot()) {
                pg_atomic_fetch_add_u32(&header.slots_given_up, 1);
                break;
            }
            if (header.workers_may_leave &&
                try_to_leave(header, self.payer, task->effort, left_before))
                break;
        }
        self.leave();
    }
    table_close(table, ShareUpdateExclusiveLock);
}
