// parvac.status: whether each component works, and if not, what to do.
#include "parvac/budget/accounts.hpp"
#include "parvac/intercept/redirects.hpp"
#include "parvac/options/settings.hpp"
#include "parvac/pg/result_set.hpp"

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

void add_supervisor(const pg::ResultSet &result)
{
    const char *detail = common_obstacle();
    const int pid = detail == nullptr ? budget::supervisor_pid() : 0;
    if (pid != 0)
        detail = psprintf("running as process %d", pid);
    else if (detail == nullptr && !intercept::redirect_status().active)
        detail = "not started because a hook's self-test failed";
    else if (detail == nullptr)
        detail = "not running, so a reload may not reach running vacuums: if it does not come "
                 "back within seconds, raise max_worker_processes and restart the server";
    result.add("supervisor", pid != 0, detail);
}

} // namespace

PARVAC_SQL_FUNCTION(parvac_status)
{
    const pg::ResultSet result(fcinfo);
    add_hook(result, "vacuum hook", intercept::redirect_status().vacuum_failure);
    add_hook(result, "delay hook", intercept::redirect_status().delay_failure);
    add_supervisor(result);
    return 0;
}
