#include "parvac/pg/row_counts.hpp"

extern "C" {
#include "pgstat.h"
#include "utils/pgstat_internal.h"
}

namespace parvac::pg
{

// Not through the server's fetch functions, which keep their first answer for the transaction.
std::optional<model::TableCounts> table_counts(Relation table)
{
    if (!pgstat_track_counts)
        return std::nullopt;
    const Oid database = table->rd_rel->relisshared ? InvalidOid : MyDatabaseId;
    PgStat_EntryRef *reference = pgstat_get_entry_ref(PGSTAT_KIND_RELATION, database,
                                                      RelationGetRelid(table), false, nullptr);
    if (reference == nullptr)
        return model::TableCounts{};

    pgstat_lock_entry_shared(reference, false);
    const PgStat_StatTabEntry entry =
        reinterpret_cast<const PgStatShared_Relation *>(reference->shared_stats)->stats;
    pgstat_unlock_entry(reference);
    return model::TableCounts
    {
#if PG_VERSION_NUM >= 160000
        .live = entry.live_tuples, .dead = entry.dead_tuples,
#else
        .live = entry.n_live_tuples, .dead = entry.n_dead_tuples,
#endif
        .ever_died = entry.tuples_updated + entry.tuples_deleted,
        .ever_hot_updated = entry.tuples_hot_updated,
    };
}

} // namespace parvac::pg
