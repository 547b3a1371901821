#include "parvac/model/diagnosis.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <cstddef>

namespace parvac::model
{
namespace
{

// A vacuum shorter than this has nothing worth tuning.
constexpr Duration brief = std::chrono::milliseconds(100);

template <typename Enum, std::size_t Count>
const char *look_up(const std::array<const char *, Count> &names, Enum value)
{
    const auto place = static_cast<std::size_t>(value);
    return place < Count ? names[place] : nullptr;
}

// Only then would the vacuum be much shorter without that index.
bool one_index_dominates(const TimeSpent &time)
{
    return 2 * time.longest_index >= time.elapsed && 2 * time.longest_index > time.all_indexes &&
           time.longest_index >= 2 * time.second_index;
}

} // namespace

const char *name_of(Outcome outcome)
{
    return look_up(std::array{"completed", "failsafe", "canceled", "failed"}, outcome);
}

const char *name_of(Limit limit)
{
    return look_up(std::array{"none", "budget", "ceiling", "one index", "workers", "memory", "heap",
                              "disk", "horizon", "indexes", "replica lag", "wal rate"},
                   limit);
}

const char *name_of(SerialReason reason)
{
    return look_up(
        std::to_array<const char *>({nullptr, "disabled", "temporary table", "too little work",
                                     "budget", "pool full", "no worker slot", "no memory",
                                     "earlier failure", "no index pass"}),
        reason);
}

Duration Sleeps::total() const
{
    return std::accumulate(by_cause.begin(), by_cause.end(), Duration::zero());
}

void TimeSpent::add_index(Duration time)
{
    second_index = std::max(second_index, std::min(longest_index, time));
    longest_index = std::max(longest_index, time);
    all_indexes += time;
}

Limit limited_by(const TimeSpent &time, bool held_back)
{
    if (held_back)
        return Limit::horizon;
    if (5 * time.asleep.total() > time.process_time) {
        constexpr std::array limits = {Limit::budget, Limit::ceiling, Limit::replica_lag,
                                       Limit::wal_rate};
        const auto &by_cause = time.asleep.by_cause;
        return limits[std::ranges::max_element(by_cause) - by_cause.begin()];
    }
    if (time.index_passes > 1)
        return Limit::memory;
    if (time.elapsed < brief)
        return Limit::none;
    if (2 * time.on_disk > time.process_time)
        return Limit::disk;
    if (2 * time.in_indexes < time.elapsed)
        return Limit::heap;
    if (5 * time.longest_index < 4 * time.in_indexes)
        return Limit::workers;
    return one_index_dominates(time) ? Limit::one_index : Limit::indexes;
}

} // namespace parvac::model
