// One table's turn in a worker of the scheduler: the check that it is still due, and its vacuum.
#pragma once

#include "parvac/daemon/lanes.hpp"
#include "parvac/monitor/due.hpp"

namespace parvac::daemon
{

// Outside a transaction, in a memory context that the caller then resets. An error ends the
// process.
Report serve(const Order &order);

// The report of a process that is exiting.
Report report_at_exit(const Order &order);

// Of the table that this process is serving.
monitor::Due scheduled_due();

} // namespace parvac::daemon
