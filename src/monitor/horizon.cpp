// Finds the holders, by the rules of the server's ComputeXidHorizons().
#include <algorithm>
#include <optional>
#include <tuple>

#include "parvac/monitor/horizon.hpp"
#include "parvac/pg/memory.hpp"
#include "parvac/pg/transactions.hpp"

extern "C" {
#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/tableam.h"
#include "access/twophase.h"
#include "catalog/pg_database.h"
#include "storage/procarray.h"
#include "utils/builtins.h"
#include "utils/wait_event.h"
}

namespace parvac::monitor
{
namespace
{

TemporaryTableSource census_tables = nullptr;

// What is copied of a PGPROC while ProcArrayLock is held.
struct Sighting {
    const PGPROC *proc;
    int pid; // 0 for a prepared transaction
    Oid database;
    TransactionId xid;
    bool is_own_xid;
    bool is_feedback;
};

std::optional<Sighting> sight_session(const PGPROC &proc)
{
    // Each is read once, since its owner sets it without the lock.
    const volatile PGPROC &live = proc;
    const TransactionId xid = live.xid;
    const TransactionId xmin = live.xmin;
    const PGPROC *leader = live.lockGroupLeader;
    const TransactionId oldest = TransactionIdOlder(xmin, xid);

    // A parallel worker holds only what its leader does.
    if (!TransactionIdIsValid(oldest) || &proc == MyProc || proc.pid == 0 ||
        (leader != nullptr && leader != &proc) ||
        (proc.statusFlags & (PROC_IN_VACUUM | PROC_IN_LOGICAL_DECODING)) != 0)
        return std::nullopt;

    // Without a database a process can only glance at the shared catalogs, as launchers do.
    const bool is_feedback = (proc.statusFlags & PROC_AFFECTS_ALL_HORIZONS) != 0;
    if (!is_feedback && !OidIsValid(proc.databaseId))
        return std::nullopt;
    return Sighting{&proc, proc.pid, proc.databaseId, oldest, oldest == xid, is_feedback};
}

// A dummy PGPROC keeps its XID after the transaction has ended, but the array of XIDs does not.
std::optional<Sighting> sight_prepared(const PGPROC &dummy)
{
    const TransactionId xid = dummy.xid;
    if (!TransactionIdIsValid(xid) || ProcGlobal->xids[dummy.pgxactoff] != xid)
        return std::nullopt;
    return Sighting{&dummy, 0, dummy.databaseId, xid, true, false};
}

std::span<const Sighting> sight_transactions()
{
    const auto sightings = pg::palloc_span<Sighting>(MaxBackends + max_prepared_xacts);
    std::size_t count = 0;
    pg::locked(ProcArrayLock, LW_SHARED, [&] {
        for (const PGPROC &proc : std::span(ProcGlobal->allProcs, MaxBackends))
            if (const auto seen = sight_session(proc))
                sightings[count++] = *seen;
        for (const PGPROC &dummy : std::span(PreparedXactProcs, max_prepared_xacts))
            if (const auto seen = sight_prepared(dummy))
                sightings[count++] = *seen;
    });
    return sightings.first(count);
}

void set_name(Holder &holder, const NameData &name)
{
    strlcpy(holder.name.data(), NameStr(name), holder.name.size());
}

bool waits_for_client(const PGPROC &proc, BackendState state)
{
    if (state == STATE_DISABLED)
        return proc.wait_event_info == WAIT_EVENT_CLIENT_READ;
    return state == STATE_IDLE || state == STATE_IDLEINTRANSACTION ||
           state == STATE_IDLEINTRANSACTION_ABORTED;
}

class Holders
{
public:
    explicit Holders(std::size_t capacity) : all_(pg::palloc_span<Holder>(capacity)) {}

    void add_session(const Sighting &seen)
    {
        // This also drops a WAL sender that has exited, and left its xmin in the PGPROC.
        const auto status = pg::session_status(*seen.proc, seen.pid);
        if (!status)
            return;

        HolderKind kind = HolderKind::statement;
        if (seen.is_feedback)
            kind = HolderKind::standby_feedback;
        else if (waits_for_client(*seen.proc, status->state))
            kind = HolderKind::idle_in_transaction;

        Holder &holder = add(kind, seen.database, seen.pid, seen.xid);
        set_name(holder, status->application);
        holder.since = seen.is_feedback ? 0 : status->transaction_start;
        holder.is_own_xid = seen.is_own_xid;
        holder.is_autovacuum = status->type == B_AUTOVAC_WORKER;
    }

    void add_prepared(const Sighting &seen)
    {
        Holder &holder = add(HolderKind::prepared_transaction, seen.database, 0, seen.xid);
        holder.is_own_xid = true;
        if (const auto prepared = pg::find_prepared(*seen.proc, seen.xid)) {
            holder.name = prepared->gid;
            holder.since = prepared->prepared_at;
        }
    }

    // A logical slot belongs to one database, but holds back the catalogs of all.
    void add_slot(ReplicationSlot &shared)
    {
        SpinLockAcquire(&shared.mutex);
        const ReplicationSlot slot = shared;
        SpinLockRelease(&shared.mutex);
        if (pg::is_invalidated(slot))
            return;

        const auto add_xid = [&](TransactionId xid, bool catalogs_only) {
            Holder &holder = add(HolderKind::replication_slot, InvalidOid, slot.active_pid, xid);
            set_name(holder, slot.data.name);
            holder.since = pg::inactive_since(slot);
            holder.catalogs_only = catalogs_only;
            holder.is_temporary_slot = slot.data.persistency != RS_PERSISTENT;
        };
        if (TransactionIdIsValid(slot.effective_xmin))
            add_xid(slot.effective_xmin, false);
        if (TransactionIdOlder(slot.effective_xmin, slot.effective_catalog_xmin) !=
            slot.effective_xmin)
            add_xid(slot.effective_catalog_xmin, true);
    }

    void add_table(const TemporaryTable &table)
    {
        if (table.owner_pid == MyProcPid)
            return;
        Holder &holder =
            add(HolderKind::temporary_table, table.database, table.owner_pid, table.relfrozenxid);
        holder.schema = table.schema;
        set_name(holder, table.name);
    }

    [[nodiscard]] std::span<Holder> found() const { return all_.first(count_); }

private:
    Holder &add(HolderKind kind, Oid database, int pid, TransactionId xid)
    {
        return all_[count_++] = {.kind = kind, .database = database, .pid = pid, .xid = xid};
    }

    std::span<Holder> all_;
    std::size_t count_ = 0;
};

bool owner_has_left(const TemporaryTable &table)
{
    if (table.owner_pid == 0)
        return false;
    const PGPROC *owner = BackendPidGetProc(table.owner_pid);
    return owner == nullptr || owner->databaseId != table.database;
}

void name_databases(std::span<Holder> holders)
{
    Relation catalog = table_open(DatabaseRelationId, AccessShareLock);
    TableScanDesc scan = table_beginscan_catalog(catalog, 0, nullptr);
    while (HeapTuple row = heap_getnext(scan, ForwardScanDirection)) {
        const auto *database = reinterpret_cast<Form_pg_database>(GETSTRUCT(row));
        for (Holder &holder : holders) {
            if (holder.database == database->oid) {
                holder.database_name = database->datname;
                holder.encoding = database->encoding;
            }
        }
    }
    table_endscan(scan);
    table_close(catalog, AccessShareLock);
}

bool database_is_gone(const Holder &holder)
{
    return OidIsValid(holder.database) && NameStr(holder.database_name)[0] == '\0';
}

std::span<Holder> oldest_first(std::span<Holder> holders)
{
    const TransactionId next_xid = ReadNextTransactionId();
    for (Holder &holder : holders)
        holder.age = static_cast<std::int32_t>(next_xid - holder.xid);

    // A transaction's XID is also the xmin of every snapshot taken since. Those are not the cause,
    // so among equals the transaction leads, and then whoever began first.
    std::ranges::sort(holders, {}, [](const Holder &holder) {
        return std::tuple(-std::int64_t{holder.age}, !holder.is_own_xid, holder.since == 0,
                          holder.since, holder.pid, holder.name);
    });
    return holders;
}

} // namespace

std::span<Holder> unnamed_horizon_holders()
{
    if (RecoveryInProgress())
        return {};

    std::span<const TemporaryTable> local_tables;
    if (OidIsValid(MyDatabaseId) && IsTransactionState())
        local_tables = local_temporary_tables();
    std::span<const TemporaryTable> other_tables;
    if (census_tables != nullptr)
        other_tables = census_tables();
    const std::span<const Sighting> sightings = sight_transactions();

    Holders holders(sightings.size() + std::size_t{2} * max_replication_slots +
                    local_tables.size() + other_tables.size());
    for (const Sighting &seen : sightings) {
        if (seen.pid != 0)
            holders.add_session(seen);
        else
            holders.add_prepared(seen);
    }
    pg::locked(ReplicationSlotControlLock, LW_SHARED, [&] {
        for (int i = 0; i < max_replication_slots; i++)
            if (ReplicationSlot &slot = ReplicationSlotCtl->replication_slots[i]; slot.in_use)
                holders.add_slot(slot);
    });
    for (const TemporaryTable &table : local_tables)
        holders.add_table(table);
    for (const TemporaryTable &table : other_tables)
        if (table.database != MyDatabaseId && !owner_has_left(table))
            holders.add_table(table);
    return oldest_first(holders.found());
}

std::span<const Holder> horizon_holders()
{
    const std::span<Holder> found = unnamed_horizon_holders();
    if (found.empty())
        return {};
    name_databases(found);
    return {found.begin(), std::remove_if(found.begin(), found.end(), database_is_gone)};
}

const Holder *oldest_holder(std::span<const Holder> holders, Oid database, TableScope scope)
{
    const auto found = std::ranges::find_if(holders, [&](const Holder &holder) {
        if (holder.kind == HolderKind::temporary_table ||
            (holder.catalogs_only && scope == TableScope::data))
            return false;
        return scope == TableScope::shared || !OidIsValid(holder.database) ||
               holder.database == database;
    });
    if (found == holders.end())
        return nullptr;
    // A snapshot goes back to the oldest transaction of any database, which is then the cause.
    return &*std::ranges::find_if(holders, [&](const Holder &holder) {
        return &holder == &*found || (holder.xid == found->xid && holder.is_own_xid);
    });
}

void set_temporary_table_source(TemporaryTableSource source)
{
    census_tables = source;
}

} // namespace parvac::monitor
