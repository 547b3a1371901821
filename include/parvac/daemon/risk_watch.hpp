// Gives the vacuums that are at risk their share of the budget.
#pragma once

#include "parvac/daemon/readings.hpp"

namespace parvac::daemon
{

// At each tick.
void favor_vacuums_at_risk(Readings &readings);

} // namespace parvac::daemon
