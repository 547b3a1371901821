#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "parvac/model/replica_lag.hpp"

namespace parvac::model
{

using namespace std::chrono_literals;

void LagMeter::remember(const Sample &sample, WalPosition replayed)
{
    if (count_ > 0 && sample.position <= written_[count_ - 1].position)
        return;
    if (count_ == written_.size()) {
        // Drops the one that leaves the least gap for its age, but not the one that gives the lag.
        std::size_t least = 1;
        double least_gap = infinity;
        for (std::size_t i = 1; i + 1 < count_; i++) {
            const double gap =
                Seconds(written_[i + 1].at - written_[i - 1].at) / (sample.at - written_[i].at);
            const bool gives_lag =
                written_[i - 1].position <= replayed && replayed < written_[i].position;
            if (gap < least_gap && !gives_lag) {
                least = i;
                least_gap = gap;
            }
        }
        std::shift_left(written_.begin() + least, written_.end(), 1);
        count_--;
    }
    written_[count_++] = sample;
}

// In bytes a second. None if it has not been seen to move: it may be paused, and within the limit.
std::optional<double> LagMeter::replay_speed(const Sample &replay)
{
    if (!newer_replay_ || replay.position < newer_replay_->position) {
        older_replay_ = newer_replay_ = replay;
    } else if (replay.at - newer_replay_->at >= 500ms) {
        older_replay_ = newer_replay_;
        newer_replay_ = replay;
    }
    const Sample older = older_replay_.value_or(replay);
    const Seconds time = replay.at - older.at;
    if (time < 25ms || replay.position <= older.position)
        return std::nullopt;
    return static_cast<double>(replay.position - older.position) / time.count();
}

void LagMeter::follow_replay(const Sample &replay)
{
    constexpr Seconds memory = 4s;
    if (const std::optional<Sample> last = std::exchange(last_replay_, replay)) {
        const auto bytes = replay.position - std::min(last->position, replay.position);
        proven_speed_ *= std::exp(-((replay.at - last->at) / memory));
        proven_speed_ += static_cast<double>(bytes) / memory.count();
    }
}

ReplicaLag LagMeter::measure(Time now, WalPosition written, std::optional<WalPosition> replayed)
{
    remember({now, written}, replayed.value_or(written));
    follow_replay({now, replayed.value_or(written)});
    const std::span samples(written_.data(), count_);
    const auto passed =
        std::ranges::upper_bound(samples, replayed.value_or(written), {}, &Sample::position);
    const Seconds lag = passed != samples.end() ? now - passed->at : Duration::zero();
    if (!replayed || lag <= 0s) {
        newer_replay_.reset();
        return {};
    }
    const std::optional<double> speed = replay_speed({now, *replayed});
    const double backlog = static_cast<double>(written) - static_cast<double>(*replayed);
    return {lag, speed ? std::max(lag, Seconds(backlog / std::min(*speed, proven_speed_))) : lag};
}

Rate rate_under_lag(Seconds ahead, Seconds limit, Rate autovacuum_rate)
{
    if (limit <= 0s || !(ahead > limit))
        return Rate::unlimited();

    // A slope, on which a vacuum settles at the standby's speed. A step would make it swing.
    const double floor = (autovacuum_rate.is_limited() ? autovacuum_rate.per_second : 100'000) / 10;
    const double top = std::max(floor, 1e6);
    const double part = (ahead - limit) / std::min<Seconds>(limit / 4, 2s);
    return {part >= 1 ? floor : top * std::pow(floor / top, part)};
}

} // namespace parvac::model
