#include "parvac/model/ledger.hpp"

#include "seeded.hpp"
#include "simulation.hpp"

namespace parvac::model
{
namespace
{

using namespace std::chrono_literals;
using test::for_many_cases;
using test::Random;
using test::Simulation;
using test::Vacuum;

constexpr Cost rounding = 1e-4;
constexpr Rate stalled{0};

Terms own(double rate, double weight = 1)
{
    return {.rate = {rate}, .weight = weight};
}

Terms shared(double rate, double weight = 1)
{
    return {.rate = {rate}, .weight = weight, .shared = true};
}

Vacuum with_appetite(const Terms &terms, Rate appetite)
{
    return {.terms = terms, .appetite = appetite};
}

// Always has a debt, at any rate in these tests.
Vacuum greedy(const Terms &terms)
{
    return {.terms = terms, .appetite = Rate::unlimited(), .chunk = 10'000, .processes = 20};
}

Simulation running(std::initializer_list<Vacuum> vacuums, Rate ceiling = Rate::unlimited())
{
    Simulation simulation;
    simulation.set_ceiling(ceiling);
    for (const Vacuum &vacuum : vacuums)
        simulation.start(vacuum);
    return simulation;
}

// Infinity stands for any rate far above the limits in these tests.
void expect_rates(Simulation &simulation, const std::vector<double> &expected)
{
    simulation.run(100ms);
    const std::vector<double> rates = simulation.run(2s);
    ASSERT_EQ(rates.size(), expected.size());
    for (std::size_t i = 0; i < rates.size(); i++) {
        if (expected[i] == infinity)
            EXPECT_GT(rates[i], 1e7) << "vacuum " << i;
        else
            EXPECT_NEAR(rates[i], expected[i], expected[i] * 0.005 + rounding) << "vacuum " << i;
    }
}

TEST(Rate, IsALimitPerDelay)
{
    EXPECT_DOUBLE_EQ(Rate::of(200, 2ms).per_second, 100'000);
    EXPECT_DOUBLE_EQ(Rate::of(1, Milliseconds(0.25)).per_second, 4000);
    EXPECT_FALSE(Rate::of(200, 0ms).is_limited());
    EXPECT_EQ(Rate::unlimited().over(0s), infinity);
}

TEST(Ledger, KeepsFractionsOfAUnit)
{
    auto simulation = running({greedy(own(0.5)), greedy(shared(10))});
    expect_rates(simulation, {0.5, 10});
}

TEST(Ledger, SharesByWeightWhateverTheProcesses)
{
    Vacuum crowd = greedy(shared(100'000));
    crowd.processes = 64;
    auto simulation = running({crowd, greedy(shared(100'000, 3))});
    expect_rates(simulation, {25'000, 75'000});
}

TEST(Ledger, PassesOnWhatOneDoesNotUse)
{
    auto simulation = running({with_appetite(shared(100'000), {4000}), greedy(shared(100'000)),
                               greedy(shared(100'000, 3))});
    expect_rates(simulation, {4000, 24'000, 72'000});
    simulation.vacuums[0].appetite = stalled;
    expect_rates(simulation, {0, 25'000, 75'000});
    simulation.vacuums[0] = greedy(shared(100'000));
    expect_rates(simulation, {20'000, 20'000, 60'000});
}

TEST(Ledger, GivesTheSharedAccountTheMeanOfItsMembersRates)
{
    auto simulation = running({greedy(shared(10'000)), greedy(shared(30'000))});
    expect_rates(simulation, {5000, 15'000});
}

TEST(Ledger, KeepsAccountsApart)
{
    auto simulation = running({greedy(own(7000)), with_appetite(own(50'000), stalled),
                               greedy(shared(20'000)), greedy(shared(infinity))});
    expect_rates(simulation, {7000, 0, 20'000, infinity});
}

TEST(Ledger, HoldsAllAccountsUnderTheCeiling)
{
    auto simulation = running({greedy(own(1000)), greedy(own(infinity, 2)), greedy(shared(90'000)),
                               greedy(shared(90'000))},
                              {41'000});
    expect_rates(simulation, {1000, 20'000, 10'000, 10'000});
    EXPECT_FALSE(simulation.claims[0].held_by_ceiling);
    EXPECT_TRUE(simulation.claims[1].held_by_ceiling);
    EXPECT_TRUE(simulation.claims[2].held_by_ceiling);
    EXPECT_EQ(simulation.claims[0].top_rate, Rate{1000});
    EXPECT_EQ(simulation.claims[2].top_rate, Rate{41'000});

    simulation.set_ceiling(Rate::unlimited());
    expect_rates(simulation, {1000, infinity, 45'000, 45'000});
    EXPECT_FALSE(simulation.claims[2].held_by_ceiling);
}

TEST(Ledger, ExemptsAVacuumFromEveryLimitAtNoCostToOthers)
{
    auto simulation = running({greedy(shared(1000)), greedy(shared(1000))}, {500});
    expect_rates(simulation, {250, 250});
    simulation.set_terms(0, {.rate = {1000}, .shared = true, .exempt = true});
    EXPECT_GE(simulation.claims[0].granted, simulation.claims[0].charged) << "still asleep";
    expect_rates(simulation, {infinity, 500});
}

TEST(Ledger, LiftsOnlyTheCeilingFromAVacuumAboveIt)
{
    auto simulation = running({greedy(own(1000)), greedy(own(1000)), greedy(shared(3000))}, {600});
    expect_rates(simulation, {200, 200, 200});
    simulation.set_terms(0, {.rate = {1000}, .above_ceiling = true});
    expect_rates(simulation, {1000, 300, 300});
    simulation.set_terms(2, {.rate = {3000}, .shared = true, .above_ceiling = true});
    expect_rates(simulation, {1000, 600, 3000});
    EXPECT_EQ(simulation.claims[2].top_rate, Rate{3000});
}

TEST(Ledger, AppliesANewRateToASleepInProgress)
{
    for (const auto terms : {own, shared}) {
        auto simulation = running({greedy(terms(1, 1))});
        simulation.run(100ms);
        simulation.set_terms(0, terms(50'000, 1));
        EXPECT_NEAR(simulation.run(1ms)[0], 50'000, 1);
        simulation.set_terms(0, terms(10, 1));
        EXPECT_NEAR(simulation.run(1ms)[0], 10, rounding);
    }
}

TEST(Ledger, KeepsNoSavingsFromAHigherRate)
{
    for (const auto terms : {own, shared}) {
        for (const double earlier_rate : {1e6, infinity}) {
            auto simulation = running({with_appetite(terms(earlier_rate, 1), stalled)});
            simulation.run(1s);
            simulation.set_terms(0, terms(100, 1));
            EXPECT_LE(simulation.claims[0].granted, 1 + rounding);
            simulation.vacuums[0] = greedy(terms(100, 1));
            EXPECT_LE(simulation.run(1s)[0], 101 + rounding);
        }
    }
}

TEST(Ledger, KeepsNoSavingsFromAHigherCeiling)
{
    auto simulation = running({with_appetite(own(infinity), stalled)}, {1e6});
    simulation.run(1s);
    simulation.set_ceiling({100});
    simulation.vacuums[0] = greedy(own(infinity));
    EXPECT_LE(simulation.run(1s)[0], 101 + rounding);
}

TEST(Ledger, CountsTimeSpentWorkingAsTimeServed)
{
    // Barely faster than its rate, so sleeping on top of the work would cost it nearly half.
    auto simulation = running({{.terms = own(100'000), .appetite = {125'000}, .chunk = 200}});
    expect_rates(simulation, {100'000});
}

TEST(Ledger, KeepsCreditForOneCostDelay)
{
    for (const bool is_shared : {false, true}) {
        const Terms terms{.rate = {1000}, .interval = 100ms, .shared = is_shared};
        auto simulation = running({with_appetite(terms, stalled)});
        simulation.run(1s);
        EXPECT_NEAR(simulation.claims[0].granted, 100, rounding);
        simulation.vacuums[0] = greedy(terms);
        simulation.step(0ms);
        EXPECT_NEAR(simulation.vacuums[0].last_grant, 100, rounding) << "from the reserve";
    }
}

TEST(Ledger, LeavesNoDebtOrShareBehind)
{
    auto simulation = running({greedy(shared(10'000, 100)), greedy(shared(10'000))}, {20'000});
    simulation.run(100ms);
    ASSERT_GT(simulation.claims[0].charged, simulation.claims[0].granted + 10'000);
    simulation.end(0);
    EXPECT_DOUBLE_EQ(simulation.claims[0].fair_rate.per_second, 10'000);
    EXPECT_NEAR(simulation.run(1ms)[0], 10'000, rounding);
}

TEST(Ledger, LosesNothingBetweenTwoTables)
{
    for (const Rate ceiling : {Rate::unlimited(), Rate{10'000}}) {
        auto simulation = running({with_appetite(shared(10'000), stalled)}, ceiling);
        simulation.run(4ms);
        simulation.end(0);
        simulation.run(3ms);
        simulation.start(greedy(shared(10'000)));
        simulation.step();
        EXPECT_NEAR(simulation.vacuums[0].last_grant, 40 + 30 + 10, rounding);
    }
}

TEST(Ledger, GrantsNothingTwiceWhenAnEarlierTimeArrivesLate)
{
    auto simulation = running({greedy(own(1000))});
    simulation.step(10ms);
    simulation.vacuums[0].appetite = stalled;
    simulation.step(-5ms);
    simulation.step(5ms);
    EXPECT_NEAR(simulation.claims[0].granted, 10, rounding);
}

// Properties of random clusters. All members of the shared account have the same rate here, so
// that a test knows the account's without the ledger's help.
class Cluster : public Simulation
{
public:
    Rate shared_rate;

    explicit Cluster(Random &random) : shared_rate(random_rate(random)), random_(random)
    {
        if (random.chance(0.5))
            set_ceiling(random_rate(random));
        for (int count = random.between(1, 8); count > 0; count--)
            start(random_vacuum());
    }

    // Lets some time pass, in which vacuums may come, go, stall, resume or get new terms.
    Duration churn()
    {
        const auto which = random_.between<std::size_t>(0, vacuums.size() - 1);
        const int event = random_.between(0, 100);
        if (event == 0)
            start(random_vacuum());
        else if (event == 1 && vacuums.size() > 1)
            end(which);
        else if (event == 2)
            set_terms(which, reweighted(vacuums[which].terms));
        else if (event < 8)
            vacuums[which].appetite = random_appetite();

        const auto length = Duration(std::llround(random_.magnitude(1e4, 3e7)));
        step(length);
        return length;
    }

    [[nodiscard]] Cost total(Cost Vacuum::*amount) const
    {
        Cost sum = 0;
        for (const Vacuum &vacuum : vacuums)
            sum += vacuum.*amount;
        return sum;
    }

    [[nodiscard]] Cost shared_total(Cost Vacuum::*amount) const
    {
        Cost sum = 0;
        for (const Vacuum &vacuum : vacuums)
            sum += vacuum.terms.shared ? vacuum.*amount : 0;
        return sum;
    }

private:
    static Rate random_rate(Random &random) { return {random.magnitude(10, 1e6)}; }

    Rate random_appetite()
    {
        return random_.one_of({stalled, random_rate(random_), Rate::unlimited()});
    }

    Terms reweighted(Terms terms)
    {
        terms.weight = random_.one_of({1.0, random_.magnitude(0.01, 100)});
        return terms;
    }

    Vacuum random_vacuum()
    {
        const Terms in_shared = shared(shared_rate.per_second);
        const Terms terms = random_.one_of(
            {in_shared, in_shared, own(random_rate(random_).per_second), own(infinity)});
        return {.terms = reweighted(terms),
                .appetite = random_appetite(),
                .chunk = std::round(random_.magnitude(1, 10'000)),
                .processes = random_.between(1, 17)};
    }

    Random &random_;
};

constexpr auto grant = &Vacuum::last_grant;
constexpr auto spend = &Vacuum::last_spend;

// A token bucket: it admits spending that in no window exceeds the rate by more than two
// intervals' worth, one of reserve and one of credit.
class Meter
{
public:
    bool admits(Cost spent, Rate rate, Duration elapsed)
    {
        excess_ = std::max(excess_ + spent - rate.over(elapsed), 0.0);
        return excess_ <= rate.over(2 * min_credit_interval) + rounding;
    }

private:
    Cost excess_ = 0;
};

TEST(LedgerProperty, NeverSpendsAboveTheSharedRateOrTheCeiling)
{
    for_many_cases(100, [](Random &random) {
        Cluster cluster(random);
        Meter ceiling;
        Meter account;
        for (int step = 0; step < 1000; step++) {
            const Duration length = cluster.churn();
            ASSERT_TRUE(ceiling.admits(cluster.total(spend), cluster.ceiling(), length));
            ASSERT_TRUE(account.admits(cluster.shared_total(spend), cluster.shared_rate, length));
        }
    });
}

TEST(LedgerProperty, NeverSpendsAboveAVacuumsOwnRate)
{
    for_many_cases(100, [](Random &random) {
        Cluster cluster(random);
        std::vector<Meter> meters(cluster.vacuums.size());
        for (int step = 0; step < 500; step++) {
            cluster.step();
            for (std::size_t i = 0; i < meters.size(); i++) {
                Vacuum &vacuum = cluster.vacuums[i];
                ASSERT_TRUE(meters[i].admits(vacuum.last_spend, vacuum.terms.rate, Cluster::tick));
                if (random.chance(0.02))
                    vacuum.appetite = random.one_of({stalled, Rate::unlimited()});
            }
        }
    });
}

TEST(LedgerProperty, NeverIdlesWhileSomeoneWaits)
{
    int waits = 0;
    for_many_cases(100, [&](Random &random) {
        Cluster cluster(random);
        for (int step = 0; step < 1000; step++) {
            const Duration length = cluster.churn();
            if (cluster.total(grant) >= cluster.ceiling().over(length) - rounding)
                continue;
            for (std::size_t i = 0; i < cluster.claims.size(); i++) {
                const Vacuum &vacuum = cluster.vacuums[i];
                if (cluster.claims[i].granted >= cluster.claims[i].charged)
                    continue;
                waits++;
                const Cost poured =
                    vacuum.terms.shared ? cluster.shared_total(grant) : vacuum.last_grant;
                ASSERT_GE(poured, vacuum.terms.rate.over(length) - rounding) << "vacuum " << i;
            }
        }
    });
    EXPECT_GT(waits, 10'000);
}

TEST(LedgerProperty, BoundsCredit)
{
    for_many_cases(100, [](Random &random) {
        Cluster cluster(random);
        for (int step = 0; step < 1000; step++) {
            cluster.churn();
            Cost total = 0;
            for (const Claim &claim : cluster.claims) {
                const Cost credit = std::max(claim.granted - claim.charged, 0.0);
                ASSERT_LE(credit, claim.terms.rate.over(min_credit_interval) + rounding);
                total += credit;
            }
            ASSERT_LE(total, cluster.ceiling().over(min_credit_interval) + rounding);
        }
    });
}

TEST(LedgerProperty, StarvesNobody)
{
    for_many_cases(100, [](Random &random) {
        Cluster cluster(random);
        const Terms terms = cluster.vacuums[0].terms;
        cluster.vacuums[0] = greedy(terms);

        // No share is less than the weight's part of the tightest limit.
        double weights = 0;
        for (const Vacuum &vacuum : cluster.vacuums)
            weights += vacuum.terms.weight;
        const double tightest = std::min({terms.rate, cluster.ceiling(), Rate{1e7}}).per_second;
        EXPECT_GE(cluster.run(1s)[0], tightest * terms.weight / weights - rounding);
    });
}

TEST(LedgerProperty, GivesExactlyTheFairRateWhenAllWantMore)
{
    for_many_cases(30, [](Random &random) {
        Cluster cluster(random);
        std::vector<double> fair_rates;
        for (std::size_t i = 0; i < cluster.claims.size(); i++) {
            cluster.vacuums[i] = greedy(cluster.vacuums[i].terms);
            fair_rates.push_back(cluster.claims[i].fair_rate.per_second);
        }
        expect_rates(cluster, fair_rates);
    });
}

} // namespace
} // namespace parvac::model
