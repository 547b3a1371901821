"""Runs stock PostgreSQL and parvac in alternation, and reports each figure beside its target."""

import argparse
import os
import platform
import re
import sys
import time
from pathlib import Path

import psycopg2

from bench.harness.baseline import Baseline
from bench.harness.cluster import Contender, Earlier, Side
from bench.harness.disk_copy import disk_copy
from bench.harness.progress import BenchError, say
from bench.harness.run import Run, Scenario
from bench.harness.server import CHECKOUT, Server, isolate_process
from bench.report import figures, pages
from bench.report.figures import Section
from bench.report.tables import table
from bench.scenarios import ON_REQUEST, SCENARIOS

_ALL_SIDES: list[Contender] = [*Side, *Earlier]


def _count(text: str) -> int:
    if not text.isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def _scale(text: str) -> float:
    if not 0.01 <= float(text) <= 100:
        raise argparse.ArgumentTypeError("must be from 0.01 to 100")
    return float(text)


def _pattern(text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise argparse.ArgumentTypeError(f"is not a regular expression: {error}") from None


def _sides(text: str) -> list[Contender]:
    names = set(text.lower().replace(",", " ").split())
    if not names or not names <= {side.value for side in _ALL_SIDES}:
        raise argparse.ArgumentTypeError("must be some of stock, parvac and baseline")
    return [side for side in _ALL_SIDES if side.value in names]


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/bench [SERVER]",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="SERVER is 15, 16, 17, 18 or the path of a pg_config; by default, Debian's own."
        "\n\nscenarios:\n"
        + "\n".join(f"  {each.name:14}{each.title}" for each in SCENARIOS.values()),
    )
    add = parser.add_argument
    add("scenarios", nargs="*", metavar="SCENARIO", help=f"by default, all but {ON_REQUEST}")
    add("--rounds", type=_count, default=3, help="of each timed run (3)")
    add("--slow-rounds", type=_count, default=1, help="of each throttled run (1)")
    add("--scale", type=_scale, default=1.0, help="multiplies the rows of the large tables (1)")
    add("--only", type=_pattern, default="", metavar="PATTERN", help="cases whose label matches")
    add("--baseline", metavar="REVISION", help="also measure parvac as of this commit")
    add("--sides", type=_sides, metavar="LIST", help="some of stock,parvac,baseline (all)")
    add("--prepare", action="store_true", help="only build the data sets and the baseline")
    add("--output", type=Path, metavar="FOLDER", help="by default, a new one in bench/results")
    add("--publish", type=Path, nargs="+", metavar="FOLDER", help="draw the docs' plots")
    # From scripts/bench, which calls once without them to have the arguments checked first.
    for name in ("--bindir", "--cache", "--user"):
        add(name, help=argparse.SUPPRESS)
    add("--make-flag", action="append", default=[], help=argparse.SUPPRESS)
    arguments = parser.parse_intermixed_args()
    arguments.sides = arguments.sides or (_ALL_SIDES if arguments.baseline else list(Side))
    if Earlier.BASELINE in arguments.sides and not arguments.baseline:
        parser.error("the side baseline needs --baseline")
    for name in arguments.scenarios:
        if name not in SCENARIOS:
            parser.error(f"no scenario {name!r}; choose from {', '.join(SCENARIOS)}")
    for folder in arguments.publish or []:
        if not (folder / figures.RESULTS_FILE).is_file():
            parser.error(f"{folder} has no {figures.RESULTS_FILE}")
    return arguments


def _stolen_seconds() -> float:
    """For how long the host of a virtual machine has kept its cores from it."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


def _conditions(run: Run, scenario: Scenario, stolen_cores: float) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"PostgreSQL {run.server.version}; {len(os.sched_getaffinity(0))} cores of"
        f" {model[1] if model else platform.machine()}, {memory:.0f} GB;"
        f" {stolen_cores:.2f} cores lost to the host;"
        f" data on {'disk' if scenario.on_disk else run.storage};"
        f" scale {run.scale:g}; rounds: {run.rounds} timed, {run.slow_rounds} throttled"
        + (f"; baseline {run.baseline.commit}" if run.baseline else "")
    )


def _measure(run: Run, scenario: Scenario) -> Section:
    section = Section(scenario.name, scenario.title, str(run.server.major))
    run.timelines, run.raw = section.timelines, section.raw
    is_partial = run.only or not set(Side) <= set(run.sides)
    started, stolen_before = time.monotonic(), _stolen_seconds()
    try:
        for figure in scenario.measure(run):
            if figure.stock or figure.parvac or figure.baseline or not is_partial:
                section.figures.append(figure)
        if not section.figures:
            raise BenchError("--only and --sides leave nothing to measure")
    except (BenchError, psycopg2.Error) as error:
        section.error = str(error).strip()
    stolen_cores = (_stolen_seconds() - stolen_before) / (time.monotonic() - started)
    section.conditions = _conditions(run, scenario, stolen_cores)
    return section


def _prepare(run: Run, scenario: Scenario) -> None:
    for dataset in scenario.datasets(run):
        original = dataset.build(run.server, run.cache)
        if scenario.on_disk:
            with disk_copy(original, run.cache):
                pass


def _benchmark(arguments: argparse.Namespace) -> int:
    server = Server(Path(arguments.bindir), arguments.user)
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{server.major}"
    folder = (arguments.output or CHECKOUT / "bench" / "results" / name).resolve()
    cache = Path(arguments.cache)
    cache.mkdir(parents=True, exist_ok=True)
    run = Run(server, cache, folder, arguments.scale, arguments.rounds, arguments.slow_rounds)
    run.sides, run.only = arguments.sides, arguments.only
    if arguments.baseline:
        run.baseline = Baseline.build(arguments.baseline, server, cache, arguments.make_flag)
    chosen = arguments.scenarios or [name for name in SCENARIOS if name != ON_REQUEST]

    for name in chosen:
        _prepare(run, SCENARIOS[name])
    if arguments.prepare:
        say(f"==> the data sets are in {cache}")
        return 0

    folder.mkdir(parents=True, exist_ok=True)
    sections = figures.load(folder) if (folder / figures.RESULTS_FILE).exists() else []
    failed = []
    for number, name in enumerate(chosen, 1):
        say(f"==> {number} of {len(chosen)}, {name}: {SCENARIOS[name].title}")
        sections.append(_measure(run, SCENARIOS[name]))
        print(f"\n{table(sections[-1:], aligned=True)}\n", flush=True)
        figures.save(sections, folder)
        pages.write_report(sections, folder / "report.md")
        if sections[-1].error:
            failed.append(name)
    say(f"==> the report is {folder / 'report.md'}")
    if failed:
        say(f"==> failed to measure: {', '.join(failed)}")
    return 1 if failed else 0


def main() -> int:
    arguments = _parse_arguments()
    isolate_process()
    if arguments.publish:
        sections = [each for folder in arguments.publish for each in figures.load(folder)]
        drawn = pages.publish(sections, CHECKOUT / "docs" / "plots")
        for chart in pages.PUBLISHED_CHARTS:
            say(f"==> wrote {drawn[chart]}" if chart in drawn else f"==> no figures for {chart!r}")
        return 0
    try:
        return _benchmark(arguments) if arguments.bindir else 0
    except BenchError as error:
        say(f"bench: {error}")
        return 1


sys.exit(main())
