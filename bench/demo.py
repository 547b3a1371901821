"""A minute of stock PostgreSQL beside parvac. scripts/demo runs it."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

import psycopg2

from bench.harness.cluster import Cluster
from bench.harness.datasets import budget_table, speed_table, thinned_table
from bench.harness.disk import NETWORK_VOLUME
from bench.harness.progress import BenchError, say
from bench.harness.run import Run
from bench.harness.server import Server, isolate_process
from bench.harness.vacuum_report import DEFAULT_BUDGET, UNTHROTTLED, Budget, VacuumReport
from bench.report.figures import Figure, Section
from bench.report.tables import table
from bench.scenarios import budget, disk, scheduler

_QUEUE_SECONDS = 12
_ROWS = 500_000
_ROWS_ON_DISK = 1_000_000


def _on_disk(run: Run, limit: Budget) -> Iterator[Figure]:
    say(f"==> a real autovacuum on disk, {NETWORK_VOLUME}, {limit}")
    case = disk.Case(f"{_ROWS_ON_DISK:,} rows", NETWORK_VOLUME, limit)
    dataset = thinned_table(_ROWS_ON_DISK, one_in=2000)
    dataset.build(run.server, run.cache)
    results = case.compare(run, dataset, rounds=1)
    label = f"autovacuum, {NETWORK_VOLUME}, {limit}"
    yield results.figure(Figure(f"{label}: seconds", has_speedup=True), lambda each: each.seconds)
    if limit.delay_ms:
        spend = Figure(f"{label}: spend over budget")
        yield results.figure(spend, lambda each: 1 / each.over_floor(limit))


def _queue_table(run: Run) -> Iterator[Figure]:
    label = f"a queue table for {_QUEUE_SECONDS} s beside three giants"
    say(f"==> {label}")
    results = scheduler.queue_beside_giants(run, _QUEUE_SECONDS)
    yield results.figure(Figure(f"{label}: longest wait, s"), lambda each: each.longest_gap)
    yield results.figure(Figure(f"{label}: peak MB"), lambda each: each.peak_megabytes)


def _in_memory(run: Run) -> Iterator[Figure]:
    messages = []

    def autovacuum(cluster: Cluster) -> VacuumReport:
        cluster.start_autovacuum("t")
        report = cluster.await_autovacuums("t")[0]
        messages.extend(re.findall("parallel workers: .*", cluster.log()))
        return report

    say(f"==> a real autovacuum of {_ROWS:,} rows and 8 indexes in memory, {UNTHROTTLED}")
    settings = {"shared_buffers": "256MB", **UNTHROTTLED.for_autovacuum()}
    results = run.compare("autovacuum", speed_table(_ROWS), settings, autovacuum, 1)
    for message in messages:
        say(f"    parvac logged: {message}")
    seconds = Figure(f"autovacuum, in memory, {UNTHROTTLED}: seconds", has_speedup=True)
    yield results.figure(seconds, lambda report: report.seconds)


def _throttled_vacuums(run: Run) -> Iterator[Figure]:
    case = budget.Case(Budget(200, 100), 4)
    say(f"==> VACUUM of a table with 20 indexes, {case}")
    results = run.compare("VACUUM", budget_table(10_000), budget.SETTINGS, case.vacuum, 1)
    yield results.figure(Figure(f"VACUUM, {case}: seconds"), lambda vacuumed: vacuumed.seconds)
    yield results.figure(Figure(f"VACUUM, {case}: spend over budget"), case.spend_over_budget)


def main(bindir: str, cache: str, user: str) -> int:
    isolate_process()
    server = Server(Path(bindir), user)
    try:
        with server.scratch(Path(cache)) as scratch:
            run = Run(server, cache=scratch, folder=scratch)
            figures = [
                *_on_disk(run, DEFAULT_BUDGET),
                *_on_disk(run, UNTHROTTLED),
                *_queue_table(run),
                *_in_memory(run),
                *_throttled_vacuums(run),
            ]
    except (BenchError, psycopg2.Error) as error:
        say(f"demo: {error}")
        return 1
    print(f"\n{table([Section('demo', 'Demo', server.version, figures=figures)], aligned=True)}\n")
    print("A spend of 1 is exactly the budget. Above it, a vacuum does more I/O than it was told;")
    print("below it, it takes longer than it has to. The added latency stands for a network")
    print("volume; one that is short of IOPS will gain less. scripts/bench measures at full size.")
    return 0


sys.exit(main(*sys.argv[1:]))
