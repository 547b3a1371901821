#include <algorithm>
#include <cfloat>
#include <climits>

#include "parvac/options/settings.hpp"
#include "parvac/pg/server.hpp"

extern "C" {
#include "postmaster/bgworker_internals.h"
#include "utils/guc.h"
#include "utils/varlena.h"
}

namespace parvac::options
{

bool enabled = true;
int autovacuum_max_parallel_workers = 2;
int autovacuum_pool_size = -1;
double max_cost_rate = 0;
int history_size = 1000;
int scheduler_workers = 2;
double autovacuum_max_boost = 1;
int max_wal_rate = 0;
int max_replica_lag = 0;

namespace
{

char *lag_standbys;

bool check_lag_standbys(char **value, void ** /*extra*/, GucSource /*source*/)
{
    char *copy = pstrdup(*value);
    List *names = NIL;
    const bool is_valid = SplitGUCList(copy, ',', &names);
    list_free(names);
    pfree(copy);
    if (!is_valid)
        GUC_check_errdetail("Separate names with commas, and put double quotes around one that has "
                            "a space or a comma.");
    return is_valid;
}

} // namespace

bool counts_for_lag(const char *application_name, bool is_physical)
{
    List *names = NIL;
    SplitGUCList(pstrdup(lag_standbys), ',', &names);
    for (int i = 0; i < list_length(names); i++) {
        const auto *name = static_cast<const char *>(list_nth(names, i));
        // In any case, as in synchronous_standby_names.
        if (pg_strcasecmp(name, application_name) == 0 || (is_physical && strcmp(name, "*") == 0))
            return true;
    }
    return false;
}

void define_settings()
{
    DefineCustomBoolVariable("parvac.enabled", "Lets parvac run vacuums.",
                             "When off, the server vacuums as it does without parvac.", &enabled,
                             enabled, PGC_SUSET, 0, nullptr, nullptr, nullptr);
    DefineCustomIntVariable(
        "parvac.autovacuum_max_parallel_workers",
        "Sets the maximum number of parallel workers for one table's autovacuum.",
        "The autovacuum worker that leads them is not counted.", &autovacuum_max_parallel_workers,
        autovacuum_max_parallel_workers, 0, MAX_PARALLEL_WORKER_LIMIT, PGC_SIGHUP, 0, nullptr,
        nullptr, nullptr);
    DefineCustomIntVariable(
        "parvac.autovacuum_pool_size",
        "Sets the maximum number of parallel workers that all autovacuums hold together.",
        "-1 means up to half of the parallel workers that the server can run, leaving four worker slots free.",
        &autovacuum_pool_size, autovacuum_pool_size, -1, MAX_PARALLEL_WORKER_LIMIT, PGC_SIGHUP, 0,
        nullptr, nullptr, nullptr);
    DefineCustomRealVariable("parvac.max_cost_rate",
                             "Sets the cost units a second that all vacuums may spend together.",
                             "0 means no ceiling.", &max_cost_rate, max_cost_rate, 0, DBL_MAX,
                             PGC_SIGHUP, 0, nullptr, nullptr, nullptr);

    DefineCustomIntVariable("parvac.scheduler_workers",
                            "Sets the maximum number of vacuums that the scheduler runs at a time.",
                            "At 0, parvac starts, puts off and reweights no vacuum.",
                            &scheduler_workers, scheduler_workers, 0, most_scheduler_workers,
                            PGC_SIGHUP, 0, nullptr, nullptr, nullptr);

    DefineCustomRealVariable(
        "parvac.autovacuum_max_boost",
        "Sets how many times their configured rate autovacuums may spend while that harms nobody.",
        nullptr, &autovacuum_max_boost, autovacuum_max_boost, 1, 1000, PGC_SIGHUP, 0, nullptr,
        nullptr, nullptr);

    DefineCustomIntVariable("parvac.max_wal_rate",
                            "Sets the WAL that all vacuums together may write in a second.",
                            "0 means no ceiling.", &max_wal_rate, max_wal_rate, 0, INT_MAX,
                            PGC_SIGHUP, GUC_UNIT_KB, nullptr, nullptr, nullptr);

    DefineCustomIntVariable(
        "parvac.max_replica_lag",
        "Slows vacuums down while a standby's replay is further behind than this.",
        "0 turns this off.", &max_replica_lag, max_replica_lag, 0, INT_MAX, PGC_SUSET, GUC_UNIT_MS,
        nullptr, nullptr, nullptr);

    DefineCustomStringVariable(
        "parvac.lag_standbys", "Lists the standbys that count for parvac.max_replica_lag.",
        "Each goes by its application_name, and * is every physical standby.", &lag_standbys, "*",
        PGC_SIGHUP, GUC_LIST_INPUT, check_lag_standbys, nullptr, nullptr);

    // Defining such a setting after start-up would end the session.
    if (process_shared_preload_libraries_in_progress) {
        DefineCustomIntVariable("parvac.history_size",
                                "Sets the number of finished vacuums that are remembered.", nullptr,
                                &history_size, history_size, 0, 100'000, PGC_POSTMASTER, 0, nullptr,
                                nullptr, nullptr);
        MarkGUCPrefixReserved("parvac");
    }
}

int autovacuum_pool_limit()
{
    if (autovacuum_pool_size >= 0)
        return autovacuum_pool_size;
    // The supervisor and the logical replication launcher each keep a worker slot.
    const int slots = max_worker_processes - 2;
    return std::max(
        std::min(std::min(max_parallel_workers, slots) / 2, slots - spared_worker_slots), 0);
}

} // namespace parvac::options
