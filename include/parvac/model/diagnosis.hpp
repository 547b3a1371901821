// Why a vacuum took as long as it did. The history file holds these values: only append to them.
#pragma once

#include <cstdint>

#include "parvac/model/units.hpp"

namespace parvac::model
{

enum class Outcome : std::uint8_t { completed, failsafe, canceled, failed };

enum class Limit : std::uint8_t { none, budget, ceiling, one_index, workers, memory, heap, disk };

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
};

// As users see them; null for SerialReason::none, and for a value that is not in the enum.
const char *name_of(Outcome outcome);
const char *name_of(Limit limit);
const char *name_of(SerialReason reason);

struct TimeSpent {
    Duration elapsed{};
    Duration in_indexes{};    // of the elapsed time
    Duration longest_index{}; // over all passes
    Duration process_time{};  // summed over leader and workers, without waits for each other
    Duration asleep{};        // of the process time
    Duration under_ceiling{}; // of the time asleep
    Duration on_disk{};       // of the process time: waiting for reads, writes and WAL
    int index_passes = 0;
};

Limit limited_by(const TimeSpent &time);

} // namespace parvac::model
