// Tells a starting autovacuum why its table was due, and since when.
#pragma once

#include "parvac/monitor/due.hpp"

namespace parvac::daemon
{

// The time is 0 if the queue had not seen the table become due.
std::optional<monitor::Due> look_up_due(Oid database, Oid relid);

} // namespace parvac::daemon
