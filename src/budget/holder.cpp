#include <algorithm>

#include "parvac/budget/holder.hpp"
#include "parvac/model/replica_lag.hpp"

namespace parvac::budget
{

bool Holder::shares_account() const
{
    const model::Terms plain = terms({});
    return plain.shared && plain.rate.is_limited() && !exempt;
}

bool Holder::is_above_ceiling() const
{
    return own_limits_lifted || (under_ceiling == UnderCeiling::if_throttled && !own_rate &&
                                 !source.terms(settings).rate.is_limited());
}

model::Seconds Holder::max_lag() const
{
    return is_above_ceiling() || risk.nears_failsafe
               ? model::Seconds()
               : source.pinned_max_lag.value_or(settings.max_lag);
}

model::Terms Holder::terms(const Pace &pace) const
{
    model::Terms terms = account_waived ? model::Terms{} : source.terms(settings);
    if (own_rate && !(own_limits_lifted && *own_rate < terms.rate))
        terms = {*own_rate};
    if (terms.shared)
        terms.rate.per_second *= pace.boost;
    terms.rate =
        std::min(terms.rate, rate_under_lag(pace.lag, max_lag(), settings.autovacuum_rate()));

    terms.above_ceiling = is_above_ceiling();
    terms.weight = weight;
    terms.exempt = exempt;
    terms.favor = risk.is_favored ? 1 + (risk.goes_first ? 1 : 0) : 0;
    return terms;
}

} // namespace parvac::budget
