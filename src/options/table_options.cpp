// The options in force for a table, for the vacuum that is about to run.
#include <array>
#include <cstdio>
#include <span>

#include "parvac/options/settings.hpp"
#include "parvac/options/table_label.hpp"
#include "parvac/options/table_options.hpp"

extern "C" {
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/reloptions.h"
#include "access/table.h"
#include "catalog/partition.h"
#include "catalog/pg_am.h"
#include "catalog/pg_amproc.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_opclass.h"
#include "catalog/pg_seclabel.h"
#include "postmaster/autovacuum.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace parvac::options
{
namespace
{

// What the server may read when a process first opens or searches a catalog's index. That leaves
// out pg_class, without which no vacuum starts.
constexpr std::array<Oid, 12> cache_sources = {AttributeRelationId,
                                               AttributeRelidNumIndexId,
                                               IndexRelationId,
                                               IndexRelidIndexId,
                                               AccessMethodRelationId,
                                               AmOidIndexId,
                                               OperatorClassRelationId,
                                               OpclassOidIndexId,
                                               AccessMethodProcedureRelationId,
                                               AccessMethodProcedureIndexId,
                                               CollationRelationId,
                                               CollationOidIndexId};

// Runs body only if all of these can be locked at once. After an error, a rollback unlocks them.
template <typename Body> void if_unlocked(std::span<const Oid> relations, const Body &body)
{
    std::size_t held = 0;
    while (held < relations.size() && ConditionalLockRelationOid(relations[held], AccessShareLock))
        held++;
    if (held == relations.size())
        body();
    for (const Oid relation : relations.first(held))
        UnlockRelationOid(relation, AccessShareLock);
}

// The vacuum holds its table's lock, so to wait here could deadlock with whoever rebuilds the
// catalog. Body's own requests for these locks are granted at once, even past a queue.
template <typename Body> void if_readable(Oid catalog, Oid index, const Body &body)
{
    if_unlocked(std::array{catalog, index}, [&] { if_unlocked(cache_sources, body); });
}

// Nearest first. Empty if they cannot be read now.
const List *ancestors_of(Oid table)
{
    const List *ancestors = NIL;
    if (get_rel_relispartition(table))
        if_readable(InheritsRelationId, InheritsRelidSeqnoIndexId,
                    [&] { ancestors = get_partition_ancestors(table); });
    return ancestors;
}

// Reads only catalogs, so a table that is dropped or detached meanwhile just has no label.
OptionValues inherited_values(Oid table)
{
    OptionValues values;
    if_readable(SecLabelRelationId, SecLabelObjectIndexId, [&] {
        values = read_label(table).value_or(OptionValues{});
        const List *ancestors = ancestors_of(table);
        for (int i = 0; i < list_length(ancestors); i++)
            if (const auto inherited = read_label(list_nth_oid(ancestors, i)))
                values = values.or_else(*inherited);
    });
    return values;
}

// The server names a TOAST table after its table's OID, also when it rewrites that table.
Oid toast_owner_by_name(Oid toast_table)
{
    const char *name = get_rel_name(toast_table);
    Oid owner = InvalidOid;
    // NOLINTNEXTLINE(cert-err34-c): a wrong number fails the check below
    if (name == nullptr || sscanf(name, "pg_toast_%u", &owner) != 1)
        return InvalidOid;

    HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(owner));
    if (row == nullptr)
        return InvalidOid;
    const Oid its_toast_table = reinterpret_cast<Form_pg_class>(GETSTRUCT(row))->reltoastrelid;
    ReleaseSysCache(row);
    return its_toast_table == toast_table ? owner : InvalidOid;
}

Oid toast_owner_by_scan(Oid toast_table)
{
    ScanKeyData key{};
    ScanKeyInit(&key, Anum_pg_class_reltoastrelid, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(toast_table));

    Relation catalog = table_open(RelationRelationId, AccessShareLock);
    SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, nullptr, 1, &key);
    HeapTuple row = systable_getnext(scan);
    const Oid owner =
        row != nullptr ? reinterpret_cast<Form_pg_class>(GETSTRUCT(row))->oid : InvalidOid;
    systable_endscan(scan);
    table_close(catalog, AccessShareLock);
    return owner;
}

bool is_toast(Relation table)
{
    return table->rd_rel->relkind == RELKIND_TOASTVALUE;
}

} // namespace

TableOptions effective_table_options(Relation table)
{
    const Oid oid = RelationGetRelid(table);
    const OptionValues values = inherited_values(is_toast(table) ? toast_owner(oid) : oid);

    constexpr TableOptions defaults;
    return {.autovacuum_parallel_workers =
                values.workers.value_or(defaults.autovacuum_parallel_workers),
            .cost_weight = values.weight.value_or(defaults.cost_weight),
            .naptime = std::chrono::round<model::Duration>(
                model::Seconds(values.naptime.value_or(autovacuum_naptime))),
            .is_scheduled = scheduler_workers > 0 && values.scheduled.value_or(true)};
}

const AutoVacOpts *autovacuum_options(Relation table)
{
    const bytea *parsed = table->rd_options;
    if (parsed == nullptr && is_toast(table)) {
        const Oid owner = toast_owner(RelationGetRelid(table));
        if (HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(owner))) {
            bool is_null = false;
            const Datum stored = SysCacheGetAttr(RELOID, row, Anum_pg_class_reloptions, &is_null);
            if (!is_null)
                parsed = heap_reloptions(RELKIND_RELATION, stored, false);
            ReleaseSysCache(row);
        }
    }
    return parsed != nullptr ? &reinterpret_cast<const StdRdOptions *>(parsed)->autovacuum
                             : nullptr;
}

// Not from pg_depend, which a stock vacuum never reads.
Oid toast_owner(Oid toast_table)
{
    const Oid owner = toast_owner_by_name(toast_table);
    return OidIsValid(owner) ? owner : toast_owner_by_scan(toast_table);
}

Oid topmost_owner(Relation table)
{
    if (is_toast(table))
        return toast_owner(RelationGetRelid(table));
    const List *ancestors = ancestors_of(RelationGetRelid(table));
    return ancestors != NIL ? llast_oid(ancestors) : InvalidOid;
}

} // namespace parvac::options
