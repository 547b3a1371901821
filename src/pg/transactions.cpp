#include <cstddef>
#include <span>

#include "parvac/pg/memory.hpp"
#include "parvac/pg/transactions.hpp"

extern "C" {
#include "access/twophase.h"
#include "utils/builtins.h"
}

namespace parvac::pg
{
namespace
{

// pg_prepared_xact() looks up its column types, which takes a database. So this reads the table
// that is private to twophase.c, if its size is that of the layout here.
struct TwoPhaseEntry {
    const void *next;
    int proc_number;
    TimestampTz prepared_at;
    std::array<XLogRecPtr, 2> record;
    TransactionId xid;
    Oid owner;
    int locked_by;
    std::array<bool, 3> flags;
    std::array<char, GIDSIZE> gid;
};

// The entries' addresses follow it, and then the entries.
struct TwoPhaseHeader {
    const void *free_list;
    int count;
};

const TwoPhaseHeader *two_phase_table()
{
    const std::size_t entries = max_prepared_xacts;
    const std::size_t size = MAXALIGN(sizeof(TwoPhaseHeader) + entries * sizeof(void *)) +
                             entries * sizeof(TwoPhaseEntry);
    if (size != TwoPhaseShmemSize())
        return nullptr;
    bool found = false;
    return static_cast<TwoPhaseHeader *>(
        ShmemInitStruct("Prepared Transaction Table", size, &found));
}

// The server keeps one array of statuses, in the order of these numbers.
int status_number(const PGPROC &proc)
{
#if PG_VERSION_NUM >= 170000
    return static_cast<int>(&proc - ProcGlobal->allProcs);
#else
    return proc.backendId - 1;
#endif
}

} // namespace

std::optional<SessionStatus> session_status(const PGPROC &proc, int pid)
{
    const int number = status_number(proc);
    if (number < 0 || number >= MaxBackends)
        return std::nullopt;

    const volatile PgBackendStatus *entry = MyBEEntry - status_number(*MyProc) + number;
    for (;;) {
        int before = 0;
        int after = 0;
        pgstat_begin_read_activity(entry, before);
        const bool is_there = entry->st_procpid == pid;
        SessionStatus status{
            entry->st_backendType, entry->st_state, entry->st_xact_start_timestamp, {}};
        namestrcpy(&status.application, entry->st_appname);
        pgstat_end_read_activity(entry, after);

        if (pgstat_read_activity_complete(before, after))
            return is_there ? std::optional(status) : std::nullopt;
        CHECK_FOR_INTERRUPTS();
    }
}

std::optional<PreparedTransaction> find_prepared(const PGPROC &dummy, TransactionId xid)
{
    const TwoPhaseHeader *table = two_phase_table();
    if (table == nullptr)
        return std::nullopt;

    std::optional<PreparedTransaction> found;
    locked(TwoPhaseStateLock, LW_SHARED, [&] {
        const auto *const *entries = reinterpret_cast<const TwoPhaseEntry *const *>(table + 1);
        for (const TwoPhaseEntry *entry : std::span(entries, table->count))
            if (entry->xid == xid && entry->proc_number == &dummy - ProcGlobal->allProcs)
                found = {entry->prepared_at, entry->gid};
    });
    return found;
}

bool is_invalidated(const ReplicationSlot &slot)
{
#if PG_VERSION_NUM >= 160000
    return slot.data.invalidated != RS_INVAL_NONE;
#else
    return slot.data.invalidated_at != InvalidXLogRecPtr &&
           slot.data.restart_lsn == InvalidXLogRecPtr;
#endif
}

TimestampTz inactive_since([[maybe_unused]] const ReplicationSlot &slot)
{
#if PG_VERSION_NUM >= 170000
    return slot.inactive_since;
#else
    return 0;
#endif
}

} // namespace parvac::pg
