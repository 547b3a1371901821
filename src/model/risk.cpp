#include <algorithm>

#include "parvac/model/risk.hpp"

namespace parvac::model
{
namespace
{

// A burst of IDs in a vacuum's first moments is no rate.
constexpr Seconds shortest_sample{1};

using Counter = std::int32_t Ages::*;

bool nears_failsafe(const FreezeTask &task, const RiskReadings &now, Counter counter)
{
    const double age = ages_of(task.frozen, now.next).*counter;
    const double failsafe_age = now.failsafe_ages.*counter;

    // Haste is of no use to a vacuum that will leave the table about as old as it is.
    const double gain = age - ages_of(task.horizon, now.next).*counter;
    if (100 * gain <= age)
        return false;
    if (2 * age > failsafe_age)
        return true;

    const double used = ages_of(task.next, now.next).*counter;
    return now.time_left &&
           age + used * (*now.time_left / std::max(now.elapsed, shortest_sample)) > failsafe_age;
}

} // namespace

bool is_at_risk(const FreezeTask &task, const RiskReadings &now)
{
    return (task.prevents_wraparound && now.blocks_a_session) ||
           nears_failsafe(task, now, &Ages::xid) || nears_failsafe(task, now, &Ages::mxid);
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
