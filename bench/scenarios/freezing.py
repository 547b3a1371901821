"""The scheduler against wraparound."""

import re
import time
from collections.abc import Iterator
from itertools import cycle

from bench.harness.cluster import SCHEDULING, Cluster
from bench.harness.datasets import Dataset, SkipToXid, in_database, wide_table
from bench.harness.pgbench import pgbench
from bench.harness.progress import wait_for
from bench.harness.run import Run, Scenario
from bench.report.figures import Figure, Target, at_most, exactly

_DATABASES = 20
_FREEZE_ALL_BUT_THE_OLDEST = """(SELECT 'VACUUM (FREEZE) ' || string_agg(oid::regclass::text, ',')
    FROM pg_class WHERE relkind = 'r' AND relname <> 'oldest')"""


def _old_cluster(run: Run) -> Dataset:
    create = f"""$do$ DO $$ BEGIN FOR i IN 1..{run.scaled(500)} LOOP EXECUTE
        format('CREATE TABLE t%s AS SELECT generate_series(1, 40)', i); END LOOP; END $$ $do$"""
    freeze = "'VACUUM (FREEZE)'"
    return Dataset(
        f"old-cluster-{run.scale:g}",
        [
            "CREATE EXTENSION dblink; CREATE TABLE oldest AS SELECT generate_series(1, 40)",
            SkipToXid(1_449_000_000),
            "CREATE DATABASE tenant1",
            "ALTER DATABASE template0 ALLOW_CONNECTIONS on",
            *(in_database(name, create) for name in ("postgres", "tenant1")),
            # This moves its row in pg_class behind the others.
            "ALTER TABLE oldest SET (fillfactor = 99)",
            in_database("postgres", _FREEZE_ALL_BUT_THE_OLDEST),
            *(in_database(name, freeze) for name in ("template0", "template1", "tenant1")),
            "ALTER DATABASE template0 ALLOW_CONNECTIONS off",
            *(
                f"CREATE DATABASE tenant{number} TEMPLATE tenant1 STRATEGY FILE_COPY"
                for number in range(2, _DATABASES)
            ),
            SkipToXid(1_650_000_000),
        ],
    )


def _seconds_to_freeze(cluster: Cluster) -> tuple[float, float]:
    """From start-up until the oldest table is started, and until every database is young."""
    query = "SELECT max(age(datfrozenxid)) < 200000000 FROM pg_database"
    wait_for("all to be frozen", lambda: cluster.sql.column(query)[0] is True, 3600, interval=0.1)
    ended, log = time.time(), cluster.log()
    ready = float(re.findall(r"^([\d.]+) LOG: +database system is ready", log, re.M)[0])
    oldest = r'^([\d.]+) LOG: +automatic .*public\.oldest"(?s:.*?)elapsed: ([\d.]+) s'
    logged_at, seconds = re.findall(oldest, log, re.M)[0]
    return float(logged_at) - float(seconds) - ready, ended - ready


def _oldest_first(run: Run) -> Iterator[Figure]:
    results = run.compare(
        "old cluster", _old_cluster(run), SCHEDULING, _seconds_to_freeze, run.slow_rounds
    )
    yield results.figure(Figure("the oldest table starts, s", [at_most(3)]), lambda each: each[0])
    frozen = Figure("all are frozen, s", [Target("no later", low=1)], has_speedup=True)
    yield results.figure(frozen, lambda each: each[1])


_QUIET = ("quiet1", "quiet2", "quiet3")
_FREEZE_AGE = 1_000_000
_XIDS_A_SECOND = 3000
_DDL_INTERVAL = 3


def _quiet_tables(run: Run) -> Dataset:
    statements = []
    for name in _QUIET:
        statements += [
            *wide_table(name, run.scaled(20_000)),
            f"VACUUM {name}",
            f"ALTER TABLE {name} RESET (autovacuum_enabled); ANALYZE {name}",
        ]
    return Dataset(f"quiet-{run.scale:g}", statements)


def _migrations(run: Run) -> Iterator[Figure]:
    def measure(cluster: Cluster) -> tuple[int, float]:
        cluster.sql.run(
            f"""DO $$ BEGIN FOR i IN 1..{_FREEZE_AGE * 88 // 100} LOOP
                PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$"""
        )
        age = "SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint"
        waits = []
        with pgbench(run.server, cluster, f"-R{_XIDS_A_SECOND}", script="SELECT txid_current()"):
            for number, table in enumerate(cycle(_QUIET)):
                started = time.monotonic()
                cluster.sql.run(f"ALTER TABLE {table} ADD c{number} int")
                waits.append(time.monotonic() - started)
                if cluster.sql.value(age) > _FREEZE_AGE * 1.05:
                    break
                time.sleep(_DDL_INTERVAL)
        return cluster.log().count("vacuum to prevent wraparound"), max(waits)

    settings = {**SCHEDULING, "autovacuum_freeze_max_age": _FREEZE_AGE, "autovacuum_naptime": 5}
    results = run.side_by_side("migrations", _quiet_tables(run), settings, measure)
    yield results.figure(Figure("anti-wraparound vacuums", [exactly(0)]), lambda each: each[0])
    yield results.figure(Figure("longest wait of DDL, s", [at_most(2)]), lambda each: each[1])


OLDEST_FIRST = Scenario(
    "oldest-first",
    f"{_DATABASES} databases past their freeze age, and one table past the failsafe",
    _oldest_first,
    lambda run: [_old_cluster(run)],
)
MIGRATIONS = Scenario(
    "migrations",
    "DDL on large quiet tables while they pass their freeze age",
    _migrations,
    lambda run: [_quiet_tables(run)],
)
