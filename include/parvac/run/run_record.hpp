// What the views and the history say of a vacuum.
#pragma once

#include "parvac/index/vacuum.hpp"

namespace parvac::run
{

monitor::RunIdentity identify(const index::Vacuum &run, const VacuumParams &params);

// To be called last, while the run still has its claim. Raises no error.
monitor::RunRecord sum_up(index::Vacuum &run, model::Outcome outcome);

} // namespace parvac::run
