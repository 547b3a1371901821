"""Real autovacuums of tables on the machine's disk."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bench.harness.cluster import Cluster
from bench.harness.datasets import Dataset, speed_table, tagged_table, thinned_table
from bench.harness.disk import (
    NETWORK_VOLUME,
    Disk,
    autovacuum,
    bytes_read,
    checkpoint_seconds,
    disk_cluster,
    release_to_autovacuum,
)
from bench.harness.progress import BenchError, wait_for
from bench.harness.run import Comparison, Run, Scenario
from bench.harness.vacuum_report import DEFAULT_BUDGET, UNTHROTTLED, Budget, VacuumReport
from bench.report.figures import NOT_SLOWER, Figure, Target, at_most, times_faster
from bench.report.pages import DISK_CHART, FLOOR_CHART

_LOCAL_DISK = Disk(latency_ms=0)
_PAGE_CACHE = Disk(latency_ms=1, cold=False)
_TRICKLE = Budget(20, 100)
_PACE_SECONDS = 3


def tables(run: Run) -> dict[str, Dataset]:
    return {
        "sparse": thinned_table(run.scaled(5_000_000), one_in=2000),
        "scattered": thinned_table(run.scaled(3_000_000), one_in=400),
        "dense": speed_table(run.scaled(2_000_000)),
        "tagged": tagged_table(run.scaled(200_000)),
    }


@dataclass(frozen=True)
class Timed:
    report: VacuumReport
    checkpoint_seconds: float

    @property
    def seconds(self) -> float:
        return self.report.seconds + self.checkpoint_seconds

    def over_floor(self, budget: Budget) -> float:
        return self.report.seconds * budget.rate / self.report.cost


@dataclass(frozen=True)
class Case:
    table: str
    disk: Disk
    budget: Budget

    def __str__(self) -> str:
        return f"{self.table}, {self.disk}"

    def compare(self, run: Run, dataset: Dataset, rounds: int) -> Comparison[Timed]:
        results: Comparison[Timed] = Comparison()
        settings = self.budget.for_autovacuum()
        for side in run.alternate_sides(str(self), rounds):
            with disk_cluster(run, dataset, side, settings, self.disk) as cluster:
                timed = Timed(autovacuum(cluster, "t", self.disk), checkpoint_seconds(cluster))
                run.record(results, str(self), side, timed)
        return results


def _speed_targets(case: Case, major: int) -> list[Target]:
    if case.disk != NETWORK_VOLUME:
        return [NOT_SLOWER]
    if case.table in ("dense", "tagged"):
        faster = Target("faster than the baseline", low=1, over_baseline=True)
        return [faster, times_faster(2, "goal ")]
    least, goal = (2, 4) if case.table == "scattered" else (2, 5) if major >= 18 else (5, 15)
    return [times_faster(least), times_faster(goal, "goal ")]


_UNTHROTTLED_CASES = [
    Case(table, disk, UNTHROTTLED)
    for table in ("sparse", "scattered", "dense", "tagged")
    for disk in (NETWORK_VOLUME, _LOCAL_DISK, _PAGE_CACHE)
]
_FLOOR_CASES = [
    Case(table, disk, DEFAULT_BUDGET)
    for table in ("sparse", "scattered")
    for disk in (NETWORK_VOLUME, _LOCAL_DISK, _PAGE_CACHE)
]
_PACE_CASES = [Case(table, NETWORK_VOLUME, _TRICKLE) for table in ("sparse", "dense")]


def _unthrottled(run: Run) -> Iterator[Figure]:
    for case in _UNTHROTTLED_CASES:
        results = case.compare(run, tables(run)[case.table], run.rounds)
        figure = Figure(
            f"{case}: s",
            _speed_targets(case, run.server.major),
            has_speedup=True,
            chart=DISK_CHART if case.disk == NETWORK_VOLUME else "",
            chart_label=case.table,
        )
        yield results.figure(figure, lambda timed: timed.seconds)
        yield results.figure(
            Figure(f"{case}: of that, the checkpoint"), lambda timed: timed.checkpoint_seconds
        )


def _floor(run: Run) -> Iterator[Figure]:
    for case in _FLOOR_CASES:
        results = case.compare(run, tables(run)[case.table], run.slow_rounds)
        over_floor = Figure(f"{case}: time before the checkpoint over the floor")
        if case.disk == NETWORK_VOLUME:
            targets = [at_most(1.1), Target("goal 1.02", high=1.02)]
            over_floor = Figure(
                over_floor.label, targets, chart=FLOOR_CHART, chart_label=case.table
            )
        yield results.figure(over_floor, lambda timed: timed.over_floor(case.budget))
        seconds = Figure(f"{case}: s", [NOT_SLOWER], has_speedup=True)
        yield results.figure(seconds, lambda timed: timed.seconds)


def _megabytes_at_first(cluster: Cluster) -> float:
    before = bytes_read(cluster)

    def has_begun() -> bool:
        nonlocal before
        so_far = bytes_read(cluster)
        if cluster.leader("t"):
            return True
        before = so_far
        return False

    release_to_autovacuum(cluster, "t")
    wait_for("a vacuum of t", has_begun, interval=0.005)
    time.sleep(_PACE_SECONDS)
    read = bytes_read(cluster) - before
    if not cluster.leader("t"):
        raise BenchError("the vacuum ended while it was being measured")
    if not read:
        raise BenchError("this kernel does not count what the disk reads for a process")
    return read / 2**20


def _pace(run: Run) -> Iterator[Figure]:
    for case in _PACE_CASES:
        results: Comparison[float] = Comparison()
        dataset, settings = tables(run)[case.table], case.budget.for_autovacuum()
        for side in run.alternate_sides(str(case), run.slow_rounds):
            with disk_cluster(run, dataset, side, settings, case.disk) as cluster:
                run.record(results, str(case), side, _megabytes_at_first(cluster))
        yield results.figure(Figure(f"{case}: MB", [at_most(6)]), float)


def _datasets(run: Run, cases: Sequence[Case]) -> list[Dataset]:
    return [tables(run)[case.table] for case in cases if run.wants(str(case))]


DISK = Scenario(
    "disk",
    "Unthrottled autovacuum on a disk, with the closing checkpoint",
    _unthrottled,
    lambda run: _datasets(run, _UNTHROTTLED_CASES),
    on_disk=True,
)
FLOOR = Scenario(
    "disk-floor",
    "Autovacuum on a disk at the default cost limit",
    _floor,
    lambda run: _datasets(run, _FLOOR_CASES),
    on_disk=True,
)
PACE = Scenario(
    "disk-pace",
    f"What the disk reads in the first {_PACE_SECONDS} s at {_TRICKLE.rate:g} units a second",
    _pace,
    lambda run: _datasets(run, _PACE_CASES),
    on_disk=True,
)
