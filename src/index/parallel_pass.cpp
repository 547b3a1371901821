// The pass runs in a subtransaction, because much can go wrong in it that cannot in a serial
// vacuum: shared memory runs out, a worker cannot start, an access method does what parallel mode
// forbids. Rolling back ends the workers, and leaves each unfinished index as a cancelled vacuum
// would, ready to be vacuumed again from its start.
#include <algorithm>
#include <cstring>
#include <utility>

#include "parvac/index/parallel_pass.hpp"
#include "parvac/intercept/server_state.hpp"
#include "parvac/monitor/activity.hpp"
#include "parvac/pg/clock.hpp"
#include "parvac/pg/library.hpp"
#include "parvac/pg/processes.hpp"
#include "parvac/pg/progress.hpp"
#include "parvac/plan/index_timings.hpp"
#include "parvac/plan/pool.hpp"

extern "C" {
#include "access/xact.h"
#include "pgstat.h"
#include "storage/latch.h"
#include "tcop/tcopprot.h"
#include "utils/resowner.h"
}

namespace parvac::index
{
namespace
{

using model::RunKind;
using model::SerialReason;
using plan::Phase;

// Well below deadlock_timeout.
constexpr model::Duration longest_catalog_wait = std::chrono::milliseconds(150);

// Errors that somebody meant to stop the vacuum with, or that a second try cannot mend.
bool is_final(int code)
{
    return ERRCODE_TO_CATEGORY(code) == ERRCODE_OPERATOR_INTERVENTION ||
           code == ERRCODE_LOCK_NOT_AVAILABLE || code == ERRCODE_T_R_DEADLOCK_DETECTED ||
           code == ERRCODE_DATA_CORRUPTED || code == ERRCODE_INDEX_CORRUPTED;
}

const char *query_text(RunKind kind)
{
    if (is_automatic(kind))
        return "parvac: starting, for autovacuum";
    if (debug_query_string != nullptr)
        return debug_query_string;
    return MyBEEntry != nullptr ? MyBEEntry->st_activity_raw : "";
}

} // namespace

void ParallelPass::lead()
{
    const int workers = reserve_workers();
    if (workers == 0)
        return;

    // The server's context would blame its first index for whatever happens here.
    ErrorContextCallback *server_context =
        std::exchange(error_context_stack, run_.outer_error_context);
    risk(SerialReason::no_memory);
    const std::optional<model::DeadSetLayout> dead_set =
        run_.pass.phase == Phase::bulk_delete ? plan_dead_set(run_.pass.server_lookup, run_.kind)
                                              : model::DeadSetLayout{};
    plan::mark_parallel_pass(RelationGetRelid(run_.table));
    ErrorData *error = dead_set ? try_work(*dead_set, workers) : nullptr;
    plan::mark_parallel_pass(InvalidOid);
    plan::keep_pool_places(0);
    monitor::show_workers(0);
    if (error != nullptr)
        recover(error);
    error_context_stack = server_context;
}

int ParallelPass::reserve_workers()
{
    int workers = std::min(run_.pass.plan.workers, max_parallel_workers);
    risk(SerialReason::no_worker_slot);
    if (!is_automatic(run_.kind))
        return workers;

    workers = std::min(workers, plan::slots_for_autovacuum());
    if (workers == 0)
        return 0;
    risk(SerialReason::pool_full);
    return plan::take_pool_places(workers);
}

// Names what is to blame if the next step leaves the pass without workers.
void ParallelPass::risk(SerialReason reason)
{
    reason_ = reason;
    run_.explain_serial(reason);
}

// Returns the error that ended the pass, or null.
ErrorData *ParallelPass::try_work(const model::DeadSetLayout &dead_set, int workers)
{
    MemoryContext memory = CurrentMemoryContext;
    ResourceOwner owner = CurrentResourceOwner;
    ErrorData *error = nullptr;

    // In the subtransaction's memory context, so that a rollback frees what an index had taken.
    BeginInternalSubTransaction(nullptr);
    pg::try_catch(
        [&] {
            work(dead_set, workers);
            ReleaseCurrentSubTransaction();
        },
        [&] {
            const int code = geterrcode();
            index_failed_ = std::ranges::any_of(
                shared_.tasks, [&](Task &task) { return !task.is_done() && task.raised == code; });

            // First, since it frees memory, and takes this object out of the server's hands before
            // anything else can fail. It would end the vacuum's progress report.
            intercept::freeze_progress();
            RollbackAndReleaseCurrentSubTransaction();
            intercept::thaw_progress();
            run_.end_index();

            MemoryContextSwitchTo(memory);
            CurrentResourceOwner = owner;
            error = CopyErrorData();
            FlushErrorState();
        });
    MemoryContextSwitchTo(memory);
    CurrentResourceOwner = owner;
    return error;
}

void ParallelPass::work(const model::DeadSetLayout &dead_set, int workers)
{
    EnterParallelMode();
    create_segment(dead_set, workers);
    if (shared_.header != nullptr) {
        risk(SerialReason::no_worker_slot);
        if (is_automatic(run_.kind))
            plan::launch_pool_workers(context_);
        else
            LaunchParallelWorkers(context_);
        look_at_workers();
    }

    if (shared_.header != nullptr && context_->nworkers_launched > 0) {
        const bool ready = run_.pass.phase != Phase::bulk_delete ||
                           build_dead_set(run_.pass.server_lookup, dead_set, shared_.dead_words);
        shared_.set_stage(ready ? Stage::running : Stage::called_off);
        if (ready)
            do_own_share();
        else
            run_.pass.dead_set_tried = true;
        wait_for_workers();
    }

    DestroyParallelContext(context_);
    ExitParallelMode();
}

void ParallelPass::create_segment(const model::DeadSetLayout &dead_set, int workers)
{
    const char *query = query_text(run_.kind);
    const PassSizes sizes{run_.pass.plan.jobs.size(), std::strlen(query) + 1, dead_set};
    pg::Carver measure;
    SharedPass::carve(measure, sizes);

    // The server passes on the workers' messages under the error context of this moment.
    worker_context_ = {error_context_stack,
                       [](void *code) { *static_cast<int *>(code) = geterrcode(); },
                       &raised_by_worker_};
    error_context_stack = &worker_context_;
    context_ = CreateParallelContext(pg::library_name(), "parvac_worker_main", workers);
    error_context_stack = worker_context_.previous;

    shm_toc_estimate_chunk(&context_->estimator, measure.size());
    shm_toc_estimate_keys(&context_->estimator, 1);
    InitializeParallelDSM(context_);
    if (context_->seg == nullptr)
        return; // the server has no segment left

    void *block = shm_toc_allocate(context_->toc, measure.size());
    shm_toc_insert(context_->toc, SharedPass::toc_key, block);
    pg::Carver carver(block, pg::Carver::Mode::create);
    shared_ = SharedPass::carve(carver, sizes);
    shared_.header->sizes = sizes;
    std::memcpy(shared_.query.data(), query, sizes.query_bytes);
    describe_tasks();
    describe_pass(workers);
    on_dsm_detach(
        context_->seg,
        [](dsm_segment *, Datum self) {
            reinterpret_cast<ParallelPass *>(DatumGetPointer(self))->collect_results();
        },
        PointerGetDatum(this));
}

void ParallelPass::describe_tasks()
{
    // A worker's message leaves an interrupt pending in a leader that has a buffer locked. The
    // server then skips its delay points, and such an index would run at full speed. If the vacuum
    // has mostly slept, one worker can spend its budget anyway.
    const model::Duration at_work = pg::now() - run_.started_at - run_.waiting_for_workers;
    const bool mostly_asleep = 2 * run_.payer.own_spend().asleep > at_work;

    Task *task = shared_.tasks.data();
    for (const model::Job &job : run_.pass.plan.jobs) {
        task->index = job.index;
        task->indexrelid = RelationGetRelid(run_.relations[job.index]);
        if (const IndexBulkDeleteResult *stats = run_.indexes[job.index].stats)
            task->stats = *stats;
        const plan::IndexFacts &facts = run_.pass.plan.facts[job.index];
        task->read_order = facts.read_order;
        task->for_workers = job.shareable;
        task->for_leader = !job.shareable || !mostly_asleep || !facts.sleeps_only_locked;
        pg_atomic_init_u32(&task->taken, 0);
        pg_atomic_init_u32(&task->done, 0);
        task++;
    }
}

void ParallelPass::describe_pass(int workers) const
{
    PassHeader &header = *shared_.header;
    header.relid = RelationGetRelid(run_.table);
    header.phase = run_.pass.phase;
    header.workers_may_leave = !run_.policy.requested;
    header.invitation = run_.payer.invite_workers();
    header.heap_tuples = info_.num_heap_tuples;
    header.estimated_count = info_.estimated_count;
    header.message_level = info_.message_level;
    header.ring_size = info_.strategy != nullptr ? run_.ring.workers_size(workers) : 0;
    header.query_id = pgstat_get_my_query_id();

    // The workers together get what one process would have.
    const auto hungry = std::ranges::count_if(run_.pass.plan.jobs, [&](const model::Job &job) {
        return job.shareable && run_.relations[job.index]->rd_indam->amusemaintenanceworkmem;
    });
    const auto kilobytes = static_cast<int>(pg::vacuum_memory(run_.kind) / 1024);
    header.worker_work_mem =
        std::max(kilobytes / std::clamp(static_cast<int>(hungry), 1, workers), 64);

    pg_atomic_init_u32(&header.stage, static_cast<std::uint32_t>(Stage::preparing));
    ConditionVariableInit(&header.stage_changed);
    pg_atomic_init_u32(&header.workers_started, 0);
    pg_atomic_init_u32(&header.workers_left, 0);
    pg_atomic_init_u32(&header.slots_given_up, 0);
}

void ParallelPass::do_own_share()
{
    run_.pass.parallel = this;
    while (Task *task = shared_.take_task(run_)) {
        shared_.run_task(run_, *task, run_.table, run_.relations[task->index],
                         run_.indexes[task->index].methods, info_.strategy);
        run_.tick();
        if (is_worth_starting_afresh()) {
            for (Task &left : shared_.tasks)
                pg_atomic_write_u32(&left.taken, 1);
        }
    }
}

// A context launches its workers only once, so more of them need a new one. Until the others have
// ended their indexes the leader is idle, which only many more indexes can make up for.
bool ParallelPass::is_worth_starting_afresh()
{
    run_.pass.gave_up_slot = pg_atomic_read_u32(&shared_.header->slots_given_up) > 0;
    if (!run_.has_outgrown_plan())
        return false;
    const int running = look_at_workers();
    const auto waiting = std::ranges::count_if(
        shared_.tasks, [](Task &task) { return pg_atomic_read_u32(&task.taken) == 0; });
    return running == 0 || (running < *run_.policy.setting && waiting >= 2 * (running + 2));
}

// The server's own wait has no timeout, and the leader has reports to keep up.
void ParallelPass::wait_for_workers()
{
    for (;;) {
        CHECK_FOR_INTERRUPTS();
        if (look_at_workers() == 0)
            break;
        const model::Time start = pg::now();
        (void)WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
                        budget::tick_interval.count(), WAIT_EVENT_PARALLEL_FINISH);
        ResetLatch(MyLatch);
        run_.waiting_for_workers += pg::now() - start;
        run_.tick();
    }

    // Raises the error for a worker that never started.
    WaitForParallelWorkersToFinish(context_);
}

int ParallelPass::look_at_workers()
{
    int running = 0;
    BackgroundWorkerHandle *blocked = nullptr;
    for (int i = 0; i < context_->nworkers_launched; i++) {
        BackgroundWorkerHandle *worker = context_->worker[i].bgwhandle;
        pid_t pid = 0;
        const BgwHandleStatus status = GetBackgroundWorkerPid(worker, &pid);
        running += status != BGWH_STOPPED ? 1 : 0;
        if (status == BGWH_STARTED && pg::waits_for_catalog(pid))
            blocked = worker;
    }
    dismiss_if_stuck(blocked);
    plan::keep_pool_places(running);
    monitor::show_workers(running);
    pg::report_indexes_processed(run_.pass.finished + static_cast<int>(std::ranges::count_if(
                                                          shared_.tasks, &Task::is_done)));
    return running;
}

// A new process reads catalogs that the leader has no need of. Whoever has one of them locked may
// go on to wait for the table.
void ParallelPass::dismiss_if_stuck(BackgroundWorkerHandle *blocked)
{
    if (blocked == nullptr) {
        blocked_since_.reset();
    } else if (!blocked_since_) {
        blocked_since_ = pg::now();
    } else if (pg::now() - *blocked_since_ > longest_catalog_wait) {
        TerminateBackgroundWorker(blocked);
        dismissed_ = true;
    }
}

// Runs as the segment is detached, so however the pass ends. After an error, workers may still be
// running; what they finish from here on is done again.
void ParallelPass::collect_results()
{
    run_.pass.parallel = nullptr;
    run_.worker_count().launched +=
        static_cast<int>(pg_atomic_read_u32(&shared_.header->workers_started));

    for (Task &task : shared_.tasks) {
        Effort effort;
        if (task.is_done()) {
            effort = task.effort;
            run_.indexes[task.index].result = {true, task.stats};
            run_.record_result(task.index, effort, task.stats ? &*task.stats : nullptr);
            intercept::add_usage(task.usage);
            run_.payer.skip_wal(task.usage.wal.wal_bytes);
            run_.time.on_disk += task.on_disk;
            run_.workers_usage.add(task.usage);
        } else if (task.started_at != model::Time{}) {
            effort.elapsed = pg::now() - task.started_at;
            run_.record_effort(task.index, effort);
        }
        if (task.worker_pid != 0) {
            run_.index_records[task.index].worker_pid = task.worker_pid;
            run_.time.process_time += effort.elapsed;
        }
    }
    shared_ = {};
}

void ParallelPass::recover(ErrorData *error)
{
    const int code = error->sqlerrcode;
    // A watchdog that spares autovacuum workers does not know these, and did not mean to stop one.
    const bool lost_worker = code == raised_by_worker_ &&
                             ERRCODE_TO_CATEGORY(code) == ERRCODE_OPERATOR_INTERVENTION &&
                             (is_automatic(run_.kind) || dismissed_);
    if (!lost_worker && code != ERRCODE_QUERY_CANCELED && (index_failed_ || is_final(code)))
        plan::remember_failed_pass(RelationGetRelid(run_.table));
    if (!lost_worker && is_final(code))
        ReThrowError(error);

    run_.policy.veto = index_failed_ && !lost_worker ? SerialReason::earlier_failure : reason_;
    for (int i = 0; i < std::ssize(run_.indexes); i++) {
        if (!run_.indexes[i].result.filled)
            monitor::show_index_state(pg::backend_number(), i, monitor::IndexState::waiting);
    }

    error->elevel = WARNING;
    error->message = psprintf("vacuuming the indexes of \"%s.%s\" serially after an error: %s",
                              NameStr(run_.identity.schema), NameStr(run_.identity.table),
                              lost_worker && dismissed_
                                  ? "a parallel worker had to wait for a lock on a system catalog"
                                  : error->message);
    ThrowErrorData(error);
}

} // namespace parvac::index
