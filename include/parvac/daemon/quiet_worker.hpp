// Keeps a short-lived worker of the supervisor's out of the log. Giving way is routine for it, and
// the warnings of a connection, such as that of a collation's changed version, would come each
// time.
#pragma once

#include <cstdint>

namespace parvac::daemon
{

enum class WorkerFailure : std::uint8_t {
    none,
    locked,
    interrupted, // by a signal, or because its database has gone
    fault,
};

enum class Logged : std::uint8_t { nothing, faults, everything };

// To be called first in the worker. Also lets it take signals as a session does.
void start_quiet_worker(Logged logged);
void set_logged(Logged logged);

// For an error that log_min_messages may keep from the log, and so from being seen here.
void note_error(int code);

// Why this process is exiting, if it has not finished.
WorkerFailure failure_of_process();

} // namespace parvac::daemon
