"""What a scenario works with: fresh clusters, in alternation."""

import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from bench.harness.baseline import Baseline
from bench.harness.cluster import Cluster, Contender, Earlier, Side, running
from bench.harness.datasets import Dataset
from bench.harness.disk_copy import evict_all
from bench.harness.progress import step
from bench.harness.server import Server, output_of
from bench.harness.session import Settings, Vacuumed
from bench.harness.vacuum_report import VacuumReport
from bench.harness.wal import provide_wal, wal_size
from bench.report.figures import Figure, Timeline

T = TypeVar("T")
_TMPFS = Path("/dev/shm")


@dataclass
class Run:
    server: Server
    cache: Path
    folder: Path
    scale: float = 1
    rounds: int = 3
    slow_rounds: int = 1
    storage: str = "tmpfs"
    sides: Sequence[Contender] = tuple(Side)
    baseline: Baseline | None = None
    # A regular expression that picks cases by their labels.
    only: str = ""
    # Of the scenario in progress.
    timelines: list[Timeline] = field(default_factory=list)
    raw: list[dict[str, object]] = field(default_factory=list)

    def scaled(self, rows: int) -> int:
        return max(1, round(rows * self.scale))

    def wants(self, label: str) -> bool:
        return bool(re.search(self.only, label))

    @contextmanager
    def cluster(
        self, dataset: Dataset, side: Contender, settings: Settings, cold_disk: bool = False
    ) -> Iterator[Cluster]:
        """A server with empty buffers, on a fresh copy of the data set."""
        original = dataset.build(self.server, self.cache)
        room = 3 * wal_size(original)
        if not _TMPFS.is_dir() or shutil.disk_usage(_TMPFS).free < room:
            self.storage = "disk"
        parent = self.cache if cold_disk or self.storage == "disk" else _TMPFS
        with self.server.scratch(parent) as scratch:
            data = scratch / "data"
            output_of("cp", "-a", original, data)
            provide_wal(data)
            if cold_disk:
                evict_all(data)
                settings = {**settings, "fsync": "on"}
            with running(self.server, data, side, settings, baseline=self.baseline) as cluster:
                yield cluster

    def alternate(
        self, label: str, variants: Sequence[T], rounds: int, name: Callable[[T], str]
    ) -> Iterator[T]:
        """Each variant once a round, backwards in every other round to cancel any drift."""
        for number in range(rounds):
            which = f", round {number + 1} of {rounds}" if rounds > 1 else ""
            for variant in reversed(variants) if number % 2 else variants:
                with step(f"{label}{which}: {name(variant)}"):
                    yield variant

    def alternate_sides(self, label: str, rounds: int) -> Iterator[Contender]:
        """The chosen sides of a case, or none if the case is not chosen."""
        sides = self.sides if self.wants(label) else ()
        return self.alternate(label, sides, rounds, lambda side: str(side.value))

    def compare(
        self,
        label: str,
        dataset: Dataset,
        settings: Settings,
        measure: Callable[[Cluster], T],
        rounds: int,
        cold_disk: bool = False,
    ) -> "Comparison[T]":
        """Measures the sides in alternation."""
        if self.wants(label):
            dataset.build(self.server, self.cache)
        results: Comparison[T] = Comparison()
        for side in self.alternate_sides(label, rounds):
            with self.cluster(dataset, side, settings, cold_disk) as cluster:
                self.record(results, label, side, measure(cluster))
        return results

    def side_by_side(
        self, label: str, dataset: Dataset, settings: Settings, measure: Callable[[Cluster], T]
    ) -> "Comparison[T]":
        """Measures the sides at once, for a long case that is timed by the clock, not the cores."""
        dataset.build(self.server, self.cache)
        with step(label), ThreadPoolExecutor() as threads, ExitStack() as stack:
            sides = self.sides if self.wants(label) else ()
            clusters = [stack.enter_context(self.cluster(dataset, s, settings)) for s in sides]
            results = list(threads.map(measure, clusters))
        return Comparison({side: [result] for side, result in zip(sides, results)})

    def record(self, results: "Comparison[T]", label: str, side: Contender, result: T) -> None:
        results.setdefault(side, []).append(result)
        report = getattr(result, "report", result)
        if isinstance(report, (Vacuumed, VacuumReport)):
            self.raw.append({"label": label, "side": side.value, **asdict(report)})


class Comparison(dict[Contender, list[T]]):
    """The results of each side's rounds."""

    def __missing__(self, _side: Contender) -> list[T]:
        return []

    def figure(self, template: Figure, value: Callable[[T], float | None]) -> Figure:
        def values(side: Contender) -> list[float]:
            return [each for each in map(value, self[side]) if each is not None]

        figure = template.with_runs(values(Side.STOCK), values(Side.PARVAC))
        return replace(figure, baseline=values(Earlier.BASELINE))


@dataclass(frozen=True)
class Scenario:
    name: str
    title: str
    measure: Callable[[Run], Iterator[Figure]]
    datasets: Callable[[Run], Sequence[Dataset]]
    # Its data sets each keep a copy on the disk.
    on_disk: bool = False
