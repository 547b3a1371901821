#include "parvac/model/replica_lag.hpp"

#include <algorithm>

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

// The standby replays what 20,000 cost units a second write, or more, and reports a step late.
TEST(ReplicaLag, StaysBelowTwiceTheLimitBehindAVacuumFortyTimesAsFastAsTheStandby)
{
    test::for_many_cases(8, [](test::Random &random) {
        const double replay_rate = random.magnitude(20'000, 300'000);
        const Rate appetite{replay_rate * random.magnitude(1.5, 40)};
        LagMeter meter;
        double written = 0;
        double replayed = 0;
        Rate allowed;
        Seconds longest{};
        for (Time now = outset; now < outset + 1min; now += step) {
            const ReplicaLag lag =
                meter.measure(now, std::llround(written), std::llround(replayed));
            replayed = std::min(replayed + Rate{replay_rate}.over(step), written);
            written += std::min(appetite, allowed).over(step);
            allowed = rate_under_lag(lag.ahead, 2s, usual);
            longest = std::max(longest, lag.now);
        }
        EXPECT_LT(longest, 4s);
        EXPECT_GT(written, 0.95 * 60 * replay_rate);
    });
}

} // namespace
} // namespace parvac::model
