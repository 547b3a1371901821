// Makes a background worker as little in the way as it can be.
#pragma once

#include "parvac/pg/server.hpp"

namespace parvac::intercept
{

// Well below the usual deadlock_timeout, so that in a deadlock this process is the one to go.
inline constexpr const char *brief_lock_wait = "100ms";

// Beyond the reach of a database's or a role's settings. Ignores one that this version lacks.
void force_setting(const char *name, const char *value);

// No timeout but a brief one for locks, and nothing that could harm the data.
void force_maintenance_settings();

// One of the PROC_ flags, for a process that is connected.
void add_status_flag(uint8 flag);

// After an error the process exits with 0, since the postmaster would log any other code.
void exit_quietly();

// Connects to a database, or with InvalidOid to the shared catalogs alone. From the start, the
// process gives way to DDL as an autovacuum worker does, may be ended by the database's owner, and
// leaves no trace in the statistics of the database or its tables.
void connect_unobtrusively(Oid database, Oid owner);

// Starts a transaction whose snapshots no vacuum honors. Like a vacuum's own catalog lookups, it
// may then miss a row that is updated while it reads.
void start_unobtrusive_transaction();

} // namespace parvac::intercept
