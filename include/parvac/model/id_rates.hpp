// How fast the cluster uses transaction and multixact IDs.
#pragma once

#include <array>
#include <cstddef>

#include "parvac/model/urgency.hpp"

namespace parvac::model
{

class IdRateMeter
{
public:
    // About once a second.
    void add(Time now, Ids next);

    // The mean over the last naptime, but over ten seconds at least and a minute at most.
    [[nodiscard]] IdRates rates(Duration naptime) const;

private:
    struct Sample {
        Time at{};
        Ids next;
    };

    // 0 is the newest.
    [[nodiscard]] const Sample &sample(std::size_t back) const;

    std::array<Sample, 64> samples_{};
    std::size_t added_ = 0;
};

} // namespace parvac::model
