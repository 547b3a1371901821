#include <array>
#include <utility>

#include "parvac/options/table_label.hpp"

extern "C" {
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_seclabel.h"
#include "commands/seclabel.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
}

namespace parvac::options
{
namespace
{

ObjectAddress address_of(Oid table)
{
    return {.classId = RelationRelationId, .objectId = table, .objectSubId = 0};
}

void reject_object(const ObjectAddress &object)
{
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
            errmsg("cannot set parvac's options on %s", getObjectDescription(&object, false)),
            errdetail("Only tables, partitioned tables and materialized views have them."));
}

void check_label(const ObjectAddress *object, const char *label)
{
    if (label == nullptr)
        return;
    if (object->classId != RelationRelationId || object->objectSubId != 0)
        reject_object(*object);
    require_takes_options(object->objectId);
    if (const auto values = parse_label(label, ERROR))
        notice_if_capped(*values);
}

SysScanDesc scan_labels(Relation catalog, Snapshot snapshot)
{
    std::array<ScanKeyData, 3> keys{};
    ScanKeyInit(&keys[0], Anum_pg_seclabel_classoid, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(RelationRelationId));
    ScanKeyInit(&keys[1], Anum_pg_seclabel_objsubid, BTEqualStrategyNumber, F_INT4EQ,
                Int32GetDatum(0));
    ScanKeyInit(&keys[2], Anum_pg_seclabel_provider, BTEqualStrategyNumber, F_TEXTEQ,
                CStringGetTextDatum(label_provider));
    return systable_beginscan(catalog, InvalidOid, false, snapshot, keys.size(), keys.data());
}

// Another transaction that has changed a label and not yet ended, if there is one.
TransactionId uncommitted_writer()
{
    SnapshotData dirty{};
    InitDirtySnapshot(dirty);

    TransactionId writer = InvalidTransactionId;
    Relation catalog = table_open(SecLabelRelationId, NoLock);
    SysScanDesc scan = scan_labels(catalog, &dirty);
    while (!TransactionIdIsValid(writer) && systable_getnext(scan) != nullptr)
        writer = TransactionIdIsValid(dirty.xmin) ? dirty.xmin : dirty.xmax;
    systable_endscan(scan);
    table_close(catalog, NoLock);
    return writer;
}

} // namespace

std::optional<OptionValues> read_label(Oid table)
{
    const ObjectAddress address = address_of(table);
    const char *label = GetSecurityLabel(&address, label_provider);
    if (label == nullptr)
        return std::nullopt;
    return parse_label(label, DEBUG1).value_or(OptionValues{});
}

void write_label(Oid table, const OptionValues &values)
{
    const ObjectAddress address = address_of(table);
    SetSecurityLabel(&address, label_provider, format_label(values));
}

void lock_all_labels()
{
    // The server unlocks pg_seclabel before it commits a change, and may need it again before then.
    for (;;) {
        LockRelationOid(SecLabelRelationId, ShareRowExclusiveLock);
        const TransactionId writer = uncommitted_writer();
        if (!TransactionIdIsValid(writer))
            break;
        UnlockRelationOid(SecLabelRelationId, ShareRowExclusiveLock);
        XactLockTableWait(writer, nullptr, nullptr, XLTW_None);
    }
    // A writer that has just ended may not yet have told others to take a new snapshot.
    InvalidateCatalogSnapshot();
}

List *labeled_tables()
{
    List *tables = NIL;
    Relation catalog = table_open(SecLabelRelationId, AccessShareLock);
    SysScanDesc scan = scan_labels(catalog, nullptr);
    while (HeapTuple row = systable_getnext(scan))
        tables =
            lappend_oid(tables, reinterpret_cast<FormData_pg_seclabel *>(GETSTRUCT(row))->objoid);
    systable_endscan(scan);
    table_close(catalog, AccessShareLock);

    list_sort(tables, list_oid_cmp);
    return tables;
}

void require_takes_options(Oid relation)
{
    const char kind = get_rel_relkind(relation);
    if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE && kind != RELKIND_MATVIEW)
        reject_object(address_of(relation));
}

// Not at start-up: the server takes SECURITY LABEL without FOR only while exactly one provider is
// registered, so that would break it for the users of another provider.
void register_label_provider_once()
{
    static bool registered = false;
    if (!std::exchange(registered, true))
        register_label_provider(label_provider, check_label);
}

} // namespace parvac::options
