"""What keeping the queue costs, and how well it foretells the failsafe."""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench.harness.cluster import Cluster, Side
from bench.harness.datasets import Dataset, in_database
from bench.harness.pgbench import pgbench
from bench.harness.progress import BenchError, step, wait_for
from bench.harness.run import Run, Scenario
from bench.report.figures import Figure, Target, at_most, between, exactly

_EMPTY = Dataset("empty", [])

_TABLES_EACH = 1000
# Of each database's tables. Autovacuum is off for them, so they stay in the queue.
_DUE_EACH = 10
_GROWTH = 10


def _for_tables(database: str, count: int, statement: str) -> str:
    return in_database(
        database,
        f"""$do$ DO $$ BEGIN FOR i IN 1..{count} LOOP
            EXECUTE format('{statement}', 'customer_orders_' || i); END LOOP; END $$ $do$""",
    )


def _tenants(databases: int) -> Dataset:
    names = [f"tenant{number}" for number in range(databases)]
    statements = [
        "CREATE EXTENSION dblink",
        f"CREATE DATABASE {names[0]}",
        _for_tables(names[0], _TABLES_EACH, "CREATE TABLE %I (id int)"),
        _for_tables(names[0], _DUE_EACH, "ALTER TABLE %I SET (autovacuum_enabled = off)"),
        *(f"CREATE DATABASE {name} TEMPLATE {names[0]} STRATEGY FILE_COPY" for name in names[1:]),
    ]
    dead_rows = "INSERT INTO %1$I SELECT generate_series(1, 400); DELETE FROM %1$I"
    for name in names:
        # A copy has no statistics, so each table is read to give it its entry.
        statements.append(_for_tables(name, _TABLES_EACH, "SELECT FROM %I"))
        statements.append(_for_tables(name, _DUE_EACH, dead_rows))
    return Dataset(f"tenants-{databases}", statements)


def _database_counts(run: Run) -> tuple[int, int]:
    return run.scaled(10), run.scaled(10) * _GROWTH


class _Supervisor:
    def __init__(self, cluster: Cluster) -> None:
        query = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'parvac supervisor'"
        pid = wait_for("the supervisor", lambda: cluster.sql.column(query))[0]
        self._proc = Path(f"/proc/{pid}")

    def cpu_seconds(self) -> float:
        return int((self._proc / "schedstat").read_text().split()[0]) / 1e9

    def private_bytes(self) -> int:
        return 1024 * int(re.findall(r"RssAnon:\s*(\d+)", (self._proc / "status").read_text())[0])

    def segments(self) -> dict[Path, int]:
        names = re.findall(r"/dev/shm/PostgreSQL\.\d+$", (self._proc / "maps").read_text(), re.M)
        return {Path(name): Path(name).stat().st_size for name in names}


@dataclass(frozen=True)
class _Footprint:
    tables: int
    filling_seconds: float
    cpu_percent: float
    censuses: int
    memory: int
    select_ms: list[float]


def _switch(cluster: Cluster, value: str, rows: int) -> None:
    cluster.reload({"parvac.enabled": value})
    count = "SELECT count(*) FROM parvac.queue WHERE relation ~ 'customer_orders'"
    wait_for(f"{rows} rows in the queue", lambda: cluster.sql.column(count) == [rows], 60, 0.05)


def _select_ms(cluster: Cluster) -> float:
    started = time.monotonic()
    cluster.sql.rows("SELECT * FROM parvac.queue")
    return 1000 * (time.monotonic() - started)


def _give_up_memory(cluster: Cluster, supervisor: _Supervisor) -> int:
    """All that the supervisor has of its own, and the queue's shared memory. Ends the queue."""
    fixed: int = cluster.sql.value(
        """SELECT sum(allocated_size)::int FROM pg_shmem_allocations
           WHERE name IN ('parvac queue', 'parvac census', 'parvac health')"""
    )
    private, segments = supervisor.private_bytes(), supervisor.segments()
    _switch(cluster, "off", 0)
    # The segments that outlast the queue are the server's.
    return fixed + private + sum(size for path, size in segments.items() if not path.exists())


def _footprint(run: Run, databases: int) -> _Footprint:
    naptime = min(60, max(3, run.scaled(60)))
    settings = {
        "shared_buffers": "128MB",
        "autovacuum": "on",
        "autovacuum_naptime": naptime,
        "log_min_messages": "debug1",
        "parvac.scheduler_workers": 2,
    }
    label = f"{databases} idle databases"
    with step(label), run.cluster(_tenants(databases), Side.PARVAC, settings) as cluster:
        supervisor = _Supervisor(cluster)
        # Else the catalog changes of CREATE EXTENSION would be reported 10 s later, and seen then.
        cluster.sql.run("SELECT pg_stat_force_next_flush()")
        _switch(cluster, "off", 0)
        started = time.monotonic()
        _switch(cluster, "on", databases * _DUE_EACH)
        filling_seconds = time.monotonic() - started
        time.sleep(2)

        # In one naptime, autovacuum visits every database.
        log_position, cpu_before = len(cluster.log()), supervisor.cpu_seconds()
        time.sleep(naptime)
        cpu_percent = 100 * (supervisor.cpu_seconds() - cpu_before) / naptime
        census = 'starting background worker process "parvac census"'
        if census not in cluster.log():
            raise BenchError("the log does not show the censuses")
        censuses = cluster.log(log_position).count(census)
        select_ms = [_select_ms(cluster) for _ in range(100)]
        memory = _give_up_memory(cluster, supervisor)
    tables = databases * _TABLES_EACH
    return _Footprint(tables, filling_seconds, cpu_percent, censuses, memory, select_ms)


def _many_tables(run: Run) -> Iterator[Figure]:
    few, many = (_footprint(run, databases) for databases in _database_counts(run))
    for each in (few, many):
        size = f"{each.tables:,} tables"
        yield Figure(f"{size}: supervisor, % of a core", [at_most(1)], parvac=[each.cpu_percent])
        yield Figure(f"{size}: censuses meanwhile", [exactly(0)], parvac=[each.censuses])
        yield Figure(f"{size}: memory, MB", parvac=[each.memory / 2**20])
        yield Figure(f"{size}: SELECT from the queue, ms", [at_most(100)], parvac=each.select_ms)
        yield Figure(f"{size}: filling the queue, s", parvac=[each.filling_seconds])
    yield Figure(
        f"{many.tables:,} tables: bytes a table", [at_most(512)], parvac=[many.memory / many.tables]
    )
    for label, ratio in {
        "CPU": many.cpu_percent / few.cpu_percent,
        "memory": many.memory / few.memory,
        "SELECT": median(many.select_ms) / median(few.select_ms),
    }.items():
        growth = f"{_GROWTH}× the tables: growth of {label}"
        yield Figure(growth, [at_most(_GROWTH)], parvac=[ratio])


def _throughput(run: Run) -> Iterator[Figure]:
    def measure(cluster: Cluster) -> float:
        run.server.run("pgbench", "-iq", "-s4", *cluster.client_arguments)
        options = ["-n", "-c2", "-Mprepared", f"-T{run.scaled(6)}"]
        output = run.server.run("pgbench", *options, *cluster.client_arguments)
        return float(re.findall(r"tps = ([\d.]+)", output)[0])

    settings = {
        "shared_buffers": "256MB",
        "autovacuum_naptime": "1min",
        "parvac.scheduler_workers": 2,
    }
    results = run.compare("pgbench", _EMPTY, settings, measure, 2 * run.rounds)
    yield results.figure(Figure("transactions a second"), float)
    stock, parvac = results[Side.STOCK], results[Side.PARVAC]
    if stock and parvac:
        noise = 100 * (max(stock) - min(stock)) / 2 / median(stock)
        yield Figure(
            "% slower, median of the pairs",
            [Target(f"within stock's own ±{noise:.1f}%", high=noise)],
            parvac=[100 * (1 - median(ours / theirs for theirs, ours in zip(stock, parvac)))],
        )


_XIDS_A_SECOND = 4000
# The rate is a mean over this long. And nearer to the failsafe, whole seconds are too coarse.
_MARGIN = 11


def _watch_table_age(cluster: Cluster, failsafe_age: int) -> list[tuple[float, float]]:
    """Pairs of foretold and true seconds left."""
    started = time.monotonic()
    foretold = []

    def has_arrived() -> bool:
        age, left = cluster.sql.rows(
            """SELECT age(relfrozenxid), extract(epoch FROM failsafe_in)::float8
               FROM pg_class LEFT JOIN parvac.queue ON relation = 'public.aging'
               WHERE oid = 'aging'::regclass"""
        )[0]
        if time.monotonic() - started > _MARGIN:
            foretold.append((time.monotonic(), float("inf") if left is None else left))
        return bool(age >= failsafe_age)

    wait_for("the failsafe age", has_arrived, 3 * failsafe_age / _XIDS_A_SECOND, interval=0.1)
    end = time.monotonic()
    return [(left, end - at) for at, left in foretold if end - at > _MARGIN]


def _failsafe(run: Run) -> Iterator[Figure]:
    failsafe_age = max(110_000, run.scaled(200_000))
    settings = {
        "shared_buffers": "128MB",
        "vacuum_failsafe_age": failsafe_age,
        "autovacuum_freeze_max_age": failsafe_age * 92 // 100,
    }
    with step("using XIDs"), run.cluster(_EMPTY, Side.PARVAC, settings) as cluster:
        holder = cluster.connect({})
        holder.run("BEGIN; SELECT pg_current_xact_id()")
        cluster.sql.run("CREATE TABLE aging AS SELECT generate_series(1, 999); DELETE FROM aging")
        cluster.sql.run("SELECT pg_stat_force_next_flush()")
        with pgbench(run.server, cluster, f"-R{_XIDS_A_SECOND}", script="SELECT txid_current()"):
            pairs = _watch_table_age(cluster, failsafe_age)
    errors = [100 * (foretold / true - 1) for foretold, true in pairs]
    yield Figure("failsafe_in, % off the true time", [between(-10, 10)], parvac=errors)


def _datasets(_run: Run) -> list[Dataset]:
    return [_EMPTY]


MANY_TABLES = Scenario(
    "many-tables",
    "The queue of a large idle cluster",
    _many_tables,
    lambda run: [_tenants(databases) for databases in _database_counts(run)],
)
THROUGHPUT = Scenario("throughput", "pgbench with no vacuum running", _throughput, _datasets)
FAILSAFE = Scenario("failsafe", "failsafe_in at a steady rate of XIDs", _failsafe, _datasets)
