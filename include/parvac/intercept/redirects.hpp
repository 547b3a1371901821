// The places where parvac enters the server, which has no hook for them:
//
//   - relation_vacuum and scan_analyze_next_block in heap's table access method;
//   - the executable's import of the function that pg_usleep sleeps in.
//
// They are patched once, in the postmaster, whose children inherit them.
#pragma once

#include <chrono>

#include "parvac/pg/vacuum.hpp"

namespace parvac::intercept
{

// Called in place of heap_vacuum_rel.
using VacuumHandler = void (*)(Relation table, VacuumParams *params, BufferAccessStrategy strategy);

// Called before ANALYZE takes each page of its sample, with no buffer locked.
using SampleHandler = void (*)(Relation table);

// Called in place of a cost delay's sleep. Returns false to let the server sleep as it asked.
using DelayHandler = bool (*)(std::chrono::nanoseconds asked);

// Installs the redirects and proves that each works. If one does not, removes all and warns:
// workers without the ledger would overspend, and the ledger without table runs knows no tables.
void install_redirects(VacuumHandler on_vacuum, SampleHandler on_sample, DelayHandler on_delay);

struct RedirectStatus {
    bool active = false;
    // Why a redirect failed, if it did.
    const char *vacuum_failure = nullptr;
    const char *delay_failure = nullptr;
};

const RedirectStatus &redirect_status();

} // namespace parvac::intercept
