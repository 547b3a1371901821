// parvac's table options, which are stored as the table's security label.
#pragma once

#include "parvac/model/units.hpp"
#include "parvac/pg/server.hpp"

namespace parvac::options
{

struct TableOptions {
    int autovacuum_parallel_workers = -1; // -1: parvac decides
    double cost_weight = 1;
    model::Duration naptime{};
    bool is_scheduled = true; // never, while the scheduler is off
};

// These wait for no lock but pg_class's, which a stock vacuum needs too.

// The options in force for an open table: its own, else its nearest partitioned ancestor's, and
// for a TOAST table its table's. A label that is malformed, or in a locked catalog, counts as
// unset, because neither may stop a vacuum.
TableOptions effective_table_options(Relation table);

// The server's options that autovacuum goes by: a TOAST table without any has those of its table.
// Null if there are none.
const AutoVacOpts *autovacuum_options(Relation table);

// The table that a TOAST table belongs to; InvalidOid if that is gone.
Oid toast_owner(Oid toast_table);

// A TOAST table's table, or a partition's topmost parent. InvalidOid for any other table, and for
// a partition while pg_inherits is locked.
Oid topmost_owner(Relation table);

// Installs the hooks that take the options out of DDL, and accept them from a dump.
void install_table_options();

} // namespace parvac::options
