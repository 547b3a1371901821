#include <algorithm>

#include "parvac/plan/index_timings.hpp"
#include "parvac/index/run_state.hpp"

namespace parvac::vacuum
{

monitor::WorkerCount &RunState::worker_count()
{
    return pass.phase == Phase::bulk_delete ? bulk_delete_workers : cleanup_workers;
}

void RunState::explain_serial(model::SerialReason reason)
{
    if (passes_begun == 1)
        serial_reason = reason;
}

void RunState::record_effort(int index, const Effort &effort)
{
    monitor::IndexRecord &record = index_records[index];
    if (record.start_order == 0)
        record.start_order = ++indexes_started;
    record.elapsed += effort.elapsed;
    record.asleep += effort.asleep;
    record.cost += effort.cost;
    time.longest_index = std::max(time.longest_index, record.elapsed);
}

void RunState::record_result(int index, const Effort &effort, const IndexBulkDeleteResult *stats)
{
    record_effort(index, effort);
    pass.finished++;

    // The access method keeps a running total.
    monitor::IndexRecord &record = index_records[index];
    if (stats != nullptr)
        record.tuples_removed = static_cast<std::int64_t>(stats->tuples_removed);

    const IndexFacts &facts = pass.plan.facts[index];
    if (pass.plan.worth_measuring && !runs_alone(facts.restriction) &&
        facts.restriction != Restriction::small)
        note_measurement(
            record.indexrelid, pass.phase,
            {effort.elapsed - effort.asleep, static_cast<model::Cost>(effort.cost), facts.pages});
}

} // namespace parvac::vacuum
