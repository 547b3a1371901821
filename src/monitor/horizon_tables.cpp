// The current database's temporary tables, and whose they are.
#include <algorithm>

#include "parvac/monitor/horizon.hpp"
#include "parvac/pg/memory.hpp"

extern "C" {
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace parvac::monitor
{
namespace
{

// A PGPROC keeps its fields when its process exits.
int owner_of(Oid temporary_schema)
{
    for (const PGPROC &proc : std::span(ProcGlobal->allProcs, MaxBackends))
        if (proc.tempNamespaceId == temporary_schema && proc.databaseId == MyDatabaseId &&
            BackendPidGetProc(proc.pid) == &proc)
            return proc.pid;
    return 0;
}

// That of the table or of its TOAST table, whichever is older.
TransactionId frozen_xid(const FormData_pg_class &table)
{
    TransactionId xid = table.relfrozenxid;
    if (HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(table.reltoastrelid))) {
        xid =
            TransactionIdOlder(xid, reinterpret_cast<Form_pg_class>(GETSTRUCT(row))->relfrozenxid);
        ReleaseSysCache(row);
    }
    return xid;
}

} // namespace

std::span<const TemporaryTable> local_temporary_tables()
{
    ScanKeyData key{};
    ScanKeyInit(&key, Anum_pg_class_relpersistence, BTEqualStrategyNumber, F_CHAREQ,
                CharGetDatum(RELPERSISTENCE_TEMP));

    List *found = NIL;
    Relation catalog = table_open(RelationRelationId, AccessShareLock);
    SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, nullptr, 1, &key);
    while (HeapTuple row = systable_getnext(scan)) {
        const auto *relation = reinterpret_cast<Form_pg_class>(GETSTRUCT(row));
        if (relation->relkind != RELKIND_RELATION || !TransactionIdIsNormal(relation->relfrozenxid))
            continue;
        const char *schema = get_namespace_name(relation->relnamespace);
        if (schema == nullptr)
            continue;

        TemporaryTable &table = pg::palloc_span<TemporaryTable>(1).front();
        table.database = MyDatabaseId;
        table.relfrozenxid = frozen_xid(*relation);
        table.owner_pid = owner_of(relation->relnamespace);
        table.name = relation->relname;
        namestrcpy(&table.schema, schema);
        found = lappend(found, &table);
    }
    systable_endscan(scan);
    table_close(catalog, AccessShareLock);

    const auto tables = pg::palloc_span<TemporaryTable>(list_length(found));
    for (int i = 0; i < list_length(found); i++)
        tables[i] = *static_cast<const TemporaryTable *>(list_nth(found, i));
    list_free_deep(found);

    const TransactionId next_xid = ReadNextTransactionId();
    std::ranges::sort(tables, std::ranges::greater{},
                      [&](const TemporaryTable &table) { return next_xid - table.relfrozenxid; });
    return tables;
}

} // namespace parvac::monitor
