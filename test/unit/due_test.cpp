#include "parvac/model/due.hpp"

#include <gtest/gtest.h>

#include "parvac/model/queue_state.hpp"

namespace parvac::model
{
namespace
{

constexpr Limits defaults = {{50, 0.2F}, {1000, 0.2F}, {50, 0.1F}, -1, {200'000, 400'000}};
constexpr Ids next = {1'000'000, 1'000'000};

TableFacts thousand_rows()
{
    TableFacts table;
    table.rows = 1000;
    table.pages = 100;
    table.frozen = next;
    return table;
}

Reason reason_of(const TableFacts &table, RowCounts counts = {}, const Limits &limits = defaults)
{
    return assess(table, counts, limits, next).reason;
}

TEST(Due, TakesMoreThanAThreshold)
{
    const TableFacts table = thousand_rows();
    EXPECT_EQ(reason_of(table, {250, 1200, 150}), Reason::none);
    EXPECT_EQ(reason_of(table, {250, 1200, 151}), Reason::analyze);
    EXPECT_EQ(reason_of(table, {250, 1201, 151}), Reason::inserts);
    EXPECT_EQ(reason_of(table, {251, 1201, 151}), Reason::dead_rows);
}

TEST(Due, TakesAnUncountedTableToBeEmpty)
{
    TableFacts table = thousand_rows();
    table.rows = -1;
    EXPECT_EQ(reason_of(table, {.dead = 50}), Reason::none);
    EXPECT_EQ(reason_of(table, {.dead = 51}), Reason::dead_rows);
}

TEST(Due, RoundsAsTheServerDoes)
{
    Limits limits = defaults;
    limits.dead_rows = {1 << 24, 0};
    EXPECT_EQ(reason_of(thousand_rows(), {.dead = (1 << 24) + 1}, limits), Reason::none);
    EXPECT_EQ(reason_of(thousand_rows(), {.dead = (1 << 24) + 2}, limits), Reason::dead_rows);
}

TEST(Due, FollowsOptionsOneByOne)
{
    TableFacts table = thousand_rows();
    table.options.dead_rows.base = 0;
    table.options.changes.scale = 0;
    table.options.inserts.base = -1;
    EXPECT_EQ(reason_of(table, {200, 1'000'000, 50}), Reason::none);
    EXPECT_EQ(reason_of(table, {.dead = 201}), Reason::dead_rows);
    EXPECT_EQ(reason_of(table, {.changed = 51}), Reason::analyze);
    table.can_be_analyzed = false;
    EXPECT_EQ(reason_of(table, {.changed = 51}), Reason::none);
}

TEST(Due, CapsDeadRowsUnlessTheTableSaysNot)
{
    Limits limits = defaults;
    limits.max_dead_rows = 100;
    TableFacts table = thousand_rows();
    EXPECT_EQ(reason_of(table, {.dead = 101}, limits), Reason::dead_rows);
    table.options.max_dead_rows = -1;
    EXPECT_EQ(reason_of(table, {.dead = 101}, limits), Reason::none);
}

TEST(Due, ScalesInsertsByTheUnfrozenPart)
{
    TableFacts table = thousand_rows();
    table.frozen_pages = 75;
    EXPECT_EQ(reason_of(table, {.inserted = 1050}), Reason::none);
    EXPECT_EQ(reason_of(table, {.inserted = 1051}), Reason::inserts);
    table.frozen_pages = 500;
    EXPECT_EQ(reason_of(table, {.inserted = 1000}), Reason::none);
}

TEST(Due, LetsATableOnlyLowerItsFreezeAges)
{
    TableFacts table = thousand_rows();
    table.options.freeze_ages = {900'000, 10'000};
    table.frozen = {next.xid - 200'000, next.mxid - 10'000};
    EXPECT_EQ(reason_of(table), Reason::none);
    table.frozen.mxid--;
    EXPECT_EQ(reason_of(table, {.dead = 999}), Reason::multixact);
    table.frozen.xid--;
    EXPECT_EQ(reason_of(table), Reason::wraparound);
}

TEST(Due, CountsAgesAcrossTheWrap)
{
    EXPECT_EQ(ages_of({UINT32_MAX - 9, UINT32_MAX}, {10, 5}), (Ages{20, 6}));
    EXPECT_EQ(ages_of({0, 0}, next), Ages{});
    EXPECT_EQ(ages_of({2, 0}, next), Ages{});
}

TEST(Due, ScoresTheGreatestRatio)
{
    TableFacts table = thousand_rows();
    EXPECT_DOUBLE_EQ(assess(table, {500, 1200, 450}, defaults, next).score, 3);
    table.frozen.xid -= 800'000;
    EXPECT_DOUBLE_EQ(assess(table, {500, 1200, 450}, defaults, next).score, 4);
    table.options.dead_rows = {0, 0};
    EXPECT_DOUBLE_EQ(assess(table, {.dead = 7}, defaults, next).score, 7);
}

TEST(QueueState, NothingSwitchesOffAVacuumAtTheServersFreezeAge)
{
    const auto off = [](Reason reason, int age, bool enabled, Switches switches) {
        return switched_off({reason, 1, {age, 0}, {}}, enabled, switches, defaults.freeze_ages);
    };
    EXPECT_EQ(off(Reason::dead_rows, 0, true, {}), SwitchedOff::nothing);
    EXPECT_EQ(off(Reason::dead_rows, 0, false, {false, false}), SwitchedOff::table_option);
    EXPECT_EQ(off(Reason::dead_rows, 0, true, {false, false}), SwitchedOff::autovacuum);
    EXPECT_EQ(off(Reason::dead_rows, 0, true, {true, false}), SwitchedOff::track_counts);
    EXPECT_EQ(off(Reason::wraparound, 150'000, false, {}), SwitchedOff::nothing);
    EXPECT_EQ(off(Reason::wraparound, 150'000, false, {false, true}), SwitchedOff::autovacuum);
    EXPECT_EQ(off(Reason::wraparound, 200'001, false, {false, false}), SwitchedOff::nothing);
}

TEST(QueueState, IsHeldBackOnlyWhileAVacuumWouldNotHelp)
{
    const auto held = [](Reason reason, Horizon horizon, std::uint32_t last_tried) {
        return is_held_back({reason, 1, {}, defaults.freeze_ages}, horizon, last_tried);
    };
    EXPECT_TRUE(held(Reason::dead_rows, {700, 5}, 700));
    EXPECT_FALSE(held(Reason::dead_rows, {701, 5}, 700));
    EXPECT_FALSE(held(Reason::dead_rows, {700, 5}, 0));
    EXPECT_FALSE(held(Reason::analyze, {700, 5}, 700));
    EXPECT_TRUE(held(Reason::wraparound, {700, 200'001}, 0));
    EXPECT_FALSE(held(Reason::wraparound, {700, 200'000}, 700));
}

TEST(QueueState, NamesTheFirstObstacle)
{
    EXPECT_STREQ(name_of(state_of(true, {SwitchedOff::autovacuum, true, true})), "running");
    EXPECT_STREQ(name_of(state_of(false, {SwitchedOff::autovacuum, true, true})), "disabled");
    EXPECT_STREQ(name_of(state_of(false, {SwitchedOff::nothing, true, true})), "locked");
    EXPECT_STREQ(name_of(state_of(false, {SwitchedOff::nothing, false, true})), "held back");
    EXPECT_STREQ(name_of(state_of(false, {})), "waiting");
}

} // namespace
} // namespace parvac::model
