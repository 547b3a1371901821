// Index access methods that store what a hash index does, and are vacuumed in odd ways:
//
//   xid_parallel   asks for a transaction ID, which parallel mode forbids
//   xid_serial     the same, but opts out of parallel vacuum
//   large_result   opts out, and keeps state of its own after the IndexBulkDeleteResult
//   puppet         acts on cues
//
// A cue is a file TABLE.PHASE.PROCESS.ACTION in the data directory. PHASE is "bulkdelete" or
// "cleanup". PROCESS is "worker", "leader" or, outside parallel mode, "serial". ACTION is:
//
//   report    logs whose privileges the process has
//   hold      waits until the cue is gone
//   spend     runs up more cost than any test can wait for
//   hog       does so with the index's first page locked, which every writer needs
//   fail      raises an ordinary error
//   corrupt   raises the error of a corrupt index
//   ramble    raises an error with a detail of the length that failing_malloc.cpp looks for

#include <climits>
#include <utility>

#include "parvac/pg/server.hpp"

extern "C" {
#include "access/amapi.h"
#include "access/hash.h"
#include "access/parallel.h"
#include "access/xact.h"
#include "catalog/pg_am.h"
#include "commands/vacuum.h"
#include "storage/bufmgr.h"
#include "storage/latch.h"
#include "utils/fmgrprotos.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include <dlfcn.h>
#include <unistd.h>

PG_MODULE_MAGIC;
#if PG_VERSION_NUM < 160000
PGDLLEXPORT void _PG_init();
#endif
}

namespace
{

const char *process_name()
{
    if (IsParallelWorker())
        return "worker";
    return IsInParallelMode() ? "leader" : "serial";
}

void wait_while_exists(const char *path)
{
    while (access(path, F_OK) == 0) {
        WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, 10, PG_WAIT_EXTENSION);
        ResetLatch(MyLatch);
        CHECK_FOR_INTERRUPTS();
    }
}

// At the default rate of 200 per 2 ms, this takes 1,000 s.
void spend_once()
{
    if (VacuumCostActive)
        VacuumCostBalance += 100'000'000;
#if PG_VERSION_NUM >= 180000
    vacuum_delay_point(false);
#else
    vacuum_delay_point();
#endif
}

constexpr int spending_steps = 10;

void spend()
{
    for (int step = 0; step < spending_steps; step++)
        spend_once();
}

// Logs two things that a busy machine does not stretch: the most sleep that a step asked for, as
// failing_calls.cpp counts it, and the time of the shortest step.
void hog(Relation index)
{
    const auto *asked = static_cast<const long *>(dlsym(RTLD_DEFAULT, "microseconds_asked"));
    if (asked == nullptr)
        elog(ERROR, "a hog needs failing_calls");
    long most_asked = 0;
    long shortest = LONG_MAX;

    const Buffer buffer = ReadBuffer(index, HASH_METAPAGE);
    LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
    for (int step = 0; step < spending_steps; step++) {
        const TimestampTz start = GetCurrentTimestamp();
        const long asked_before = *asked;
        spend_once();
        most_asked = Max(most_asked, *asked - asked_before);
        shortest = Min(shortest, TimestampDifferenceMilliseconds(start, GetCurrentTimestamp()));
    }
    UnlockReleaseBuffer(buffer);
    elog(LOG, "with the page locked, asked for up to %ld us and slept for at least %ld ms",
         most_asked, shortest);
}

void follow_cues(const IndexVacuumInfo *info, const char *phase)
{
    const char *table = get_rel_name(info->index->rd_index->indrelid);
    const auto cue = [&](const char *action) {
        return psprintf("%s.%s.%s.%s", table, phase, process_name(), action);
    };
    const auto is_cued = [&](const char *action) { return access(cue(action), F_OK) == 0; };

    if (is_cued("report"))
        elog(LOG, "%s of %s runs as %s, %s, with search_path %s", process_name(), table,
             GetUserNameFromId(GetUserId(), false),
             InSecurityRestrictedOperation() ? "restricted" : "unrestricted",
             GetConfigOption("search_path", false, false));
    wait_while_exists(cue("hold"));
    if (is_cued("spend"))
        spend();
    if (is_cued("hog"))
        hog(info->index);
    if (is_cued("fail"))
        ereport(ERROR, errcode(ERRCODE_IO_ERROR),
                errmsg("puppet %u failed", RelationGetRelid(info->index)));
    if (is_cued("corrupt"))
        ereport(ERROR, errcode(ERRCODE_INDEX_CORRUPTED),
                errmsg("puppet %u is corrupt", RelationGetRelid(info->index)));
    if (is_cued("ramble"))
        ereport(ERROR, errcode(ERRCODE_IO_ERROR),
                errmsg("puppet %u rambles", RelationGetRelid(info->index)),
                errdetail("%*s", 777'777, ""));
}

void take_xid(const IndexVacuumInfo * /*info*/, const char * /*phase*/)
{
    GetCurrentTransactionId();
}

struct LargeResult {
    IndexBulkDeleteResult common;
    const LargeResult *self; // differs in a copy, and is cut off in a short one
    int bulk_deletes;
};

LargeResult *checked_large_result(IndexBulkDeleteResult *stats)
{
    if (IsInParallelMode())
        elog(ERROR, "large_result was called in parallel mode");
    auto *result = reinterpret_cast<LargeResult *>(stats);
    if (result == nullptr) {
        result = static_cast<LargeResult *>(palloc0(sizeof(LargeResult)));
        result->self = result;
    }
    if (result->self != result)
        elog(ERROR, "large_result got back a result that is not its own");
    return result;
}

IndexBulkDeleteResult *large_bulk_delete(IndexVacuumInfo *info, IndexBulkDeleteResult *stats,
                                         IndexBulkDeleteCallback callback, void *state)
{
    LargeResult *result = checked_large_result(stats);
    result->bulk_deletes++;
    return hashbulkdelete(info, &result->common, callback, state);
}

IndexBulkDeleteResult *large_cleanup(IndexVacuumInfo *info, IndexBulkDeleteResult *stats)
{
    if (stats != nullptr)
        elog(LOG, "large_result counted %d bulk deletes",
             checked_large_result(stats)->bulk_deletes);
    return hashvacuumcleanup(info, stats);
}

// Hash asserts that an index is its own when it reads the fill factor.
IndexBuildResult *build_as_hash(Relation table, Relation index, IndexInfo *info)
{
    const Oid method = std::exchange(index->rd_rel->relam, HASH_AM_OID);
    IndexBuildResult *result = hashbuild(table, index, info);
    index->rd_rel->relam = method;
    return result;
}

IndexAmRoutine *hash_routine(uint8 parallel_options)
{
    auto *routine = reinterpret_cast<IndexAmRoutine *>(
        DatumGetPointer(DirectFunctionCall1(hashhandler, PointerGetDatum(nullptr))));
    routine->ambuild = build_as_hash;
    routine->amparallelvacuumoptions = parallel_options;
    return routine;
}

template <void (*Prelude)(const IndexVacuumInfo *, const char *)>
Datum hash_with_prelude(uint8 parallel_options)
{
    IndexAmRoutine *routine = hash_routine(parallel_options);
    routine->ambulkdelete = [](IndexVacuumInfo *info, IndexBulkDeleteResult *stats,
                               IndexBulkDeleteCallback callback, void *state) {
        Prelude(info, "bulkdelete");
        return hashbulkdelete(info, stats, callback, state);
    };
    routine->amvacuumcleanup = [](IndexVacuumInfo *info, IndexBulkDeleteResult *stats) {
        if (!info->analyze_only)
            Prelude(info, "cleanup");
        return hashvacuumcleanup(info, stats);
    };
    return PointerGetDatum(routine);
}

constexpr uint8 both_phases = VACUUM_OPTION_PARALLEL_BULKDEL | VACUUM_OPTION_PARALLEL_CLEANUP;

} // namespace

// A parallel worker loads its leader's libraries as it starts, before it sees any index.
void _PG_init()
{
    if (IsParallelWorker() && access("worker_start.fail", F_OK) == 0)
        elog(ERROR, "this worker may not start");
}

PARVAC_SQL_FUNCTION(xid_parallel_handler)
{
    return hash_with_prelude<take_xid>(both_phases);
}

PARVAC_SQL_FUNCTION(xid_serial_handler)
{
    return hash_with_prelude<take_xid>(VACUUM_OPTION_NO_PARALLEL);
}

PARVAC_SQL_FUNCTION(large_result_handler)
{
    IndexAmRoutine *routine = hash_routine(VACUUM_OPTION_NO_PARALLEL);
    routine->ambulkdelete = large_bulk_delete;
    routine->amvacuumcleanup = large_cleanup;
    PG_RETURN_POINTER(routine);
}

PARVAC_SQL_FUNCTION(puppet_handler)
{
    return hash_with_prelude<follow_cues>(both_phases);
}
