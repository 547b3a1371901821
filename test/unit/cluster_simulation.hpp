// A cluster over days, on a fake clock: tables that age and fill with dead rows, autovacuum's
// workers in the order of pg_class, the scheduler's lanes, and one budget for all.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>
#include <vector>

#include "parvac/model/ledger.hpp"
#include "parvac/model/patience.hpp"
#include "parvac/model/risk.hpp"
#include "parvac/model/schedule.hpp"

namespace parvac::test
{

struct SimulatedTable {
    std::uint32_t database = 1;
    model::Cost cost = 0;                      // of a vacuum
    model::Seconds due_after{model::infinity}; // its last vacuum, for dead rows
    double age = 0;
    double misjudged_by = 1; // its cost over what the scheduler expects

    model::Tries tries{};
    bool has_overrun = false;
    bool is_running = false;
    model::Seconds clean_at{};
    std::optional<model::Seconds> due_since{};

    int vacuums = 0;
    model::Seconds longest_wait{};
    double greatest_age = 0;
};

class ClusterSimulation
{
public:
    static constexpr model::Seconds step{5};
    static constexpr std::chrono::seconds naptime{60};
    static constexpr model::Rate budget{100'000};
    static constexpr model::Ages freeze_ages = {200'000'000, 400'000'000};
    static constexpr model::Ages failsafe_ages = {1'600'000'000, 1'600'000'000};

    std::vector<SimulatedTable> tables;
    double xid_rate = 0;
    std::size_t autovacuum_workers = 3;
    std::size_t lane_count = 2;

    // Steps after which a short vacuum waited, and every lane had a long one that was not at risk.
    int steps_behind_long = 0;
    int cancels = 0;

    void run(model::Seconds length)
    {
        lanes_.resize(lane_count);
        workers_.resize(autovacuum_workers);
        for (const model::Seconds end = now_ + length; now_ < end; now_ += step) {
            age_tables();
            schedule();
            if (std::fmod(now_.count(), naptime.count()) == 0)
                visit();
            spend();
        }
    }

private:
    struct Run {
        SimulatedTable *table = nullptr;
        model::Cost left = 0;
        bool freezes = false;
        bool taken_for_short = false;
        bool at_risk = false;
        bool goes_first = false;
        model::Seconds started_at{};
        model::Rate rate = budget;
    };

    [[nodiscard]] model::Time time() const
    {
        return model::Time(std::chrono::hours(1) + std::chrono::round<model::Duration>(now_));
    }

    [[nodiscard]] model::Assessment assess(const SimulatedTable &table) const
    {
        model::Assessment result;
        result.ages.xid = static_cast<std::int32_t>(std::min(table.age, 2e9));
        result.freeze_ages = freeze_ages;
        result.score =
            std::max(table.age / freeze_ages.xid, (now_ - table.clean_at) / table.due_after);
        if (result.ages.xid > freeze_ages.xid)
            result.reason = model::Reason::wraparound;
        else if (now_ - table.clean_at > table.due_after)
            result.reason = model::Reason::dead_rows;
        return result;
    }

    void age_tables()
    {
        for (SimulatedTable &table : tables) {
            table.age += xid_rate * step.count();
            table.greatest_age = std::max(table.greatest_age, table.age);
            if (table.is_running ||
                looking_ahead(assess(table), true).reason == model::Reason::none)
                continue;
            table.due_since = table.due_since.value_or(now_);
            table.longest_wait = std::max(table.longest_wait, now_ - *table.due_since);
        }
    }

    void start(Run &run, SimulatedTable &table, model::Reason reason)
    {
        run = {&table, table.cost, is_for_age(reason)};
        run.started_at = now_;
        table.is_running = true;
        table.due_since.reset();
    }

    void visit()
    {
        for (Run &worker : workers_) {
            const auto next = std::ranges::find_if(tables, [&](const SimulatedTable &table) {
                return !table.is_running && assess(table).reason != model::Reason::none;
            });
            if (worker.table == nullptr && next != tables.end())
                start(worker, *next, assess(*next).reason);
        }
    }

    [[nodiscard]] std::vector<model::Candidate> candidates() const
    {
        const auto running = std::ranges::count_if(tables, &SimulatedTable::is_running);
        std::vector<model::Candidate> found;
        for (std::uint32_t i = 0; i < tables.size(); i++) {
            const SimulatedTable &table = tables[i];
            if (!table.due_since)
                continue;
            const model::Assessment assessment = looking_ahead(assess(table), true);
            const model::Seconds waited = now_ - *table.due_since;
            const model::Seconds alone = budget.time_for(table.cost / table.misjudged_by);
            const model::Seconds expected = alone * (running + 1);
            if (is_ripe({assessment.reason, std::chrono::round<model::Duration>(waited), naptime},
                        table.tries, time()))
                found.push_back({table.database, i,
                                 model::Urgency::of(assessment, failsafe_ages, waited, alone),
                                 model::is_short(expected) && !table.has_overrun,
                                 is_for_age(assessment.reason) &&
                                     would_be_at_risk(assessment.ages, failsafe_ages, {xid_rate, 0},
                                                      expected)});
        }
        std::ranges::sort(found, std::greater(), &model::Candidate::urgency);
        return found;
    }

    [[nodiscard]] std::vector<model::Lane> lanes() const
    {
        std::vector<model::Lane> result;
        for (const Run &run : lanes_) {
            const model::Seconds length = now_ - run.started_at + run.rate.time_for(run.left);
            result.push_back(run.table == nullptr
                                 ? model::Lane{}
                                 : model::Lane{run.table->database,
                                               {},
                                               true,
                                               run.taken_for_short,
                                               run.taken_for_short && (now_ == run.started_at ||
                                                                       model::is_short(length)),
                                               run.table->age <= freeze_ages.xid});
        }
        return result;
    }

    void schedule()
    {
        std::vector<model::Candidate> waiting = candidates();
        while (!waiting.empty()) {
            const model::Move move =
                next_move(waiting, lanes(), {static_cast<int>(lane_count), 9, 3});
            if (move.kind == model::Move::Kind::wait)
                break;
            Run &run = lanes_[move.lane];
            if (move.kind == model::Move::Kind::cancel) {
                run.table->has_overrun = true;
                run.table->is_running = false;
                run = {};
                cancels++;
                continue;
            }
            const model::Candidate chosen = waiting[move.candidate];
            waiting.erase(waiting.begin() + move.candidate);
            SimulatedTable &table = tables[chosen.table];
            table.tries.begin(time());
            start(run, table, looking_ahead(assess(table), true).reason);
            run.taken_for_short = chosen.is_short;
            run.at_risk = chosen.at_risk;
        }
        if (std::ranges::any_of(waiting, &model::Candidate::is_short) &&
            std::ranges::none_of(lanes(), &model::Lane::is_short) &&
            std::ranges::none_of(lanes_, &Run::at_risk))
            steps_behind_long++;
    }

    // Counted back from a fixed next XID.
    [[nodiscard]] std::pair<model::FreezeTask, model::RiskReadings> race_of(const Run &run) const
    {
        constexpr std::uint32_t next = 3'000'000'000;
        const model::Seconds elapsed = now_ - run.started_at;
        const auto ago = [&](double xids) {
            return model::Ids{next - static_cast<std::uint32_t>(std::min(xids, 2e9)), 1};
        };
        const model::Ids at_start = ago(xid_rate * elapsed.count());
        return {{ago(run.table->age), at_start, at_start},
                {ago(0), failsafe_ages, elapsed, run.rate.time_for(run.left)}};
    }

    std::vector<Run *> weigh_risks()
    {
        std::vector<Run *> runs;
        Run *first = nullptr;
        double least_slack = model::infinity;
        for (std::vector<Run> *group : {&lanes_, &workers_}) {
            for (Run &run : *group) {
                if (run.table == nullptr)
                    continue;
                runs.push_back(&run);
                const auto [task, readings] = race_of(run);
                run.at_risk = run.at_risk || is_at_risk(task, readings);
                const auto slack =
                    slack_if_pressed(task, readings, std::exchange(run.goes_first, false));
                if (run.at_risk && slack && *slack < least_slack) {
                    first = &run;
                    least_slack = *slack;
                }
            }
        }
        if (first != nullptr)
            first->goes_first = true;
        return runs;
    }

    void spend()
    {
        const std::vector<Run *> runs = weigh_risks();
        std::vector<model::Claim> claims(runs.size());
        for (std::size_t i = 0; i < runs.size(); i++)
            claims[i].terms = {.rate = budget,
                               .shared = true,
                               .favor = (runs[i]->at_risk ? 1 : 0) + (runs[i]->goes_first ? 1 : 0)};
        favor_claims_at_risk(claims);
        model::Ledger().rebalance(claims);

        for (std::size_t i = 0; i < runs.size(); i++) {
            Run &run = *runs[i];
            run.rate = claims[i].fair_rate;
            run.left -= run.rate.over(step);
            if (run.left > 0)
                continue;
            SimulatedTable &table = *run.table;
            if (run.freezes)
                table.age = 50e6 + xid_rate * (now_ - run.started_at).count();
            table.clean_at = now_;
            table.is_running = false;
            table.vacuums++;
            run = {};
        }
    }

    model::Seconds now_{};
    std::vector<Run> lanes_;
    std::vector<Run> workers_;
};

} // namespace parvac::test
