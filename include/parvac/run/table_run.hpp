// One table's vacuum: the server's own, told to be serial, with parvac on either side of it.
#pragma once

#include "parvac/pg/vacuum.hpp"

namespace parvac::run
{

void install_table_runs();

// Stands in for heap_vacuum_rel.
void vacuum_table(Relation table, VacuumParams *params, BufferAccessStrategy strategy);

} // namespace parvac::run
