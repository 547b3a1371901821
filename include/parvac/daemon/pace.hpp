// Keeps the pace: reads the clients and the standbys, and publishes to the ledger what the model
// makes of them. It looks often only while a vacuum depends on it.
//
// Locking: one LWLock covers what it shows in parvac.pace.
#pragma once

#include "parvac/model/units.hpp"
#include "parvac/pg/memory.hpp"

namespace parvac::daemon
{

extern const pg::SharedRegion pace_region;

// For the supervisor, on a primary, whenever it wakes. Returns when to call it again at the latest.
model::Time keep_pace(bool was_woken);

} // namespace parvac::daemon
