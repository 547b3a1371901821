"""What a benchmark found, in the form that results.json keeps."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from statistics import median
from typing import Any

RESULTS_FILE = "results.json"


@dataclass(frozen=True)
class Target:
    """Bounds on a figure's speed-up if it has one, and otherwise on every run of parvac."""

    text: str
    low: float = -math.inf
    high: float = math.inf
    # Bounds the speed-up over the baseline instead.
    over_baseline: bool = False


def between(low: float, high: float) -> Target:
    return Target(f"{low:g} to {high:g}", low, high)


def at_most(high: float) -> Target:
    return Target(f"at most {high:g}", high=high)


def exactly(value: float) -> Target:
    return Target(f"{value:g}", value, value)


def times_faster(factor: float, prefix: str = "") -> Target:
    return Target(f"{prefix}{factor:g}×", low=factor)


NOT_SLOWER = Target("at most 5% slower", low=1 / 1.05)


@dataclass(frozen=True)
class Figure:
    label: str
    targets: Sequence[Target] = ()
    stock: Sequence[float] = ()
    parvac: Sequence[float] = ()
    has_speedup: bool = False
    # Figures that name the same chart are plotted together, with this as the title.
    chart: str = ""
    # The figure's name there, if shorter than its label.
    chart_label: str = ""
    baseline: Sequence[float] = ()

    def with_runs(self, stock: Sequence[float], parvac: Sequence[float]) -> "Figure":
        return replace(self, stock=stock, parvac=parvac)

    @property
    def speedup(self) -> float | None:
        if not (self.has_speedup and self.stock and self.parvac):
            return None
        return median(self.stock) / median(self.parvac)

    @property
    def speedup_over_baseline(self) -> float | None:
        """The median of each round's ratio: a small difference would drown in the drift."""
        if not (self.has_speedup and self.baseline and self.parvac):
            return None
        return median(earlier / now for earlier, now in zip(self.baseline, self.parvac))

    def meets(self, target: Target) -> bool | None:
        """None if a side that the target needs was not run."""
        values = self.parvac
        if self.has_speedup:
            ratio = self.speedup_over_baseline if target.over_baseline else self.speedup
            if ratio is None:
                return None
            values = [ratio]
        return bool(values) and all(target.low <= value <= target.high for value in values)


@dataclass(frozen=True)
class Timeline:
    """A value against seconds. Each unit of a chart has a panel of its own."""

    chart: str
    side: str
    points: Sequence[tuple[float, float]]
    unit: str = "cost units a second"


@dataclass
class Section:
    """One scenario on one server."""

    name: str
    title: str
    server: str
    conditions: str = ""
    figures: list[Figure] = field(default_factory=list)
    timelines: list[Timeline] = field(default_factory=list)
    raw: list[dict[str, object]] = field(default_factory=list)
    error: str = ""


def save(sections: Sequence[Section], folder: Path) -> None:
    (folder / RESULTS_FILE).write_text(json.dumps([asdict(each) for each in sections]) + "\n")


def load(folder: Path) -> list[Section]:
    def figure(fields: dict[str, Any]) -> Figure:
        fields["targets"] = [Target(**each) for each in fields["targets"]]
        return Figure(**fields)

    def section(fields: dict[str, Any]) -> Section:
        fields["figures"] = [figure(each) for each in fields["figures"]]
        fields["timelines"] = [Timeline(**each) for each in fields["timelines"]]
        return Section(**fields)

    return [section(each) for each in json.loads((folder / RESULTS_FILE).read_text())]
