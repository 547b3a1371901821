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

// At exit the server would count our transactions, and an idle database would look busy.
void forget_database(int /*code*/, Datum /*argument*/)
{
    MyDatabaseId = InvalidOid;
}

} // namespace

void force_setting(const char *name, const char *value)
{
    if (GetConfigOption(name, true, false) != nullptr)
        SetConfigOption(name, value, PGC_SUSET, PGC_S_OVERRIDE);
}

void force_maintenance_settings()
{
    force_setting("statement_timeout", "0");
    force_setting("transaction_timeout", "0");
    force_setting("zero_damaged_pages", "off");
    force_setting("default_transaction_isolation", "read committed");
    force_setting("lock_timeout", brief_lock_wait);
}

void add_status_flag(uint8 flag)
{
    LWLockAcquire(ProcArrayLock, LW_EXCLUSIVE);
    MyProc->statusFlags |= flag;
    ProcGlobal->statusFlags[MyProc->pgxactoff] = MyProc->statusFlags;
    LWLockRelease(ProcArrayLock);
}

void exit_quietly()
{
    on_proc_exit(
        [](int code, Datum) {
            if (code == 1)
                proc_exit(0);
        },
        0);
}

void connect_unobtrusively(Oid database, Oid owner)
{
    force_maintenance_settings();
    force_setting("track_counts", "off");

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
    add_status_flag(PROC_IN_VACUUM);
}

} // namespace parvac::intercept
