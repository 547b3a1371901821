// Whether a running vacuum is one that must not be kept waiting.
#pragma once

#include <optional>

#include "parvac/model/urgency.hpp"

namespace parvac::model
{

// Fixed when a vacuum starts.
struct FreezeTask {
    Ids frozen;                       // the table's relfrozenxid and relminmxid
    Ids horizon;                      // the furthest that this vacuum can advance them
    Ids next;                         // the next to be given out, at its start
    bool prevents_wraparound = false; // the server then does not cancel it for a waiting session
    bool is_scheduled = true;         // else a risk changes nothing
};

struct RiskReadings {
    Ids next;
    Ages failsafe_ages;
    Seconds elapsed{};
    std::optional<Seconds> time_left{};
    bool blocks_a_session = false;
};

bool is_at_risk(const FreezeTask &task, const RiskReadings &now);

// For a vacuum that might not end before the failsafe at its present share, the IDs that are left.
// Among vacuums at risk the one with the fewest goes first, or all could be too late together.
std::optional<double> slack_if_pressed(const FreezeTask &task, const RiskReadings &now,
                                       bool was_pressed);

// Whether a table would be at risk that waits for its age, and that the horizon does not hold back.
bool would_be_at_risk(Ages ages, Ages failsafe_ages, IdRates rates, Seconds expected);

// The ages from which a vacuum no longer yields. Past the freeze age an autovacuum worker will wait
// for its lock, and decides only once whether to cancel it; so they are a little lower.
Ages unyielding_ages(Ages freeze_ages, IdRates rates);

} // namespace parvac::model
