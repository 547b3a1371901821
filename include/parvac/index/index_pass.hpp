// The shims that stand in for each index's bulk delete and cleanup.
//
// The invariant: the server frees heap slots once every bulk delete has returned, so a call returns
// only after its index was really vacuumed against this pass's dead TIDs.
//
// The server calls the indexes in order, so the call for the first one begins a pass. It empties
// every result slot, and may run all the indexes in parallel, each filling its slot when its access
// method has returned. Every call then takes the result from its slot, or finds none and runs its
// index there and then. A call out of order is an error. Only the failsafe leaves a pass
// unfinished, and no pass follows that.
#pragma once

#include "parvac/index/vacuum.hpp"

namespace parvac::index
{

void install_shims(Vacuum &run);

// Raises no error.
void remove_shims(Vacuum &run);

} // namespace parvac::index
