#include "parvac/model/risk.hpp"

#include <gtest/gtest.h>

namespace parvac::model
{
namespace
{

using namespace std::chrono_literals;

// The counters wrap around between a table's frozen ID and the next.
constexpr std::uint32_t next_id = 100;
constexpr RiskReadings calm{.next = {next_id, next_id}, .failsafe_ages = {10'000, 10'000}};

FreezeTask aged(std::uint32_t xid_age, std::uint32_t mxid_age = 0)
{
    return {
        .frozen = {next_id - xid_age, next_id - mxid_age}, .horizon = calm.next, .next = calm.next};
}

TEST(Risk, BeginsAtHalfOfEitherFailsafeAge)
{
    EXPECT_FALSE(is_at_risk(aged(5000, 5000), calm));
    EXPECT_TRUE(is_at_risk(aged(5001), calm));
    EXPECT_TRUE(is_at_risk(aged(0, 5001), calm));
}

TEST(Risk, SparesAVacuumThatCannotAdvanceTheAge)
{
    FreezeTask task = aged(9000);
    task.horizon = task.frozen;
    EXPECT_FALSE(is_at_risk(task, calm));
}

TEST(Risk, CountsTheIdsThatWillBeUsedBeforeTheEnd)
{
    RiskReadings later = calm;
    later.next.xid += 1000;
    later.elapsed = 10s;
    EXPECT_FALSE(is_at_risk(aged(1000), later));
    later.time_left = 79s;
    EXPECT_FALSE(is_at_risk(aged(1000), later));
    later.time_left = 81s;
    EXPECT_TRUE(is_at_risk(aged(1000), later));
}

TEST(Risk, CountsAWaitingSessionOnlyIfTheVacuumWillNotYield)
{
    RiskReadings blocking = calm;
    blocking.blocks_a_session = true;
    FreezeTask task = aged(1000);
    EXPECT_FALSE(is_at_risk(task, blocking));
    task.prevents_wraparound = true;
    EXPECT_TRUE(is_at_risk(task, blocking));
    EXPECT_FALSE(is_at_risk(task, calm));
}

} // namespace
} // namespace parvac::model
