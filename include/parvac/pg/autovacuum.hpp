// What autovacuum goes by, in the model's terms.
#pragma once

#include "parvac/model/due.hpp"
#include "parvac/pg/server.hpp"

namespace parvac::pg
{

// With the multixact age lowered, as the server lowers it, when member space runs short.
model::Limits autovacuum_limits();

model::Ages failsafe_ages();

model::Ids next_ids();

// Without its options.
model::TableFacts facts_of(const FormData_pg_class &table);

void apply_options(model::TableFacts &facts, const AutoVacOpts &options);

} // namespace parvac::pg
