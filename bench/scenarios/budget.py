"""A throttled VACUUM: what it spends, also under signals, and how soon a cancel ends it."""

import os
import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from bench.harness.cluster import Cluster
from bench.harness.datasets import Dataset, budget_table
from bench.harness.progress import step, wait_for
from bench.harness.run import Comparison, Run, Scenario
from bench.harness.session import BackgroundVacuum, Session, Settings, Vacuumed
from bench.harness.vacuum_report import UNTHROTTLED, Budget
from bench.report.figures import Figure, Target, at_most, between, exactly
from bench.report.pages import BUDGET_CHART

SETTINGS: Settings = {
    "shared_buffers": "256MB",
    "max_parallel_maintenance_workers": 16,
    "min_parallel_index_scan_size": 0,
}
EXACT = between(0.98, 1.02)


@dataclass(frozen=True)
class Case:
    budget: Budget
    workers: int

    def __str__(self) -> str:
        return f"{self.budget}, PARALLEL {self.workers}"

    def prepare(self, cluster: Cluster) -> Session:
        session = cluster.connect(self.budget.settings())
        session.prewarm()
        return session

    def start(self, session: Session) -> BackgroundVacuum:
        return BackgroundVacuum(session, "t", f"PARALLEL {self.workers}")

    def vacuum(self, cluster: Cluster) -> Vacuumed:
        return self.start(self.prepare(cluster)).result()

    def spend_over_budget(self, vacuumed: Vacuumed) -> float:
        return vacuumed.cost / vacuumed.seconds / self.budget.rate


_LONG_DELAYS = [Case(Budget(limit, 100), workers) for limit in (200, 20) for workers in (4, 16)]
_FRACTIONS = [Case(Budget(100, 2.5), 4), Case(Budget(20, 0.5), 4), Case(Budget(20, 0.5), 0)]


def small_table(run: Run) -> Dataset:
    return budget_table(run.scaled(10_000))


def _large_table(run: Run) -> Dataset:
    return budget_table(run.scaled(200_000))


def _all_at_once(run: Run, cases: Sequence[Case]) -> dict[Case, Comparison[Vacuumed]]:
    """Each on a cluster of its own. They sleep nearly all the time, so none disturbs another."""
    results: dict[Case, Comparison[Vacuumed]] = {case: Comparison() for case in cases}
    cases = [case for case in cases if run.wants(str(case))]
    for _ in range(run.slow_rounds if cases else 0):
        with step("delays of 100 ms, all at once"), ExitStack() as clusters:
            sessions = {
                (case, side): case.prepare(
                    clusters.enter_context(run.cluster(small_table(run), side, SETTINGS))
                )
                for case in cases
                for side in run.sides
            }
            vacuums = {key: key[0].start(session) for key, session in sessions.items()}
            for (case, side), vacuum in vacuums.items():
                run.record(results[case], str(case), side, vacuum.result())
    return results


def _budget(run: Run) -> Iterator[Figure]:
    results = _all_at_once(run, _LONG_DELAYS)
    for case in _FRACTIONS:
        results[case] = run.compare(
            str(case), _large_table(run), SETTINGS, case.vacuum, run.slow_rounds
        )
    for case, comparison in results.items():
        figure = Figure(str(case), [EXACT], chart=BUDGET_CHART)
        yield comparison.figure(figure, case.spend_over_budget)


def _signals(run: Run) -> Iterator[Figure]:
    case = _LONG_DELAYS[0]

    def measure(cluster: Cluster) -> tuple[float, float]:
        vacuum = case.start(case.prepare(cluster))
        sent = 0
        while vacuum.is_alive():
            os.kill(vacuum.session.pid, signal.SIGUSR1)
            sent += 1
            time.sleep(0.0001)
        vacuumed = vacuum.result()
        return case.spend_over_budget(vacuumed), sent / vacuumed.seconds

    results = run.compare("signals", small_table(run), SETTINGS, measure, run.slow_rounds)
    yield results.figure(Figure(f"spend over budget, {case}", [EXACT]), lambda each: each[0])
    thousands = Target("thousands", low=2000)
    yield results.figure(Figure("SIGUSR1 a second", [thousands]), lambda each: each[1])


@dataclass(frozen=True)
class _Cancelled:
    workers: int
    error_ms: float
    gone_ms: float


def _cancel_once(cluster: Cluster, session: Session, case: Case) -> _Cancelled:
    vacuum = case.start(session)
    wait_for(
        "all workers to sleep",
        lambda: len(cluster.workers(session.pid, "VacuumDelay")) == case.workers,
    )
    workers = [Path(f"/proc/{pid}") for pid in cluster.workers(session.pid)]
    started = time.monotonic()
    vacuum.cancel()
    failed = time.monotonic()
    wait_for("the workers to exit", lambda: not any(map(Path.exists, workers)), interval=0.0005)
    return _Cancelled(len(workers), 1000 * (failed - started), 1000 * (time.monotonic() - started))


def _cancel(run: Run) -> Iterator[Figure]:
    case = Case(Budget(1, 100), 16)

    def measure(cluster: Cluster) -> list[_Cancelled]:
        session = case.prepare(cluster)
        # At this rate the heap would take minutes. Dirty already and with hits free, it costs nil.
        cluster.connect(UNTHROTTLED.settings()).vacuum("t", "INDEX_CLEANUP off")
        session.set({"vacuum_cost_page_hit": 0, "vacuum_cost_page_miss": 0})
        return [_cancel_once(cluster, session, case) for _ in range(3)]

    rounds = run.compare("cancel", budget_table(10_000), SETTINGS, measure, run.rounds)
    results = Comparison({side: list(chain(*lists)) for side, lists in rounds.items()})
    yield results.figure(Figure("workers", [exactly(case.workers)]), lambda each: each.workers)
    yield results.figure(Figure("ms until the client has its error"), lambda each: each.error_ms)
    gone = Figure("ms until the workers are gone too", [at_most(50)])
    yield results.figure(gone, lambda each: each.gone_ms)


BUDGET = Scenario(
    "budget",
    "Spend over budget of a throttled VACUUM",
    _budget,
    lambda run: [small_table(run), _large_table(run)],
)
SIGNALS = Scenario("signals", "Spend under signals", _signals, lambda run: [small_table(run)])
CANCEL = Scenario(
    "cancel", "Cancel of PARALLEL 16 at 1 per 100 ms", _cancel, lambda _: [budget_table(10_000)]
)
