// How far the standbys are behind, and what that leaves of a vacuum's rate.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "parvac/model/units.hpp"

namespace parvac::model
{

using WalPosition = std::uint64_t;

struct ReplicaLag {
    // Since the primary passed the position that the standby has replayed. The server's own
    // replay_lag is empty for an idle standby, and stale for one that is stuck.
    Seconds now{};
    // The greater of that and the time that it needs for the rest, at its recent speed. A vacuum
    // can write a minute's worth in seconds, so that the lag shows too late.
    Seconds ahead{};
};

class LagMeter
{
public:
    // Takes the position of the standby that is furthest behind; none if none is.
    ReplicaLag measure(Time now, WalPosition written, std::optional<WalPosition> replayed);

private:
    struct Sample {
        Time at{};
        WalPosition position = 0;
    };

    void remember(const Sample &sample, WalPosition replayed);
    void follow_replay(const Sample &replay);
    std::optional<double> replay_speed(const Sample &replay);

    // When the primary was first seen at each position; fewer the older they are.
    std::array<Sample, 256> written_{};
    std::size_t count_ = 0;

    // Two points from the last second or so, between which the standby was always behind.
    std::optional<Sample> older_replay_;
    std::optional<Sample> newer_replay_;

    // Its mean over some seconds, idle ones included. A moment's speed may be a spurt, or reports
    // that came late, and a vacuum would at once write all that it seems to allow.
    double proven_speed_ = 0;
    std::optional<Sample> last_replay_;
};

// Unlimited up to the limit, and at its floor from a little beyond. A limit of 0 is none.
Rate rate_under_lag(Seconds ahead, Seconds limit, Rate autovacuum_rate);

} // namespace parvac::model
