#include "parvac/index/shared_pass.hpp"
#include "parvac/io/disk_clock.hpp"
#include "parvac/pg/clock.hpp"

extern "C" {
#include "access/parallel.h"
#include "utils/lsyscache.h"
#include "utils/wait_event.h"
}

namespace parvac::index
{
namespace
{

using plan::Phase;

struct TaskContext {
    Task *task;
    Phase phase;
    const char *index;
    const char *schema;
    const char *table;
};

void describe_task(void *argument)
{
    const auto *context = static_cast<const TaskContext *>(argument);
    context->task->raised = geterrcode();
    errcontext(context->phase == Phase::bulk_delete
                   ? "while vacuuming index \"%s\" of relation \"%s.%s\""
                   : "while cleaning up index \"%s\" of relation \"%s.%s\"",
               context->index, context->schema, context->table);
}

bool suits(const Participant &self, const Task &task, Phase phase)
{
    // After the failsafe the server asks for one more bulk delete, of its first index.
    if (phase == Phase::bulk_delete && task.index > 0 && self.payer.failsafe_fired())
        return false;
    return IsParallelWorker() ? task.for_workers : task.for_leader;
}

} // namespace

bool Task::is_done()
{
    const bool is_set = pg_atomic_read_u32(&done) != 0;
    pg_read_barrier();
    return is_set;
}

SharedPass SharedPass::carve(pg::Carver &carver, const PassSizes &sizes)
{
    SharedPass pass;
    pass.header = carver.take_one<PassHeader>();
    pass.tasks = carver.take<Task>(sizes.tasks);
    pass.query = carver.take<char>(sizes.query_bytes);
    pass.dead_words = static_cast<model::Word *>(carver.take_bytes(sizes.dead_set.bytes()));
    return pass;
}

SharedPass SharedPass::attach(shm_toc *toc)
{
    void *block = shm_toc_lookup(toc, toc_key, false);
    pg::Carver carver(block, pg::Carver::Mode::attach);
    return carve(carver, static_cast<const PassHeader *>(block)->sizes);
}

void SharedPass::set_stage(Stage stage) const
{
    pg_write_barrier();
    pg_atomic_write_u32(&header->stage, static_cast<std::uint32_t>(stage));
    ConditionVariableBroadcast(&header->stage_changed);
}

Stage SharedPass::wait_until_prepared() const
{
    const auto stage = [&] { return static_cast<Stage>(pg_atomic_read_u32(&header->stage)); };
    while (stage() == Stage::preparing)
        ConditionVariableSleep(&header->stage_changed, PG_WAIT_EXTENSION);
    ConditionVariableCancelSleep();
    pg_read_barrier();
    return stage();
}

Task *SharedPass::take_task(const Participant &self) const
{
    for (Task &task : tasks) {
        if (pg_atomic_read_u32(&task.taken) == 0 && suits(self, task, header->phase) &&
            pg_atomic_exchange_u32(&task.taken, 1) == 0)
            return &task;
    }
    return nullptr;
}

void SharedPass::run_task(Participant &self, Task &task, Relation table, Relation index,
                          const intercept::IndexMethods &methods,
                          BufferAccessStrategy strategy) const
{
    IndexVacuumInfo info{};
    info.index = index;
    pg::set_heap_relation(info, table);
    info.estimated_count = header->estimated_count;
    info.message_level = header->message_level;
    info.num_heap_tuples = header->heap_tuples;
    info.strategy = strategy;

    model::DeadSet dead_set(header->sizes.dead_set, dead_words);
    const IndexCall call{task.index, header->phase, task.read_order, methods,
                         DeadLookup::in(dead_set)};

    // An access method may free or enlarge what it is given.
    IndexBulkDeleteResult *stats = nullptr;
    if (task.stats) {
        stats = pg::palloc_span<IndexBulkDeleteResult>(1).data();
        *stats = *task.stats;
    }

    TaskContext context{&task, header->phase, pstrdup(RelationGetRelationName(index)),
                        get_namespace_name(RelationGetNamespace(table)),
                        pstrdup(RelationGetRelationName(table))};
    ErrorContextCallback callback{error_context_stack, describe_task, &context};
    error_context_stack = &callback;
    task.worker_pid = IsParallelWorker() ? MyProcPid : 0;
    task.started_at = pg::now();
    const pg::IoTime io_before = pg::IoTime::of_process();
    const io::DiskClock disk_before = io::DiskClock::read(self.payer);
    stats = call.run(self, info, stats, task.effort);
    error_context_stack = callback.previous;

    task.stats = stats != nullptr ? std::optional(*stats) : std::nullopt;
    if (IsParallelWorker()) {
        InstrEndParallelQuery(&task.usage.buffers, &task.usage.wal);
        InstrStartParallelQuery();
        task.usage.io_time = pg::IoTime::of_process() - io_before;
        task.on_disk = io::DiskClock::read(self.payer).since(disk_before, {}).time;
    }
    pg_write_barrier();
    pg_atomic_write_u32(&task.done, 1);
}

} // namespace parvac::index
