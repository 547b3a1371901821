"""Figures as SVG, by gnuplot."""

import math
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from bench.report.figures import Figure, Section, Timeline

_COLOURS = {"stock": "#9a9a9a", "baseline": "#9dc3e6", "parvac": "#1f6fb2"}


def _quote(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def _draw(title: str, folder: Path, height: int, commands: Sequence[str]) -> Path:
    path = folder / (re.sub(r"\W+", "-", title.lower()).strip("-") + ".svg")
    script = [
        f"set terminal svg size 860,{height} font 'sans,12' noenhanced background 'white'",
        f"set output {_quote(path)}",
        f"set title {_quote(title)}",
        "set key below horizontal",
        "set border 3",
        "set tics nomirror",
        *commands,
    ]
    folder.mkdir(exist_ok=True)
    subprocess.run(["gnuplot"], input="\n".join(script) + "\n", text=True, check=True)
    return path


def _bars(title: str, rows: Sequence[tuple[str, Figure]], folder: Path) -> Path:
    """A bar for each median, and a whisker from the least run to the greatest."""
    formats = [_quote(label.replace("%", "%%")) for label, _ in rows]
    tics = ", ".join(f"{text} {place}" for place, text in enumerate(formats))
    commands = [f"set ytics scale 0 ({tics})", f"set yrange [{len(rows) - 0.4}:-0.6]"]
    commands += ["set xrange [0:*]", "set grid xtics", "set style fill solid noborder"]
    plots = []
    sides = [side for side in _COLOURS if any(getattr(figure, side) for _, figure in rows)]
    for number, side in enumerate(sides):
        pitch = 0.76 / len(sides)
        shift, half = pitch * (number + 0.5) - 0.38, 0.45 * pitch
        lines = [
            f"{place + shift} {median(runs)} {min(runs)} {max(runs)}"
            for place, (_, figure) in enumerate(rows)
            if (runs := getattr(figure, side)) and math.isfinite(max(runs))
        ]
        if lines:
            commands += [f"${side} << END", *lines, "END"]
            plots += [
                f"${side} using 2:1:(0):2:($1-{half}):($1+{half}) with boxxyerror"
                f" linecolor '{_COLOURS[side]}' title '{side}'",
                f"${side} using 2:1:3:4 with xerrorbars pointtype -1 linecolor 'black' notitle",
            ]
    return _draw(title, folder, 130 + 32 * len(rows), [*commands, "plot " + ", ".join(plots)])


def _lines(title: str, timelines: Sequence[Timeline], folder: Path) -> Path:
    units = list(dict.fromkeys(each.unit for each in timelines))
    end = max(x for each in timelines for x, _ in each.points)
    commands = [f"set multiplot layout {len(units)},1", "set lmargin 12"]
    commands += [f"set xrange [0:{end}]", "set yrange [0:*]"]
    if len({each.side for each in timelines}) == 1:
        commands.append("unset key")
    for unit in units:
        commands.append(f"set ylabel {_quote(unit)}")
        if unit == units[-1]:
            commands.append("set xlabel 'seconds'")
        plots = []
        for side, timeline in {each.side: each for each in timelines if each.unit == unit}.items():
            commands += [f"${side} << END", *(f"{x} {y}" for x, y in timeline.points), "END"]
            plots.append(f"${side} with lines lw 2 linecolor '{_COLOURS[side]}' title '{side}'")
        commands += ["plot " + ", ".join(plots), "unset title"]
    return _draw(title, folder, 180 + 160 * len(units), [*commands, "unset multiplot"])


def plot(sections: Sequence[Section], folder: Path) -> dict[str, Path]:
    """Draws one scenario's charts, its timelines for the last server only. Keyed by title."""
    bars: dict[str, list[tuple[str, Figure]]] = {}
    for section in sections:
        for figure in section.figures:
            if figure.chart:
                label = f"{section.server}: {figure.chart_label or figure.label}"
                bars.setdefault(figure.chart, []).append((label, figure))
    lines: dict[str, list[Timeline]] = {}
    for timeline in sections[-1].timelines:
        lines.setdefault(timeline.chart, []).append(timeline)
    return {
        **{title: _bars(title, rows, folder) for title, rows in bars.items()},
        **{title: _lines(title, timelines, folder) for title, timelines in lines.items()},
    }
