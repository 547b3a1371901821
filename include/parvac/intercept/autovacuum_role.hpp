// Makes a background worker of parvac's an autovacuum worker, to the server and to its users.
#pragma once

#include "parvac/pg/server.hpp"

namespace parvac::intercept
{

// Before 17 the server's mark of such a process is private to it. This finds that, and proves it,
// or else says no. To be called at preload.
void prepare_autovacuum_role();
bool can_take_autovacuum_role();

// Connects with the settings that autovacuum forces. It waits for no lock for long, until told to.
void connect_as_autovacuum(Oid database);
void wait_for_locks(bool waits);

// A database's owner can end only their own processes, with DROP DATABASE ... WITH (FORCE). An
// autovacuum worker is nobody's, which is InvalidOid.
void belong_to(Oid role);

// The server takes autovacuum's cost settings only for its own workers.
void set_cost_settings(double delay_ms, int limit);

// From here to its end, nobody who waits for its lock cancels this vacuum. Raises no error.
void stop_yielding();

} // namespace parvac::intercept
