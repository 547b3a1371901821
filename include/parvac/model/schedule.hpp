// Which waiting table gets which of the scheduler's lanes. A lane runs one vacuum at a time, in a
// worker that is connected to one database and lingers for a moment when it has nothing to do.
//
// The invariant: long vacuums leave one lane to the short ones. Only a vacuum at risk of the
// failsafe may take that, and one that was taken for short and is not gives it back.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "parvac/model/urgency.hpp"

namespace parvac::model
{

constexpr bool is_short(Seconds expected)
{
    return expected <= std::chrono::seconds(10);
}

// A table that is ripe.
struct Candidate {
    std::uint32_t database = 0;
    std::uint32_t table = 0;
    Urgency urgency;
    bool is_short = true;
    bool at_risk = false;
};

struct Lane {
    std::uint32_t database = 0; // its worker's; 0 if it has none
    Duration worker_age{};
    bool busy = false;
    bool taken_for_short = false;
    bool is_short = false; // by what is known now
    bool yields = true;    // to a cancel, without bringing a wraparound nearer
};

struct Room {
    int lanes = 0; // that may be busy
    int free_slots = 0;
    int kept_slots = 0; // that no vacuum takes

    [[nodiscard]] int slots_kept_from(const Candidate &candidate) const
    {
        return kept_slots + (candidate.is_short || candidate.at_risk ? 0 : 1);
    }
};

struct Move {
    enum class Kind : std::uint8_t { wait, start, cancel };
    enum class Lack : std::uint8_t { nothing, slot_for_long, slot_for_short };

    Kind kind = Kind::wait;
    std::size_t lane = 0; // a worker that it has in another database must go first
    std::size_t candidate = 0;
    Lack lack = Lack::nothing; // what keeps a table from a lane that it may have
};

// Takes the candidates with the most urgent first, and at least room.lanes lanes.
Move next_move(std::span<const Candidate> candidates, std::span<const Lane> lanes,
               const Room &room);

} // namespace parvac::model
