#include <algorithm>
#include <utility>

#include "parvac/daemon/table_locks.hpp"

extern "C" {
#include "storage/proc.h"
#include "storage/procarray.h"
}

namespace parvac::daemon
{
namespace
{

constexpr LOCKMODE vacuum_mode = ShareUpdateExclusiveLock;

std::pair<Oid, Oid> table_of(const LockInstanceData &lock)
{
    return {lock.locktag.locktag_field1, lock.locktag.locktag_field2};
}

} // namespace

TableLocks TableLocks::read()
{
    const LockData *data = GetLockStatusData();
    LockInstanceData *end =
        std::remove_if(data->locks, data->locks + data->nelements, [](const auto &lock) {
            return lock.locktag.locktag_type != LOCKTAG_RELATION;
        });
    std::ranges::sort(data->locks, end, {}, table_of);

    TableLocks result;
    result.locks_ = {data->locks, end};
    return result;
}

std::span<const LockInstanceData> TableLocks::on(Oid database, Oid relid) const
{
    const std::pair table(database, relid);
    return {std::ranges::lower_bound(locks_, table, {}, table_of),
            std::ranges::upper_bound(locks_, table, {}, table_of)};
}

int TableLocks::autovacuum_on(Oid database, Oid relid) const
{
    for (const LockInstanceData &lock : on(database, relid)) {
        if ((lock.holdMask & LOCKBIT_ON(vacuum_mode)) != 0 &&
            pg::ProcessFacts::of(lock.pid).is_autovacuum())
            return lock.pid;
    }
    return 0;
}

std::optional<Blocker> TableLocks::blocker_of(Oid database, Oid relid) const
{
    std::optional<Blocker> waiter;
    for (const LockInstanceData &lock : on(database, relid)) {
        for (LOCKMODE mode = MaxLockMode; mode > NoLock; mode--) {
            if (!DoLockModesConflict(mode, vacuum_mode))
                continue;
            if ((lock.holdMask & LOCKBIT_ON(mode)) != 0)
                return Blocker{lock.leaderPid, mode, true};
            if (lock.waitLockMode == mode)
                waiter = Blocker{lock.leaderPid, mode, false};
        }
    }
    return waiter;
}

} // namespace parvac::daemon
