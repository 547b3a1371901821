// A vacuum commits nothing, so nobody flushes its WAL as it goes. The vacuum then writes it when it
// must, megabytes at once, while the clients wait. Either of these, called at each delay point, has
// it flushed in small steps.
#pragma once

namespace parvac::io
{

// Has the WAL writer do it, beside the vacuum. Buffers may be locked.
void nudge_wal_writer();

// Waits for the disk, so nobody should be waiting for this process.
void flush_own_wal();

} // namespace parvac::io
