"""Every scenario, in the order in which they run."""

from bench.scenarios import (
    budget,
    disk,
    disk_pgbench,
    floor,
    forecast,
    live_rates,
    model,
    neighbours,
    overhead,
    profile,
    queue,
    scheduling,
    sharing,
    speed,
    workloads,
)

SCENARIOS = {
    scenario.name: scenario
    for scenario in (
        disk.DISK,
        disk.FLOOR,
        disk.PACE,
        disk_pgbench.PGBENCH,
        speed.SPEED,
        profile.PROFILE,
        speed.SCALING,
        workloads.WORKLOADS,
        budget.BUDGET,
        budget.SIGNALS,
        budget.CANCEL,
        floor.FLOOR,
        sharing.SHARED,
        sharing.CEILING,
        live_rates.RELOAD,
        live_rates.SET_RATE,
        forecast.FORECAST,
        queue.MANY_TABLES,
        queue.THROUGHPUT,
        queue.FAILSAFE,
        overhead.METERING,
        overhead.CHARGE,
        scheduling.SMALL_TABLES,
        scheduling.ORDER,
        neighbours.BUSY_TABLE,
        neighbours.PGBENCH,
        model.MODEL,
    )
}

# perf needs privileges that the rest does not.
ON_REQUEST = profile.PROFILE.name
