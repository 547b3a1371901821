// An autovacuum worker passes over a table that another is on, but does not know the scheduler's.
// It finds their lock instead, and would log that at every visit.
#pragma once

namespace parvac::daemon
{

// To be called at preload.
void silence_skip_notices();

} // namespace parvac::daemon
