// A vacuum commits nothing, so nobody wakes the WAL writer for it. The vacuum then writes its WAL
// itself, and waits for a whole segment's flush at once. This has the WAL writer do that beside it.
#pragma once

namespace parvac::io
{

// To be called at each delay point. Buffers may be locked.
void nudge_wal_writer();

} // namespace parvac::io
