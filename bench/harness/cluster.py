"""A running server on a private Unix socket, stock or with parvac."""

import os
import signal
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import Enum
from pathlib import Path

import psycopg2

from bench.harness.baseline import Baseline
from bench.harness.progress import BenchError, wait_for
from bench.harness.server import Server
from bench.harness.session import PORT, SUPERUSER, Session, Settings
from bench.harness.vacuum_report import VacuumReport, parse_reports


class Side(str, Enum):
    STOCK = "stock"
    PARVAC = "parvac"


class Earlier(str, Enum):
    """The third side, which only a run with --baseline has."""

    BASELINE = "baseline"


Contender = Side | Earlier

# For a vacuum in memory.
BASE_SETTINGS: Settings = {
    "shared_buffers": "2GB",
    "maintenance_work_mem": "256MB",
    "max_worker_processes": 32,
    "max_parallel_workers": 24,
    "fsync": "off",
    "parvac.scheduler_workers": 0,
    # No checkpoint during a run.
    "max_wal_size": "64GB",
    "checkpoint_timeout": "1d",
}

# The defaults of autovacuum and of the scheduler, in place of those above and below.
SCHEDULING: Settings = {
    "shared_buffers": "256MB",
    "max_worker_processes": 8,
    "max_parallel_workers": 8,
    "parvac.scheduler_workers": 2,
    "autovacuum": "on",
    "autovacuum_naptime": "1min",
    "autovacuum_vacuum_threshold": 50,
    "autovacuum_vacuum_scale_factor": 0.2,
    "autovacuum_vacuum_insert_threshold": 1000,
    "autovacuum_analyze_threshold": 50,
}

_HARNESS_SETTINGS: Settings = {
    "listen_addresses": "",
    "port": PORT,
    # Autovacuum takes just the tables that a scenario names, and at once.
    "autovacuum": "off",
    "autovacuum_naptime": 1,
    "autovacuum_vacuum_threshold": 300,
    "autovacuum_vacuum_scale_factor": 0,
    "autovacuum_vacuum_insert_threshold": -1,
    "autovacuum_analyze_threshold": 2_000_000_000,
    "log_autovacuum_min_duration": 0,
    "log_line_prefix": "%n ",
}


class Cluster:
    def __init__(self, side: Contender, pid: int, data: Path, home: Path) -> None:
        self.side = side
        self.pid = pid
        self.data = data
        self.home = home
        self.sql = Session(home)
        self._log_position = 0
        self._unparsed = ""
        self._autovacuums: list[VacuumReport] = []

    @property
    def has_parvac(self) -> bool:
        return self.side is not Side.STOCK

    @property
    def client_arguments(self) -> list[str]:
        return ["-h", str(self.home), "-p", str(PORT), "-U", SUPERUSER, "postgres"]

    def connect(self, settings: Settings) -> Session:
        session = Session(self.home)
        session.set(settings)
        return session

    def reload(self, settings: Settings) -> None:
        for name, value in settings.items():
            self.sql.run(f"ALTER SYSTEM SET {name} = %s", str(value))
        self.sql.run("SELECT pg_reload_conf()")

    def start_autovacuum(self, *tables: str) -> None:
        for table in tables:
            self.sql.run(f"ALTER TABLE {table} SET (autovacuum_enabled = on)")
        self.reload({"autovacuum": "on"})

    def log(self, position: int = 0) -> str:
        with (self.home / "log").open(encoding="latin-1") as file:
            file.seek(position)
            return file.read()

    def autovacuums(self, prefix: str) -> list[VacuumReport]:
        """The finished autovacuums of the tables whose names start so."""
        text = self.log(self._log_position)
        self._log_position += len(text)
        reports, self._unparsed = parse_reports(self._unparsed + text)
        self._autovacuums += reports
        return [report for report in self._autovacuums if report.table.startswith(prefix)]

    def await_autovacuums(self, prefix: str, count: int = 1) -> list[VacuumReport]:
        wait_for(
            f"autovacuum of {prefix}",
            lambda: len(self.autovacuums(prefix)) >= count,
            timeout=3600,
            interval=0.1,
        )
        return self.autovacuums(prefix)[:count]

    def leader(self, table: str, phase: str = "%") -> int | None:
        """The process that is vacuuming the table, if it is in such a phase."""
        pid: int | None = self.sql.value(
            """SELECT pid FROM pg_stat_progress_vacuum
               WHERE relid = %s::regclass AND phase LIKE %s""",
            table,
            phase,
        )
        return pid

    def await_leader(self, table: str, phase: str = "%") -> int:
        return wait_for(f"a vacuum of {table}", lambda: self.leader(table, phase), interval=0.005)

    def workers(self, leader: int, wait_event: str = "%") -> list[int]:
        return self.sql.column(
            """SELECT pid FROM pg_stat_activity
               WHERE leader_pid = %s AND coalesce(wait_event, '') LIKE %s""",
            leader,
            wait_event,
        )

    def wait_event(self, pid: int) -> str | None:
        event: str | None = self.sql.value(
            "SELECT wait_event FROM pg_stat_activity WHERE pid = %s", pid
        )
        return event


def _activate_parvac(cluster: Cluster, baseline: Baseline | None) -> None:
    cluster.sql.run(baseline.install_script() if baseline else "CREATE EXTENSION parvac")
    wait_for(
        "every row of parvac.status to be active",
        lambda: all(cluster.sql.column("SELECT active FROM parvac.status")),
        timeout=10,
    )


@contextmanager
def running(
    server: Server,
    data: Path,
    side: Contender,
    settings: Settings,
    stop: int = signal.SIGQUIT,
    base: Settings = BASE_SETTINGS,
    environment: Mapping[str, str] | None = None,
    baseline: Baseline | None = None,
) -> Iterator[Cluster]:
    earlier = baseline if side is Earlier.BASELINE else None
    with server.scratch() as home:
        complete = {**_HARNESS_SETTINGS, **base, **settings, "unix_socket_directories": str(home)}
        if side is not Side.STOCK:
            complete["shared_preload_libraries"] = "parvac"
        if earlier:
            complete.update(earlier.settings)
        quoted = {name: str(value).replace("'", "''") for name, value in complete.items()}
        (data / "postgresql.conf").write_text(
            "".join(f"{name} = '{value}'\n" for name, value in quoted.items())
        )

        def connect() -> Cluster | None:
            if postmaster.poll() is not None:
                raise BenchError(f"the server did not start:\n{(home / 'log').read_text()}")
            try:
                return Cluster(side, postmaster.pid, data, home)
            except psycopg2.OperationalError:
                return None

        with (home / "log").open("w") as log, subprocess.Popen(
            server.command("postgres", "-D", data),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd="/",
            env={**os.environ, **(environment or {})},
            start_new_session=True,
        ) as postmaster:
            try:
                cluster = wait_for("the server to start", connect)
                if cluster.has_parvac:
                    _activate_parvac(cluster, earlier)
                yield cluster
            finally:
                postmaster.send_signal(stop)
