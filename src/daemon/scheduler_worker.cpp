// A worker of the scheduler: an autovacuum worker for one database, which takes its tables from a
// lane. Any error ends it, and the next table gets a new one.
#include "parvac/daemon/quiet_worker.hpp"
#include "parvac/daemon/scheduled_table.hpp"
#include "parvac/intercept/autovacuum_role.hpp"
#include "parvac/model/census_plan.hpp"
#include "parvac/pg/background_worker.hpp"
#include "parvac/pg/clock.hpp"

extern "C" {
#include "access/xact.h"
#include "commands/vacuum.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "storage/latch.h"
#include "utils/guc.h"
#include "utils/memutils.h"

PGDLLEXPORT void parvac_scheduler_main(Datum argument);
}

namespace parvac::daemon
{
namespace
{

using namespace std::chrono_literals;

constexpr model::Duration longest_linger = 3s;
// Time enough for the supervisor to answer a report.
constexpr std::chrono::milliseconds shortest_linger = 50ms;

bool has_borrowed_slot()
{
    return pg::count_free_worker_slots() <= model::slots_left_free(max_worker_processes);
}

std::optional<Order> await_order()
{
    const model::Time start = pg::now();
    for (;;) {
        CHECK_FOR_INTERRUPTS();
        if (ConfigReloadPending != 0) {
            ConfigReloadPending = 0;
            ProcessConfigFile(PGC_SIGHUP);
        }
        const model::Duration linger = has_borrowed_slot() ? shortest_linger : longest_linger;
        if (const std::optional<Order> order = take_order(pg::now() - start >= linger))
            return order;
        if (!is_in_lane())
            return std::nullopt;

        (void)WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
                        shortest_linger.count(), PG_WAIT_EXTENSION);
        ResetLatch(MyLatch);
    }
}

void advance_database_age()
{
    intercept::wait_for_locks(true);
    StartTransactionCommand();
    vac_update_datfrozenxid();
    CommitTransactionCommand();
    intercept::wait_for_locks(false);
}

void work()
{
    pqsignal(SIGHUP, SignalHandlerForConfigReload);
    const std::optional<Order> first = enter_lane(report_at_exit) ? take_order(true) : std::nullopt;
    if (!first)
        return;
    start_quiet_worker(Logged::faults);
    intercept::connect_as_autovacuum(first->database);

    MemoryContext context =
        AllocSetContextCreate(TopMemoryContext, "parvac table", ALLOCSET_DEFAULT_SIZES);
    // That reads all of pg_class, so not after each of many small tables.
    std::optional<model::Time> advance_at;
    while (const std::optional<Order> order = await_order()) {
        intercept::belong_to(InvalidOid);
        MemoryContextSwitchTo(context);
        const Report outcome = serve(*order);
        MemoryContextReset(context);
        if (!advance_at && outcome.result == model::TryResult::done &&
            is_for_age(scheduled_due().reason))
            advance_at = pg::now() + longest_linger;

        if (advance_at && pg::now() >= *advance_at) {
            advance_at.reset();
            advance_database_age();
        }

        pgstat_report_stat(false);
        pgstat_report_activity(STATE_IDLE, "");
        intercept::belong_to(order->owner);
        report(outcome);
    }
    if (advance_at)
        advance_database_age();
}

} // namespace
} // namespace parvac::daemon

void parvac_scheduler_main(Datum /*argument*/)
{
    parvac::daemon::work();
}
