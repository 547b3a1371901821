// Makes a background worker that only reads catalogs as little in the way as it can be.
#pragma once

#include "parvac/pg/server.hpp"

namespace parvac::intercept
{

// Connects to a database, or with InvalidOid to the shared catalogs alone. From the start, the
// process gives way to DDL as an autovacuum worker does, may be ended by the database's owner, and
// leaves no trace in the statistics of the database or its tables.
void connect_unobtrusively(Oid database, Oid owner);

// Starts a transaction whose snapshots no vacuum honors. Like a vacuum's own catalog lookups, it
// may then miss a row that is updated while it reads.
void start_unobtrusive_transaction();

} // namespace parvac::intercept
