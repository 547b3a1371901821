#include <array>

#include "parvac/intercept/autovacuum_role.hpp"
#include "parvac/intercept/memory_patch.hpp"
#include "parvac/intercept/unobtrusive.hpp"
#include "parvac/pg/autovacuum.hpp"

extern "C" {
#include "access/xact.h"
#include "postmaster/bgworker.h"
#include "storage/proc.h"
#include "utils/backend_status.h"
#include "utils/guc.h"
}

namespace parvac::intercept
{
namespace
{

bool *server_flag;

} // namespace

void prepare_autovacuum_role()
{
    if (const auto getter = pg::autovacuum_flag_getter())
        server_flag = find_flag_of(getter);
}

bool can_take_autovacuum_role()
{
    return pg::autovacuum_flag_getter() == nullptr || server_flag != nullptr;
}

void connect_as_autovacuum(Oid database)
{
    MyBackendType = B_AUTOVAC_WORKER;
    if (server_flag != nullptr)
        *server_flag = true;
    MyProc->statusFlags |= PROC_IS_AUTOVACUUM; // the connection publishes it

    force_maintenance_settings();
    // Index expressions run here, and must not find what a user has put on the path.
    force_setting("search_path", "");
    force_setting("idle_in_transaction_session_timeout", "0");
    force_setting("stats_fetch_consistency", "none");
    if (synchronous_commit > SYNCHRONOUS_COMMIT_LOCAL_FLUSH)
        force_setting("synchronous_commit", "local");

    BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, BGWORKER_BYPASS_ALLOWCONN);
}

void wait_for_locks(bool waits)
{
    force_setting("lock_timeout", waits ? "0" : brief_lock_wait);
}

void belong_to(Oid role)
{
    MyProc->roleId = role;
}

// As a session's, so that what a reload changes can still be told from them.
void set_cost_settings(double delay_ms, int limit)
{
    SetConfigOption("vacuum_cost_delay", psprintf("%g", delay_ms), PGC_SUSET, PGC_S_SESSION);
    SetConfigOption("vacuum_cost_limit", psprintf("%d", limit), PGC_SUSET, PGC_S_SESSION);
}

void stop_yielding()
{
    add_status_flag(PROC_VACUUM_FOR_WRAPAROUND);

    // Watchdogs go by this text.
    std::array<char, 4 * NAMEDATALEN> activity{};
    snprintf(activity.data(), activity.size(), "%s%s", MyBEEntry->st_activity_raw,
             pg::wraparound_remark);
    pgstat_report_activity(STATE_RUNNING, activity.data());
}

} // namespace parvac::intercept
