"""The boost, beside clients that come and go. Each case is against parvac at a boost of 1."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import cycle, islice
from operator import truediv
from statistics import fmean

from bench.harness.cluster import Cluster, Side
from bench.harness.datasets import Dataset, speed_table
from bench.harness.disk import NETWORK_VOLUME, disk_cluster, release_to_autovacuum
from bench.harness.pgbench import Transactions, percentile_99, pgbench, pgbench_tables
from bench.harness.progress import BenchError, step
from bench.harness.run import Run, Scenario
from bench.harness.vacuum_report import DEFAULT_BUDGET, Budget
from bench.report.figures import Figure, Target, Timeline, at_most, exactly
from bench.report.pages import PACE_CHART

_MOST = 20
_IN_MEMORY, _ON_DISK = "in memory", f"on disk, {NETWORK_VOLUME}"
# Fewer writers would wait for their commits on the slow disk, and leave the cores idle.
_READS, _WRITES = ("-S", "-c8"), ("-N", "-c32")
_POOLED_READS = ("-S", "-c150")
# For the runs that must outlast the full boost.
_LOW_BUDGET = Budget(40, 2)


def _dataset(run: Run) -> Dataset:
    table = speed_table(run.scaled(4_000_000))
    return Dataset(f"{table.name}-pgbench", [*table.statements, *pgbench_tables(run.scaled(10))])


@dataclass(frozen=True)
class _Sample:
    at: float
    boost: float
    spent: float
    fraction_done: float


class _Phase(list[_Sample]):
    @property
    def seconds(self) -> float:
        return self[-1].at - self[0].at

    @property
    def rate(self) -> float:
        return (self[-1].spent - self[0].spent) / self.seconds

    def seconds_to(self, boost: float) -> float:
        return next((each.at - self[0].at for each in self if each.boost == boost), float("inf"))

    def of(self, transactions: Transactions) -> list[float]:
        return transactions.between(self[0].at, self[-1].at)


@dataclass
class _Trial:
    """One autovacuum, watched in phases."""

    run: Run
    cluster: Cluster
    samples: _Phase = field(default_factory=_Phase)
    has_ended: bool = False

    def start(self) -> None:
        release_to_autovacuum(self.cluster, "t")
        self.cluster.await_leader("t")

    def watch(self, seconds: float = 600) -> _Phase:
        """For so long, or until the vacuum ends."""
        phase = _Phase()
        while not self.has_ended and (not phase or phase.seconds < seconds):
            rows = self.cluster.sql.rows(
                """SELECT boost, cost_spent, coalesce(fraction_done, 0)
                   FROM parvac.pace, parvac.activity WHERE relation = 'public.t'"""
            )
            phase += [_Sample(time.time(), *row) for row in rows]
            self.has_ended = not rows
            time.sleep(0.1)
        self.samples += phase
        return phase

    def watch_whole(self, seconds: float) -> _Phase:
        phase = self.watch(seconds)
        if self.has_ended:
            raise BenchError("the vacuum ended too soon; raise the scale")
        return phase


@contextmanager
def _trial(run: Run, place: str, label: str, budget: Budget, most: float) -> Iterator[_Trial]:
    settings = {
        **budget.for_autovacuum(),
        "parvac.autovacuum_max_boost": most,
        "max_connections": 200,
        "autovacuum": "on",
        # It takes only t.
        "autovacuum_vacuum_threshold": 2_000_000_000,
    }
    with step(f"{place}, {label}"), ExitStack() as stack:
        if place == _ON_DISK:
            cluster = stack.enter_context(disk_cluster(run, _dataset(run), Side.PARVAC, settings))
        else:
            cluster = stack.enter_context(run.cluster(_dataset(run), Side.PARVAC, settings))
            cluster.sql.prewarm()
        yield _Trial(run, cluster)


def _one(label: str, value: float, *targets: Target) -> Figure:
    return Figure(label, targets, parvac=[value])


def _no_load(run: Run, place: str) -> Iterator[Figure]:
    fixed = Budget(_LOW_BUDGET.limit * _MOST, _LOW_BUDGET.delay_ms)
    with _trial(run, place, f"no load, {fixed}", fixed, 1) as trial:
        trial.start()
        at_fixed_limit = trial.watch()
    with _trial(run, place, "no load", _LOW_BUDGET, _MOST) as trial:
        trial.start()
        boosted = trial.watch()
    ratio = boosted.seconds / at_fixed_limit.seconds
    yield _one("time over that at a limit 20 times as high", ratio, at_most(1.25))
    yield _one("seconds to the full boost", boosted.seconds_to(_MOST), at_most(5))


def _beside_light_load(run: Run, place: str, options: Sequence[str]) -> tuple[float, float, float]:
    """The vacuum's speed-up, and the 99th percentile without and with the boost."""
    phases: list[tuple[float, float]] = []
    per_second = 0
    # Two whole vacuums, since the clients feel the indexes more than the heap.
    for most in (1, _MOST):
        with _trial(run, place, f"light load, boost {most}", DEFAULT_BUDGET, most) as trial:
            with pgbench(run.server, trial.cluster, *options) as saturated:
                time.sleep(4)  # to connect, and to warm what the clients read
                warm_at = time.time()
                time.sleep(2)
            per_second = per_second or len(saturated.between(warm_at, warm_at + 2)) // 2 // 5
            with pgbench(run.server, trial.cluster, *options, f"-R{per_second}") as load:
                # The requests that fall due while it connects would all count as slow.
                time.sleep(2)
                trial.start()
                phase = trial.watch()
        phases.append((phase.rate, percentile_99(phase.of(load))))
    (plain_rate, before), (boosted_rate, after) = phases
    return boosted_rate / plain_rate, before, after


def _light_load(run: Run, place: str, options: Sequence[str]) -> Iterator[Figure]:
    rounds = (_beside_light_load(run, place, options) for _ in range(run.rounds))
    speed_ups, before, after = zip(*rounds)
    over_allowed = [ours / max(1.1 * base, base + 1) for base, ours in zip(before, after)]
    yield Figure("the vacuum's speed-up", [Target("at least 3", low=3)], parvac=speed_ups)
    yield Figure("99th percentile at a boost of 1, ms", parvac=before)
    yield Figure("99th percentile, ms", parvac=after)
    yield Figure("that, over 10% or 1 ms more", [at_most(1)], parvac=over_allowed)


def _beside_full_load(
    run: Run, place: str, options: Sequence[str], most: int
) -> tuple[float, float, float]:
    """The vacuum's rate, the clients' and the mean boost."""
    with _trial(run, place, f"pgbench {options[0]}, boost {most}", DEFAULT_BUDGET, most) as trial:
        with pgbench(run.server, trial.cluster, *options) as load:
            time.sleep(3)
            trial.start()
            # On the disk, long enough for writers to bring on a checkpoint, which stalls them.
            phase = trial.watch_whole(30 if place == _ON_DISK else 20)
    return phase.rate, len(phase.of(load)) / phase.seconds, fmean(each.boost for each in phase)


def _saturating(run: Run, place: str, options: Sequence[str]) -> Iterator[Figure]:
    results: dict[int, list[tuple[float, float, float]]] = {1: [], _MOST: []}
    # In both orders, since the machine's own speed drifts.
    for most in islice(cycle((1, _MOST, _MOST, 1)), 2 * run.rounds):
        results[most].append(_beside_full_load(run, place, options, most))
    speed_ups, served, boosts = (
        list(map(truediv, ours, base)) for base, ours in zip(zip(*results[1]), zip(*results[_MOST]))
    )
    yield Figure("mean boost", parvac=boosts)
    yield Figure("the vacuum's speed-up", [Target("never slower", low=0.99)], parvac=speed_ups)
    yield Figure("throughput", [Target("within 5%", low=0.95)], parvac=served)


def _arriving(run: Run, place: str) -> Iterator[Figure]:
    with _trial(run, place, "a load arrives", Budget(20, 2), _MOST) as trial:
        trial.start()
        trial.watch_whole(5)
        # The kernel would write the boosted vacuum's pages within 35 s.
        with pgbench(run.server, trial.cluster, *_WRITES) as load:
            loaded = trial.watch_whole(36 if place == _ON_DISK else 5)
        after = trial.watch(15)
    yield _one("seconds to a boost of 1", loaded.seconds_to(1), at_most(2))
    yield _one("seconds to the full boost after it", after.seconds_to(_MOST), at_most(15))
    if place == _ON_DISK:
        later = load.between(loaded[0].at + 2, loaded[-1].at)
        yield _one("longest transaction after the first 2 s, ms", max(later))


def _coming_and_going(run: Run, place: str) -> Iterator[Figure]:
    def measure(label: str, budget: Budget, most: int) -> tuple[_Phase, Transactions]:
        everything = Transactions()
        with _trial(run, place, f"coming and going, {label}", budget, most) as trial:
            trial.start()
            for is_loaded in cycle((True, False)):
                with ExitStack() as stack:
                    load = Transactions()
                    if is_loaded:
                        load = stack.enter_context(pgbench(run.server, trial.cluster, *_WRITES))
                    trial.watch(8)
                everything += load
                if trial.has_ended:
                    return trial.samples, everything
        raise AssertionError

    samples, load = measure("boosted", _LOW_BUDGET, _MOST)
    _plot(run, place, samples, load)
    ours = (samples.seconds, percentile_99(samples.of(load)))
    yield _one("boosted: the vacuum, s", ours[0])
    yield _one("boosted: 99th percentile, ms", ours[1])
    better = 0
    for times in (8, _MOST):
        samples, load = measure(f"{times}×", Budget(_LOW_BUDGET.limit * times, 2), 1)
        theirs = (samples.seconds, percentile_99(samples.of(load)))
        better += theirs[0] < ours[0] and theirs[1] < ours[1]
        yield _one(f"fixed at {times}×: the vacuum, s", theirs[0])
        yield _one(f"fixed at {times}×: 99th percentile, ms", theirs[1])
    yield _one("fixed limits that are better at both", better, exactly(0))


def _plot(run: Run, place: str, samples: _Phase, load: Transactions) -> None:
    if place != _ON_DISK:
        return
    start = samples[0].at
    seconds = [load.between(start + at, start + at + 1) for at in range(int(samples.seconds))]
    curves = {
        "boost": [(each.at - start, each.boost) for each in samples],
        "99th percentile, ms": [
            (at + 0.5, percentile_99(each) if len(each) >= 100 else 0)
            for at, each in enumerate(seconds)
        ],
        "vacuum done, %": [(each.at - start, 100 * each.fraction_done) for each in samples],
    }
    for unit, points in curves.items():
        run.timelines.append(Timeline(PACE_CHART, Side.PARVAC.value, points, unit))


def _measure(run: Run) -> Iterator[Figure]:
    for place in (_IN_MEMORY, _ON_DISK):
        cases = {
            "no load": _no_load(run, place),
            "light load": _light_load(run, place, _READS),
            "light load of 150 sessions": _light_load(run, place, _POOLED_READS),
            "saturating reads": _saturating(run, place, _READS),
            "saturating writes": _saturating(run, place, _WRITES),
            "a load arrives": _arriving(run, place),
            "coming and going": _coming_and_going(run, place),
        }
        for name, figures in cases.items():
            if run.wants(label := f"{place}, {name}"):
                for figure in figures:
                    yield Figure(f"{label}: {figure.label}", figure.targets, parvac=figure.parvac)


BOOST = Scenario(
    "boost", f"A boost of up to {_MOST}", _measure, lambda run: [_dataset(run)], on_disk=True
)
