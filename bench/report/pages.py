"""A run's own report, and the plots that docs/performance.md shows."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bench.report.figures import Section
from bench.report.plots import plot
from bench.report.tables import table

DISK_CHART = "Cold autovacuum in seconds"
FLOOR_CHART = "Cold autovacuum over its floor"
SPEED_CHART = "Speed table"
BUDGET_CHART = "Spend over budget"
QUEUE_CHART = "A queue table beside giants"
PACE_CHART = "The boost as load comes and goes"
PUBLISHED_CHARTS = (DISK_CHART, FLOOR_CHART, SPEED_CHART, BUDGET_CHART, QUEUE_CHART, PACE_CHART)


def _by_scenario(sections: Sequence[Section]) -> dict[str, list[Section]]:
    """Of two runs of a figure on one server, the later counts."""
    latest: dict[str, dict[str, Section]] = {}
    for section in sections:
        runs = latest.setdefault(section.name, {})
        earlier = runs[section.server].figures if section.server in runs else []
        figures = {figure.label: figure for figure in (*earlier, *section.figures)}
        runs[section.server] = replace(section, figures=list(figures.values()))
    return {name: [runs[server] for server in sorted(runs)] for name, runs in latest.items()}


def write_report(sections: Sequence[Section], page: Path) -> None:
    parts = [
        "# parvac beside stock",
        "A cell is the median of its runs, then the least and the greatest."
        " docs/performance.md gives the method.",
    ]
    for name, runs in _by_scenario(sections).items():
        conditions = sorted({f"- {each.conditions}" for each in sections if each.name == name})
        parts += [f"## {runs[0].title}", "\n".join(conditions), table(runs)]
        for title, path in plot(runs, page.parent / "plots").items():
            parts.append(f"![{title}]({path.relative_to(page.parent)})")
    page.write_text("\n\n".join(parts) + "\n")


def publish(sections: Sequence[Section], folder: Path) -> dict[str, Path]:
    """Draws those of the published charts that there are figures for, stock beside parvac."""

    def published(section: Section) -> Section:
        figures = [each for each in section.figures if each.chart in PUBLISHED_CHARTS]
        figures = [replace(each, baseline=()) for each in figures]
        timelines = [each for each in section.timelines if each.chart in PUBLISHED_CHARTS]
        return replace(section, figures=figures, timelines=timelines)

    return {
        title: path
        for runs in _by_scenario(sections).values()
        for title, path in plot([published(each) for each in runs], folder).items()
    }
