#include "parvac/budget/latest_settings.hpp"
#include "parvac/budget/accounts.hpp"
#include "parvac/daemon/supervisor.hpp"
#include "parvac/pg/library.hpp"

extern "C" {
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "utils/guc.h"
#include "utils/wait_event.h"

PGDLLEXPORT void parvac_supervisor_main(Datum argument);
}

namespace parvac::daemon
{

void install()
{
    BackgroundWorker worker{};
    strlcpy(worker.bgw_name, "parvac supervisor", sizeof worker.bgw_name);
    strlcpy(worker.bgw_type, "parvac supervisor", sizeof worker.bgw_type);
    strlcpy(worker.bgw_library_name, pg::library_name(), sizeof worker.bgw_library_name);
    strlcpy(worker.bgw_function_name, "parvac_supervisor_main", sizeof worker.bgw_function_name);
    worker.bgw_flags = BGWORKER_SHMEM_ACCESS;
    worker.bgw_start_time = BgWorkerStart_PostmasterStart;
    worker.bgw_restart_time = 5; // seconds
    RegisterBackgroundWorker(&worker);
}

} // namespace parvac::daemon

// Connects to no database, so that it sees the configuration without any override.
void parvac_supervisor_main(Datum /*argument*/)
{
    using namespace parvac;

    pqsignal(SIGHUP, SignalHandlerForConfigReload);
    pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
    BackgroundWorkerUnblockSignals();

    before_shmem_exit([](int, Datum) { budget::set_supervisor_pid(0); }, 0);
    budget::set_supervisor_pid(MyProcPid);
    budget::publish_latest_settings();

    while (ShutdownRequestPending == 0) {
        (void)WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH, -1, PG_WAIT_EXTENSION);
        ResetLatch(MyLatch);
        if (ConfigReloadPending != 0) {
            ConfigReloadPending = 0;
            ProcessConfigFile(PGC_SIGHUP);
            budget::publish_latest_settings();
        }
    }

    // With 0 the postmaster would never start it again.
    proc_exit(1);
}
