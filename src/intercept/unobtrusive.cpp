#include "parvac/intercept/unobtrusive.hpp"

extern "C" {
#include "access/xact.h"
#include "postmaster/bgworker.h"
#include "storage/ipc.h"
#include "storage/proc.h"
#include "utils/guc.h"
}

namespace parvac::intercept
{
namespace
{

void force(const char *setting, const char *value)
{
    if (GetConfigOption(setting, true, false) != nullptr)
        SetConfigOption(setting, value, PGC_SUSET, PGC_S_OVERRIDE);
}

// At exit the server would count our transactions, and an idle database would look busy.
void forget_database(int /*code*/, Datum /*argument*/)
{
    MyDatabaseId = InvalidOid;
}

} // namespace

void connect_unobtrusively(Oid database, Oid owner)
{
    force("track_counts", "off");
    force("statement_timeout", "0");
    force("transaction_timeout", "0");
    force("zero_damaged_pages", "off");
    force("default_transaction_isolation", "read committed");
    // Well before the usual deadlock_timeout, so that in a deadlock we are the one to go.
    force("lock_timeout", "100ms");

    // Registered now, it runs after the last transaction's end and before the statistics' flush.
    before_shmem_exit(forget_database, 0);

    // Nobody sees these until the connection enters the process in the ProcArray.
    MyProc->statusFlags |= PROC_IS_AUTOVACUUM | PROC_IN_VACUUM;
    MyProc->roleId = owner; // for DROP DATABASE ... WITH (FORCE)

    BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, BGWORKER_BYPASS_ALLOWCONN);
}

void start_unobtrusive_transaction()
{
    StartTransactionCommand();
    LWLockAcquire(ProcArrayLock, LW_EXCLUSIVE);
    MyProc->statusFlags |= PROC_IN_VACUUM;
    ProcGlobal->statusFlags[MyProc->pgxactoff] = MyProc->statusFlags;
    LWLockRelease(ProcArrayLock);
}

} // namespace parvac::intercept
