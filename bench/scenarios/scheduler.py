"""What the scheduler does for busy tables, and what it leaves alone."""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from bench.harness.cluster import SCHEDULING, Cluster, Side
from bench.harness.datasets import Dataset, int_table, wide_table
from bench.harness.meter import METERED, Meter
from bench.harness.pgbench import pgbench, pgbench_tables
from bench.harness.progress import BenchError, step, wait_for
from bench.harness.run import Comparison, Run, Scenario
from bench.harness.vacuum_report import Budget
from bench.report.figures import Figure, Target, Timeline, at_most, between, times_faster
from bench.report.pages import QUEUE_CHART

_GIANTS = ("giant1", "giant2", "giant3")
_SLOW_BUDGET = Budget(200, 20)
_JOBS = 1000


def giants_and_jobs(seconds: int) -> Dataset:
    """Giants that share the slow budget for longer than that."""
    pages = round((seconds + 20) * _SLOW_BUDGET.rate / 3 / 20)
    return Dataset(
        f"giants-{seconds}",
        [
            *(statement for name in _GIANTS for statement in wide_table(name, pages)),
            f"CREATE TABLE jobs AS SELECT generate_series(1, {_JOBS}) AS id, now() AS run_at",
            "ALTER TABLE jobs ADD PRIMARY KEY (id); CREATE INDEX ON jobs (run_at)",
            "VACUUM ANALYZE jobs",
        ],
    )


@dataclass(frozen=True)
class QueueTable:
    longest_gap: float
    megabytes: list[tuple[float, float]]

    @property
    def peak_megabytes(self) -> float:
        return max(size for _, size in self.megabytes)


def queue_beside_giants(run: Run, seconds: int) -> Comparison[QueueTable]:
    def measure(cluster: Cluster) -> QueueTable:
        if cluster.has_parvac:
            cluster.sql.run("ALTER TABLE jobs SET (parvac.naptime = '1s')")
        for giant in _GIANTS:
            cluster.start_autovacuum(giant)
            cluster.await_leader(giant)

        script = f"\\set id random(1, {_JOBS})\nUPDATE jobs SET run_at = now() WHERE id = :id"
        started, sizes = time.time(), []
        with pgbench(run.server, cluster, "-R1000", script=script):
            while (elapsed := time.time() - started) < seconds:
                size = cluster.sql.value("SELECT pg_total_relation_size('jobs')")
                sizes.append((elapsed, size / 2**20))
                time.sleep(0.5)
        if not all(map(cluster.leader, _GIANTS)):
            raise BenchError("a giant's vacuum ended too soon")
        ends = [report.logged_at or 0 for report in cluster.autovacuums("jobs")]
        moments = [started, *ends, max(started + seconds, *ends, 0)]
        return QueueTable(max(later - earlier for earlier, later in pairwise(moments)), sizes)

    settings = {**SCHEDULING, "autovacuum_naptime": 1, **_SLOW_BUDGET.for_autovacuum()}
    return run.side_by_side("a queue table", giants_and_jobs(seconds), settings, measure)


def _queue_table(run: Run) -> Iterator[Figure]:
    results = queue_beside_giants(run, run.scaled(300))
    for side, (result,) in results.items():
        run.timelines.append(Timeline(QUEUE_CHART, side.value, result.megabytes, "MB"))
    gap = Figure("longest time without a vacuum, s", [at_most(3)])
    yield results.figure(gap, lambda each: each.longest_gap)
    size = Figure("peak size with indexes, MB", [times_faster(10)], has_speedup=True)
    yield results.figure(size, lambda each: each.peak_megabytes)


def _held_table(run: Run) -> Dataset:
    return Dataset(f"held-{run.scale:g}", [*int_table("t", run.scaled(1_000_000), 2), "VACUUM t"])


def _held_snapshot(run: Run) -> Iterator[Figure]:
    # Whoever first reads a deleted row sets its hint bits. A vacuum that does pays for the page.
    for label, is_read in (("read since the delete", True), ("unread", False)):
        if run.wants(label):
            for figure in _futile_vacuums(run, label, is_read):
                yield replace(figure, label=f"{label}: {figure.label}")


def _futile_vacuums(run: Run, label: str, is_read: bool) -> Iterator[Figure]:
    def measure(cluster: Cluster) -> tuple[list[int], float]:
        holder = cluster.connect({})
        holder.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        cluster.sql.run("DELETE FROM t WHERE id % 2 = 1; SELECT pg_stat_force_next_flush()")
        if is_read:
            cluster.sql.run("SELECT count(t) FROM t")
        cluster.sql.run("CHECKPOINT")
        cluster.start_autovacuum("t")
        time.sleep(run.scaled(100))
        futile = cluster.autovacuums("t")
        holder.run("COMMIT")
        released = time.time()
        cleaning = wait_for(
            "a clean table", lambda: [each for each in cluster.autovacuums("t") if each.passes]
        )[0]
        waited = (cleaning.logged_at or 0) - cleaning.seconds - released
        return [each.cost for each in futile], waited

    settings = {**SCHEDULING, "autovacuum_naptime": 1}
    results = run.side_by_side(label, _held_table(run), settings, measure)
    yield results.figure(Figure("vacuums in 100 naptimes"), lambda each: len(each[0]))
    cost = Figure("their cost", [times_faster(10)], has_speedup=True)
    yield results.figure(cost, lambda each: sum(each[0]))
    repeats = Figure("their cost after the first", has_speedup=True)
    yield results.figure(repeats, lambda each: sum(each[0][1:]))
    waited = Figure("naptimes from the release until the cleaning starts", [at_most(1)])
    yield results.figure(waited, lambda each: each[1])


_PGBENCH = Dataset("pgbench-4", pgbench_tables(4))


def _healthy(run: Run) -> Iterator[Figure]:
    seconds = run.scaled(210)

    def measure(cluster: Cluster) -> tuple[int, float]:
        with pgbench(run.server, cluster) as transactions:
            time.sleep(seconds)
        vacuums = re.findall(r'automatic vacuum of table "postgres\.public\.', cluster.log())
        return len(vacuums), len(transactions) / seconds

    results = run.side_by_side("pgbench", _PGBENCH, SCHEDULING, measure)
    vacuums = Figure("vacuums", [Target("at most 5% more", low=1 / 1.05)], has_speedup=True)
    yield results.figure(vacuums, lambda each: each[0])
    rate = Figure("transactions a second", [Target("within 5%", high=1.05)], has_speedup=True)
    yield results.figure(rate, lambda each: each[1])


_PAGES_OF = {"t1": 2500, "t2": 2500, "t3": 2500, "long": 2500, "short": 750}
_FIVE_TABLES = Dataset(
    "five-wide", [line for name, pages in _PAGES_OF.items() for line in wide_table(name, pages)]
)


def _one_budget(run: Run) -> Iterator[Figure]:
    budget = Budget(180, 20)
    settings = {**SCHEDULING, **METERED, "autovacuum_naptime": 1, **budget.for_autovacuum()}
    with step("five vacuums"), run.cluster(_FIVE_TABLES, Side.PARVAC, settings) as cluster:
        meter = Meter(cluster, *_PAGES_OF)
        for table in _PAGES_OF:
            cluster.start_autovacuum(table)
            cluster.await_leader(table)
        trace = meter.watch(5)
        starters = cluster.sql.column("SELECT started_by FROM parvac.activity ORDER BY 1")
    if starters != 3 * ["autovacuum"] + 2 * ["scheduler"]:
        raise BenchError(f"not every worker was busy: {starters}")
    yield Figure("spend over budget", [between(0.98, 1.02)], parvac=[trace.rate() / budget.rate])


QUEUE_TABLE = Scenario(
    "queue-table",
    "A queue table while giants keep every autovacuum worker",
    _queue_table,
    lambda run: [giants_and_jobs(run.scaled(300))],
)
HELD_SNAPSHOT = Scenario(
    "held-snapshot",
    "A snapshot held over a large dirty table",
    _held_snapshot,
    lambda run: [_held_table(run)],
)
HEALTHY = Scenario("healthy", "pgbench at the defaults", _healthy, lambda _: [_PGBENCH])
ONE_BUDGET = Scenario(
    "one-budget",
    "Autovacuum's and the scheduler's workers together",
    _one_budget,
    lambda _: [_FIVE_TABLES],
)
