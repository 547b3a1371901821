// Makes a process's wait for a lock look older than it is, which spares a test the wait.
#include "parvac/pg/server.hpp"

extern "C" {
#include "datatype/timestamp.h"
#include "storage/proc.h"
#include "storage/procarray.h"

PG_MODULE_MAGIC;
}

PARVAC_SQL_FUNCTION(backdate_wait)
{
    PGPROC *waiter = BackendPidGetProc(PG_GETARG_INT32(0));
    if (waiter == nullptr || pg_atomic_read_u64(&waiter->waitStart) == 0)
        elog(ERROR, "process %d waits for no lock", PG_GETARG_INT32(0));
    pg_atomic_fetch_sub_u64(&waiter->waitStart, PG_GETARG_INT32(1) * USECS_PER_SEC);
    PG_RETURN_VOID();
}
