"""Unthrottled vacuums of the speed table."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import median

from bench.harness.cluster import Cluster, Contender, Earlier, Side
from bench.harness.datasets import Dataset, speed_table
from bench.harness.prediction import IndexTimes
from bench.harness.run import Comparison, Run, Scenario
from bench.harness.session import BackgroundVacuum, Vacuumed
from bench.report.figures import Figure, Target, at_most, times_faster
from bench.report.pages import SPEED_CHART

ROWS = 5_000_000
# Each run of the baseline is next to parvac's.
_VARIANTS: list[tuple[Contender, int]] = [
    (Side.STOCK, 0),
    (Side.PARVAC, 1),
    (Earlier.BASELINE, 1),
    (Side.STOCK, 1),
    (Side.PARVAC, 0),
    (Earlier.BASELINE, 0),
    (Side.STOCK, 7),
]
_NEAR_BASELINE = Target("within 10% of the baseline", low=1 / 1.1, over_baseline=True)
_SETTINGS = {"max_parallel_maintenance_workers": 7}


def full_table(run: Run) -> Dataset:
    return speed_table(run.scaled(ROWS))


def tenth_table(run: Run) -> Dataset:
    return speed_table(run.scaled(ROWS // 10))


def fifth_table(run: Run) -> Dataset:
    return speed_table(run.scaled(ROWS // 5))


def _targets(major: int) -> tuple[list[Target], list[Target]]:
    """Over stock's serial vacuum, and over its best parallel one."""
    if major <= 16:
        return (
            [times_faster(7), times_faster(12, "goal ")],
            [times_faster(2, "least "), times_faster(3.5), times_faster(6, "goal ")],
        )
    return (
        [times_faster(1.9), times_faster(3, "goal ")],
        [times_faster(1, "least "), times_faster(1.4), times_faster(2, "goal ")],
    )


def _against_stock(run: Run, results: dict[int, Comparison[Vacuumed]]) -> Iterator[Figure]:
    def seconds(side: Side, workers: int) -> list[float]:
        return [each.seconds for each in results[workers][side]]

    parallel = [runs for workers in (1, 7) if (runs := seconds(Side.STOCK, workers))]
    rivals = {
        "stock serial": seconds(Side.STOCK, 0),
        "stock's best": min(parallel, key=median) if parallel else [],
    }
    two_processes = seconds(Side.PARVAC, 1)
    for (name, stock), targets in zip(rivals.items(), _targets(run.server.major)):
        if stock and two_processes:
            yield Figure(f"one worker against {name}, s", targets, stock, two_processes, True)


def _speed(run: Run) -> Iterator[Figure]:
    results: dict[int, Comparison[Vacuumed]] = {count: Comparison() for count in (0, 1, 7)}
    times: dict[int, list[IndexTimes]] = {0: [], 1: []}
    variants = [
        (side, workers)
        for side, workers in _VARIANTS
        if side in run.sides and run.wants(f"PARALLEL {workers}")
    ]
    for side, workers in run.alternate(
        "speed table", variants, run.rounds, lambda each: f"{each[0].value}, PARALLEL {each[1]}"
    ):
        with run.cluster(full_table(run), side, _SETTINGS) as cluster:
            option = f"PARALLEL {workers}"
            vacuumed = cluster.sql.vacuum("t", option)
            run.record(results[workers], option, side, vacuumed)
            if side is Side.PARVAC:
                times[workers].append(IndexTimes.of(cluster, vacuumed))

    for workers, comparison in results.items():
        label = f"PARALLEL {workers}, s"
        figure = Figure(label, [_NEAR_BASELINE], has_speedup=True, chart=SPEED_CHART)
        yield comparison.figure(figure, lambda each: each.seconds)
    yield from _against_stock(run, results)

    serial = [each.seconds for each in results[0][Side.STOCK]]
    if not (serial and all(times.values())):
        return
    index_times = [IndexTimes(alone.indexes, pair.rest) for alone, pair in zip(times[0], times[1])]
    for workers in (1, 4, 8, 16):
        predicted = [each.predict(workers) for each in index_times]
        label = f"*predicted:* PARALLEL {workers} against stock serial, s"
        yield Figure(label, (), serial, predicted, True)


@dataclass
class _Growth:
    times: Comparison[Vacuumed] = field(default_factory=Comparison)
    memory: Comparison[float] = field(default_factory=Comparison)


def _memory_in_use(cluster: Cluster, pid: int) -> int:
    """The process's private bytes, and all dynamic shared memory."""
    status = Path(f"/proc/{pid}/status").read_text()
    total = 1024 * int(status.split("RssAnon:")[1].split()[0])
    for segment in (cluster.data / "pg_dynshmem").iterdir():
        try:
            total += segment.stat().st_size
        except FileNotFoundError:
            pass
    return total


def _peak_megabytes(cluster: Cluster) -> float:
    # Serial, so that one process holds it all; and not timed, since watching takes a core.
    session = cluster.connect({})
    peak = idle = _memory_in_use(cluster, session.pid)
    vacuum = BackgroundVacuum(session, "t", "PARALLEL 0")
    while vacuum.is_alive():
        peak = max(peak, _memory_in_use(cluster, session.pid))
        time.sleep(0.002)
    vacuum.result()
    return (peak - idle) / 2**20


def _scaling(run: Run) -> Iterator[Figure]:
    small, large = _Growth(), _Growth()
    in_files = {"dynamic_shared_memory_type": "mmap"}
    for name, dataset, growth in (
        ("a tenth of the rows", tenth_table(run), small),
        ("all rows", full_table(run), large),
    ):
        growth.times = run.compare(
            name, dataset, {}, lambda cluster: cluster.sql.vacuum("t", "PARALLEL 1"), run.rounds
        )
        growth.memory = run.compare(f"{name}, memory", dataset, in_files, _peak_megabytes, 1)
        yield growth.times.figure(Figure(f"{name}: s"), lambda each: each.seconds)
        yield growth.times.figure(Figure(f"{name}: cost units"), lambda each: each.cost)
        yield growth.memory.figure(Figure(f"{name}: peak MB"), float)

    def over_work(of_memory: bool, side: Side) -> list[float]:
        def per_unit(growth: _Growth) -> float:
            times = growth.times[side]
            values = growth.memory[side] if of_memory else [each.seconds for each in times]
            return median(values) / median(each.cost for each in times)

        measured = all(each.times[side] and each.memory[side] for each in (small, large))
        return [per_unit(large) / per_unit(small)] if measured else []

    for name, of_memory in (("time", False), ("memory", True)):
        runs = map(partial(over_work, of_memory), Side)
        yield Figure(f"growth of {name} over growth of cost", [at_most(1)]).with_runs(*runs)


SPEED = Scenario("speed", "The speed table, unthrottled", _speed, lambda run: [full_table(run)])
SCALING = Scenario(
    "scaling", "Ten times the rows", _scaling, lambda run: [tenth_table(run), full_table(run)]
)
