"""Figures as Markdown."""

import math
from collections.abc import Sequence
from statistics import median

from bench.report.figures import Figure, Section


def number(value: float) -> str:
    if math.isinf(value):
        return "not reached"
    if value == round(value) or abs(value) >= 100:
        return f"{value:,.0f}"
    if value == round(value, 1):
        return f"{value:.1f}"
    return f"{value:.{1 if abs(value) >= 20 else 2 if abs(value) >= 2 else 3}f}"


def _spread(runs: Sequence[float]) -> str:
    if not runs:
        return ""
    low, middle, high = number(min(runs)), number(median(runs)), number(max(runs))
    return middle if low == high else f"{middle} ({low} to {high})"


def _times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}×"


def _cells(figure: Figure, server: str) -> dict[str, str]:
    verdicts = [
        f"{target.text}: {'met' if met else '**missed**'}"
        for target in figure.targets
        if (met := figure.meets(target)) is not None
    ]
    return {
        "figure": figure.label.replace("|", "\\|"),
        "server": server,
        "stock": _spread(figure.stock),
        "baseline": _spread(figure.baseline),
        "parvac": _spread(figure.parvac),
        "speed-up": _times(figure.speedup),
        "over baseline": _times(figure.speedup_over_baseline),
        "target": "; ".join(verdicts),
    }


def table(sections: Sequence[Section], aligned: bool = False) -> str:
    """One scenario, with the servers' rows for each figure together."""
    rows = [_cells(figure, each.server) for each in sections for figure in each.figures]
    labels = [row["figure"] for row in rows]
    rows.sort(key=lambda row: labels.index(row["figure"]))
    lines = []
    if rows:
        columns = [name for name in rows[0] if any(row[name] for row in rows)]
        rows = [dict(zip(columns, columns)), dict.fromkeys(columns, "---"), *rows]
        width = {name: max(len(row[name]) for row in rows) if aligned else 0 for name in columns}
        lines = [
            "| " + " | ".join(row[name].ljust(width[name]) for name in columns) + " |"
            for row in rows
        ]
    lines += [f"\n**Failed on {each.server}:** {each.error}" for each in sections if each.error]
    return "\n".join(lines)
