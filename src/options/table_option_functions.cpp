// parvac.table_options and parvac.reset_table_options().
#include "parvac/pg/result_set.hpp"
#include "parvac/options/table_label.hpp"

extern "C" {
#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/syscache.h"
}

namespace parvac::options
{
namespace
{

// Unlike the server's ownership check, this raises no error if the table has just been dropped.
bool user_owns(Oid table)
{
    HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
    if (row == nullptr)
        return false;
    const Oid owner = reinterpret_cast<Form_pg_class>(GETSTRUCT(row))->relowner;
    ReleaseSysCache(row);
    return has_privs_of_role(GetUserId(), owner);
}

bool add_row(const pg::ResultSet &result, Oid table)
{
    const auto values = read_label(table);
    if (values)
        result.add(table, values->workers, values->weight);
    return values.has_value();
}

} // namespace

PARVAC_SQL_FUNCTION(parvac_table_options)
{
    const pg::ResultSet result(fcinfo);
    const bool sees_all = has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS);
    const List *tables = labeled_tables();
    for (int i = 0; i < list_length(tables); i++) {
        CHECK_FOR_INTERRUPTS();
        const Oid table = list_nth_oid(tables, i);
        if (sees_all || user_owns(table))
            add_row(result, table);
    }
    return 0;
}

// The right to execute this is the right to reset every table, whoever owns it.
PARVAC_SQL_FUNCTION(parvac_reset_table_options)
{
    PreventCommandIfReadOnly("parvac.reset_table_options()");

    const pg::ResultSet result(fcinfo);
    lock_all_labels();
    const List *tables = labeled_tables();
    for (int i = 0; i < list_length(tables); i++) {
        CHECK_FOR_INTERRUPTS();
        const Oid table = list_nth_oid(tables, i);
        if (add_row(result, table))
            write_label(table, {});
    }
    CommandCounterIncrement();
    return 0;
}

} // namespace parvac::options
