// The leader's side of a parallel pass.
#pragma once

#include "parvac/index/run_state.hpp"

namespace parvac::vacuum
{

// Runs the jobs of the run's current plan with workers, and fills the result slot of each index
// that was finished. That may be none: what is left runs when the server asks for it. Only an error
// that a serial vacuum would have met too gets out. info is the server's, for its first index.
void run_parallel_pass(RunState &run, const IndexVacuumInfo &info);

} // namespace parvac::vacuum
