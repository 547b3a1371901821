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
};

// Called by an autovacuum that holds the table's lock and no LWLock, so it must be quick and raise
// no error. A shared catalog's database is InvalidOid. Empty if the table is not known to be due.
using DueLookup = std::optional<Due> (*)(Oid database, Oid table);

// To be called at preload.
void set_due_lookup(DueLookup lookup);

// Empty also where no function is registered.
std::optional<Due> due_in_queue(Relation table);

} // namespace parvac::monitor
