// The server's background workers, read without a lock: an answer may be a moment old.
#pragma once

namespace parvac::pg
{

// Of max_worker_processes. A worker that has yet to start does not count.
int free_worker_slots();

// Whether a process waits for a lock on a relation or on a database.
bool waits_for_catalog(int pid);

} // namespace parvac::pg
