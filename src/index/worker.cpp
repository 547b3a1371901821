// A parallel worker: takes indexes until none is left, or until it is not needed.
//
// It inherits PROC_IN_VACUUM with its leader's snapshot. It must never get PROC_IS_AUTOVACUUM, with
// which a lock waiter could cancel an anti-wraparound vacuum; it yields through its leader.
#include "parvac/model/plan.hpp"
#include "parvac/index/shared_pass.hpp"

extern "C" {
#include "access/table.h"
#include "pgstat.h"
#include "storage/dsm.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"

PGDLLEXPORT void parvac_worker_main(dsm_segment *segment, shm_toc *toc);
}

using namespace parvac;
using namespace parvac::vacuum;

namespace
{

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

} // namespace

void parvac_worker_main(dsm_segment * /*segment*/, shm_toc *toc)
{
    const SharedPass pass = SharedPass::attach(toc);
    PassHeader &header = *pass.header;

    // Like its leader. As a superuser's process, it would stop others' DROP DATABASE ... FORCE.
    if (header.autovacuum)
        MyProc->roleId = InvalidOid;

    debug_query_string = pstrdup(pass.query.data());
    pgstat_report_activity(STATE_RUNNING, debug_query_string);
    pgstat_report_query_id(header.query_id, false);
    maintenance_work_mem = header.worker_work_mem;

    // The leader's locks, which do not conflict within its lock group.
    Relation table = table_open(header.relid, ShareUpdateExclusiveLock);
    BufferAccessStrategy strategy = pg::make_ring(header.ring_size);
    pg_atomic_fetch_add_u32(&header.workers_started, 1);

    if (pass.wait_until_prepared() == Stage::running) {
        InstrStartParallelQuery();
        budget::join_vacuum(header.invitation);
        while (Task *task = pass.take_task()) {
            const std::uint32_t left_before = pg_atomic_read_u32(&header.workers_left);
            Relation index = index_open(task->indexrelid, RowExclusiveLock);
            pass.run_task(*task, table, index, intercept::IndexMethods::of(index), strategy);
            index_close(index, RowExclusiveLock);
            if (header.workers_may_leave && try_to_leave(header, task->effort, left_before))
                break;
        }
    }
    table_close(table, ShareUpdateExclusiveLock);
}
