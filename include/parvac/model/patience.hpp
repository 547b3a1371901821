// How long the scheduler lets a due table wait: for autovacuum, after a setback, and while a
// vacuum would be futile.
#pragma once

#include <cstdint>
#include <optional>

#include "parvac/model/due.hpp"
#include "parvac/model/units.hpp"

namespace parvac::model
{

// The supervisor looks this often.
inline constexpr std::chrono::seconds scheduler_tick{1};

// How one of the scheduler's tries has ended.
enum class TryResult : std::uint8_t {
    done,
    not_due,
    locked,
    yielded, // it was canceled or terminated
    failed,
    no_gain, // the table is still too old
};

// The scheduler's tries of one table.
class Tries
{
public:
    void begin(Time now) { began_at_ = now; }
    // The deadline is the time until the table's freeze age, if it is due for its age.
    void end(TryResult result, Time now, Duration naptime, std::optional<Seconds> deadline);
    // The table has ceased to be due.
    void forget_setbacks();

    [[nodiscard]] bool is_pausing(Time now) const { return now < paused_until_; }
    [[nodiscard]] bool began_within(Duration time, Time now) const
    {
        return began_at_ != Time{} && now - began_at_ < time;
    }

private:
    Time began_at_{};
    Time paused_until_{};
    int setbacks_ = 0; // in a row
};

struct Wait {
    Reason reason = Reason::none;
    Duration waited{};
    Duration naptime{}; // the table's
    // It has a free worker, takes such a table, and comes at least once in that naptime.
    bool autovacuum_will_come = false;
};

// Whether the scheduler should start the table now, if it can.
bool is_ripe(const Wait &wait, const Tries &tries, Time now);

// The vacuums of a table that, one after the other, had to leave dead rows under the same horizon.
class FutileStreak
{
public:
    // Takes 0 after a vacuum that the horizon did not hinder.
    void add(std::uint32_t horizon, Time ended_at);

    [[nodiscard]] std::uint32_t horizon() const { return horizon_; }
    // Rows of aborted transactions can go at any horizon, so no vacuum is put off for ever.
    [[nodiscard]] bool puts_off(std::uint32_t horizon_now, Time now, Duration naptime) const;

private:
    std::uint32_t horizon_ = 0;
    int repeats_ = 0;
    Time ended_at_{};
};

} // namespace parvac::model
