#include "parvac/model/boost.hpp"

#include <algorithm>
#include <vector>

#include <gtest/gtest.h>

#include "seeded.hpp"

namespace parvac::model
{
namespace
{

using namespace std::chrono_literals;
using test::Random;

// Clients who wait longer in proportion to the boost, from where the vacuum fills the machine.
struct Server {
    double running = 0;
    double waiting = 0;
    double harmless_boost = infinity;
    double jitter = 0;

    [[nodiscard]] double harm(double boost) const
    {
        return std::max(boost / harmless_boost - 1, 0.0) * running;
    }
};

class Trial
{
public:
    Trial(Random &random, double most) : random_(random), most_(most) {}

    double step(std::optional<ClientLoad> load)
    {
        now_ += boost_step;
        boost_ = controller_.step(load, now_, most_);
        EXPECT_TRUE(boost_ >= 1 && boost_ <= most_) << boost_;
        return boost_;
    }

    std::vector<double> run(const Server &server, Duration time)
    {
        std::vector<double> boosts;
        for (auto steps = time / boost_step; steps > 0; steps--) {
            const double waiting = server.waiting + server.harm(boost_);
            const double error = server.jitter * random_.between(-1700, 1700) / 1000;
            boosts.push_back(
                step(ClientLoad{server.running, waiting * (1 + error), waiting * server.jitter}));
        }
        return boosts;
    }

    [[nodiscard]] const BoostController &controller() const { return controller_; }

private:
    Random &random_;
    double most_;
    BoostController controller_{8};
    Time now_{1h};
    double boost_ = 1;
};

Server light_load(Random &random)
{
    return {random.magnitude(0.3, 4), random.magnitude(0.1, 2), random.magnitude(3, 12),
            random.magnitude(0.001, 0.05)};
}

constexpr Server saturated = {.running = 2, .waiting = 6, .harmless_boost = 1, .jitter = 0.01};

TEST(Boost, IsFullWithinFourSecondsWithoutClients)
{
    test::for_many_cases(20, [](Random &random) {
        const double most = random.magnitude(1, 1000);
        EXPECT_EQ(Trial(random, most).run({}, 4s).back(), most);
    });
}

TEST(Boost, SettlesJustAboveWhatIsHarmlessAndDoesNotSwing)
{
    test::for_many_cases(200, [](Random &random) {
        const Server server = light_load(random);
        Trial trial(random, 100);
        trial.run(server, 30s);
        std::vector<double> boosts = trial.run(server, 10min);

        double harm = 0;
        for (const double boost : boosts)
            harm += server.harm(boost) / static_cast<double>(boosts.size());
        EXPECT_LT(harm, 0.05 + 0.06 * (server.running + server.waiting));

        // Below the first tenth are the returns to 1.
        std::ranges::sort(boosts);
        const double low = boosts[boosts.size() / 10];
        EXPECT_GT(low, server.harmless_boost / 2);
        EXPECT_LT(boosts.back(), 3 * low);
    });
}

TEST(Boost, FallsWithinTwoSecondsOfALoadAndRisesAfterIt)
{
    test::for_many_cases(50, [](Random &random) {
        Trial trial(random, 20);
        trial.run(random.chance(0.5) ? Server{} : light_load(random), 30s);
        EXPECT_EQ(std::ranges::min(trial.run(saturated, 2s)), 1);
        EXPECT_LT(std::ranges::max(trial.run(saturated, 5min)), 1.6);
        EXPECT_EQ(trial.run({}, 8s).back(), 20);
    });
}

// As when a vacuum goes on from its indexes to the heap, where a unit takes less of a core.
TEST(Boost, RisesSoonWhenTheSameBoostHasBecomeHarmless)
{
    test::for_many_cases(50, [](Random &random) {
        Server server = light_load(random);
        Trial trial(random, 100);
        trial.run(server, 10s);
        server.harmless_boost *= 4;
        EXPECT_GT(std::ranges::max(trial.run(server, 6s)), 0.8 * server.harmless_boost);
    });
}

TEST(Boost, IsFullWithinFourSecondsBesideClientsThatItDoesNotHarm)
{
    Random random(1);
    EXPECT_EQ(Trial(random, 20).run({1, 1}, 3500ms).back(), 20);
}

TEST(Boost, IsCrowdedWhileClientsLeaveNoSecondCoreForEachVacuum)
{
    Random random(1);
    Trial trial(random, 20);
    trial.run({3.5, 1}, 5s);
    EXPECT_FALSE(trial.controller().is_crowded(2));
    EXPECT_TRUE(trial.controller().is_crowded(3));
    trial.run({}, 3s);
    EXPECT_FALSE(trial.controller().is_crowded(100));
}

TEST(Boost, ResumesAfterOneOddReadingButNotAfterAChangeOfLoad)
{
    for (const double running : {1.0, 3.0}) {
        Random random(1);
        Trial trial(random, 20);
        EXPECT_EQ(trial.run({1, 1}, 10s).back(), 20);
        EXPECT_EQ(trial.step(ClientLoad{3, 1}), 1);
        EXPECT_EQ(trial.run({running, 1}, 1s).back(), running == 1 ? 20 : 1.2);
    }
}

TEST(Boost, DoesNotKeepReturningToABoostThatStallsTheClients)
{
    Random random(1);
    Trial trial(random, 20);
    double boost = trial.run({1, 1}, 10s).back();
    int stalls = 0;
    for (int step = 0; step < 400; step++) {
        const bool is_stalled = boost > 8;
        stalls += is_stalled ? 1 : 0;
        boost = trial.step(is_stalled ? ClientLoad{0.2, 1.8} : ClientLoad{1, 1});
    }
    EXPECT_LT(stalls, 30);
}

double settled_boost(const ClientLoad &load, double more_waiting)
{
    Random random(1);
    Trial trial(random, 20);
    double boost = 1;
    for (auto steps = 50s / boost_step; steps > 0; steps--) {
        ClientLoad now = load;
        now.waiting += boost > 1 ? more_waiting : 0;
        boost = trial.step(now);
    }
    return boost;
}

TEST(Boost, StaysAtOneWhileClientsQueueForTheCores)
{
    EXPECT_EQ(settled_boost({.running = 6, .waiting = 3, .for_core = 3}, 0), 1);
    EXPECT_EQ(settled_boost({.running = 6, .waiting = 3, .for_core = 1}, 0), 20);
}

TEST(Boost, ToleratesMicrosecondsOnlyOfClientsWithTimeToSpare)
{
    ClientLoad load = {.running = 0.5, .waiting = 0.5, .sessions = 8, .wakeups = 10'000};
    EXPECT_EQ(settled_boost(load, 0.25), 20);
    load.wakeups = 100;
    EXPECT_LT(settled_boost(load, 0.25), 1.5);
    load.wakeups = 10'000;
    load.sessions = 2;
    EXPECT_LT(settled_boost(load, 0.25), 1.5);
}

TEST(Boost, DoesNotTakeTheBoostedStateForItsBaseline)
{
    Random random(1);
    Trial trial(random, 1000);
    trial.run({1, 1}, 1min);
    // The harm creeps in, too slowly to tell from one step to the next.
    for (int harmless = 1000; harmless >= 5; harmless = harmless * 98 / 100)
        trial.run({1, 1, static_cast<double>(harmless)}, 2s);
    EXPECT_LT(std::ranges::max(trial.run({1, 1, 5}, 1min)), 7);
}

TEST(Boost, RecoversFromMissingAndAbsurdReadings)
{
    test::for_many_cases(100, [](Random &random) {
        const Server server = light_load(random);
        Trial trial(random, 100);
        trial.run(server, 10s);
        EXPECT_EQ(trial.step(std::nullopt), 1);
        for (int i = 0; i < 20; i++) {
            const auto absurd = [&] {
                return random.one_of({0.0, -1.0, 1e5, 1e300, infinity, std::nan("")});
            };
            trial.step(ClientLoad{absurd(), absurd(), absurd()});
        }
        trial.run(server, 90s);
        const double greatest = std::ranges::max(trial.run(server, 30s));
        EXPECT_GT(greatest, server.harmless_boost * 0.8);
        EXPECT_LT(greatest, server.harmless_boost * 3);
    });
}

} // namespace
} // namespace parvac::model
