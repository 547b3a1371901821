#include <algorithm>
#include <csignal>
#include <cstring>

#include "parvac/budget/accounts.hpp"
#include "parvac/budget/latest_settings.hpp"
#include "parvac/daemon/cluster_watch.hpp"
#include "parvac/daemon/due_lookup.hpp"
#include "parvac/daemon/health.hpp"
#include "parvac/daemon/lanes.hpp"
#include "parvac/daemon/mailbox.hpp"
#include "parvac/daemon/pace.hpp"
#include "parvac/daemon/shared_queue.hpp"
#include "parvac/daemon/skip_notices.hpp"
#include "parvac/daemon/supervisor.hpp"
#include "parvac/intercept/autovacuum_role.hpp"
#include "parvac/model/census_plan.hpp"
#include "parvac/model/warning_limit.hpp"
#include "parvac/options/settings.hpp"
#include "parvac/pg/background_worker.hpp"
#include "parvac/pg/clock.hpp"

extern "C" {
#include "access/xlog.h"
#include "access/xlogrecovery.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/procsignal.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

PGDLLEXPORT void parvac_supervisor_main(Datum argument);
PGDLLEXPORT void parvac_reload_check_main(Datum argument);
}

namespace parvac::daemon
{
namespace
{

using namespace std::chrono_literals;

constexpr const char *version = "1.1";

constexpr model::Duration tick_interval = model::scheduler_tick;
constexpr model::Duration recovery_poll_interval = 250ms;
constexpr model::Duration pause_after_error = 10s;

// A worker ignores SIGHUP for a moment after its fork, and may lose a reload that way. Reading the
// files regardless would apply what was edited but not reloaded. So a second worker, forked now
// that we listen, says whether the postmaster has reloaded in between.
void check_for_missed_reload()
{
    BackgroundWorker worker =
        pg::describe_worker("parvac reload check", "parvac_reload_check_main");
    worker.bgw_main_arg = TimestampTzGetDatum(PgReloadTime);
    if (pg::count_free_worker_slots() <= model::slots_left_free(max_worker_processes) ||
        !RegisterDynamicBackgroundWorker(&worker, nullptr))
        ConfigReloadPending = 1;
}

// An error here must not keep reloads from the vacuums, so it costs only what the queue knew.
// Says whether all went well.
template <typename Work> bool guarded(const Work &work)
{
    static model::WarningLimit error_limit;
    MemoryContext context = CurrentMemoryContext;
    bool succeeded = true;
    pg::try_catch(work, [&] {
        succeeded = false;
        MemoryContextSwitchTo(context);
        LWLockReleaseAll();
        if (error_limit.admits(geterrcode(), pg::now()))
            EmitErrorReport();
        FlushErrorState();
        forget_cluster();
        publish_health({.trouble = QueueHealth::Trouble::supervisor_fault});
    });
    return succeeded;
}

// Returns the time of the next tick.
model::Time keep_queue(model::Time next_tick)
{
    const model::Time now = pg::now();
    if (!options::enabled || IsBinaryUpgrade) {
        forget_cluster();
        publish_health({.trouble = QueueHealth::Trouble::turned_off});
        return now + tick_interval;
    }

    const bool is_tick = now >= next_tick;
    const bool succeeded = guarded([&] {
        if (is_tick)
            tick();
        tend_workers();
    });
    if (!succeeded)
        return now + pause_after_error;
    return is_tick ? now + tick_interval : next_tick;
}

void leave(int /*code*/, Datum /*argument*/)
{
    LWLockReleaseAll();
    budget::set_supervisor_pid(0);
    forget_cluster();
}

void supervise()
{
    pqsignal(SIGHUP, SignalHandlerForConfigReload);
    pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
    pqsignal(SIGUSR1, procsignal_sigusr1_handler); // the postmaster's word that a worker has ended
    BackgroundWorkerUnblockSignals();

    before_shmem_exit(leave, 0);
    beat();
    publish_health({});
    budget::set_supervisor_pid(MyProcPid);
    budget::publish_latest_settings();
    if (claim_first_start())
        ereport(LOG,
                errmsg_plural("parvac %s started with %d scheduler worker",
                              "parvac %s started with %d scheduler workers",
                              options::scheduler_workers, version, options::scheduler_workers));

    MemoryContext round_context =
        AllocSetContextCreate(TopMemoryContext, "parvac round", ALLOCSET_DEFAULT_SIZES);
    MemoryContextSwitchTo(round_context);
    if (!guarded([] { check_for_missed_reload(); }))
        ConfigReloadPending = 1;

    bool is_in_activity = false;
    bool was_woken = false;
    model::Time next_tick;
    while (ShutdownRequestPending == 0) {
        beat();
        if (ConfigReloadPending != 0) {
            ConfigReloadPending = 0;
            ProcessConfigFile(PGC_SIGHUP);
            budget::publish_latest_settings();
            note_new_settings();
            next_tick = {};
        }
        const bool is_recovering = RecoveryInProgress();
        if (!is_in_activity && (!is_recovering || HotStandbyActive())) {
            pg::appear_in_activity();
            is_in_activity = true;
        }
        model::Time next_look = pg::now() + recovery_poll_interval;
        if (!is_recovering) {
            if (was_woken || pg::now() >= next_tick)
                next_tick = keep_queue(next_tick);
            next_look = next_tick;
            guarded([&] { next_look = std::min(next_look, keep_pace(was_woken)); });
        }
        MemoryContextReset(round_context);

        const auto nap = std::chrono::ceil<std::chrono::milliseconds>(
            std::clamp<model::Duration>(next_look - pg::now(), 0s, tick_interval));
        was_woken = (WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
                               nap.count(), PG_WAIT_EXTENSION) &
                     WL_LATCH_SET) != 0;
        if (was_woken)
            ResetLatch(MyLatch);
    }
}

} // namespace

void request_shared_memory()
{
    pg::request_shared_regions(
        {&health_region, &lanes_region, &mailbox_region, &pace_region, &shared_queue_region});
}

void install()
{
    BackgroundWorker worker = pg::describe_worker("parvac supervisor", "parvac_supervisor_main");
    worker.bgw_restart_time = 5; // seconds
    RegisterBackgroundWorker(&worker);

    intercept::prepare_autovacuum_role();
    silence_skip_notices();
    monitor::set_due_lookup(look_up_due);
    monitor::set_temporary_table_source(published_temporary_tables);
}

} // namespace parvac::daemon

void parvac_supervisor_main(Datum /*argument*/)
{
    parvac::daemon::supervise();
    // With 0 the postmaster would never start it again.
    proc_exit(1);
}

void parvac_reload_check_main(Datum argument)
{
    const int supervisor = parvac::budget::supervisor_pid();
    if (supervisor != 0 && PgReloadTime != DatumGetTimestampTz(argument))
        kill(supervisor, SIGHUP);
}
