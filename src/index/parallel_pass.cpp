// The pass runs in a subtransaction, because much can go wrong in it that cannot in a serial
// vacuum: shared memory runs out, a worker cannot start, an access method does what parallel mode
// forbids. Rolling back ends the workers, and leaves each unfinished index as a cancelled vacuum
// would, ready to be vacuumed again from its start.
#include <algorithm>
#include <cstring>
#include <utility>

#include "parvac/monitor/activity.hpp"
#include "parvac/pg/clock.hpp"
#include "parvac/pg/library.hpp"
#include "parvac/pg/progress.hpp"
#include "parvac/plan/index_timings.hpp"
#include "parvac/index/parallel_pass.hpp"
#include "parvac/plan/pool.hpp"
#include "parvac/index/shared_pass.hpp"

extern "C" {
#include "access/parallel.h"
#include "access/xact.h"
#include "catalog/pg_am.h"
#include "pgstat.h"
#include "storage/latch.h"
#include "tcop/tcopprot.h"
#include "utils/resowner.h"
}

namespace parvac::vacuum
{
namespace
{

using model::SerialReason;

// Errors that somebody meant to stop the vacuum with, or that a second try cannot mend.
bool is_final(int code)
{
    return ERRCODE_TO_CATEGORY(code) == ERRCODE_OPERATOR_INTERVENTION ||
           code == ERRCODE_LOCK_NOT_AVAILABLE || code == ERRCODE_T_R_DEADLOCK_DETECTED ||
           code == ERRCODE_DATA_CORRUPTED || code == ERRCODE_INDEX_CORRUPTED;
}

const char *query_text()
{
    if (debug_query_string != nullptr)
        return debug_query_string;
    return MyBEEntry != nullptr ? MyBEEntry->st_activity_raw : "";
}

class Leader
{
public:
    Leader(RunState &run, const IndexVacuumInfo &info) : run_(run), info_(info) {}

    void lead();

private:
    void risk(SerialReason reason);
    ErrorData *try_work(const model::DeadSetLayout &dead_set, int workers);
    void work(const model::DeadSetLayout &dead_set, int workers);
    void create_segment(const model::DeadSetLayout &dead_set, int workers);
    void describe_pass(int workers) const;
    void describe_tasks();
    void do_own_share();
    void wait_for_workers();
    int look_at_workers();
    void collect_results();
    void recover(ErrorData *error);

    RunState &run_;
    const IndexVacuumInfo &info_;
    SerialReason reason_ = SerialReason::none;
    ParallelContext *context_ = nullptr;
    SharedPass shared_; // null unless the segment is mapped
    bool index_failed_ = false;
};

void Leader::lead()
{
    int workers = std::min(run_.pass.plan.workers, max_parallel_workers);
    risk(SerialReason::no_worker_slot);
    if (workers > 0 && run_.policy.autovacuum) {
        risk(SerialReason::pool_full);
        workers = take_pool_places(workers);
    }
    if (workers == 0)
        return;

    risk(SerialReason::no_memory);
    const std::optional<model::DeadSetLayout> dead_set =
        run_.pass.phase == Phase::bulk_delete ? plan_dead_set(run_.pass.server_lookup)
                                              : model::DeadSetLayout{};
    note_parallel_pass(RelationGetRelid(run_.table));
    ErrorData *error = dead_set ? try_work(*dead_set, workers) : nullptr;
    note_parallel_pass(InvalidOid);
    keep_pool_places(0);
    monitor::show_workers(0);
    if (error != nullptr)
        recover(error);
}

// Names what is to blame if the next step leaves the pass without workers.
void Leader::risk(SerialReason reason)
{
    reason_ = reason;
    run_.explain_serial(reason);
}

// Returns the error that ended the pass, or null.
ErrorData *Leader::try_work(const model::DeadSetLayout &dead_set, int workers)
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
            MemoryContextSwitchTo(memory);
            error = CopyErrorData();
            FlushErrorState();

            index_failed_ = std::ranges::any_of(shared_.tasks, [&](Task &task) {
                return !task.is_done() && task.raised == error->sqlerrcode;
            });

            // The rollback would end the vacuum's progress report.
            pg::freeze_progress();
            RollbackAndReleaseCurrentSubTransaction();
            pg::thaw_progress();
        });
    MemoryContextSwitchTo(memory);
    CurrentResourceOwner = owner;
    return error;
}

void Leader::work(const model::DeadSetLayout &dead_set, int workers)
{
    EnterParallelMode();
    create_segment(dead_set, workers);
    if (shared_.header != nullptr) {
        risk(SerialReason::no_worker_slot);
        LaunchParallelWorkers(context_);
        look_at_workers();
    }

    if (context_->nworkers_launched > 0) {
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

void Leader::create_segment(const model::DeadSetLayout &dead_set, int workers)
{
    const char *query = query_text();
    const PassSizes sizes{run_.pass.plan.jobs.size(), std::strlen(query) + 1, dead_set};
    pg::Carver measure;
    SharedPass::carve(measure, sizes);

    context_ = CreateParallelContext(pg::library_name(), "parvac_worker_main", workers);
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
        [](dsm_segment *, Datum leader) {
            reinterpret_cast<Leader *>(DatumGetPointer(leader))->collect_results();
        },
        PointerGetDatum(this));
}

void Leader::describe_tasks()
{
    // A hash index has a buffer locked at every delay point. A worker's message would leave an
    // interrupt pending in the leader, the server would skip those points, and the index would run
    // at full speed. If the vacuum has mostly slept, one worker can spend its budget anyway.
    const model::Duration at_work = pg::now() - run_.started_at - run_.waiting_for_workers;
    const bool mostly_asleep = 2 * budget::process_spend().asleep > at_work;

    Task *task = shared_.tasks.data();
    for (const model::Job &job : run_.pass.plan.jobs) {
        task->index = job.index;
        task->indexrelid = RelationGetRelid(run_.relations[job.index]);
        if (const IndexBulkDeleteResult *stats = run_.indexes[job.index].stats)
            task->stats = *stats;
        task->for_workers = job.shareable;
        task->for_leader = !job.shareable || !mostly_asleep ||
                           run_.relations[job.index]->rd_rel->relam != HASH_AM_OID;
        pg_atomic_init_u32(&task->taken, 0);
        pg_atomic_init_u32(&task->done, 0);
        task++;
    }
}

void Leader::describe_pass(int workers) const
{
    PassHeader &header = *shared_.header;
    header.relid = RelationGetRelid(run_.table);
    header.autovacuum = run_.policy.autovacuum;
    header.phase = run_.pass.phase;
    header.workers_may_leave = !run_.policy.requested;
    header.invitation = budget::invite_workers();
    header.heap_tuples = info_.num_heap_tuples;
    header.estimated_count = info_.estimated_count;
    header.message_level = info_.message_level;
    header.ring_size = pg::ring_size_of(info_.strategy);
    header.query_id = pgstat_get_my_query_id();

    // The workers together get what one process would have.
    const auto hungry = std::ranges::count_if(run_.pass.plan.jobs, [&](const model::Job &job) {
        return job.shareable && run_.relations[job.index]->rd_indam->amusemaintenanceworkmem;
    });
    header.worker_work_mem =
        std::max(pg::vacuum_work_mem() / std::clamp(static_cast<int>(hungry), 1, workers), 64);

    pg_atomic_init_u32(&header.stage, static_cast<std::uint32_t>(Stage::preparing));
    ConditionVariableInit(&header.stage_changed);
    pg_atomic_init_u32(&header.workers_started, 0);
    pg_atomic_init_u32(&header.workers_left, 0);
}

void Leader::do_own_share()
{
    budget::on_tick([](void *leader) { static_cast<Leader *>(leader)->look_at_workers(); }, this);
    while (Task *task = shared_.take_task()) {
        shared_.run_task(*task, run_.table, run_.relations[task->index],
                         run_.indexes[task->index].methods, info_.strategy);
        budget::tick();
    }
}

// The server's own wait has no timeout, and the leader has reports to keep up.
void Leader::wait_for_workers()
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
        budget::tick();
    }

    // Raises the error for a worker that never started.
    WaitForParallelWorkersToFinish(context_);
}

// Reports how far the pass is, and returns the number of workers that have not exited.
int Leader::look_at_workers()
{
    int running = 0;
    for (int i = 0; i < context_->nworkers_launched; i++) {
        pid_t pid = 0;
        running += GetBackgroundWorkerPid(context_->worker[i].bgwhandle, &pid) != BGWH_STOPPED;
    }
    keep_pool_places(running);
    monitor::show_workers(running);
    pg::report_indexes_processed(
        static_cast<int>(std::ranges::count_if(shared_.tasks, &Task::is_done)));
    return running;
}

// Runs as the segment is detached, so however the pass ends. After an error, workers may still be
// running; what they finish from here on is done again.
void Leader::collect_results()
{
    budget::on_tick(nullptr, nullptr);
    run_.worker_count().launched +=
        static_cast<int>(pg_atomic_read_u32(&shared_.header->workers_started));

    for (Task &task : shared_.tasks) {
        Effort effort;
        if (task.is_done()) {
            effort = task.effort;
            run_.indexes[task.index].result = {true, task.stats};
            run_.record_result(task.index, effort, task.stats ? &*task.stats : nullptr);
            InstrAccumParallelQuery(&task.buffer_usage, &task.wal_usage);
            task.io_time.add_to_process();
            run_.workers_io_time = run_.workers_io_time + task.io_time;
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

void Leader::recover(ErrorData *error)
{
    const int code = error->sqlerrcode;
    if (code != ERRCODE_QUERY_CANCELED && (index_failed_ || is_final(code)))
        note_failure(RelationGetRelid(run_.table));
    if (is_final(code))
        ReThrowError(error);

    run_.policy.veto = index_failed_ ? SerialReason::earlier_failure : reason_;
    for (int i = 0; i < std::ssize(run_.indexes); i++) {
        if (!run_.indexes[i].result.filled)
            monitor::show_index_state(pg::backend_number(), i, monitor::IndexState::waiting);
    }

    error->elevel = WARNING;
    error->message =
        psprintf("vacuuming the indexes of \"%s.%s\" serially after an error: %s",
                 NameStr(run_.identity.schema), NameStr(run_.identity.table), error->message);
    ThrowErrorData(error);
}

} // namespace

void run_parallel_pass(RunState &run, const IndexVacuumInfo &info)
{
    // The server's context would blame its first index for whatever happens here.
    ErrorContextCallback *server_context =
        std::exchange(error_context_stack, run.outer_error_context);
    Leader(run, info).lead();
    error_context_stack = server_context;
}

} // namespace parvac::vacuum
