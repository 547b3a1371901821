// What the views and the history say of a vacuum.
#pragma once

#include "parvac/index/vacuum.hpp"
#include "parvac/model/risk.hpp"

namespace parvac::run
{

monitor::TableIdentity identify(Relation table);

// Names the run, and takes the readings that its counts start from.
void open_record(index::Vacuum &run);

model::FreezeTask freeze_task(const index::Vacuum &run, const VacuumParams &params);

// To be called as soon as the server's vacuum has returned.
void count_dead_rows(index::Vacuum &run, const VacuumParams &params);

// To be called last, while the run still has its claim. Raises no error.
monitor::RunRecord sum_up(index::Vacuum &run, model::Outcome outcome);

} // namespace parvac::run
