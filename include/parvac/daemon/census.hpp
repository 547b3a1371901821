// The short-lived worker that reads one database's catalogs for the supervisor, which has no
// connection. One runs at a time.
#pragma once

#include <optional>

#include "parvac/daemon/census_report.hpp"
#include "parvac/daemon/quiet_worker.hpp"
#include "parvac/model/units.hpp"

namespace parvac::daemon
{

struct CensusOrder {
    Oid database = InvalidOid; // InvalidOid: list the databases
    Oid owner = InvalidOid;
    bool log_faults = true;
};

struct CensusResult {
    WorkerFailure failure = WorkerFailure::none;
    CensusReport report; // the caller frees its block
    model::Duration processor_time{};
};

// False if there is no worker slot to spare. Sets the latch whenever poll_census should be called.
bool start_census(const CensusOrder &order);

// The result, once the worker has exited. The report is in the given context.
std::optional<CensusResult> poll_census(MemoryContext context);

// Ends the worker, if there is one, and forgets it. Its context is the caller's to reset.
void abandon_census();

} // namespace parvac::daemon
