#include "parvac/model/urgency.hpp"

#include <gtest/gtest.h>

#include "parvac/model/id_rates.hpp"
#include "seeded.hpp"

namespace parvac::model
{
namespace
{

using namespace std::chrono_literals;

constexpr Ages failsafe = {1'600'000, 800'000};

Urgency by_score(double score, Seconds waited, Seconds expected)
{
    return Urgency::of({Reason::dead_rows, score, {}, {}}, failsafe, waited, expected);
}

Urgency by_age(Reason reason, Ages ages)
{
    return Urgency::of({reason, 1, ages, {}}, failsafe, 0s, 1h);
}

TEST(Urgency, PutsTheLeastSlackFirst)
{
    EXPECT_GT(by_age(Reason::wraparound, {1, 0}), by_score(1e9, 1000h, 1s));
    EXPECT_GT(by_age(Reason::wraparound, {900'001, 0}), by_age(Reason::wraparound, {900'000, 0}));
    EXPECT_GT(by_age(Reason::multixact, {0, 500'000}), by_age(Reason::wraparound, {900'000, 0}));
}

TEST(Urgency, PutsShortWorkFirstAndStarvesNone)
{
    test::for_many_cases(500, [](test::Random &random) {
        const double score = random.magnitude(1, 1000);
        const Seconds waited(random.magnitude(1, 1e4));
        const Seconds expected(random.magnitude(1, 1e5));
        EXPECT_GT(by_score(score * 2, waited, expected), by_score(score, waited, expected));
        EXPECT_GT(by_score(score, waited, expected), by_score(score, waited, expected * 2));
        EXPECT_GT(by_score(1, expected * score, expected), by_score(score, 0s, 0s));
    });
}

TEST(Urgency, FindsTheNearerFailsafe)
{
    EXPECT_EQ(time_until({600'000, 0}, failsafe, {1000, 0}), 1000s);
    EXPECT_EQ(time_until({600'000, 700'000}, failsafe, {1000, 1000}), 100s);
    EXPECT_EQ(time_until({600'000, 0}, failsafe, {}), std::nullopt);
    EXPECT_EQ(time_until({1'700'000, 0}, failsafe, {}), 0s);
}

TEST(Effort, CountsOnlyThePagesThatAreRead)
{
    TableFacts table;
    table.rows = 1e7;
    table.pages = 100'000;
    table.visible_pages = 99'000;
    const auto pages_read = [&](Reason reason, RowCounts counts) {
        return effort_from_sizes(reason, table, 20'000, counts, {1, 0}).cost;
    };
    EXPECT_EQ(pages_read(Reason::dead_rows, {.dead = 500}), 21'500);
    EXPECT_EQ(pages_read(Reason::dead_rows, {.dead = 5'000'000}), 120'000);
    EXPECT_EQ(pages_read(Reason::inserts, {.inserted = 100'000}), 2000);
    EXPECT_EQ(pages_read(Reason::wraparound, {}), 100'000);
    EXPECT_EQ(pages_read(Reason::analyze, {.dead = 500}), 30'000);
}

TEST(Effort, TakesAsLongAsTheRateOrTheWork)
{
    constexpr Effort effort = {1000, 2s};
    EXPECT_EQ(effort.time_at({100}), 10s);
    EXPECT_EQ(effort.time_at({1e6}), 2s);
    EXPECT_EQ(effort.time_at(Rate::unlimited()), 2s);
}

TEST(IdRates, FollowTheLastNaptimeAcrossTheWrap)
{
    IdRateMeter meter;
    Time now;
    Ids next = {UINT32_MAX - 95'000, 1};
    const auto run = [&](int seconds, Ids per_second) {
        for (int i = 0; i < seconds; i++) {
            next = {next.xid + per_second.xid, next.mxid + per_second.mxid};
            meter.add(now += 1s, next);
        }
    };
    run(1, {1000, 10});
    EXPECT_EQ(meter.rates(1min), IdRates{});
    run(99, {1000, 10});
    EXPECT_EQ(meter.rates(1min), (IdRates{1000, 10}));
    run(30, {});
    EXPECT_EQ(meter.rates(1h), (IdRates{500, 5}));
    EXPECT_EQ(meter.rates(1s), IdRates{});
}

} // namespace
} // namespace parvac::model
