// Tells a starting autovacuum why its table was due, and since when.
#pragma once

#include "parvac/monitor/due.hpp"

namespace parvac::daemon
{

// By the server's rule, as of now.
model::Assessment assess_live(Relation table);

// The time is 0 if the queue had not seen the table become due.
monitor::Due look_up_due(Relation table);

} // namespace parvac::daemon
