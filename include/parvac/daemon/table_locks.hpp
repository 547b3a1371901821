// Who holds and awaits which table's lock, in all databases, at one moment.
#pragma once

#include <optional>
#include <span>

#include "parvac/pg/processes.hpp"

extern "C" {
#include "storage/lock.h"
}

namespace parvac::daemon
{

struct Blocker {
    int pid = 0; // 0: a prepared transaction
    LOCKMODE mode = NoLock;
    bool granted = false;
};

class TableLocks
{
public:
    // Costs what a query of pg_locks does.
    static TableLocks read();

    // All of them, by table.
    [[nodiscard]] std::span<const LockInstanceData> all() const { return locks_; }

    // A shared catalog's database is InvalidOid, here and below.
    [[nodiscard]] std::span<const LockInstanceData> on(Oid database, Oid relid) const;

    // The autovacuum worker that is vacuuming or analyzing the table, or 0.
    [[nodiscard]] int autovacuum_on(Oid database, Oid relid) const;

    // What would make autovacuum skip the table: a holder, or else a process that waits.
    [[nodiscard]] std::optional<Blocker> blocker_of(Oid database, Oid relid) const;

private:
    std::span<const LockInstanceData> locks_;
};

} // namespace parvac::daemon
