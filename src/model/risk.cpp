#include <algorithm>

#include "parvac/model/risk.hpp"

namespace parvac::model
{
namespace
{

// A burst of IDs in a vacuum's first moments is no rate.
constexpr Seconds shortest_sample{1};

using Counter = std::int32_t Ages::*;

struct Race {
    double age;
    double failsafe_age;
    double ids_until_end; // 0 without a forecast
    bool can_gain;

    static Race of(const FreezeTask &task, const RiskReadings &now, Counter counter)
    {
        const double age = ages_of(task.frozen, now.next).*counter;
        const double used = ages_of(task.next, now.next).*counter;
        // Haste is of no use to a vacuum that will leave the table about as old as it is.
        const double gain = age - ages_of(task.horizon, now.next).*counter;
        return {age, static_cast<double>(now.failsafe_ages.*counter),
                used * (now.time_left.value_or(Seconds()) / std::max(now.elapsed, shortest_sample)),
                100 * gain > age};
    }
};

bool nears_failsafe(const FreezeTask &task, const RiskReadings &now, Counter counter)
{
    const Race race = Race::of(task, now, counter);
    return race.can_gain &&
           (2 * race.age > race.failsafe_age || race.age + race.ids_until_end > race.failsafe_age);
}

} // namespace

bool is_at_risk(const FreezeTask &task, const RiskReadings &now)
{
    return (task.prevents_wraparound && now.blocks_a_session) ||
           nears_failsafe(task, now, &Ages::xid) || nears_failsafe(task, now, &Ages::mxid);
}

std::optional<double> slack_if_pressed(const FreezeTask &task, const RiskReadings &now,
                                       bool was_pressed)
{
    std::optional<double> least;
    for (const Counter counter : {&Ages::xid, &Ages::mxid}) {
        const Race race = Race::of(task, now, counter);
        const double slack = race.failsafe_age - race.age;
        if (race.can_gain && (was_pressed || 2 * race.ids_until_end > slack))
            least = std::min(least.value_or(slack), slack);
    }
    return least;
}

bool would_be_at_risk(Ages ages, Ages failsafe_ages, IdRates rates, Seconds expected)
{
    return ages.xid > failsafe_ages.xid / 2 || ages.mxid > failsafe_ages.mxid / 2 ||
           time_until(ages, failsafe_ages, rates).value_or(Seconds(infinity)) < expected;
}

Ages unyielding_ages(Ages freeze_ages, IdRates rates)
{
    const auto lowered = [](std::int32_t age, double rate) {
        return age - static_cast<std::int32_t>(std::min(60 * rate, 0.02 * age));
    };
    return {lowered(freeze_ages.xid, rates.xid), lowered(freeze_ages.mxid, rates.mxid)};
}

} // namespace parvac::model
