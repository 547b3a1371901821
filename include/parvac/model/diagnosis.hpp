// Why a vacuum took as long as it did. The history file holds these values: only append to them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "parvac/model/units.hpp"

namespace parvac::model
{

enum class Outcome : std::uint8_t { completed, failsafe, canceled, failed };

// Whether the vacuum reached its end.
constexpr bool is_finished(Outcome outcome)
{
    return outcome == Outcome::completed || outcome == Outcome::failsafe;
}

enum class Limit : std::uint8_t {
    none,
    budget,
    ceiling,
    one_index,
    workers,
    memory,
    heap,
    disk,
    horizon,
    indexes,
    replica_lag,
    wal_rate,
};

enum class SerialReason : std::uint8_t {
    none, // workers ran
    disabled,
    temporary_table,
    too_little_work,
    budget,
    pool_full,
    no_worker_slot,
    no_memory,
    earlier_failure,
    no_index_pass, // it ended early, or the failsafe skipped the indexes
};

// As users see them; null for SerialReason::none, and for a value that is not in the enum.
const char *name_of(Outcome outcome);
const char *name_of(Limit limit);
const char *name_of(SerialReason reason);

// What has put a vacuum to sleep.
enum class SleepCause : std::uint8_t { budget, ceiling, replica_lag, wal_rate };

struct Sleeps {
    std::array<Duration, 4> by_cause{};

    Duration &operator[](SleepCause cause) { return by_cause[static_cast<std::size_t>(cause)]; }
    [[nodiscard]] Duration total() const;
};

struct TimeSpent {
    Duration elapsed{};
    Duration in_indexes{};    // of the elapsed time
    Duration longest_index{}; // over all passes
    Duration second_index{};  // the next longest
    Duration all_indexes{};   // summed over them
    Duration process_time{};  // summed over leader and workers, without waits for each other
    Sleeps asleep{};          // of the process time
    Duration on_disk{};       // of the process time: waiting for reads, writes and WAL
    int index_passes = 0;

    // Takes the whole time of one index.
    void add_index(Duration time);
};

// A vacuum that the horizon held back gains nothing from being faster, so that comes first.
Limit limited_by(const TimeSpent &time, bool held_back = false);

} // namespace parvac::model
