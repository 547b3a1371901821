// Keeps the server counting cost and calling its sleep, also where the cost delay is 0, so that
// the ledger sees every vacuum. It does so with a token delay that is charged but never slept.
//
// The state is the process's, not a vacuum's, because signal handlers work on it.
#pragma once

#include <cstdint>

#include "parvac/model/run_kind.hpp"
#include "parvac/model/units.hpp"

namespace parvac::intercept
{

// The server's working values, for a worker to take over from its leader.
struct CostDelay {
    double delay_ms = 0;
    int limit = 0;

    // Without the token.
    static CostDelay current();
};

void start_metering(model::RunKind kind);
void start_metering_worker(const CostDelay &leaders);

// Puts the cost settings back, and delivers a reload that was held. Raises no error.
void stop_metering();

// The cost that the server has counted since it was last taken.
std::uint64_t balance();
std::uint64_t take_balance();

// Counts what another process has spent on this one's behalf.
void add_to_balance(int cost);

// Has the next delay point call the sleep, however little was spent.
void call_at_next_delay_point();

// Has a manual vacuum's every delay point call the sleep, if it has spent anything, or no longer.
// Raises no error.
void charge_every_page(bool wanted);

// The server's failsafe turns its counting off, and with it every call of the sleep. After this,
// the counting is turned on again within moments. The caller must no longer sleep.
void outlast_failsafe();
bool server_failsafe_fired();

// Carries out a held reload, unless parallel mode forbids it. Says whether it did.
bool apply_held_reload();

// To be called last in place of the server's sleep. An unthrottled autovacuum on 15 comes back by
// the clock, and not by its cost: after this long.
void leave_delay(model::Duration gap);

} // namespace parvac::intercept
