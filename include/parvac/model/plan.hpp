// How many workers shorten an index pass, and when one should leave it.
#pragma once

#include <span>

#include "parvac/model/units.hpp"

namespace parvac::model
{

// What one more worker costs: a fork, a connection and cold caches.
inline constexpr Duration worker_start_up = std::chrono::milliseconds(3);

// One index's part in a pass.
struct Job {
    int index = 0;          // its place in the server's order
    Duration work{};        // expected, without sleep
    Cost cost = 0;          // expected
    bool measured = false;  // else work and cost are guesses from its size
    bool large = false;     // big enough to be worth a process
    bool shareable = false; // a worker may take it
};

struct WorkerAdvice {
    int workers = 0;
    bool budget_bound = false; // more would help if the rate were higher
};

// Equal jobs stay in the server's order.
void sort_longest_first(std::span<Job> jobs);

// The most workers that can each have an index, the leader keeping one.
int max_useful_workers(std::span<const Job> jobs);

// The length of a pass in which the leader first does what is not shareable, and each process
// takes the next job when it is free. Takes sorted jobs, and one element of scratch a process.
Duration pass_length(std::span<const Job> jobs, std::span<Duration> processes);

// The number of workers, up to scratch.size() - 1, beyond which they save less than they cost.
// Takes sorted jobs.
WorkerAdvice advise_workers(std::span<const Job> jobs, Rate rate, std::span<Duration> scratch);

// Whether one fewer of these processes could spend the same, judging by one that was asleep for
// this much of the elapsed time.
bool one_fewer_suffices(int processes, Duration asleep, Duration elapsed);

} // namespace parvac::model
