// Adds one to the server's count of the dead rows that another process's vacuum has collected, as
// if a walk over them were to miss one.
#include "parvac/pg/server.hpp"

extern "C" {
#include "commands/progress.h"
#include "utils/backend_status.h"

PG_MODULE_MAGIC;
}

PARVAC_SQL_FUNCTION(miscount_dead_rows)
{
#if PG_VERSION_NUM >= 170000
    PgBackendStatus *statuses = MyBEEntry - MyProcNumber;
    constexpr int column = PROGRESS_VACUUM_NUM_DEAD_ITEM_IDS;
#else
    PgBackendStatus *statuses = MyBEEntry - (MyBackendId - 1);
    constexpr int column = PROGRESS_VACUUM_NUM_DEAD_TUPLES;
#endif
    for (int i = 0; i < MaxBackends; i++) {
        if (statuses[i].st_procpid == PG_GETARG_INT32(0))
            PG_RETURN_INT64(++statuses[i].st_progress_param[column]);
    }
    PG_RETURN_NULL();
}
