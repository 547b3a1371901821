#include "parvac/model/census_plan.hpp"

#include <gtest/gtest.h>

#include "parvac/model/warning_limit.hpp"

namespace parvac::model
{
namespace
{

using namespace std::chrono_literals;

constexpr Time first_census(1h);
constexpr Duration naptime = 1min;
constexpr Allowance full(0.01, 2s);

// How many censuses of that length an hour brings, if the record is kept in the given state.
int censuses_in_an_hour(CensusRecord record, Seconds length)
{
    Allowance allowance = full;
    record.taken_at = record.tried_at = first_census;
    int count = 0;
    for (Time now = first_census + 1s; now <= first_census + 1h; now += 1s) {
        allowance.earn(1s);
        if (CensusNeed::of(record, now, naptime, allowance)) {
            allowance.spend(length);
            record.tried_at = now;
            record.failures += record.failures > 0 ? 1 : 0;
            count++;
        }
    }
    return count;
}

CensusRecord with(bool CensusRecord::*flag)
{
    CensusRecord record;
    record.*flag = true;
    return record;
}

TEST(CensusPlan, TakesNoneOfAnIdleDatabase)
{
    EXPECT_EQ(censuses_in_an_hour({}, 5ms), 0);
}

TEST(CensusPlan, TakesNoneWhereAutovacuumWouldNotLook)
{
    constexpr Ages freeze_ages = {200, 400};
    EXPECT_TRUE(is_dormant(false, {180, 360}, freeze_ages));
    EXPECT_FALSE(is_dormant(true, {}, freeze_ages));
    EXPECT_FALSE(is_dormant(false, {181, 0}, freeze_ages));
    EXPECT_FALSE(is_dormant(false, {0, 361}, freeze_ages));
    EXPECT_FALSE(CensusNeed::of(with(&CensusRecord::dormant), first_census, naptime, full));
}

TEST(CensusPlan, FollowsChangeWithinItsAllowanceOrANaptime)
{
    EXPECT_EQ(censuses_in_an_hour(with(&CensusRecord::outdated), 5ms), 3600);
    EXPECT_NEAR(censuses_in_an_hour(with(&CensusRecord::outdated), 100ms), 380, 2);
    EXPECT_NEAR(censuses_in_an_hour(with(&CensusRecord::outdated), 5s), 60, 1);
}

TEST(CensusPlan, SettlesDoubtOnceANaptimeIfThatIsCheap)
{
    EXPECT_EQ(censuses_in_an_hour(with(&CensusRecord::in_doubt), 5ms), 60);
    EXPECT_NEAR(censuses_in_an_hour(with(&CensusRecord::in_doubt), 5s), 7, 1);
}

TEST(CensusPlan, PausesLongerAfterEachFailure)
{
    CensusRecord failing;
    failing.failures = 1;
    EXPECT_NEAR(censuses_in_an_hour(failing, 5ms), 65, 1);
}

TEST(CensusPlan, StartsWithTheOldestDatabase)
{
    CensusRecord young;
    CensusRecord old;
    old.xid_age = 1000;
    CensusRecord outdated = with(&CensusRecord::outdated);
    outdated.taken_at = Time();
    const auto need = [](const CensusRecord &record) {
        return CensusNeed::of(record, first_census, naptime, full);
    };
    EXPECT_GT(need(old), need(young));
    EXPECT_GT(need(young), need(outdated));
    EXPECT_TRUE(need(outdated));
}

TEST(CensusPlan, LeavesSlotsFree)
{
    EXPECT_EQ(slots_left_free(3), 1);
    EXPECT_EQ(slots_left_free(7), 2);
    EXPECT_EQ(slots_left_free(8), 3);
    EXPECT_EQ(slots_left_free(1000), 3);
}

TEST(CensusPlan, RefreshesWhatHasChangedFirst)
{
    Allowance allowance = full;
    EXPECT_FALSE(should_refresh(false, 59s, naptime, allowance));
    EXPECT_TRUE(should_refresh(false, 60s, naptime, allowance));
    allowance.spend(1500ms);
    EXPECT_FALSE(should_refresh(false, 60s, naptime, allowance));
    EXPECT_TRUE(should_refresh(true, 1s, naptime, allowance));
    allowance.spend(1s);
    EXPECT_FALSE(should_refresh(true, 59s, naptime, allowance));
    EXPECT_TRUE(should_refresh(true, 60s, naptime, allowance));
}

TEST(WarningLimit, AdmitsACauseOnceInTenMinutes)
{
    WarningLimit limit;
    EXPECT_TRUE(limit.admits(0, first_census));
    EXPECT_TRUE(limit.admits(1, first_census + 1min));
    EXPECT_FALSE(limit.admits(0, first_census + 10min - 1s));
    EXPECT_TRUE(limit.admits(0, first_census + 10min));
    EXPECT_FALSE(limit.admits(1, first_census + 10min));
}

TEST(WarningLimit, AdmitsOnlyAFewCauses)
{
    WarningLimit limit;
    int admitted = 0;
    for (int second = 0; second < 3600; second++)
        admitted += limit.admits(second, first_census + second * 1s) ? 1 : 0;
    EXPECT_EQ(admitted, 6 * 8);
}

} // namespace
} // namespace parvac::model
