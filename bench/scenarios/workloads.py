"""Plain unthrottled VACUUM, with each side's own choice of workers, on tables of many shapes."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import median

from bench.harness.cluster import Cluster, Side
from bench.harness.datasets import (
    Dataset,
    btrees,
    int_table,
    random_ints,
    small_tables,
    speed_table,
    table,
)
from bench.harness.prediction import IndexTimes
from bench.harness.progress import step
from bench.harness.run import Run, Scenario
from bench.harness.session import Settings, Vacuumed
from bench.report.figures import NOT_SLOWER, Figure
from bench.scenarios.speed import fifth_table, full_table, tenth_table

_A_FIFTH = "id % 5 = 0"
_POINT = "point(random(), random()) AS p"


@dataclass(frozen=True)
class Workload:
    name: str
    dataset: Dataset
    settings: Settings = field(default_factory=dict)
    cold_disk: bool = False
    # A few short runs cannot tell a difference of 5% from noise.
    runs_a_round: int = 5


def _hundred_indexes(run: Run) -> Dataset:
    return Dataset("100-indexes", int_table("t", run.scaled(100_000), 100))


def _partitioned(rows: int) -> list[str]:
    return [
        "CREATE TABLE t (id bigint, c0 int, c1 int, c2 int) PARTITION BY HASH (id)",
        *(
            f"CREATE TABLE p{part} PARTITION OF t FOR VALUES WITH (MODULUS 8, REMAINDER {part})"
            for part in range(8)
        ),
        f"INSERT INTO t SELECT id, {', '.join(random_ints(3, rows))}"
        f" FROM generate_series(1, {rows}) id",
        *(f"CREATE INDEX ON t {index}" for index in btrees(3)),
        f"DELETE FROM t WHERE {_A_FIFTH}",
    ]


def workloads(run: Run) -> list[Workload]:
    def shape(name: str, rows: int, columns: list[str], indexes: list[str]) -> Workload:
        statements = table("t", run.scaled(rows), columns, indexes, _A_FIFTH)
        return Workload(name, Dataset("-".join(name.replace(",", "").split()), statements))

    tags = "ARRAY[" + ", ".join(["(random() * 50000)::int"] * 4) + "] AS tags"
    document = "(SELECT string_agg(md5(id || '.' || n), '') FROM generate_series(1, 200) n) AS doc"
    rows = run.scaled(1_000_000)
    # From 17 on, the server keeps dead rows in far less memory. Given much less than 1 MB, its own
    # parallel vacuum makes a pass for every page, which would be no fair comparison.
    overflowing = tenth_table(run) if run.server.major <= 16 else full_table(run)
    return [
        Workload("100 indexes", _hundred_indexes(run)),
        Workload("0.1% dead rows", speed_table(rows, "random() < 0.001", "sparse")),
        shape("GIN and GiST", 300_000, [tags, _POINT], ["USING gin (tags)", "USING gist (p)"]),
        shape(
            "hash, SP-GiST and BRIN",
            300_000,
            [*random_ints(1, rows), _POINT],
            ["USING hash (c0)", "USING spgist (p)", "USING brin (id)"],
        ),
        Workload("cold, on disk", fifth_table(run), cold_disk=True, runs_a_round=1),
        Workload("several passes", overflowing, {"maintenance_work_mem": "1MB"}, runs_a_round=1),
        Workload("8 partitions", Dataset("partitioned", _partitioned(rows))),
        shape("TOAST", 30_000, [document], ["(id)"]),
        shape("one index", 2_000_000, random_ints(1, rows), btrees(1)),
        shape("no index", 2_000_000, random_ints(1, rows), []),
        Workload("1,000 small tables", small_tables(run.scaled(1000))),
    ]


def vacuum_all(cluster: Cluster) -> Vacuumed:
    tables = cluster.sql.column(
        """SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace
           AND relkind IN ('r', 'p') AND NOT relispartition ORDER BY oid"""
    )
    return cluster.sql.vacuum(", ".join(tables))


def _measure(run: Run) -> Iterator[Figure]:
    spend_ratios = []
    for each in workloads(run):
        rounds = run.rounds * each.runs_a_round
        results = run.compare(
            each.name, each.dataset, each.settings, vacuum_all, rounds, each.cold_disk
        )
        figure = Figure(f"{each.name}, s", [NOT_SLOWER], has_speedup=True, chart="Workloads")
        yield results.figure(figure, lambda vacuumed: vacuumed.seconds)
        if all(results[side] for side in Side):
            stock, parvac = (median(vacuumed.cost for vacuumed in results[side]) for side in Side)
            spend_ratios.append(parvac / stock)
    yield Figure("cost over stock's, across these workloads", parvac=spend_ratios)

    serial = "100 indexes, serial"
    if not run.wants(serial):
        return
    with step(serial):
        with run.cluster(_hundred_indexes(run), Side.PARVAC, {}) as cluster:
            times = IndexTimes.of(cluster, cluster.sql.vacuum("t", "PARALLEL 0"))
    for workers in (4, 8, 16):
        label = f"*predicted:* 100 indexes, speed-up of PARALLEL {workers} over parvac serial"
        yield Figure(label, parvac=[times.predict(0) / times.predict(workers)])


WORKLOADS = Scenario(
    "workloads",
    "Other workloads, unthrottled",
    _measure,
    lambda run: [each.dataset for each in workloads(run) if run.wants(each.name)],
)
