#include <utility>

#include "parvac/daemon/quiet_worker.hpp"
#include "parvac/intercept/unobtrusive.hpp"

extern "C" {
#include "postmaster/bgworker.h"
#include "tcop/tcopprot.h"
}

namespace parvac::daemon
{
namespace
{

Logged logged_now;
int last_error_code;
emit_log_hook_type next_log_hook;

void filter_log(ErrorData *message)
{
    const bool is_error = message->elevel >= ERROR;
    if (is_error)
        last_error_code = message->sqlerrcode;
    if (logged_now != Logged::everything && message->elevel >= WARNING && message->elevel < PANIC)
        message->output_to_server = is_error && logged_now == Logged::faults &&
                                    failure_of_process() == WorkerFailure::fault;
    if (message->output_to_server && next_log_hook != nullptr)
        next_log_hook(message);
}

} // namespace

void start_quiet_worker(Logged logged)
{
    set_logged(logged);
    next_log_hook = std::exchange(emit_log_hook, filter_log);
    intercept::exit_quietly();
    pqsignal(SIGTERM, die);
    BackgroundWorkerUnblockSignals();
}

void set_logged(Logged logged)
{
    logged_now = logged;
}

void note_error(int code)
{
    last_error_code = code;
}

WorkerFailure failure_of_process()
{
    switch (last_error_code) {
    case ERRCODE_LOCK_NOT_AVAILABLE:
    case ERRCODE_T_R_DEADLOCK_DETECTED:
        return WorkerFailure::locked;
    case 0:
    case ERRCODE_ADMIN_SHUTDOWN:
    case ERRCODE_QUERY_CANCELED:
    case ERRCODE_UNDEFINED_DATABASE:
    case ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE: // the database has become invalid
        return WorkerFailure::interrupted;
    default:
        return WorkerFailure::fault;
    }
}

} // namespace parvac::daemon
