#include <algorithm>
#include <csignal>

#include "parvac/daemon/scheduler.hpp"
#include "parvac/model/risk.hpp"
#include "parvac/pg/background_worker.hpp"
#include "parvac/pg/processes.hpp"
#include "parvac/plan/pool.hpp"

extern "C" {
#include "storage/proc.h"
#include "utils/memutils.h"
}

namespace parvac::daemon
{
namespace
{

using model::Candidate;
using model::Move;
using model::TryResult;

bool is_on(const Conditions &conditions)
{
    const model::Switches &switches = conditions.switches;
    return switches.scheduler && switches.autovacuum && switches.track_counts;
}

// What one more vacuum would get of the shared account.
double share_of_newcomer(std::span<const monitor::RunView> vacuums)
{
    const bool has_favored =
        std::ranges::any_of(vacuums, &budget::Risk::is_favored, &monitor::RunView::risk);
    const auto others = std::ranges::count_if(vacuums, [](const monitor::RunView &run) {
        return is_automatic(run.identity.kind) && !run.risk.is_favored;
    });
    return (has_favored ? 0.1 : 1) / (others + 1);
}

bool is_ripe(const TableTraits &table, const TableWatch &watch, bool autovacuum_has_worker,
             const Readings &readings)
{
    const model::Duration naptime = readings.naptime_of(table);
    const model::Wait wait = {
        watch.assessment.reason, std::chrono::microseconds(readings.timestamp - watch.due_since),
        naptime, autovacuum_has_worker && !table.is_partitioned && naptime >= readings.naptime};
    return model::is_ripe(wait, watch.tries, readings.now);
}

Candidate candidate_of(Oid database, const TableTraits &table, const TableWatch &watch,
                       double share, const Readings &readings)
{
    const Conditions &conditions = readings.conditions;
    const model::Assessment &assessment = watch.assessment;
    const model::Terms terms = terms_of(table, conditions);
    const model::Seconds expected =
        watch.effort.time_at({terms.rate.per_second * (terms.shared ? share : 1)});
    return {database, table.relid,
            model::Urgency::of(assessment, conditions.failsafe_ages,
                               std::chrono::microseconds(readings.timestamp - watch.due_since),
                               watch.effort.time_at(terms.rate)),
            model::is_short(expected) && !watch.has_overrun,
            is_for_age(assessment.reason) &&
                model::would_be_at_risk(assessment.ages, conditions.failsafe_ages,
                                        conditions.id_rates, expected)};
}

std::optional<model::Seconds> time_left_of(const LaneView &lane, Readings &readings)
{
    const auto run = std::ranges::find(readings.vacuums(), lane.pid, &monitor::RunView::pid);
    return run != readings.vacuums().end() ? run->time_left : std::nullopt;
}

// A shared catalog has an age in each database, but its rows only once.
bool is_repeat(const DatabaseWatch &database, std::size_t index, List *&shared_catalogs_seen)
{
    const TableTraits &table = database.tables()[index].traits;
    if (table.scope != monitor::TableScope::shared ||
        is_for_age(database.watches()[index].assessment.reason))
        return false;
    if (!database.record.allows_connections || list_member_oid(shared_catalogs_seen, table.relid))
        return true;
    shared_catalogs_seen = lappend_oid(shared_catalogs_seen, table.relid);
    return false;
}

} // namespace

Scheduler::Scheduler(MemoryContext parent, const std::span<DatabaseWatch> &databases)
    : context_(AllocSetContextCreate(parent, "parvac candidates", ALLOCSET_DEFAULT_SIZES)),
      databases_(databases)
{
}

std::optional<Scheduler::Found> Scheduler::find(Oid database, Oid table) const
{
    DatabaseWatch *watch = find_database(databases_, database);
    const auto index = watch != nullptr ? watch->index_of(table) : std::nullopt;
    return index ? std::optional(Found{watch, *index}) : std::nullopt;
}

void Scheduler::take_in(const Report &report, Readings &readings)
{
    const std::optional<Found> found = find(report.database, report.table);
    if (!found)
        return;

    TableWatch &watch = found->watch();
    const model::Assessment &table = watch.assessment;
    watch.tries.end(report.result, readings.now,
                    readings.naptime_of(found->database->tables()[found->index].traits),
                    is_for_age(table.reason) ? model::time_until(table.ages, table.freeze_ages,
                                                                 readings.conditions.id_rates)
                                             : std::nullopt);
    if (report.result == TryResult::done)
        watch.has_overrun = false; // the history knows better
    found->database->recount_one(found->index, report.frozen, readings);

    // A census finds out what is wrong, and has its own growing pause if it fails too.
    if (!report.reached_table || report.result == TryResult::not_due)
        found->database->census.record.outdated = true;
    if (!report.reached_table) {
        found->database->is_in_trouble = true;
        const auto end =
            std::remove_if(candidates_.begin(), candidates_.end(),
                           [&](const Candidate &each) { return each.database == report.database; });
        candidates_ = {candidates_.begin(), end};
    }
}

std::span<const LaneView> Scheduler::look_at_lanes(Readings &readings)
{
    const std::span<LaneView> lanes = collect_lanes();
    for (const LaneView &lane : lanes) {
        if (lane.report)
            take_in(*lane.report, readings);
    }
    return lanes;
}

void Scheduler::plan(Readings &readings)
{
    const std::span<const LaneView> lanes = look_at_lanes(readings);
    const auto is_in_lane = [&](Oid database, Oid table) {
        return std::ranges::any_of(lanes, [&](const LaneView &lane) {
            return lane.state == LaneView::State::busy && lane.order.table == table &&
                   lane.order.database == database;
        });
    };

    std::size_t most = 0;
    for (const DatabaseWatch &database : databases_)
        most += database.row_count();
    candidates_ = {};
    MemoryContextReset(context_);
    if (most == 0 || !is_on(readings.conditions))
        return;
    MemoryContext previous = MemoryContextSwitchTo(context_);
    const auto candidates = pg::palloc_span<Candidate>(most);
    MemoryContextSwitchTo(previous);

    const bool autovacuum_has_worker = pg::has_free_autovacuum_worker();
    const double share = share_of_newcomer(readings.vacuums());
    List *shared_catalogs_seen = NIL;
    std::size_t count = 0;
    for (const DatabaseWatch &database : databases_) {
        if (database.row_count() == 0 || database.is_in_trouble)
            continue;
        const Oid oid = database.record.oid;
        for (std::size_t i = 0; i < database.tables().size(); i++) {
            const TableTraits &table = database.tables()[i].traits;
            const TableWatch &watch = database.watches()[i];
            if (watch.assessment.reason != model::Reason::none &&
                !is_repeat(database, i, shared_catalogs_seen) &&
                is_ripe(table, watch, autovacuum_has_worker, readings) &&
                !is_in_lane(oid, table.relid) && !readings.is_being_autovacuumed(oid, table.relid))
                candidates[count++] = candidate_of(oid, table, watch, share, readings);
        }
    }
    candidates_ = candidates.first(count);
    std::ranges::sort(candidates_, std::greater(), &Candidate::urgency);
}

model::Lane Scheduler::describe(const LaneView &lane, std::size_t number, Readings &readings)
{
    if (lane.state == LaneView::State::empty)
        return {};
    model::Lane result = {lane.order.database, readings.now - lane.launched_at,
                          lane.state == LaneView::State::busy, lane.order.is_short,
                          lane.order.is_short};

    // A forecast says little in the first moments.
    const model::Seconds length = readings.now - lane.assigned_at;
    if (!result.busy || !result.is_short || length < model::scheduler_tick)
        return result;
    result.yields = lane.pid != 0 && canceled_at_[number] < lane.assigned_at &&
                    (pg::ProcessFacts::of(lane.pid).flags & PROC_VACUUM_FOR_WRAPAROUND) == 0;
    result.is_short =
        model::is_short(length + time_left_of(lane, readings).value_or(model::Seconds()));
    return result;
}

bool Scheduler::start(const Move &move, const model::Room &room, const Readings &readings)
{
    const Candidate candidate = candidates_[move.candidate];
    if (const std::optional<Found> found = find(candidate.database, candidate.table)) {
        const Order order = {candidate.database,
                             candidate.table,
                             found->watch().due_since,
                             readings.conditions.id_rates,
                             found->database->record.owner,
                             candidate.is_short,
                             found->watch().assessment.reason == model::Reason::analyze};
        if (!assign(move.lane, order, room.slots_kept_from(candidate)))
            return false;
        found->watch().tries.begin(readings.now);
    }
    std::shift_right(candidates_.begin(), candidates_.begin() + move.candidate + 1, 1);
    candidates_ = candidates_.subspan(1);
    return true;
}

void Scheduler::cancel(const LaneView &lane, std::size_t number, Readings &readings)
{
    // One that is nearly done may end, unless it is stuck there.
    constexpr model::Seconds grace{3};
    if (!in_the_way_since_)
        in_the_way_since_ = readings.now;
    if (time_left_of(lane, readings).value_or(grace) < grace - (readings.now - *in_the_way_since_))
        return;

    if (const std::optional<Found> found = find(lane.order.database, lane.order.table))
        found->watch().has_overrun = true;
    canceled_at_[number] = readings.now;
    kill(lane.pid, SIGINT);
}

void Scheduler::dispatch(Readings &readings, bool spares_slot)
{
    Move move;
    for (bool goes_on = true; goes_on;) {
        const std::span<const LaneView> views = look_at_lanes(readings);
        move = {};
        if (candidates_.empty())
            break;
        std::array<model::Lane, options::most_scheduler_workers> lanes;
        for (std::size_t i = 0; i < lanes.size(); i++)
            lanes[i] = describe(views[i], i, readings);
        const model::Room room = {options::scheduler_workers, pg::count_free_worker_slots(),
                                  model::slots_left_free(max_worker_processes) +
                                      (spares_slot ? 1 : 0)};

        move = model::next_move(candidates_, lanes, room);
        goes_on = move.kind == Move::Kind::start && start(move, room, readings);
        if (move.kind == Move::Kind::cancel)
            cancel(views[move.lane], move.lane, readings);
    }
    if (move.kind != Move::Kind::cancel)
        in_the_way_since_.reset();
    lack_ = move.lack;
    plan::reserve_slot_for_table(lack_ == Move::Lack::slot_for_long);
}

} // namespace parvac::daemon
