#include <algorithm>

#include "parvac/daemon/shared_queue.hpp"
#include "parvac/daemon/table_locks.hpp"
#include "parvac/daemon/warnings.hpp"
#include "parvac/model/warning_limit.hpp"

extern "C" {
#include "common/hashfn.h"
#include "storage/proc.h"
}

namespace parvac::daemon
{
namespace
{

using namespace std::chrono_literals;

constexpr model::Duration longest_lock_wait = 1min;

model::WarningLimit failsafe_limit;
model::WarningLimit horizon_limit;
model::WarningLimit blocking_limit;

model::Duration time_since(TimestampTz then, const Readings &readings)
{
    return std::chrono::microseconds(readings.timestamp - then);
}

const char *title_of(const QueueRow &row)
{
    return psprintf("table %s of database \"%s\"", relation_name(row, row.name),
                    database_name(row));
}

const char *hint_for(const monitor::Holder &holder)
{
    const char *remedy = monitor::remedy(holder);
    return remedy != nullptr
               ? psprintf("%s To release it, run: %s", monitor::caution(holder), remedy)
               : monitor::caution(holder);
}

// Not its XID, which creeps forward behind a slow standby or slot.
std::uint64_t cause_of(const monitor::Holder &holder)
{
    const char *name = holder.name.data();
    const bool is_named = holder.kind == monitor::HolderKind::replication_slot || holder.pid == 0;
    return is_named ? string_hash(name, holder.name.size()) : holder.pid;
}

void warn_of_horizon(const QueueRow &row, const model::Assessment &table,
                     const monitor::Holder &holder)
{
    ereport(WARNING, errcode(ERRCODE_WARNING),
            errmsg("%s is past its freeze age, and vacuum cannot freeze it", title_of(row)),
            errdetail("%s The table's age is %d transactions, and its freeze age %d.",
                      monitor::describe(holder), table.ages.xid, table.freeze_ages.xid),
            errhint("%s", hint_for(holder)));
}

void warn_of_failsafe(const QueueRow &row, const model::Assessment &table, model::Seconds time,
                      const monitor::Holder *holder)
{
    const auto minutes = static_cast<int>(std::chrono::ceil<std::chrono::minutes>(time).count());
    const char *when =
        minutes == 0 ? "has reached the wraparound failsafe"
                     : psprintf("will reach the wraparound failsafe in about %d min", minutes);
    ereport(
        WARNING, errcode(ERRCODE_WARNING), errmsg("%s %s", title_of(row), when),
        errdetail("Its age is %d transactions and %d multixacts.%s%s", table.ages.xid,
                  table.ages.mxid, holder != nullptr ? " " : "",
                  holder != nullptr ? monitor::describe(*holder) : ""),
        errhint("%s", holder != nullptr
                          ? hint_for(*holder)
                          : "See its state in parvac.queue. Vacuum it by hand if it is waiting, "
                            "or speed up its vacuum with parvac.set_cost_rate. Either adds to "
                            "the load on the disk."));
}

// Spares the lock manager a look every second.
bool has_anybody_waited_long(const Readings &readings)
{
    return std::ranges::any_of(std::span(ProcGlobal->allProcs, MaxBackends), [&](PGPROC &process) {
        const auto since = static_cast<TimestampTz>(pg_atomic_read_u64(&process.waitStart));
        return since != 0 && process.waitLock != nullptr &&
               time_since(since, readings) >= longest_lock_wait;
    });
}

void warn_of_blocking(const LockInstanceData &waiter, int vacuum, const Readings &readings)
{
    const Oid database = pg::ProcessFacts::of(vacuum).database;
    const Oid relid = waiter.locktag.locktag_field2;
    const char *title = psprintf("table %u of database %u", relid, database);
    for (const QueueRow &row : own_published_rows()) {
        if (row.database.oid == database && row.traits.relid == relid)
            title = title_of(row);
    }

    const auto waited =
        std::chrono::floor<std::chrono::seconds>(time_since(waiter.waitStart, readings));
    ereport(WARNING, errcode(ERRCODE_WARNING),
            errmsg("process %d has waited %d s for a vacuum of %s, which does not give way",
                   waiter.leaderPid, static_cast<int>(waited.count()), title),
            errdetail("Process %d is vacuuming the table to prevent wraparound. Other sessions may "
                      "be queuing behind the waiting one.",
                      vacuum),
            errhint("Canceling the vacuum would lose its work, and it would start again. Canceling "
                    "the waiting statement aborts its transaction. To do that, run: "
                    "SELECT pg_cancel_backend(%d);",
                    waiter.leaderPid));
}

} // namespace

void warn_of_old_tables(std::span<const QueueRow> tables, Readings &readings)
{
    const Conditions &conditions = readings.conditions;
    struct {
        const QueueRow *row = nullptr;
        model::Assessment table;
        model::Seconds time = 24h;
        const monitor::Holder *holder = nullptr;
    } nearest;

    for (const QueueRow &row : tables) {
        // Passing a freeze age is routine, until autovacuum has had its turn.
        if (time_since(row.marks.due_since, readings) <
            std::min<model::Duration>(readings.naptime, 1min) + 1s)
            continue;
        const Standing standing = Standing::of(row, conditions, readings.next, readings.timestamp);
        const model::Assessment &table = standing.assessment;
        const monitor::Holder *holder = holder_of(row, standing, readings.holders());
        if (holder != nullptr && horizon_limit.admits(cause_of(*holder), readings.now))
            warn_of_horizon(row, table, *holder);

        const auto time =
            model::time_until(table.ages, conditions.failsafe_ages, conditions.id_rates);
        if (time && *time < nearest.time)
            nearest = {&row, table, *time, holder};
    }

    // Tables age together, so all of them are one cause.
    if (nearest.row != nullptr && failsafe_limit.admits(0, readings.now))
        warn_of_failsafe(*nearest.row, nearest.table, nearest.time, nearest.holder);
}

void warn_of_blocking_vacuums(const Readings &readings)
{
    static model::Time looked_at;
    if (readings.now - looked_at < 10s || !has_anybody_waited_long(readings))
        return;
    looked_at = readings.now;

    const TableLocks locks = TableLocks::read();
    for (const LockInstanceData &lock : locks.all()) {
        if (lock.waitLockMode == NoLock || lock.waitStart == 0 ||
            time_since(lock.waitStart, readings) < longest_lock_wait ||
            !DoLockModesConflict(lock.waitLockMode, ShareUpdateExclusiveLock) ||
            pg::ProcessFacts::of(lock.pid).is_autovacuum())
            continue;
        const int vacuum =
            locks.autovacuum_on(lock.locktag.locktag_field1, lock.locktag.locktag_field2);
        if ((pg::ProcessFacts::of(vacuum).flags & PROC_VACUUM_FOR_WRAPAROUND) != 0 &&
            blocking_limit.admits(vacuum, readings.now))
            warn_of_blocking(lock, vacuum, readings);
    }
}

} // namespace parvac::daemon
