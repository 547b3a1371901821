// An autovacuum worker has a snapshot while it lists the tables, and rows deleted meanwhile cannot
// be removed. Every session of the tests loads this, so that a VACUUM first lets that moment pass.
#include <algorithm>
#include <span>

#include "parvac/pg/server.hpp"

extern "C" {
#include "storage/proc.h"
#include "tcop/utility.h"

PG_MODULE_MAGIC;
#if PG_VERSION_NUM < 160000
PGDLLEXPORT void _PG_init();
#endif
}

namespace
{

// A test may have stopped the worker on purpose, or given it a slow analyze.
constexpr int longest_wait_ms = 3000;

ProcessUtility_hook_type next_process_utility;

bool holds_rows_back(const volatile PGPROC &proc)
{
    // Not by PROC_IS_AUTOVACUUM: parvac's own workers have that too, and get no such allowance.
    return proc.procgloballist == &ProcGlobal->autovacFreeProcs &&
           proc.databaseId == MyDatabaseId && TransactionIdIsValid(proc.xmin) &&
           (proc.statusFlags & PROC_IN_VACUUM) == 0;
}

void process_utility(PlannedStmt *plan, const char *query, bool read_only_tree,
                     ProcessUtilityContext context, ParamListInfo params,
                     QueryEnvironment *environment, DestReceiver *destination,
                     QueryCompletion *completion)
{
    if (IsA(plan->utilityStmt, VacuumStmt) &&
        castNode(VacuumStmt, plan->utilityStmt)->is_vacuumcmd) {
        const std::span processes(ProcGlobal->allProcs, MaxBackends);
        for (int ms = 0; ms < longest_wait_ms && std::ranges::any_of(processes, holds_rows_back);
             ms++)
            pg_usleep(1000);
    }
    next_process_utility(plan, query, read_only_tree, context, params, environment, destination,
                         completion);
}

} // namespace

void _PG_init()
{
    next_process_utility =
        ProcessUtility_hook != nullptr ? ProcessUtility_hook : standard_ProcessUtility;
    ProcessUtility_hook = process_utility;
}
