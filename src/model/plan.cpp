#include "parvac/model/plan.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

namespace parvac::model
{
namespace
{

// Work comes in bursts, so processes keep up with a budget only if they have time to spare.
constexpr double max_busy_share = 0.8;

// The pass cannot be shorter than its longest job, or than the floor that the budget sets, so only
// enough workers to do the rest meanwhile. Sizes say too little about time to weigh that against
// their start-up.
int guess_workers(std::span<const Job> jobs, Seconds floor)
{
    Seconds total{};
    for (const Job &job : jobs)
        total += job.work;
    if (total < floor)
        return 0;
    const Seconds shortest = std::max<Seconds>(jobs.front().work, floor);
    if (shortest <= Seconds::zero())
        return 1;
    return std::max(static_cast<int>(std::ceil(total / shortest)) - 1, 1);
}

} // namespace

void sort_longest_first(std::span<Job> jobs)
{
    std::ranges::sort(jobs, [](const Job &a, const Job &b) {
        return a.work != b.work ? a.work > b.work : a.index < b.index;
    });
}

int max_useful_workers(std::span<const Job> jobs)
{
    const auto large = std::ranges::count_if(jobs, &Job::large);
    const auto shareable = std::ranges::count_if(jobs, &Job::shareable);
    return std::max(static_cast<int>(std::min(large - 1, shareable)), 0);
}

Duration pass_length(std::span<const Job> jobs, std::span<Duration> processes)
{
    std::ranges::fill(processes, Duration::zero());
    for (const Job &job : jobs) {
        if (!job.shareable)
            processes.front() += job.work;
    }

    std::ranges::make_heap(processes, std::greater{});
    for (const Job &job : jobs) {
        if (job.shareable) {
            std::ranges::pop_heap(processes, std::greater{});
            processes.back() += job.work;
            std::ranges::push_heap(processes, std::greater{});
        }
    }
    return std::ranges::max(processes);
}

WorkerAdvice advise_workers(std::span<const Job> jobs, Rate rate, std::span<Duration> scratch)
{
    const int most = std::min(max_useful_workers(jobs), static_cast<int>(scratch.size()) - 1);
    if (most <= 0)
        return {};
    const bool guessing =
        std::ranges::any_of(jobs, [](const Job &job) { return job.large && !job.measured; });

    const auto best_above = [&](Seconds floor) {
        if (guessing)
            return std::min(guess_workers(jobs, floor), most);
        int best = 0;
        Seconds shortest(infinity);
        for (int workers = 0; workers <= most; workers++) {
            const Seconds length = pass_length(jobs, scratch.first(workers + 1));
            const Seconds total = std::max(length, floor) + workers * worker_start_up;
            if (total < shortest) {
                shortest = total;
                best = workers;
            }
        }
        return best;
    };

    Cost cost = 0;
    for (const Job &job : jobs)
        cost += job.cost;
    const int workers = best_above(rate.time_for(cost) * max_busy_share);
    return {workers, workers < best_above(Seconds::zero())};
}

bool one_fewer_suffices(int processes, Duration asleep, Duration elapsed)
{
    const Seconds busy = elapsed - asleep;
    return processes * busy < (processes - 1) * max_busy_share * Seconds(elapsed);
}

} // namespace parvac::model
