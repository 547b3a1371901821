#include <algorithm>

#include "parvac/model/id_rates.hpp"

namespace parvac::model
{

using namespace std::chrono_literals;

void IdRateMeter::add(Time now, Ids next)
{
    samples_[added_++ % samples_.size()] = {now, next};
}

const IdRateMeter::Sample &IdRateMeter::sample(std::size_t back) const
{
    return samples_[(added_ - 1 - back) % samples_.size()];
}

IdRates IdRateMeter::rates(Duration naptime) const
{
    const std::size_t count = std::min(added_, samples_.size());
    if (count < 2)
        return {};

    const Duration window = std::clamp<Duration>(naptime, 10s, 1min);
    const Sample &last = sample(0);
    std::size_t back = 1;
    while (back + 1 < count && last.at - sample(back).at < window)
        back++;

    const Sample &first = sample(back);
    const double seconds = Seconds(last.at - first.at).count();
    if (seconds <= 0)
        return {};
    return {(last.next.xid - first.next.xid) / seconds,
            (last.next.mxid - first.next.mxid) / seconds};
}

} // namespace parvac::model
