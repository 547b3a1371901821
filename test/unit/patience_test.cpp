#include "parvac/model/patience.hpp"

#include <gtest/gtest.h>

#include "parvac/model/ledger.hpp"
#include "parvac/model/queue_state.hpp"
#include "parvac/model/risk.hpp"

namespace parvac::model
{
namespace
{

using namespace std::chrono_literals;

constexpr Time start{1h};

TEST(Patience, LeavesATableToAutovacuumUntilItsNaptimeIsNearlyOver)
{
    EXPECT_FALSE(is_ripe({Reason::dead_rows, 58s, 60s}, {}, start));
    EXPECT_TRUE(is_ripe({Reason::dead_rows, 59s, 60s}, {}, start));
    EXPECT_FALSE(is_ripe({Reason::dead_rows, 61s, 60s, true}, {}, start));
    EXPECT_TRUE(is_ripe({Reason::dead_rows, 62s, 60s, true}, {}, start));
    EXPECT_TRUE(is_ripe({Reason::freeze_ahead, 0s, 60s, true}, {}, start));
    EXPECT_FALSE(is_ripe({Reason::none, 1h, 60s}, {}, start));
}

TEST(Patience, StartsATableOnceInItsNaptime)
{
    Tries tries;
    tries.begin(start);
    EXPECT_FALSE(is_ripe({Reason::inserts, 1h, 60s}, tries, start + 59s));
    EXPECT_TRUE(is_ripe({Reason::inserts, 1h, 60s}, tries, start + 60s));
}

// In whole seconds, after so many tries with this result.
int pause_after(int count, TryResult result, std::optional<Seconds> deadline = std::nullopt)
{
    Tries tries;
    for (int i = 0; i < count; i++)
        tries.end(result, start, 10s, deadline);
    int seconds = 0;
    while (tries.is_pausing(start + std::chrono::seconds(seconds)))
        seconds++;
    return seconds;
}

TEST(Patience, PausesLongerAfterEachSetback)
{
    EXPECT_EQ(pause_after(9, TryResult::done), 0);
    EXPECT_EQ(pause_after(1, TryResult::failed), 20);
    EXPECT_EQ(pause_after(3, TryResult::no_gain), 80);
    EXPECT_EQ(pause_after(99, TryResult::failed), 3600);
    EXPECT_EQ(pause_after(4, TryResult::locked), 8);
    EXPECT_EQ(pause_after(99, TryResult::locked), 100);
}

TEST(Patience, TriesAFreezeMoreOftenAsItsTimeRunsOut)
{
    EXPECT_EQ(pause_after(9, TryResult::yielded, 1h), 256);
    EXPECT_EQ(pause_after(9, TryResult::yielded, 50s), 5);
    EXPECT_EQ(pause_after(9, TryResult::yielded, 1s), 1);
}

TEST(FutileStreak, PutsOffForTenNaptimesThenTwiceAsLongUpToAnHour)
{
    FutileStreak streak;
    EXPECT_FALSE(streak.puts_off(0, start, 1min));
    for (const Duration pause : {10min, 20min, 40min, 60min, 60min}) {
        streak.add(700, start);
        EXPECT_TRUE(streak.puts_off(700, start + pause - 1s, 1min));
        EXPECT_FALSE(streak.puts_off(700, start + pause, 1min));
        EXPECT_FALSE(streak.puts_off(701, start, 1min));
    }
    streak.add(701, start);
    EXPECT_FALSE(streak.puts_off(701, start + 10min, 1min));
}

TEST(FreezeAhead, BeginsAtNineTenthsAndYieldsOnlyToTheFreezeAge)
{
    const auto reason = [](Reason stock, Ages ages, bool is_scheduled) {
        return looking_ahead({.reason = stock, .ages = ages, .freeze_ages = {1000, 2000}},
                             is_scheduled)
            .reason;
    };
    EXPECT_EQ(reason(Reason::none, {900, 1800}, true), Reason::none);
    EXPECT_EQ(reason(Reason::dead_rows, {901, 0}, true), Reason::freeze_ahead);
    EXPECT_EQ(reason(Reason::none, {0, 1801}, false), Reason::freeze_ahead);
    EXPECT_EQ(reason(Reason::dead_rows, {901, 0}, false), Reason::dead_rows);
    EXPECT_EQ(reason(Reason::wraparound, {1001, 0}, true), Reason::wraparound);
}

TEST(FreezeAhead, NeedsATenthOfTheFreezeAgeToGain)
{
    const Assessment table = {
        .reason = Reason::freeze_ahead, .ages = {950, 0}, .freeze_ages = {1000, 1000}};
    EXPECT_FALSE(is_held_back(table, {5, 850}, 0));
    EXPECT_TRUE(is_held_back(table, {5, 851}, 0));
}

TEST(FreezeAhead, StopsYieldingAMinuteEarlyAtMost)
{
    EXPECT_EQ(unyielding_ages({1'000'000, 1'000'000}, {10, 1e6}), (Ages{999'400, 980'000}));
}

TEST(Favor, GivesNineTenthsOfTheSharedAccountAndKeepsOtherWeights)
{
    std::array<Claim, 4> claims{};
    claims[0].terms = {.rate = {1000}, .weight = 1, .shared = true, .favor = 1};
    claims[1].terms = {.rate = {1000}, .weight = 2, .shared = true, .favor = 1};
    claims[2].terms = {.rate = {1000}, .weight = 1, .shared = true};
    claims[3].terms = {.rate = {1000}, .weight = 4, .shared = true};
    favor_claims_at_risk(claims);
    Ledger().rebalance(claims);
    const std::array expected = {300, 600, 20, 80};
    for (std::size_t i = 0; i < claims.size(); i++)
        EXPECT_NEAR(claims[i].fair_rate.per_second, expected[i], 1e-6);
}

TEST(Effort, FollowsTheLastVacuumAndTheDeadRowsSince)
{
    const Effort effort = effort_from_history({1e6, 1s}, {{1000, 5s}, 100}, {.dead = 300});
    EXPECT_EQ(effort.cost, 3000);
    EXPECT_EQ(effort.unthrottled, 15s);
}

} // namespace
} // namespace parvac::model
