#include "parvac/model/replica_lag.hpp"

#include <algorithm>
#include <deque>

#include <gtest/gtest.h>

#include "seeded.hpp"

namespace parvac::model
{
namespace
{

using namespace std::chrono_literals;

constexpr Time outset{1h};
constexpr Duration step = 10ms;
constexpr Rate usual{100'000};

TEST(ReplicaLag, IsTheTimeSinceThePrimaryPassedTheStandby)
{
    LagMeter meter;
    EXPECT_EQ(meter.measure(outset, 100, 100).now, 0s);
    EXPECT_EQ(meter.measure(outset + 1h, 200, 100).now, 0s);
    EXPECT_EQ(meter.measure(outset + 1h + 3s, 200, 100).now, 3s);
    EXPECT_EQ(meter.measure(outset + 1h + 4s, 300, std::nullopt).now, 0s);
}

TEST(ReplicaLag, StaysExactForAStandbyThatIsPausedForHours)
{
    LagMeter meter;
    ReplicaLag lag;
    for (int i = 0; i <= 20'000; i++)
        lag = meter.measure(outset + i * 1s, 1000 + i, 1000 + std::min(i, 4999));
    EXPECT_EQ(lag.now, 15'000s);
    EXPECT_EQ(lag.ahead, lag.now);
    EXPECT_NEAR(meter.measure(outset + 20'000s, 21'000, 11'000).now.count(), 10'000, 1500);
}

TEST(ReplicaLag, SlowsFromTheLimitDownToATenthOfAutovacuumsRate)
{
    EXPECT_EQ(rate_under_lag(1h, 0s, usual), Rate::unlimited());
    EXPECT_EQ(rate_under_lag(60s, 60s, usual), Rate::unlimited());
    EXPECT_LT(rate_under_lag(61s, 60s, usual), rate_under_lag(60.5s, 60s, usual));
    EXPECT_EQ(rate_under_lag(62s, 60s, {5000}), Rate{500});
    EXPECT_EQ(rate_under_lag(1h, 60s, Rate::unlimited()), Rate{10'000});
}

TEST(ReplicaLag, FollowsAPauseAndItsEndWithinFiveSeconds)
{
    test::for_many_cases(30, [](test::Random &random) {
        const Seconds limit{random.magnitude(0.1, 600)};
        constexpr WalPosition written_a_step = 10'000;
        LagMeter meter;
        WalPosition written = 1000;
        WalPosition replayed = written;
        Time now = outset;
        Rate allowed;
        // Even a standby that has caught up is a step behind.
        const auto go_on = [&](Seconds time, WalPosition replayed_a_step) {
            for (const auto end = now + time; now < end; now += step) {
                replayed = std::min(replayed + replayed_a_step, written);
                written += written_a_step;
                allowed = rate_under_lag(meter.measure(now, written, replayed).ahead, limit, usual);
            }
            return allowed;
        };
        EXPECT_EQ(go_on(limit - step, 0), Rate::unlimited());
        EXPECT_EQ(go_on(5s, 0), Rate{10'000});
        const WalPosition replayed_a_step = written_a_step * random.between(2, 20);
        while (written - replayed > written_a_step)
            go_on(step, replayed_a_step);
        EXPECT_EQ(go_on(5s, replayed_a_step), Rate::unlimited());
    });
}

struct Standby {
    Rate speed;
    double spurt = 1;           // of its speed, for a quarter of a second in every three
    Duration report_gap = step; // it reports when WAL arrives, which a slowed vacuum sends rarely
    Duration distance{};
};

struct Outcome {
    Seconds longest_lag{};
    double written = 0;
};

// A vacuum that starts after a quiet spell. A cost unit writes a byte.
Outcome follow(const Standby &standby, Rate appetite, Seconds limit = 2s, Duration length = 1min)
{
    LagMeter meter;
    Outcome outcome;
    double replayed = 0;
    double reported = 0;
    Rate allowed;
    std::deque<double> on_the_way(standby.distance / step);
    for (Duration time{}; time < length; time += step) {
        const ReplicaLag lag =
            meter.measure(outset + time, std::llround(outcome.written), std::llround(reported));
        const double spurt = time % 3s < 250ms ? standby.spurt : 1;
        on_the_way.push_back(outcome.written);
        replayed = std::min(replayed + spurt * standby.speed.over(step), on_the_way.front());
        on_the_way.pop_front();
        outcome.written += std::min(appetite, allowed).over(step);
        if (allowed > standby.speed || time % standby.report_gap == 0s)
            reported = replayed;
        allowed = rate_under_lag(lag.ahead, limit, usual);
        outcome.longest_lag = std::max(outcome.longest_lag, lag.now);
    }
    return outcome;
}

TEST(ReplicaLag, StaysBelowTwiceTheLimitBehindAVacuumFortyTimesAsFastAsTheStandby)
{
    test::for_many_cases(30, [](test::Random &random) {
        const Standby standby = {{random.magnitude(20'000, 300'000)},
                                 random.magnitude(1, 3),
                                 step * random.between(1, 20)};
        const Outcome outcome =
            follow(standby, {standby.speed.per_second * random.magnitude(1.5, 40)});
        EXPECT_LT(outcome.longest_lag.count(), 4);
        EXPECT_GT(outcome.written, 0.95 * standby.speed.over(1min));
    });
}

TEST(ReplicaLag, HardlySlowsAVacuumThatTheStandbyKeepsUpWith)
{
    constexpr Rate appetite{1'000'000};
    const Standby distant = {.speed = {2 * appetite.per_second}, .distance = 100ms};
    EXPECT_GT(follow(distant, appetite).written, 0.97 * appetite.over(1min));
}

TEST(ReplicaLag, LetsAVacuumReachItsFullRateWithinAMinuteBehindAStandbyThatIsAlwaysLate)
{
    constexpr Rate appetite{1'000'000};
    const Standby late = {.speed = {2 * appetite.per_second}, .distance = 5s};
    const double in_second_minute =
        follow(late, appetite, 10s, 2min).written - follow(late, appetite, 10s, 1min).written;
    EXPECT_GT(in_second_minute, 0.99 * appetite.over(1min));
}

} // namespace
} // namespace parvac::model
