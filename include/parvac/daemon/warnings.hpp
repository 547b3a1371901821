// What the supervisor logs: only what a DBA must act on, and each cause once in ten minutes.
#pragma once

#include <span>

#include "parvac/daemon/database_watch.hpp"

namespace parvac::daemon
{

// Of the failsafe within a day, and of a horizon that keeps a table past its freeze age. Takes the
// oldest such table of each database.
void warn_of_old_tables(std::span<const QueueRow> tables, Readings &readings);

// Of a vacuum against wraparound that has kept a session waiting for a minute.
void warn_of_blocking_vacuums(const Readings &readings);

} // namespace parvac::daemon
