#include "parvac/model/plan.hpp"

#include <algorithm>
#include <vector>

#include "seeded.hpp"

namespace parvac::model
{
namespace
{

using namespace std::chrono_literals;
using test::for_many_cases;
using test::Random;
using Jobs = std::vector<Job>;

Jobs measured(std::initializer_list<Duration> lengths, Cost cost_of_each = 0)
{
    Jobs jobs;
    for (const Duration work : lengths)
        jobs.push_back({static_cast<int>(jobs.size()), work, cost_of_each, true, true, true});
    sort_longest_first(jobs);
    return jobs;
}

Jobs guessed(std::initializer_list<Duration> lengths)
{
    Jobs jobs = measured(lengths);
    for (Job &job : jobs)
        job.measured = false;
    return jobs;
}

Jobs random_jobs(Random &random)
{
    Jobs jobs(random.between(1, 30));
    int index = 0;
    for (Job &job : jobs) {
        const auto work = Duration(std::llround(random.magnitude(1e4, 1e11)));
        const bool large = random.chance(0.8);
        job = {.index = index++,
               .work = random.one_of<Duration>({work, work, 1s, 0s}),
               .cost = random.magnitude(1, 1e6),
               .measured = true,
               .large = large,
               .shareable = large && random.chance(0.9)};
    }
    sort_longest_first(jobs);
    return jobs;
}

Duration length_with(const Jobs &jobs, int workers)
{
    std::vector<Duration> processes(workers + 1, 1h);
    return pass_length(jobs, processes);
}

WorkerAdvice advise(const Jobs &jobs, int cap, Rate rate = Rate::unlimited())
{
    std::vector<Duration> scratch(cap + 1);
    return advise_workers(jobs, rate, scratch);
}

TEST(Plan, StartsTheLongestFirstAndEqualsInTheServersOrder)
{
    for_many_cases(300, [](Random &random) {
        const Jobs jobs = random_jobs(random);
        for (std::size_t i = 1; i < jobs.size(); i++) {
            ASSERT_GE(jobs[i - 1].work, jobs[i].work);
            ASSERT_TRUE(jobs[i - 1].work > jobs[i].work || jobs[i - 1].index < jobs[i].index);
        }
    });
}

TEST(Plan, PredictsThePassThatItsRuleGives)
{
    for_many_cases(300, [](Random &random) {
        Jobs jobs = random_jobs(random);
        const int workers = random.between(0, 16);
        const Duration predicted = length_with(jobs, workers);

        std::vector<Duration> free_at(workers + 1);
        std::stable_partition(jobs.begin(), jobs.end(),
                              [](const Job &job) { return !job.shareable; });
        for (const Job &job : jobs)
            (job.shareable ? *std::ranges::min_element(free_at) : free_at[0]) += job.work;
        EXPECT_EQ(predicted, std::ranges::max(free_at));
    });
}

TEST(Plan, CountsTheWorkersThatCanHaveAnIndex)
{
    EXPECT_EQ(max_useful_workers({}), 0);
    EXPECT_EQ(max_useful_workers(measured({1s})), 0);

    Jobs jobs = measured({1s, 1s, 1s, 1s});
    EXPECT_EQ(max_useful_workers(jobs), 3);
    jobs[0].shareable = false;
    EXPECT_EQ(max_useful_workers(jobs), 3) << "the leader needs one anyway";
    jobs[1].shareable = false;
    EXPECT_EQ(max_useful_workers(jobs), 2);
    jobs[0].large = jobs[1].large = false;
    EXPECT_EQ(max_useful_workers(jobs), 1) << "small ones do not occupy the leader";
}

TEST(Plan, TakesNoMoreWorkersThanShortenThePass)
{
    EXPECT_EQ(advise({}, 8).workers, 0);
    EXPECT_EQ(advise(measured({1s, 1s, 1s, 1s}), 8).workers, 3);
    EXPECT_EQ(advise(measured({1s, 1s, 1s, 1s}), 2).workers, 1) << "three need two rounds too";
    EXPECT_EQ(advise(measured({1s, 1s, 1s, 1s}), 0).workers, 0);
    EXPECT_EQ(advise(measured({1s, 1s, 1s, 10s}), 8).workers, 1);
}

TEST(Plan, TakesNoWorkerThatSavesLessThanItsStartUp)
{
    EXPECT_EQ(advise(measured({1s, worker_start_up - 1us}), 8).workers, 0);
    EXPECT_EQ(advise(measured({1s, worker_start_up + 1us}), 8).workers, 1);
    EXPECT_FALSE(advise(measured({1ms, 1ms}, 1000), 8, Rate{1}).budget_bound);
}

TEST(Plan, LaunchesWhenNothingIsKnown)
{
    EXPECT_EQ(advise(guessed({1us, 1us, 1us}), 8, Rate{1}).workers, 2);
    EXPECT_EQ(advise(guessed({1us, 1us, 1us}), 1).workers, 1);
    EXPECT_EQ(advise(guessed({10s, 1s, 1s, 1s}), 8).workers, 1);
    EXPECT_EQ(advise(guessed({1s, 0s}), 8).workers, 1);
    EXPECT_EQ(advise(guessed({0s, 0s}), 8).workers, 1);
}

TEST(Plan, GuessesNoWorkerThatTheRateCannotKeepBusy)
{
    // One process alone spends 1000 a second.
    Jobs jobs = guessed({1s, 1s, 1s, 1s});
    for (Job &job : jobs)
        job.cost = 1000;
    for (const auto &[rate, workers] : {std::pair{500.0, 0}, {1500.0, 1}, {10'000.0, 3}}) {
        const WorkerAdvice advice = advise(jobs, 8, Rate{rate});
        EXPECT_EQ(advice.workers, workers) << rate;
        EXPECT_EQ(advice.budget_bound, workers < 3) << rate;
    }
}

TEST(Plan, GuessesOnlyIfALargeIndexIsNew)
{
    Jobs jobs = measured({1ms, 1ms, 1us});
    jobs[2].measured = false;
    EXPECT_GT(advise(jobs, 8).workers, 0);
    jobs[2].large = jobs[2].shareable = false;
    EXPECT_EQ(advise(jobs, 8).workers, 0);
}

TEST(Plan, TakesOnlyTheWorkersThatTheRateCanKeepBusy)
{
    // One process alone spends 1000 a second.
    const Jobs jobs = measured({1s, 1s, 1s, 1s}, 1000);
    for (const auto &[rate, workers] : {std::pair{500.0, 0}, {1500.0, 1}, {10'000.0, 3}}) {
        const WorkerAdvice advice = advise(jobs, 8, Rate{rate});
        EXPECT_EQ(advice.workers, workers) << rate;
        EXPECT_EQ(advice.budget_bound, workers < 3) << rate;
    }
}

TEST(Plan, KeepsToTheCapsAndLosesNoTime)
{
    for_many_cases(300, [](Random &random) {
        const Jobs jobs = random_jobs(random);
        const int cap = random.between(0, 16);
        const Rate rate = random.one_of({Rate::unlimited(), Rate{random.magnitude(10, 1e7)}});
        const int most = std::min(cap, max_useful_workers(jobs));
        const int advised = advise(jobs, cap, rate).workers;
        ASSERT_GE(advised, 0);
        ASSERT_LE(advised, most);
        EXPECT_LE(advised, advise(jobs, cap).workers) << "a limit calls for more workers";

        Cost cost = 0;
        for (const Job &job : jobs)
            cost += job.cost;
        const auto time_with = [&](int workers) {
            return std::max<Seconds>(length_with(jobs, workers), rate.time_for(cost)).count();
        };
        const double start_ups = Seconds(most * worker_start_up).count();
        for (int workers = 0; workers <= most; workers++)
            EXPECT_LE(time_with(advised), time_with(workers) + start_ups + 1e-9) << workers;
    });
}

TEST(Plan, LetsAWorkerGoOnlyIfTheRestCanDoItsWork)
{
    EXPECT_TRUE(one_fewer_suffices(2, 900ms, 1s));
    EXPECT_TRUE(one_fewer_suffices(8, 400ms, 1s));
    EXPECT_FALSE(one_fewer_suffices(2, 550ms, 1s)) << "leaves no time to spare";
    EXPECT_FALSE(one_fewer_suffices(1, 1s, 1s));
    EXPECT_FALSE(one_fewer_suffices(4, 0s, 0s));

    for_many_cases(1000, [](Random &random) {
        const int processes = random.between(1, 64);
        const Duration asleep = random.between(0, 1000) * 1ms;
        const bool rest_can = processes * (1s - asleep) < (processes - 1) * 1s;
        EXPECT_TRUE(rest_can || !one_fewer_suffices(processes, asleep, 1s));
    });
}

} // namespace
} // namespace parvac::model
