"""The time left by expected_end, beside the time that a throttled vacuum then took."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial

from bench.harness.cluster import Cluster, Side
from bench.harness.datasets import Dataset
from bench.harness.disk import autovacuum, disk_cluster
from bench.harness.progress import BenchError, step
from bench.harness.run import Run, Scenario
from bench.harness.session import Session
from bench.harness.vacuum_report import Budget
from bench.report.figures import Figure, at_most
from bench.scenarios.disk import tables
from bench.scenarios.workloads import vacuum_all, workloads

# Cost units a second at scale 1, with which each vacuum takes about ten seconds. The small tables
# are missing, since each of their vacuums is over at once.
_RATES = {
    "sparse": 40_000,
    "scattered": 75_000,
    "dense": 150_000,
    "tagged": 35_000,
    "100 indexes": 70_000,
    "0.1% dead rows": 50_000,
    "GIN and GiST": 25_000,
    "hash, SP-GiST and BRIN": 20_000,
    "cold, on disk": 100_000,
    "several passes": 200_000,
    "8 partitions": 5_000,
    "TOAST": 100_000,
    "one index": 50_000,
    "no index": 25_000,
}
_SAMPLE_INTERVAL = 0.05
# Of the vacuum's time. Towards the end any error at all is large beside what is left.
_FIRST, _LAST = 1 / 3, 0.95


@dataclass(frozen=True)
class _Case:
    name: str
    dataset: Dataset
    cluster: Callable[[], AbstractContextManager[Cluster]]
    vacuum: Callable[[Cluster], object]


@dataclass(frozen=True)
class _Sample:
    """In seconds from the vacuum's start."""

    at: float
    expected_end: float | None
    phase: str


def _cases(run: Run) -> Iterator[_Case]:
    def budget(name: str) -> Budget:
        return Budget(200, min(200_000 / (_RATES[name] * run.scale), 100))

    for name, dataset in tables(run).items():
        settings = budget(name).for_autovacuum()
        cluster = partial(disk_cluster, run, dataset, Side.PARVAC, settings)
        yield _Case(name, dataset, cluster, partial(autovacuum, table="t"))
    for each in workloads(run):
        if each.name in _RATES:
            settings = {**each.settings, **budget(each.name).settings()}
            cluster = partial(run.cluster, each.dataset, Side.PARVAC, settings, each.cold_disk)
            yield _Case(each.name, each.dataset, cluster, _vacuum_longest_part)


def _vacuum_longest_part(cluster: Cluster) -> object:
    """One partition stands for all."""
    if cluster.sql.value("SELECT to_regclass('p0')"):
        return cluster.sql.vacuum("p0")
    return vacuum_all(cluster)


def _sample(session: Session, done: threading.Event) -> dict[int, list[_Sample]]:
    samples = defaultdict(list)
    while not done.wait(_SAMPLE_INTERVAL):
        for run_id, *fields in session.rows(
            """SELECT run_id, date_part('epoch', clock_timestamp() - started_at),
                   date_part('epoch', expected_end - started_at), phase
               FROM parvac.activity"""
        ):
            samples[run_id].append(_Sample(*fields))
    return samples


def _worst_error(run: Run, case: _Case) -> float:
    done = threading.Event()
    with case.cluster() as cluster, ThreadPoolExecutor(1) as pool:
        sampling = pool.submit(_sample, cluster.connect({}), done)
        try:
            case.vacuum(cluster)
        finally:
            done.set()
        run_id, end = cluster.sql.rows(
            "SELECT run_id, elapsed_ms / 1000 FROM parvac.history ORDER BY 2 DESC LIMIT 1"
        )[0]
        samples = sampling.result()[run_id]

    trace = [(each.at, each.expected_end, each.phase) for each in samples]
    run.raw.append({"label": case.name, "seconds": end, "samples": trace})
    errors = []
    for each in samples:
        if _FIRST * end <= each.at <= _LAST * end:
            if each.expected_end is None:
                raise BenchError(f"{case.name} had no forecast after {each.at:.1f} s")
            errors.append(abs(each.expected_end - end) / (end - each.at))
    if not errors:
        raise BenchError(f"{case.name} was over too soon; raise the scale")
    return 100 * float(max(errors))


def _wanted(run: Run) -> list[_Case]:
    return [case for case in _cases(run) if run.wants(case.name) and Side.PARVAC in run.sides]


def _measure(run: Run) -> Iterator[Figure]:
    for case in _wanted(run):
        with step(case.name):
            errors = [_worst_error(run, case) for _ in range(run.slow_rounds)]
        yield Figure(f"{case.name}: worst error, %", [at_most(25)], parvac=errors)


FORECAST = Scenario(
    "forecast",
    "Time left by expected_end, from a third to 95% of a throttled vacuum",
    _measure,
    lambda run: [case.dataset for case in _wanted(run)],
)
