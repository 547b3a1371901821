"""A cold, read-only pgbench beside an autovacuum at the default cost limit.

Stock spends less than its limit on such a disk, and so disturbs less. To compare like with like,
its limit is raised until it spends at parvac's rate. On the sparse table no limit is high enough.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from bench.harness.cluster import Cluster, Contender, Side
from bench.harness.datasets import Dataset
from bench.harness.disk import NETWORK_VOLUME, autovacuum, disk_cluster
from bench.harness.pgbench import percentile_99, pgbench, pgbench_tables
from bench.harness.progress import step
from bench.harness.run import Comparison, Run, Scenario
from bench.harness.vacuum_report import DEFAULT_BUDGET, Budget, VacuumReport
from bench.report.figures import Figure, Target
from bench.scenarios.disk import tables

_LABEL = f"scattered, {NETWORK_VOLUME}"
_HIGHEST_LIMIT = 10_000
# A virtual machine can stall about 2 s after the page cache is emptied. That alone would be the
# slowest hundredth of a run, on either side.
_SETTLE_SECONDS = 3


def _dataset(run: Run) -> Dataset:
    # So many accounts that nearly every transaction of a run finds its page cold.
    scattered = tables(run)["scattered"]
    statements = [*scattered.statements, *pgbench_tables(run.scaled(30))]
    return Dataset(f"{scattered.name}-pgbench", statements)


@dataclass(frozen=True)
class _Beside:
    report: VacuumReport
    median_ms: float
    percentile_99_ms: float

    @property
    def rate(self) -> float:
        return self.report.cost / self.report.seconds


def _pgbench_beside(run: Run, cluster: Cluster) -> _Beside:
    time.sleep(_SETTLE_SECONDS)
    with pgbench(run.server, cluster, "-S", "-c8", "-R1000") as transactions:
        report = autovacuum(cluster, "t")
    end = report.logged_at or 0
    milliseconds = transactions.between(end - report.seconds, end)
    slowest = percentile_99(milliseconds)
    return _Beside(report, median(milliseconds), slowest)


def _budget_for(rate: float, tried: Budget, reached: float) -> Budget:
    """Stock sleeps for each cost unit as its budget says, on top of the time that it works."""
    work = 1 / reached - 1 / tried.rate
    sleep = 1 / rate - work
    limit = round(tried.delay_ms / 1000 / sleep) if sleep > 0 else _HIGHEST_LIMIT
    return Budget(min(limit, _HIGHEST_LIMIT), tried.delay_ms)


def _measure(run: Run) -> Iterator[Figure]:
    def once(side: Contender, budget: Budget) -> _Beside:
        with disk_cluster(run, _dataset(run), side, budget.for_autovacuum()) as cluster:
            return _pgbench_beside(run, cluster)

    results: Comparison[_Beside] = Comparison()
    budget, stock_rate = DEFAULT_BUDGET, 0.0
    if run.wants(_LABEL) and Side.STOCK in run.sides:
        with step("stock's rate at the default limit"):
            stock_rate = once(Side.STOCK, budget).rate
    parvac_first = list(reversed(run.sides)) if run.wants(_LABEL) else []
    for side in run.alternate(_LABEL, parvac_first, run.rounds, lambda each: str(each.value)):
        if side is not Side.STOCK:
            run.record(results, _LABEL, side, once(side, DEFAULT_BUDGET))
            continue
        rates = [each.rate for each in results[Side.PARVAC]] or [DEFAULT_BUDGET.rate]
        budget = _budget_for(median(rates), budget, stock_rate)
        run.record(results, f"{_LABEL}, {budget}", side, once(side, budget))
        stock_rate = results[side][-1].rate

    same = Target("within 10%", 1 / 1.1, 1.1)
    yield results.figure(
        Figure(f"{_LABEL}: the vacuum's cost units a second", [same], has_speedup=True),
        lambda each: each.rate,
    )
    yield results.figure(
        Figure(f"{_LABEL}: median, ms", has_speedup=True), lambda each: each.median_ms
    )
    no_worse = Target("at most 10% higher", low=1 / 1.1)
    yield results.figure(
        Figure(f"{_LABEL}: 99th percentile, ms", [no_worse], has_speedup=True),
        lambda each: each.percentile_99_ms,
    )


PGBENCH = Scenario(
    "disk-pgbench",
    "Cold, read-only pgbench beside autovacuums that spend at the same rate",
    _measure,
    lambda run: [_dataset(run)] if run.wants(_LABEL) else [],
    on_disk=True,
)
