"""The limits on the WAL that vacuums write, and on the lag that it causes."""

import os
import signal
import threading
import time
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager

from bench.harness.cluster import Cluster, Side, running
from bench.harness.datasets import Dataset, int_table, speed_table
from bench.harness.progress import BenchError, step
from bench.harness.run import Run, Scenario
from bench.harness.session import PORT, SUPERUSER, BackgroundVacuum
from bench.harness.vacuum_report import UNTHROTTLED
from bench.report.figures import Figure, at_most, between

_TABLES = ("automatic", "manual", "parallel")
_THREE_TABLES = Dataset("three", [line for name in _TABLES for line in int_table(name, 700_000, 3)])
_MEGABYTES_A_SECOND = 10


def _position(cluster: Cluster, function: str) -> int:
    return int(cluster.sql.value(f"SELECT {function}() - '0/0'"))


def _wal_rate(run: Run) -> Iterator[Figure]:
    settings = {**UNTHROTTLED.for_autovacuum(), "parvac.max_wal_rate": f"{_MEGABYTES_A_SECOND}MB"}
    with step("three vacuums"), run.cluster(_THREE_TABLES, Side.PARVAC, settings) as cluster:
        cluster.start_autovacuum("automatic")
        cluster.await_leader("automatic")
        BackgroundVacuum(cluster.connect({}), "manual", "PARALLEL 0")
        BackgroundVacuum(cluster.connect({}), "parallel", "PARALLEL 2")
        cluster.await_leader("parallel", "vacuuming indexes")
        before, started = _position(cluster, "pg_current_wal_insert_lsn"), time.monotonic()
        time.sleep(10)
        written = _position(cluster, "pg_current_wal_insert_lsn") - before
        rate = written / (time.monotonic() - started) / 2**20
        if not cluster.sql.value("SELECT count(*) FROM parvac.activity"):
            raise BenchError("the vacuums ended while they were being measured")
    over_limit = rate / _MEGABYTES_A_SECOND
    yield Figure("WAL in 10 s over the limit", [between(0.97, 1.03)], parvac=[over_limit])


@contextmanager
def _slow_standby(run: Run, primary: Cluster) -> Iterator[Cluster]:
    """Its replay runs for a millisecond in every twenty."""
    with run.server.scratch(primary.data.parent) as scratch:
        source = ["-h", str(primary.home), "-p", str(PORT), "-U", SUPERUSER]
        run.server.run("pg_basebackup", *source, "-R", "-N", "-cfast", "-D", scratch / "data")
        with running(run.server, scratch / "data", Side.STOCK, {}) as standby:
            pid = standby.sql.value("SELECT pid FROM pg_stat_activity WHERE backend_type='startup'")
            done = threading.Event()

            def hold_back() -> None:
                while not done.is_set():
                    os.kill(pid, signal.SIGSTOP)
                    time.sleep(0.019)
                    os.kill(pid, signal.SIGCONT)
                    time.sleep(0.001)

            thread = threading.Thread(target=hold_back)
            thread.start()
            try:
                yield standby
            finally:
                done.set()
                thread.join()


def _lagging_table(run: Run) -> Dataset:
    return speed_table(run.scaled(2_000_000))


def _replica_lag(run: Run) -> Iterator[Figure]:
    def measure(primary: Cluster) -> tuple[float, float]:
        times, positions, longest = [], [], 0.0
        with _slow_standby(run, primary) as standby:
            vacuum = BackgroundVacuum(primary.connect({}), "t", "PARALLEL 0")
            while True:
                is_over = not vacuum.is_alive()
                times.append(time.monotonic())
                positions.append(_position(primary, "pg_current_wal_flush_lsn"))
                passed = bisect_right(positions, _position(standby, "pg_last_wal_replay_lsn"))
                if passed < len(times):
                    longest = max(longest, time.monotonic() - times[passed])
                elif is_over:
                    return longest, vacuum.result().seconds
                time.sleep(0.05)

    settings = {"parvac.max_replica_lag": "2s"}
    results = run.compare("a slow standby", _lagging_table(run), settings, measure, run.slow_rounds)
    yield results.figure(Figure("greatest lag, s", [at_most(4)]), lambda each: each[0])
    yield results.figure(Figure("the vacuum, s"), lambda each: each[1])


WAL_RATE = Scenario(
    "wal-rate", "Three vacuums under parvac.max_wal_rate", _wal_rate, lambda _: [_THREE_TABLES]
)
REPLICA_LAG = Scenario(
    "replica-lag",
    "An unthrottled vacuum, a slow standby, and parvac.max_replica_lag = '2s'",
    _replica_lag,
    lambda run: [_lagging_table(run)],
)
