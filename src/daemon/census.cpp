#include <cstring>
#include <ctime>
#include <utility>

#include "parvac/daemon/census.hpp"
#include "parvac/daemon/mailbox.hpp"
#include "parvac/intercept/unobtrusive.hpp"
#include "parvac/model/census_plan.hpp"
#include "parvac/pg/background_worker.hpp"
#include "parvac/plan/pool.hpp"

extern "C" {
#include "access/xact.h"
#include "storage/ipc.h"
#include "utils/backend_status.h"
#include "utils/memutils.h"

PGDLLEXPORT void parvac_census_main(Datum argument);
}

namespace parvac::daemon
{
namespace
{

// What the worker's own clock misses: the fork and the exit.
constexpr std::chrono::milliseconds process_overhead(2);

struct Assignment {
    CensusOrder order;
    Ticket ticket = 0;
};
static_assert(sizeof(Assignment) <= BGW_EXTRALEN);

// In the supervisor.
BackgroundWorkerHandle *worker_handle;
Delivery delivery;

// In the worker.
Assignment assignment;

model::Duration processor_time()
{
    timespec time{};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return std::chrono::seconds(time.tv_sec) + model::Duration(time.tv_nsec);
}

void take_census()
{
    std::memcpy(&assignment, MyBgworkerEntry->bgw_extra, sizeof assignment);
    const CensusOrder &order = assignment.order;
    start_quiet_worker(order.log_faults ? Logged::faults : Logged::nothing);
    on_shmem_exit([](int, Datum) { post_failure(assignment.ticket, failure_of_process()); }, 0);

    intercept::connect_unobtrusively(order.database, order.owner);
    SetCurrentStatementStartTimestamp();
    intercept::start_unobtrusive_transaction();
    const bool lists_tables = OidIsValid(order.database);
    pgstat_report_activity(STATE_RUNNING, lists_tables ? "parvac: listing the tables"
                                                       : "parvac: listing the databases");
    MemoryContextSwitchTo(TopMemoryContext);
    const CensusReport report = lists_tables ? list_tables() : list_databases();
    CommitTransactionCommand();

    post(assignment.ticket, report.block, processor_time());
}

} // namespace

bool start_census(const CensusOrder &order)
{
    Assert(worker_handle == nullptr);
    BackgroundWorker worker = pg::describe_worker("parvac census", "parvac_census_main");
    worker.bgw_flags |= BGWORKER_BACKEND_DATABASE_CONNECTION;
    worker.bgw_start_time = BgWorkerStart_RecoveryFinished;
    worker.bgw_notify_pid = MyProcPid;
    const Assignment given = {order, open_mailbox()};
    std::memcpy(worker.bgw_extra, &given, sizeof given);

    delivery = {};
    MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);
    const bool started =
        plan::launch_leaving(model::slots_left_free(max_worker_processes), worker, &worker_handle);
    MemoryContextSwitchTo(previous);
    return started;
}

std::optional<CensusResult> poll_census(MemoryContext context)
{
    // In this order, so that nothing is posted after the last collection.
    pid_t pid = 0;
    const bool has_exited = GetBackgroundWorkerPid(worker_handle, &pid) == BGWH_STOPPED;
    collect(delivery, context);
    if (!has_exited)
        return std::nullopt;
    pfree(std::exchange(worker_handle, nullptr));

    CensusResult result;
    result.processor_time = delivery.processor_time + process_overhead;
    if (delivery.is_complete()) {
        result.report = CensusReport::in(delivery.bytes);
    } else {
        result.failure = delivery.failure;
        if (!delivery.bytes.empty())
            pfree(delivery.bytes.data());
    }
    return result;
}

void abandon_census()
{
    if (worker_handle != nullptr) {
        TerminateBackgroundWorker(worker_handle);
        pfree(std::exchange(worker_handle, nullptr));
    }
}

} // namespace parvac::daemon

void parvac_census_main(Datum /*argument*/)
{
    parvac::daemon::take_census();
}
