// WAL as a second currency: one account for all vacuums, which parvac.max_wal_rate fills.
//
// Locking: one LWLock covers the account. Without a ceiling, nothing takes it.
#pragma once

#include <cstdint>

#include "parvac/model/units.hpp"
#include "parvac/pg/memory.hpp"

namespace parvac::budget
{

extern const pg::SharedRegion wal_ledger_region;

// In bytes a second; 0 for none.
void set_wal_ceiling(double rate);
bool has_wal_ceiling();

// All that vacuums have written, whether it is charged or not.
void count_wal(std::uint64_t bytes);
std::uint64_t wal_written();

// What one process has written and not yet been granted. It is charged in slices, so that a burst
// which could not be paid at once, under a lock, keeps only its own vacuum waiting.
struct WalDebt {
    double uncharged = 0;
    double ticket = 0; // of the last slice

    // Pays what it can. Returns how long to sleep before the next try; 0 once all is paid.
    model::Seconds pay(model::Time now);
};

// When a vacuum last had to wait.
model::Time last_wal_wait();

} // namespace parvac::budget
