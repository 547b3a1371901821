// The background worker that brings each reload to the running vacuums, and keeps the queue.
//
// It connects to no database. So it sees the configuration without any override, starts with the
// postmaster, takes no heavyweight lock and no snapshot, and nothing in the server waits for it.
#pragma once

namespace parvac::daemon
{

// To be called at any preload: the views need it even where no supervisor will run.
void request_shared_memory();

// To be called at preload, if the hooks work.
void install();

} // namespace parvac::daemon
