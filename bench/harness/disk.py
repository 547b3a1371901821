"""A real autovacuum on the machine's disk, by a server at its defaults."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.harness.cluster import Cluster, Contender, running
from bench.harness.datasets import Dataset
from bench.harness.disk_copy import PAGE_SIZE, cache_tables, disk_copy, evict, evict_all
from bench.harness.latency import latency_environment
from bench.harness.progress import BenchError, wait_for
from bench.harness.run import Run
from bench.harness.session import Settings
from bench.harness.vacuum_report import VacuumReport

_SEGMENT_SIZE = 2**30
_POLL_INTERVAL = 0.025


@dataclass(frozen=True)
class Disk:
    latency_ms: float
    cold: bool = True

    def __str__(self) -> str:
        added = f"{self.latency_ms:g} ms added" if self.latency_ms else "no latency added"
        return f"{'cold' if self.cold else 'in the page cache'}, {added}"


NETWORK_VOLUME = Disk(latency_ms=1)


@contextmanager
def disk_cluster(
    run: Run, dataset: Dataset, side: Contender, settings: Settings, disk: Disk = NETWORK_VOLUME
) -> Iterator[Cluster]:
    """A server with fsync on and empty buffers, on a fresh copy of the data set."""
    environment = latency_environment(run.server, run.cache, disk.latency_ms)
    with disk_copy(dataset.build(run.server, run.cache), run.cache) as data:
        if disk.cold:
            evict_all(data)
        else:
            cache_tables(data)
        # The launcher's first nap passes while the run is set up.
        with running(
            run.server,
            data,
            side,
            {"autovacuum": "on", **settings},
            base={},
            environment=environment,
            baseline=run.baseline,
        ) as cluster:
            # Else the closing checkpoint would write what CREATE EXTENSION has changed.
            cluster.sql.run("CHECKPOINT")
            yield cluster


def release_to_autovacuum(cluster: Cluster, table: str) -> None:
    cluster.sql.run(
        f"ALTER TABLE {table} SET (autovacuum_enabled = on, autovacuum_vacuum_threshold = 0)"
    )


def _evict_behind_scan(cluster: Cluster, table: str, heap: Path) -> None:
    """Each time from the first page on, since one that was dirty has stayed."""
    pages = cluster.sql.value(
        """SELECT heap_blks_scanned FROM pg_stat_progress_vacuum
           WHERE relid = %s::regclass AND phase IN ('scanning heap', 'vacuuming indexes')""",
        table,
    )
    scanned = PAGE_SIZE * (pages or 0)
    for number, start in enumerate(range(0, scanned, _SEGMENT_SIZE)):
        evict(heap.with_suffix(f".{number}") if number else heap, scanned - start)


def autovacuum(cluster: Cluster, table: str, disk: Disk = NETWORK_VOLUME) -> VacuumReport:
    """A cold heap leaves the page cache behind the scan, as one larger than memory would."""
    heap = cluster.data / cluster.sql.value("SELECT pg_relation_filepath(%s)", table)

    def finished() -> list[VacuumReport]:
        if disk.cold:
            _evict_behind_scan(cluster, table, heap)
        return cluster.autovacuums(table)

    release_to_autovacuum(cluster, table)
    report = wait_for(f"autovacuum of {table}", finished, 600, _POLL_INTERVAL)[0]
    if not report.passes or not report.seconds:
        raise BenchError(f"{table} is too small, or has too few dead rows; raise the scale")
    return report


def checkpoint_seconds(cluster: Cluster) -> float:
    started = time.monotonic()
    cluster.sql.run("CHECKPOINT")
    return time.monotonic() - started


def bytes_read(cluster: Cluster) -> int:
    """What the disk has read for the server's processes, with read-ahead and advice."""

    def of(pid: int | str) -> int:
        return int(Path(f"/proc/{pid}/io").read_text().split("read_bytes:")[1].split()[0])

    # A process that ends leaves its count to the postmaster, so count while none does.
    children = Path(f"/proc/{cluster.pid}/task/{cluster.pid}/children")
    while True:
        pids = children.read_text().split()
        try:
            total = of(cluster.pid) + sum(map(of, pids))
        except (FileNotFoundError, ProcessLookupError):
            continue
        if children.read_text().split() == pids:
            return total
