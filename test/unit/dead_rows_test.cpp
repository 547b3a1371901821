#include "parvac/model/dead_rows.hpp"

#include <gtest/gtest.h>

namespace parvac::model
{
namespace
{

constexpr TableCounts bloated{.live = 10'000, .dead = 3000, .ever_died = 3000};

TableCounts with_dead(std::int64_t dead, std::int64_t died_meanwhile = 0)
{
    TableCounts counts = bloated;
    counts.dead = dead;
    counts.ever_died += died_meanwhile;
    return counts;
}

TEST(DeadRows, TrustsTheIndexPassesOverTheStatistics)
{
    EXPECT_EQ(dead_rows_of(bloated, with_dead(0), {4000, 0}, false).removed, 4000);
    EXPECT_EQ(dead_rows_of(bloated, with_dead(0), {2000, 0}, false).removed, 2000);
}

TEST(DeadRows, TakesTheStatisticsForRowsThatNoIndexSaw)
{
    EXPECT_EQ(dead_rows_of(bloated, with_dead(100), {0, std::nullopt}, false).removed, 2900);

    TableCounts after = with_dead(0);
    after.ever_hot_updated = 5000;
    EXPECT_EQ(dead_rows_of(bloated, after, {1000, 0}, false).removed, 3000);
}

TEST(DeadRows, IsHeldBackWhenMostHadToStay)
{
    EXPECT_TRUE(dead_rows_of(bloated, with_dead(1501), {1499, 0}, false).held_back);
    EXPECT_FALSE(dead_rows_of(bloated, with_dead(1499), {1501, 0}, false).held_back);
}

TEST(DeadRows, DoesNotBlameTheHorizonForRowsThatDiedMeanwhile)
{
    const DeadRows rows = dead_rows_of(bloated, with_dead(9000, 9000), {3000, 0}, true);
    EXPECT_EQ(rows.left, 9000);
    EXPECT_FALSE(rows.held_back);
}

TEST(DeadRows, BlamesTheHorizonForAFewRowsOnlyIfTheyMadeTheTableDue)
{
    EXPECT_FALSE(dead_rows_of(with_dead(99), with_dead(99), {0, 0}, false).held_back);
    EXPECT_TRUE(dead_rows_of(with_dead(99), with_dead(99), {0, 0}, true).held_back);
    EXPECT_TRUE(dead_rows_of(with_dead(100), with_dead(100), {0, 0}, false).held_back);
}

} // namespace
} // namespace parvac::model
