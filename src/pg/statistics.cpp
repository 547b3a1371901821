#include <algorithm>
#include <cstring>

#include "parvac/pg/statistics.hpp"

extern "C" {
#include "pgstat.h"
#include "utils/pgstat_internal.h"
}

namespace parvac::pg
{
namespace
{

constexpr uint32 body_magic = 0xdeadbeef;

// Calls read with the entry locked, if there is one.
template <typename Entry, typename Read>
void read_entry(PgStat_Kind kind, Oid database, Oid object, const Read &read)
{
    PgStat_HashKey key;
    std::memset(&key, 0, sizeof key); // it is hashed as bytes
    key.kind = kind;
    key.dboid = database;
#if PG_VERSION_NUM >= 180000
    key.objid = object;
#else
    key.objoid = object;
#endif

    auto *found =
        static_cast<PgStatShared_HashEntry *>(dshash_find(pgStatLocal.shared_hash, &key, false));
    if (found == nullptr)
        return;
    auto *entry = static_cast<Entry *>(
        found->dropped ? nullptr : dsa_get_address(pgStatLocal.dsa, found->body));
    // A process that is refused shared memory for a new entry's body leaves the entry without one.
    if (entry != nullptr && entry->header.magic == body_magic) {
        LWLockAcquire(&entry->header.lock, LW_SHARED);
        read(entry->stats);
        LWLockRelease(&entry->header.lock);
    }
    dshash_release_lock(pgStatLocal.shared_hash, found);
}

} // namespace

TableStatistics table_statistics(Oid database, Oid table)
{
    TableStatistics result;
    read_entry<PgStatShared_Relation>(
        PGSTAT_KIND_RELATION, database, table, [&](const PgStat_StatTabEntry &entry) {
            result.writes = entry.tuples_inserted + entry.tuples_updated + entry.tuples_deleted;
#if PG_VERSION_NUM >= 160000
            result.rows = {entry.dead_tuples, entry.ins_since_vacuum, entry.mod_since_analyze};
            result.vacuumed_at = std::max(entry.last_vacuum_time, entry.last_autovacuum_time);
            result.analyzed_at = std::max(entry.last_analyze_time, entry.last_autoanalyze_time);
#else
            result.rows = {entry.n_dead_tuples, entry.inserts_since_vacuum,
                           entry.changes_since_analyze};
            result.vacuumed_at = std::max(entry.vacuum_timestamp, entry.autovac_vacuum_timestamp);
            result.analyzed_at = std::max(entry.analyze_timestamp, entry.autovac_analyze_timestamp);
#endif
        });
    return result;
}

std::optional<DatabaseStatistics> database_statistics(Oid database)
{
    std::optional<DatabaseStatistics> result;
    read_entry<PgStatShared_Database>(
        PGSTAT_KIND_DATABASE, database, InvalidOid, [&](const PgStat_StatDBEntry &entry) {
#if PG_VERSION_NUM >= 160000
            result = {entry.xact_commit + entry.xact_rollback,
                      entry.tuples_inserted + entry.tuples_updated + entry.tuples_deleted};
#else
            result = {entry.n_xact_commit + entry.n_xact_rollback,
                      entry.n_tuples_inserted + entry.n_tuples_updated + entry.n_tuples_deleted};
#endif
        });
    return result;
}

} // namespace parvac::pg
