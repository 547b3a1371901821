// Whether a running vacuum is one that must not be kept waiting.
#pragma once

#include <optional>

#include "parvac/model/due.hpp"
#include "parvac/model/units.hpp"

namespace parvac::model
{

// Fixed when a vacuum starts.
struct FreezeTask {
    Ids frozen;                       // the table's relfrozenxid and relminmxid
    Ids horizon;                      // the furthest that this vacuum can advance them
    Ids next;                         // the next to be given out, at its start
    bool prevents_wraparound = false; // the server then does not cancel it for a waiting session
};

struct RiskReadings {
    Ids next;
    Ages failsafe_ages;
    Seconds elapsed{};
    std::optional<Seconds> time_left{};
    bool blocks_a_session = false;
};

bool is_at_risk(const FreezeTask &task, const RiskReadings &now);

} // namespace parvac::model
