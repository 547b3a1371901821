// Since when and why a table was due, for the autovacuum that takes it. Only the daemon has watched
// the table wait, and it sits below this part, so it registers a function here.
#pragma once

#include <optional>

#include "parvac/model/due.hpp"
#include "parvac/pg/server.hpp"

extern "C" {
#include "datatype/timestamp.h"
}

namespace parvac::monitor
{

struct Due {
    model::Reason reason = model::Reason::none;
    TimestampTz since = 0;
    // For a vacuum of the scheduler's that still yields: the ages at which it ceases to.
    std::optional<model::Ages> unyielding_ages;
};

// Called by an autovacuum that holds the table's lock and no LWLock, so it must be quick. It gives
// no reason for a table that is not due.
using DueLookup = Due (*)(Relation table);

// To be called at preload.
void set_due_lookup(DueLookup lookup);

Due due_in_queue(Relation table);

} // namespace parvac::monitor
