// Keeps a vacuum's forecast up to date in parvac.activity. Only the leader does this, and nothing
// that the vacuum does depends on it.
#pragma once

#include "parvac/pg/vacuum.hpp"

namespace parvac::index
{

struct Vacuum;

// Surveys the table and its indexes. It takes samples, so its time is bounded however large they
// are, and it reads only the visibility map.
void begin_forecast(Vacuum &run, const VacuumParams &params);

// These may be called with a buffer locked. If none is, they read the visibility map, which can
// raise an error.
void update_forecast(Vacuum &run);
void forecast_pass(Vacuum &run); // once the pass has its plan

} // namespace parvac::index
