#include <algorithm>

#include "parvac/daemon/risk_watch.hpp"
#include "parvac/monitor/lock_waits.hpp"

namespace parvac::daemon
{

namespace
{

const monitor::RunView *most_pressed(std::span<const monitor::RunView> vacuums)
{
    const monitor::RunView *first = nullptr;
    double least_slack = model::infinity;
    for (const monitor::RunView &run : vacuums) {
        const auto slack =
            slack_if_pressed(run.freeze, run.risk_readings(false), run.risk.goes_first);
        if (run.risk.is_favored && is_automatic(run.identity.kind) && slack &&
            *slack < least_slack) {
            first = &run;
            least_slack = *slack;
        }
    }
    return first;
}

} // namespace

void favor_vacuums_at_risk(Readings &readings)
{
    const bool any_unyielding =
        std::ranges::any_of(readings.vacuums(), [](const monitor::RunView &run) {
            return run.freeze.prevents_wraparound;
        });
    const auto waits = any_unyielding ? monitor::LockWaits::take() : monitor::LockWaits();

    const monitor::RunView *first = most_pressed(readings.vacuums());
    for (const monitor::RunView &run : readings.vacuums()) {
        // With its larger share a vacuum is no longer late, but it would be again without.
        budget::Risk risk;
        risk.nears_failsafe = run.risk.nears_failsafe || run.is_at_risk(false);
        risk.is_favored =
            readings.conditions.switches.scheduler && run.freeze.is_scheduled &&
            (risk.nears_failsafe || run.is_at_risk(ARR_NDIM(waits.blocked_by(run.pid)) > 0));
        risk.goes_first = &run == first;
        if (risk != run.risk)
            budget::mark_risk(run.pid, risk);
    }
}

} // namespace parvac::daemon
