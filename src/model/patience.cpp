#include <algorithm>

#include "parvac/model/patience.hpp"

namespace parvac::model
{
namespace
{

using namespace std::chrono_literals;

constexpr Seconds longest_pause = 1h;

// A table that autovacuum has just vacuumed is due again at once if it is busy, so that its naptime
// ends just as the next worker comes. Starting first would vacuum it twice.
constexpr Duration grace_for_autovacuum = 2s;

Seconds doubled(Seconds pause, int times)
{
    return std::min(pause * (1 << std::min(times, 16)), longest_pause);
}

} // namespace

void Tries::end(TryResult result, Time now, Duration naptime, std::optional<Seconds> deadline)
{
    Seconds pause = scheduler_tick;
    if (result == TryResult::done || result == TryResult::not_due) {
        setbacks_ = 0;
        pause = {};
    } else if (result == TryResult::failed || result == TryResult::no_gain) {
        pause = doubled(2 * naptime, setbacks_++);
    } else if (deadline > 0s) {
        // A freeze keeps what it has done, and must end before the one that does not yield.
        pause = std::clamp(*deadline / 10, pause, doubled(pause, setbacks_++));
    } else {
        // The lock may be gone at any moment.
        pause = std::min<Seconds>(doubled(pause, setbacks_++), 10 * naptime);
    }
    paused_until_ = now + std::chrono::ceil<Duration>(pause);
}

void Tries::forget_setbacks()
{
    setbacks_ = 0;
    paused_until_ = {};
}

bool is_ripe(const Wait &wait, const Tries &tries, Time now)
{
    if (wait.reason == Reason::none || tries.is_pausing(now))
        return false;
    if (is_for_age(wait.reason))
        return !tries.began_within(scheduler_tick, now);

    const Duration patience = wait.autovacuum_will_come ? wait.naptime + grace_for_autovacuum
                                                        : wait.naptime - scheduler_tick;
    return wait.waited >= patience && !tries.began_within(wait.naptime, now);
}

void FutileStreak::add(std::uint32_t horizon, Time ended_at)
{
    repeats_ = horizon != 0 && horizon == horizon_ ? repeats_ + 1 : 0;
    horizon_ = horizon;
    ended_at_ = ended_at;
}

bool FutileStreak::puts_off(std::uint32_t horizon_now, Time now, Duration naptime) const
{
    return horizon_ != 0 && horizon_now == horizon_ &&
           now - ended_at_ < doubled(10 * naptime, repeats_);
}

} // namespace parvac::model
