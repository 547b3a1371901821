"""Every scenario, in the order in which they run."""

from bench.scenarios import (
    boost,
    budget,
    disk,
    disk_pgbench,
    floor,
    forecast,
    freezing,
    live_rates,
    model,
    neighbours,
    overhead,
    profile,
    queue,
    scheduler,
    scheduling,
    sharing,
    speed,
    wal_limits,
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
        scheduler.QUEUE_TABLE,
        freezing.OLDEST_FIRST,
        scheduler.HELD_SNAPSHOT,
        freezing.MIGRATIONS,
        scheduler.HEALTHY,
        scheduler.ONE_BUDGET,
        boost.BOOST,
        wal_limits.WAL_RATE,
        wal_limits.REPLICA_LAG,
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
