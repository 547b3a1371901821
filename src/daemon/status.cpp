// parvac.status: whether each component works, and if not, what to do.
#include "parvac/budget/accounts.hpp"
#include "parvac/daemon/health.hpp"
#include "parvac/intercept/autovacuum_role.hpp"
#include "parvac/intercept/redirects.hpp"
#include "parvac/model/census_plan.hpp"
#include "parvac/options/settings.hpp"
#include "parvac/pg/buffers.hpp"
#include "parvac/pg/result_set.hpp"

extern "C" {
#include "access/xlog.h"
#include "pgstat.h"
#include "postmaster/autovacuum.h"
}

using namespace parvac;

namespace
{

// What keeps every component from working, or null.
const char *common_obstacle()
{
    if (!pg::is_preloaded())
        return "parvac is not preloaded: add it to shared_preload_libraries and restart the server";
    if (!IsPostmasterEnvironment)
        return "parvac does nothing in single-user mode";
    return nullptr;
}

const char *hook_obstacle(const char *failure)
{
    if (const char *obstacle = common_obstacle())
        return obstacle;
    if (failure != nullptr)
        return psprintf("its self-test failed (%s), so the server vacuums without parvac: remove "
                        "the cause and restart the server",
                        failure);
    if (!intercept::redirect_status().active)
        return "removed because the other hook's self-test failed";
    if (!options::enabled)
        return "parvac.enabled is off: turn it on";
    return nullptr;
}

void add_hook(const pg::ResultSet &result, const char *component, const char *failure)
{
    const char *obstacle = hook_obstacle(failure);
    result.add(component, obstacle == nullptr, obstacle);
}

void add_prefetch(const pg::ResultSet &result)
{
    const bool direct = pg::data_bypasses_page_cache();
    const char *detail = nullptr;
    if (direct)
        detail = "direct I/O bypasses the kernel's cache: take \"data\" out of debug_io_direct, "
                 "or set maintenance_io_concurrency to 0";
    else if (!pgstat_track_activities)
        detail = "only for indexes, because a vacuum's position in its table is known only while "
                 "track_activities is on";
    result.add("prefetch", !direct, detail);
}

// Says whether it is active.
bool add_supervisor(const pg::ResultSet &result)
{
    // It wakes every second.
    constexpr std::chrono::seconds longest_silence(5);

    const char *detail = common_obstacle();
    const int pid = detail == nullptr ? budget::supervisor_pid() : 0;
    const auto silence = pid != 0
                             ? std::chrono::floor<std::chrono::seconds>(daemon::time_since_beat())
                             : std::chrono::seconds();
    const bool active = pid != 0 && silence < longest_silence;
    if (active)
        detail = psprintf("running as process %d", pid);
    else if (pid != 0)
        detail = psprintf("process %d has been stopped or stuck for %d s, so reloads do not reach "
                          "running vacuums and the queue is out of date: continue or terminate it",
                          pid, static_cast<int>(silence.count()));
    else if (detail == nullptr && !intercept::redirect_status().active)
        detail = "not started because a hook's self-test failed";
    else if (detail == nullptr)
        detail = "not running, so a reload may not reach running vacuums and the queue is empty: "
                 "if it does not come back within seconds, raise max_worker_processes and restart "
                 "the server";
    result.add("supervisor", active, detail);
    return active;
}

// Anybody may read this, so a database goes by its OID.
const char *describe(const daemon::QueueHealth &health)
{
    using Trouble = daemon::QueueHealth::Trouble;
    const char *census = OidIsValid(health.database)
                             ? psprintf("the census of the database with OID %u", health.database)
                             : "the census of pg_database";
    switch (health.trouble) {
    case Trouble::none:
        break;
    case Trouble::no_worker_slot:
        return psprintf("incomplete, because the census leaves the last %d free worker slots to "
                        "others and there are no more: raise max_worker_processes and restart the "
                        "server",
                        model::slots_left_free(max_worker_processes));
    case Trouble::catalog_locked:
        return psprintf("incomplete, because %s keeps finding a catalog or the database locked: "
                        "see pg_locks",
                        census);
    case Trouble::census_interrupted:
        return psprintf("incomplete, because %s keeps being canceled or cannot start", census);
    case Trouble::census_fault:
        return psprintf("incomplete, because %s fails: see the server log", census);
    case Trouble::census_stuck:
        return "out of date, because a census does not end: look for it in pg_stat_activity";
    case Trouble::no_shared_memory:
        return psprintf("incomplete: its %lld least urgent tables are left out, because dynamic "
                        "shared memory was refused: make room, usually in /dev/shm",
                        static_cast<long long>(health.rows_left_out));
    case Trouble::track_counts_off:
        return "track_counts is off, so only a table's age can make it due: turn it on";
    case Trouble::turned_off:
        return "parvac.enabled is off: turn it on";
    case Trouble::supervisor_fault:
        return "empty after an error, and about to be rebuilt: see the server log";
    }
    return health.databases > 0
               ? psprintf("covers %d of %d databases", health.databases_read, health.databases)
               : "starting";
}

void add_queue(const pg::ResultSet &result)
{
    const daemon::QueueHealth health = daemon::queue_health();
    result.add("queue", health.trouble == daemon::QueueHealth::Trouble::none, describe(health));
}

void add_scheduler(const pg::ResultSet &result)
{
    using Lack = model::Move::Lack;
    const Lack lack = daemon::queue_health().scheduler_lack;
    const char *detail = nullptr;
    bool active = false;
    if (!intercept::can_take_autovacuum_role()) {
        detail = "this build of the server does not let parvac start autovacuum workers: set "
                 "parvac.scheduler_workers to 0";
    } else if (!options::enabled) {
        detail = "parvac.enabled is off: turn it on";
    } else {
        active = lack != Lack::slot_for_short;
        if (lack != Lack::nothing)
            detail = psprintf("%s vacuums are left to autovacuum for lack of worker slots: raise "
                              "max_worker_processes and restart the server",
                              active ? "long" : "all");
        else if (!AutoVacuumingActive())
            detail = "starts nothing while autovacuum or track_counts is off";
    }
    result.add("scheduler", active, detail);
}

} // namespace

PARVAC_SQL_FUNCTION(parvac_status)
{
    const pg::ResultSet result(fcinfo);
    add_hook(result, "vacuum hook", intercept::redirect_status().vacuum_failure);
    add_hook(result, "delay hook", intercept::redirect_status().delay_failure);
    // Without a supervisor, its row says it all. A standby has no queue, and that is no fault.
    if (add_supervisor(result) && !RecoveryInProgress()) {
        add_queue(result);
        if (options::scheduler_workers > 0)
            add_scheduler(result);
    }
    // Without the hooks, their rows say it all.
    if (maintenance_io_concurrency > 0 && hook_obstacle(nullptr) == nullptr)
        add_prefetch(result);
    return 0;
}
