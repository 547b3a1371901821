#include "parvac/run/statement.hpp"
#include "parvac/pg/guard.hpp"
#include "parvac/pg/vacuum.hpp"

extern "C" {
#include "tcop/utility.h"
}

namespace parvac::run
{
namespace
{

ProcessUtility_hook_type next_process_utility;
void (*end_function)(bool failed);
const VacuumStmt *statement;

void process_utility(PlannedStmt *plan, const char *query, bool read_only_tree,
                     ProcessUtilityContext context, ParamListInfo params,
                     QueryEnvironment *environment, DestReceiver *destination,
                     QueryCompletion *completion)
{
    const auto run = [&] {
        next_process_utility(plan, query, read_only_tree, context, params, environment, destination,
                             completion);
    };
    // The server refuses one such statement inside another.
    if (!IsA(plan->utilityStmt, VacuumStmt) || statement != nullptr) {
        run();
        return;
    }

    statement = castNode(VacuumStmt, plan->utilityStmt);
    pg::on_error(
        [&] {
            run();
            end_function(false);
        },
        [] {
            statement = nullptr;
            end_function(true);
        });
    statement = nullptr;
}

} // namespace

void install_statement_hook(void (*at_end)(bool failed))
{
    end_function = at_end;
    next_process_utility =
        ProcessUtility_hook != nullptr ? ProcessUtility_hook : standard_ProcessUtility;
    ProcessUtility_hook = process_utility;
}

bool is_in_statement()
{
    return statement != nullptr;
}

bool statement_sets_ring_size()
{
    return statement != nullptr && pg::sets_ring_size(*statement);
}

} // namespace parvac::run
