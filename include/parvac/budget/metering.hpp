// Keeps the server counting cost and calling its sleep, also where the cost delay is 0, so that
// the ledger sees every vacuum. It does so with a token delay that is charged but never slept.
#pragma once

namespace parvac::budget
{

// The server's working values, for a worker to take over from its leader.
struct Pace {
    double delay_ms = 0;
    int limit = 0;

    static Pace current();
};

void start_metering();
void start_metering_worker(const Pace &pace);

// Puts the cost settings back, and delivers a reload that was held. Raises no error.
void stop_metering();

// Has a manual vacuum's every delay point call the sleep, if it has spent anything, or no longer.
// Raises no error.
void charge_every_page(bool wanted);

// Carries out a held reload, unless parallel mode forbids it.
void apply_held_reload();

// To be called last in place of the server's sleep.
void leave_delay(bool throttled);

} // namespace parvac::budget
