#include "parvac/model/schedule.hpp"

#include <gtest/gtest.h>

#include "cluster_simulation.hpp"
#include "seeded.hpp"

namespace parvac::model
{
namespace
{

using namespace std::chrono_literals;
using test::ClusterSimulation;
using test::Random;
using test::SimulatedTable;
using Kind = Move::Kind;

constexpr Candidate short_one = {1, 1, {}, true};
constexpr Candidate long_one = {1, 2, {}, false};
constexpr Candidate at_risk = {1, 3, {}, false, true};

constexpr Lane empty;
constexpr Lane lingering = {.database = 1};
constexpr Lane on_short = {.database = 1, .busy = true, .taken_for_short = true, .is_short = true};
constexpr Lane on_long = {.database = 1, .busy = true};
constexpr Lane misjudged = {.database = 1, .busy = true, .taken_for_short = true};

Move move_of(const std::vector<Candidate> &candidates, const std::vector<Lane> &lanes,
             int free_slots = 9)
{
    return next_move(candidates, lanes, {static_cast<int>(lanes.size()), free_slots, 3});
}

TEST(Schedule, KeepsALaneForShortVacuumsAndThoseAtRisk)
{
    EXPECT_EQ(move_of({long_one}, {on_short, empty}).kind, Kind::start);
    EXPECT_EQ(move_of({long_one}, {on_long, empty}).kind, Kind::wait);
    EXPECT_EQ(move_of({long_one, short_one}, {on_long, empty}).candidate, 1U);
    EXPECT_EQ(move_of({at_risk}, {on_long, empty}).kind, Kind::start);
}

TEST(Schedule, CancelsOnlyWhatWasMisjudgedAndIsInTheWay)
{
    EXPECT_EQ(move_of({short_one}, {on_long, misjudged}).kind, Kind::cancel);
    EXPECT_EQ(move_of({short_one}, {on_long, misjudged}).lane, 1U);
    EXPECT_EQ(move_of({short_one}, {on_short, misjudged}).kind, Kind::wait);
    EXPECT_EQ(move_of({long_one}, {on_long, misjudged}).kind, Kind::wait);

    Lane unyielding = misjudged;
    unyielding.yields = false;
    EXPECT_EQ(move_of({short_one}, {on_long, unyielding}).kind, Kind::wait);
}

TEST(Schedule, LeavesWorkerSlotsFree)
{
    EXPECT_EQ(move_of({long_one}, {empty, empty}, 5).kind, Kind::start);
    EXPECT_EQ(move_of({long_one}, {empty, empty}, 4).lack, Move::Lack::slot_for_long);
    EXPECT_EQ(move_of({long_one}, {lingering, empty}, 3).kind, Kind::wait);
    EXPECT_EQ(move_of({short_one}, {empty, empty}, 4).kind, Kind::start);
    EXPECT_EQ(move_of({short_one}, {empty, empty}, 3).lack, Move::Lack::slot_for_short);
    EXPECT_EQ(move_of({short_one}, {empty, lingering}, 3).lane, 1U);
}

TEST(Schedule, StaysInADatabaseOnlyBrieflyAndInALongQueue)
{
    std::vector<Candidate> queue(200, {2, 1, {}, true});
    queue.back() = short_one;
    EXPECT_EQ(move_of(queue, {lingering}).candidate, 199U);
    EXPECT_EQ(move_of(queue, {{.database = 1, .worker_age = 1s}}).candidate, 0U);
    EXPECT_EQ(move_of({queue.front(), queue.back()}, {lingering}).candidate, 0U);
}

// Giants that keep all of autovacuum's workers, and tables of every size that need a third of the
// budget.
ClusterSimulation busy_cluster(Random &random)
{
    ClusterSimulation cluster;
    cluster.lane_count = random.between(2, 4);
    cluster.tables.assign(3, {.cost = 1e12, .due_after = 1s});
    const int count = random.between(5, 15);
    for (int i = 0; i < count; i++) {
        SimulatedTable table = {random.between(1U, 3U), random.magnitude(100, 2e7)};
        table.due_after =
            std::max<Seconds>(ClusterSimulation::budget.time_for(table.cost * count * 6 * 3),
                              Seconds(random.magnitude(70, 3000)));
        cluster.tables.push_back(table);
    }
    // Autovacuum comes first.
    const std::size_t lanes = std::exchange(cluster.lane_count, 0);
    cluster.run(61s);
    cluster.lane_count = lanes;
    return cluster;
}

TEST(ScheduleOverDays, StarvesNoTable)
{
    test::for_many_cases(3, [](Random &random) {
        ClusterSimulation cluster = busy_cluster(random);
        cluster.run(48h);
        for (const SimulatedTable &table : std::span(cluster.tables).subspan(3)) {
            EXPECT_GT(table.vacuums, 0);
            EXPECT_LT(table.longest_wait, 2h);
        }
    });
}

TEST(ScheduleOverDays, KeepsNoShortVacuumBehindLongOnes)
{
    int cancels = 0;
    test::for_many_cases(4, [&](Random &random) {
        ClusterSimulation cluster = busy_cluster(random);
        for (SimulatedTable &table : std::span(cluster.tables).subspan(3))
            table.misjudged_by = random.chance(0.3) ? 1000 : 1;
        cluster.run(24h);
        cancels += cluster.cancels;

        EXPECT_EQ(cluster.steps_behind_long, 0);
        for (const SimulatedTable &table : cluster.tables) {
            if (table.cost < 50'000) {
                EXPECT_LE(table.longest_wait, ClusterSimulation::naptime + 1min);
            }
        }
    });
    EXPECT_GT(cancels, 0);
}

// The highest rate at which the oldest first, with half of the budget, is still in time for all.
double highest_xid_rate(std::vector<SimulatedTable> tables)
{
    std::ranges::sort(tables, std::greater(), &SimulatedTable::age);
    double rate = infinity;
    Seconds end{};
    for (const SimulatedTable &table : tables) {
        end += ClusterSimulation::budget.time_for(2 * table.cost);
        rate = std::min(rate, (ClusterSimulation::failsafe_ages.xid - table.age) / end.count());
    }
    return rate;
}

TEST(ScheduleOverDays, AvoidsTheFailsafeWhereAnyOrderCouldWithAMarginOfTwo)
{
    int reached_without = 0;
    test::for_many_cases(12, [&](Random &random) {
        ClusterSimulation cluster;
        for (int i = random.between(4, 12); i > 0; i--)
            cluster.tables.push_back({.database = random.between(1U, 3U),
                                      .cost = random.magnitude(1e6, 5e8),
                                      .age = random.magnitude(1.8e8, 1.5e9)});
        cluster.xid_rate = highest_xid_rate(cluster.tables);
        const auto reaches_failsafe = [](ClusterSimulation copy) {
            copy.run(Seconds(ClusterSimulation::failsafe_ages.xid / copy.xid_rate * 1.5));
            return std::ranges::max(copy.tables, {}, &SimulatedTable::greatest_age).greatest_age >=
                   ClusterSimulation::failsafe_ages.xid;
        };

        EXPECT_FALSE(reaches_failsafe(cluster));
        cluster.lane_count = 0;
        reached_without += reaches_failsafe(cluster) ? 1 : 0;
    });
    EXPECT_GT(reached_without, 0);
}

} // namespace
} // namespace parvac::model
