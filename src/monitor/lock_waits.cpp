#include <algorithm>
#include <cstring>

#include "parvac/monitor/lock_waits.hpp"
#include "parvac/pg/memory.hpp"
#include "parvac/pg/processes.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "storage/proc.h"
}

namespace parvac::monitor
{
namespace
{

// Copying the lock table stops everybody's locking for a moment, and is seldom needed.
bool anybody_waits()
{
    return std::ranges::any_of(std::span(ProcGlobal->allProcs, MaxBackends),
                               [](const PGPROC &process) { return process.waitLock != nullptr; });
}

bool blocks(const LockInstanceData &held, const LockInstanceData &awaited)
{
    const LOCKMASK conflicts =
        GetLockTagsMethodTable(&awaited.locktag)->conflictTab[awaited.waitLockMode];
    return held.leaderPid != awaited.leaderPid && (held.holdMask & conflicts) != 0 &&
           std::memcmp(&held.locktag, &awaited.locktag, sizeof(LOCKTAG)) == 0;
}

} // namespace

LockWaits LockWaits::take()
{
    LockWaits waits;
    if (!anybody_waits())
        return waits;

    const LockData *table = GetLockStatusData();
    const std::span locks(table->locks, table->nelements);
    const auto others =
        std::partition(locks.begin(), locks.end(),
                       [](const LockInstanceData &lock) { return lock.waitLockMode != NoLock; });
    waits.locks_ = locks;
    waits.awaited_ = {locks.begin(), others};
    return waits;
}

ArrayType *LockWaits::blocked_by(int pid) const
{
    const auto pids = pg::palloc_span<Datum>(awaited_.size());
    int count = 0;
    for (const LockInstanceData &held : locks_) {
        if (held.leaderPid != pid)
            continue;
        for (const LockInstanceData &awaited : awaited_) {
            const Datum waiter = Int32GetDatum(awaited.leaderPid);
            if (blocks(held, awaited) && !pg::ProcessFacts::of(awaited.pid).is_autovacuum() &&
                std::ranges::count(pids.first(count), waiter) == 0)
                pids[count++] = waiter;
        }
    }
    std::ranges::sort(pids.first(count));
    return construct_array(pids.data(), count, INT4OID, sizeof(int32), true, TYPALIGN_INT);
}

} // namespace parvac::monitor
