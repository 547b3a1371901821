#include "parvac/index/forecasting.hpp"
#include "parvac/index/parallel_pass.hpp"
#include "parvac/index/vacuum.hpp"
#include "parvac/intercept/autovacuum_role.hpp"
#include "parvac/monitor/activity.hpp"
#include "parvac/pg/autovacuum.hpp"
#include "parvac/plan/index_timings.hpp"
#include "parvac/plan/pool.hpp"

namespace parvac::index
{

Vacuum *Vacuum::current()
{
    Participant *participant = Participant::current();
    return participant != nullptr ? participant->as_vacuum() : nullptr;
}

bool Vacuum::read_ahead()
{
    // The visibility map and the reader's queue need a process that can wait.
    if (pass.serving_since || !INTERRUPTS_CAN_BE_PROCESSED())
        return Participant::read_ahead();
    heap_prefetch.advance(payer.top_rate());
    // Under a limit the leader has time to spare. At the failsafe the server gives up its ring, and
    // a reader would bring one back.
    reader.advance(!payer.is_throttled() && !payer.failsafe_fired());
    return heap_prefetch.is_on();
}

void Vacuum::on_tick()
{
    ring.follow(payer.top_rate());
    if (pass.parallel != nullptr)
        pass.parallel->look_at_workers();
    pass.lowest_rate = std::min(pass.lowest_rate, share_for_workers());
    update_forecast(*this);
    stop_yielding_if_old();
}

void Vacuum::stop_yielding_if_old()
{
    if (!unyielding_ages)
        return;
    const model::Ages ages = model::ages_of(freeze.frozen, pg::next_ids());
    if (ages.xid > unyielding_ages->xid || ages.mxid > unyielding_ages->mxid) {
        unyielding_ages.reset();
        intercept::stop_yielding();
        monitor::show_unyielding();
    }
}

io::DiskWait Vacuum::disk_wait() const
{
    return io::DiskClock::read(payer).since(disk_clock_at_start, waiting_for_workers);
}

model::Rate Vacuum::share_for_workers() const
{
    return payer.for_workers(budget::Tab::of(leader).fair_rate());
}

bool Vacuum::has_outgrown_plan() const
{
    // A dead set that has failed its check gets no second chance.
    if (pass.dead_set_tried && !pass.dead_set)
        return false;
    if (pass.gave_up_slot && plan::slots_for_autovacuum() > 0)
        return true;
    return !policy.requested && pass.lowest_rate.is_limited() &&
           share_for_workers().per_second >= 2 * pass.lowest_rate.per_second;
}

monitor::WorkerCount &Vacuum::worker_count()
{
    return pass.phase == plan::Phase::bulk_delete ? bulk_delete_workers : cleanup_workers;
}

void Vacuum::explain_serial(model::SerialReason reason)
{
    if (passes_begun == 1)
        serial_reason = reason;
}

void Vacuum::record_effort(int index, const Effort &effort)
{
    monitor::IndexRecord &record = index_records[index];
    if (record.start_order == 0)
        record.start_order = ++indexes_started;
    record.elapsed += effort.elapsed;
    record.asleep += effort.asleep;
    record.cost += effort.cost;
}

void Vacuum::record_result(int index, const Effort &effort, const IndexBulkDeleteResult *stats)
{
    record_effort(index, effort);
    pass.finished++;
    pass.plan.facts[index].is_done = true;
    if (forecaster)
        forecaster->finish_index(index, static_cast<model::Cost>(effort.cost));

    // The access method keeps a running total.
    monitor::IndexRecord &record = index_records[index];
    if (stats != nullptr)
        record.tuples_removed = static_cast<std::int64_t>(stats->tuples_removed);

    const plan::IndexFacts &facts = pass.plan.facts[index];
    if (pass.plan.worth_measuring && !runs_alone(facts.restriction) &&
        facts.restriction != plan::Restriction::small)
        plan::remember_timing(
            record.indexrelid, pass.phase,
            {effort.elapsed - effort.asleep, static_cast<model::Cost>(effort.cost), facts.pages});
}

} // namespace parvac::index
