#include <algorithm>
#include <cfloat>

#include "parvac/options/settings.hpp"
#include "parvac/pg/server.hpp"

extern "C" {
#include "postmaster/bgworker_internals.h"
#include "utils/guc.h"
}

namespace parvac::options
{

bool enabled = true;
int autovacuum_max_parallel_workers = 2;
int autovacuum_pool_size = -1;
double max_cost_rate = 0;
int history_size = 1000;
int scheduler_workers = 2;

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
