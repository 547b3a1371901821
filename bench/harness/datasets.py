"""The tables to vacuum. Each data set is a whole stopped cluster, built once and then copied."""

import hashlib
import signal
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from bench.harness.cluster import Side, running
from bench.harness.progress import step
from bench.harness.server import Server
from bench.harness.session import SUPERUSER

_BUILD_SETTINGS = {
    "shared_buffers": "256MB",
    "max_wal_size": "1GB",
    "wal_init_zero": "off",
    "wal_recycle": "off",
    "autovacuum_freeze_max_age": 2_000_000_000,
}


@dataclass(frozen=True)
class SkipToXid:
    """In place of a statement. The server is stopped for it."""

    xid: int


@dataclass(frozen=True)
class Dataset:
    name: str
    statements: Sequence[str | SkipToXid]

    def build(self, server: Server, cache: Path) -> Path:
        """Returns the data directory, building it unless the cache has it."""
        digest = hashlib.sha256(repr(self.statements).encode()).hexdigest()[:10]
        path = cache / f"{server.version}-{self.name}-{digest}"
        if path.exists():
            return path
        with step(f"building data set {self.name}"), server.scratch(cache) as scratch:
            data = scratch / "data"
            server.run("initdb", "-D", data, "-U", SUPERUSER, "-A", "trust", "--no-sync")
            for skip, group in groupby(self.statements, _skip_in):
                if skip:
                    # To the start of a page of the commit log, which then need not exist.
                    server.run("pg_resetwal", "-x", str(skip.xid // 32768 * 32768 + 32768), data)
                else:
                    _load(server, data, group)
            data.rename(path)
        return path


def _skip_in(statement: str | SkipToXid) -> SkipToXid | None:
    return statement if isinstance(statement, SkipToXid) else None


def _load(server: Server, data: Path, statements: Iterable[str | SkipToXid]) -> None:
    # Only a clean stop keeps the counts of dead rows, which autovacuum goes by.
    with running(server, data, Side.STOCK, _BUILD_SETTINGS, signal.SIGINT) as cluster:
        for extension in ("pg_prewarm", "pg_buffercache"):
            cluster.sql.run(f"CREATE EXTENSION IF NOT EXISTS {extension}")
        cluster.sql.run("SELECT setseed(0.5)")
        for statement in statements:
            cluster.sql.run(str(statement))
        for catalog in cluster.sql.column(
            "SELECT relid::regclass FROM pg_stat_sys_tables WHERE schemaname = 'pg_catalog'"
        ):
            cluster.sql.run(f"VACUUM {catalog}")


def table(
    name: str,
    rows: int,
    columns: Iterable[str],
    indexes: Iterable[str],
    dead: str,
    options: str = "autovacuum_enabled = off",
) -> list[str]:
    """A table of a bigint id and the columns, in which the rows that match `dead` are deleted."""
    return [
        f"""CREATE TABLE {name} WITH ({options}) AS SELECT {", ".join(("id", *columns))}
            FROM generate_series(1, {rows}::bigint) id""",
        *(f"CREATE INDEX ON {name} {index}" for index in indexes),
        f"DELETE FROM {name} WHERE {dead}",
    ]


def wide_table(name: str, pages: int) -> list[str]:
    """No index, and on each page one row that stays and one that is deleted."""
    options = "autovacuum_enabled = off, fillfactor = 10"
    return table(name, 2 * pages, ["repeat('x', 300) AS padding"], [], "id % 2 = 0", options)


def in_database(database: str, expression: str) -> str:
    """A data set is built through one connection, so other databases are reached by dblink."""
    return f"""SELECT dblink_exec(
        format('host=%s port=%s user=%s dbname={database}',
            current_setting('unix_socket_directories'), current_setting('port'), user),
        {expression})"""


def random_ints(count: int, values: int) -> list[str]:
    return [f"(random() * {values})::int AS c{number}" for number in range(count)]


def btrees(count: int, options: str = "") -> list[str]:
    return [f"(c{number}) {options}" for number in range(count)]


def int_table(name: str, rows: int, indexes: int, index_options: str = "") -> list[str]:
    """A B-tree on each random column, and a tenth of the rows deleted."""
    columns = random_ints(indexes, 1_000_000_000)
    return table(name, rows, columns, btrees(indexes, index_options), "id % 10 = 0")


def speed_table(rows: int, dead: str = "id % 5 IN (1, 2)", name: str = "speed") -> Dataset:
    columns = [
        *random_ints(5, rows // 5),
        "'label ' || (random() * 9999)::int AS label",
        "timestamp '2020-01-01' + random() * interval '5 years' AS at",
        "repeat('x', 50) AS padding",
    ]
    create, *rest = table("t", rows, columns, [*btrees(5), "(label)", "(at)"], dead)
    return Dataset(f"{name}-{rows}", [create, "ALTER TABLE t ADD PRIMARY KEY (id)", *rest])


def _frozen_then_thinned(name: str, statements: Sequence[str], dead: str) -> Dataset:
    return Dataset(name, [*statements, "VACUUM (FREEZE, ANALYZE) t", f"DELETE FROM t WHERE {dead}"])


def thinned_table(rows: int, one_in: int) -> Dataset:
    """An old table with three B-trees, of which a few rows have been deleted at random."""
    statements = [
        f"""CREATE TABLE t WITH (autovacuum_enabled = off) AS
            SELECT id, (random() * 1e9)::int AS c0, (random() * 99999)::int AS c1,
                repeat('x', 90) AS padding
            FROM generate_series(1, {rows}::bigint) id""",
        "ALTER TABLE t ADD PRIMARY KEY (id)",
        *(f"CREATE INDEX ON t {index}" for index in btrees(2)),
    ]
    return _frozen_then_thinned(f"thinned-{rows}", statements, f"random() * {one_in} < 1")


def tagged_table(rows: int) -> Dataset:
    """Its GIN index is grown by the inserts, which leaves the pages in no order."""
    tags = ", ".join(["(random() * 1e15)::bigint"] * 8)
    statements = [
        "CREATE TABLE t (id int PRIMARY KEY, tags bigint[]) WITH (autovacuum_enabled = off)",
        "CREATE INDEX ON t USING gin (tags)",
        f"INSERT INTO t SELECT id, ARRAY[{tags}] FROM generate_series(1, {rows}) id",
    ]
    return _frozen_then_thinned(f"tagged-{rows}", statements, "id % 10 = 0")


def budget_table(rows: int) -> Dataset:
    create, *rest = int_table("t", rows, 20)
    return Dataset(f"budget-{rows}", [create, "ALTER TABLE t ALTER id TYPE int", *rest])


def small_tables(count: int) -> Dataset:
    columns = random_ints(2, 1_000_000)
    statements = [
        ";".join(
            table(f"t{n}", 1000, columns, ["(id)", *btrees(2)], "id % 2 = 0", "fillfactor = 100")
        )
        for n in range(count)
    ]
    return Dataset(f"small-tables-{count}", statements)
