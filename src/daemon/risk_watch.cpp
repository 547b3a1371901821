#include <algorithm>

#include "parvac/daemon/risk_watch.hpp"
#include "parvac/monitor/lock_waits.hpp"

extern "C" {
#include "utils/memutils.h"
}

namespace parvac::daemon
{
namespace
{

// With its larger share a vacuum is no longer late, but it would be again without.
bool has_been_late(const monitor::RunView &run)
{
    static std::int64_t *late_runs; // by leader
    if (late_runs == nullptr)
        late_runs = static_cast<std::int64_t *>(
            MemoryContextAllocZero(TopMemoryContext, MaxBackends * sizeof *late_runs));
    if (run.is_at_risk(false))
        late_runs[run.leader] = run.identity.run_id;
    return late_runs[run.leader] == run.identity.run_id;
}

} // namespace

void favor_vacuums_at_risk(Readings &readings)
{
    const bool any_unyielding =
        std::ranges::any_of(readings.vacuums(), [](const monitor::RunView &run) {
            return run.freeze.prevents_wraparound;
        });
    const auto waits = any_unyielding ? monitor::LockWaits::take() : monitor::LockWaits();

    for (const monitor::RunView &run : readings.vacuums()) {
        const bool is_favored =
            readings.conditions.switches.scheduler && run.freeze.is_scheduled &&
            (has_been_late(run) || run.is_at_risk(ARR_NDIM(waits.blocked_by(run.pid)) > 0));
        if (is_favored != run.is_favored)
            budget::mark_at_risk(run.pid, is_favored);
    }
}

} // namespace parvac::daemon
