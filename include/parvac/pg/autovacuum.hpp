// What autovacuum goes by, in the model's terms.
#pragma once

#include "parvac/model/due.hpp"
#include "parvac/pg/server.hpp"

extern "C" {
#include "commands/vacuum.h"
}

namespace parvac::pg
{

// With the multixact age lowered, as the server lowers it, when member space runs short.
model::Limits autovacuum_limits();

model::Ages failsafe_ages();

model::Ids next_ids();

// Without its options.
model::TableFacts facts_of(const FormData_pg_class &table);

void apply_options(model::TableFacts &facts, const AutoVacOpts &options);

// How the activity text of a vacuum that does not yield ends.
inline constexpr const char *wraparound_remark = " (to prevent wraparound)";

// The function by which the server knows an autovacuum worker; null if MyBackendType tells it.
using FlagGetter = bool (*)();
FlagGetter autovacuum_flag_getter();

// What autovacuum would pass for such a table of this database, but that it never waits for the
// lock, and that a vacuum for the table's age is sure to advance that.
VacuumParams autovacuum_params(const model::Assessment &table, const AutoVacOpts *options);

// Runs vacuum(), which ends the transaction and starts another. The context must outlive that.
void run_vacuum(Oid table, VacuumParams &params, MemoryContext context);

} // namespace parvac::pg
