#include "parvac/model/diagnosis.hpp"

#include <algorithm>
#include <string>

#include <gtest/gtest.h>

namespace parvac::model
{
namespace
{

using namespace std::chrono_literals;

// Each test changes this until something other than the workers is the limit.
constexpr TimeSpent busy_with_indexes{.elapsed = 12s,
                                      .in_indexes = 10s,
                                      .longest_index = 4s,
                                      .second_index = 3s,
                                      .all_indexes = 15s,
                                      .process_time = 20s,
                                      .index_passes = 1};

template <typename Field, typename Value>
Limit limit_if(Field TimeSpent::*field, Value value, TimeSpent time = busy_with_indexes)
{
    time.*field = value;
    return limited_by(time);
}

// Tries every byte that a damaged history file could hold.
template <typename Enum> std::string names_of()
{
    std::string names;
    for (int value = 0; value <= UINT8_MAX; value++) {
        if (const char *name = name_of(static_cast<Enum>(value)))
            names += std::to_string(value) + "=" + name + ";";
    }
    return names;
}

TEST(Diagnosis, BlamesTheBudgetForAFifthOfTheTimeAsleep)
{
    EXPECT_EQ(limit_if(&TimeSpent::asleep, Sleeps{{3999ms}}), Limit::workers);
    EXPECT_EQ(limit_if(&TimeSpent::asleep, Sleeps{{4001ms}}), Limit::budget);
}

TEST(Diagnosis, BlamesWhatHasCausedMostOfTheSleep)
{
    EXPECT_EQ(limit_if(&TimeSpent::asleep, Sleeps{{5001ms, 4999ms}}), Limit::budget);
    EXPECT_EQ(limit_if(&TimeSpent::asleep, Sleeps{{4999ms, 5001ms}}), Limit::ceiling);
    EXPECT_EQ(limit_if(&TimeSpent::asleep, Sleeps{{2s, 2s, 3s, 2s}}), Limit::replica_lag);
    EXPECT_EQ(limit_if(&TimeSpent::asleep, Sleeps{{2s, 2s, 2s, 3s}}), Limit::wal_rate);
}

TEST(Diagnosis, BlamesMemoryForASecondPassUnlessItSlept)
{
    TimeSpent time = busy_with_indexes;
    time.index_passes = 2;
    EXPECT_EQ(limited_by(time), Limit::memory);
    EXPECT_EQ(limit_if(&TimeSpent::in_indexes, 4s, time), Limit::memory);
    EXPECT_EQ(limit_if(&TimeSpent::asleep, Sleeps{{10s}}, time), Limit::budget);
}

TEST(Diagnosis, BlamesNothingForABriefVacuum)
{
    EXPECT_EQ(limited_by({}), Limit::none);
    EXPECT_EQ(limited_by({.elapsed = 99ms}), Limit::none);
    EXPECT_EQ(limited_by({.elapsed = 101ms}), Limit::heap);
}

TEST(Diagnosis, BlamesTheHeapForHalfOfTheTime)
{
    EXPECT_EQ(limit_if(&TimeSpent::in_indexes, 6001ms), Limit::workers);
    EXPECT_EQ(limit_if(&TimeSpent::in_indexes, 5999ms), Limit::heap);
    EXPECT_EQ(limit_if(&TimeSpent::in_indexes, 4s), Limit::heap) << "even with only one index";
}

TEST(Diagnosis, BlamesOneIndexForFourFifthsOfTheIndexTime)
{
    EXPECT_EQ(limit_if(&TimeSpent::longest_index, 7999ms), Limit::workers);
    EXPECT_EQ(limit_if(&TimeSpent::longest_index, 8001ms), Limit::one_index);
}

Limit limit_with_indexes(Duration elapsed, std::initializer_list<Duration> indexes)
{
    TimeSpent time{.elapsed = elapsed, .in_indexes = std::max(indexes), .process_time = elapsed};
    for (const Duration index : indexes)
        time.add_index(index);
    return limited_by(time);
}

TEST(Diagnosis, BlamesOneIndexOnlyIfItStandsOut)
{
    EXPECT_EQ(limit_with_indexes(12s, {10s, 5s}), Limit::one_index);
    EXPECT_EQ(limit_with_indexes(12s, {5s, 10s}), Limit::one_index);
    EXPECT_EQ(limit_with_indexes(12s, {10s, 6s}), Limit::indexes);
    EXPECT_EQ(limit_with_indexes(12s, {10s, 10s, 10s}), Limit::indexes);
    EXPECT_EQ(limit_with_indexes(12s, {4s, 4s, 10s, 4s}), Limit::indexes);
}

TEST(Diagnosis, BlamesTheDiskForHalfOfTheTimeUnlessItSlept)
{
    TimeSpent time = busy_with_indexes;
    EXPECT_EQ(limit_if(&TimeSpent::on_disk, 9999ms), Limit::workers);
    time.on_disk = 10001ms;
    EXPECT_EQ(limited_by(time), Limit::disk);
    EXPECT_EQ(limit_if(&TimeSpent::asleep, Sleeps{{5s}}, time), Limit::budget);
}

TEST(Diagnosis, BlamesTheHorizonBeforeAllElse)
{
    TimeSpent time = busy_with_indexes;
    time.asleep = {{19s}};
    EXPECT_EQ(limited_by(time, true), Limit::horizon);
    EXPECT_EQ(limited_by({}, true), Limit::horizon);
}

TEST(Diagnosis, KeepsTheNumberAndNameOfEachValue)
{
    EXPECT_EQ(names_of<Outcome>(), "0=completed;1=failsafe;2=canceled;3=failed;");
    EXPECT_EQ(names_of<Limit>(), "0=none;1=budget;2=ceiling;3=one index;4=workers;5=memory;6=heap;"
                                 "7=disk;8=horizon;9=indexes;10=replica lag;11=wal rate;");
    EXPECT_EQ(names_of<SerialReason>(),
              "1=disabled;2=temporary table;3=too little work;4=budget;5=pool full;"
              "6=no worker slot;7=no memory;8=earlier failure;9=no index pass;");
}

} // namespace
} // namespace parvac::model
