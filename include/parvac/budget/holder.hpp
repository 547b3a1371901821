// Where the terms of a claim come from.
#pragma once

#include <optional>

#include "parvac/budget/cost_settings.hpp"

namespace parvac::budget
{

// An ANALYZE without a cost delay is often part of a migration or a restore, and holds their locks.
enum class UnderCeiling : std::uint8_t { always, if_throttled };

// What the supervisor has found of a running vacuum.
struct Risk {
    bool is_favored = false;     // in the shared account, and with the full boost
    bool nears_failsafe = false; // replica lag does not slow it
    bool goes_first = false;     // among those that are favored

    bool operator==(const Risk &) const = default;
};

// What it has found of the clients and the standbys.
struct Pace {
    double boost = 1;
    model::Seconds lag{};    // see model::ReplicaLag::ahead
    bool is_crowded = false; // the clients leave no core for a vacuum's second process

    bool operator==(const Pace &) const = default;
};

struct Holder {
    int leader = 0;
    int pid = 0;
    CostSource source;
    CostSettings settings;
    double weight = 1;
    UnderCeiling under_ceiling = UnderCeiling::always;
    std::optional<model::Rate> own_rate;
    Risk risk;
    bool exempt = false;
    bool own_limits_lifted = false;
    bool account_waived = false;

    [[nodiscard]] bool shares_account() const;
    [[nodiscard]] bool is_above_ceiling() const;
    // 0 if replica lag does not slow it.
    [[nodiscard]] model::Seconds max_lag() const;
    [[nodiscard]] model::Terms terms(const Pace &pace) const;
};

} // namespace parvac::budget
