// parvac.table_options and parvac.reset_table_options().
#include "parvac/pg/result_set.hpp"
#include "parvac/options/table_label.hpp"
#include "parvac/pg/widened_view.hpp"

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

template <typename Visit> void for_each_visible_label(const Visit &visit)
{
    const bool sees_all = has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS);
    const List *tables = labeled_tables();
    for (int i = 0; i < list_length(tables); i++) {
        CHECK_FOR_INTERRUPTS();
        const Oid table = list_nth_oid(tables, i);
        if (const auto values = sees_all || user_owns(table) ? read_label(table) : std::nullopt)
            visit(table, *values);
    }
}

} // namespace

PARVAC_SQL_FUNCTION(parvac_table_options)
{
    const pg::ResultSet result(fcinfo);
    for_each_visible_label([&](Oid table, const OptionValues &values) {
        result.add(table, values.workers, values.weight);
    });
    return 0;
}

PARVAC_SQL_FUNCTION(parvac_table_options_1_1)
{
    pg::require_execute_on("read_table_options", fcinfo);
    const pg::ResultSet result(fcinfo);
    for_each_visible_label([&](Oid table, const OptionValues &values) {
        result.add(table, values.workers, values.weight,
                   std::optional<model::Seconds>(values.naptime), values.scheduled);
    });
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
        if (const auto values = read_label(table)) {
            result.add(table, values->workers, values->weight);
            write_label(table, {});
        }
    }
    CommandCounterIncrement();
    return 0;
}

} // namespace parvac::options
