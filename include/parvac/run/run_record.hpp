// What the views and the history say of a vacuum.
#pragma once

#include "parvac/index/vacuum.hpp"
#include "parvac/monitor/due.hpp"
#include "parvac/model/risk.hpp"

namespace parvac::run
{

monitor::TableIdentity identify(Relation table);

// Names the run, and takes the readings that its counts start from.
void open_record(index::Vacuum &run, const monitor::Due &due);

model::FreezeTask freeze_task(const index::Vacuum &run, const VacuumParams &params,
                              bool is_scheduled);

// To be called as soon as the server's vacuum has returned.
void count_dead_rows(index::Vacuum &run, const VacuumParams &params);

// The horizon under which the run had to leave dead rows, or 0.
TransactionId hindering_horizon(const index::Vacuum &run);

// To be called last, while the run still has its claim. Raises no error.
monitor::RunRecord sum_up(index::Vacuum &run, model::Outcome outcome);

} // namespace parvac::run
