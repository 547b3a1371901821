#include "parvac/pg/standbys.hpp"
#include "parvac/pg/memory.hpp"
#include "parvac/pg/transactions.hpp"

extern "C" {
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "storage/procarray.h"
}

namespace parvac::pg
{

std::span<const Standby> standbys()
{
    const auto found = palloc_span<Standby>(max_wal_senders);
    std::size_t count = 0;
    for (int i = 0; i < max_wal_senders; i++) {
        WalSnd &sender = WalSndCtl->walsnds[i];
        SpinLockAcquire(&sender.mutex);
        const int pid = sender.pid;
        const XLogRecPtr replayed = sender.apply;
        SpinLockRelease(&sender.mutex);

        const PGPROC *proc = replayed != InvalidXLogRecPtr ? BackendPidGetProc(pid) : nullptr;
        if (const auto status = proc != nullptr ? session_status(*proc, pid) : std::nullopt)
            found[count++] = {status->application, !OidIsValid(proc->databaseId), replayed};
    }
    return found.first(count);
}

} // namespace parvac::pg
