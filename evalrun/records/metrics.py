"""Neutral metrics, tables and curves: reports draw them without knowing which driver made them."""

import math
import re
from dataclasses import dataclass, field
from typing import Literal

from evalrun.base.jsonio import Record

Unit = Literal["rate", "number", "ms", "usd", "count"]
Range = tuple[float | None, float | None]

TOOL_CHECKS = "TOOL"
"""The category of the checks on an agent's steps."""


class MetricSpec(Record):
    """Declares a metric. A cell's value is the mean over cases, unless its driver computes another."""

    name: str
    label: str = ""
    unit: Unit = "number"
    headline: bool = False
    """Whether it has a column in the short table."""
    quality: bool = True
    unbounded: bool = False
    higher_is_better: bool = True
    range: Range | None = None
    """The lowest and highest value, either of which may be None. Left out, it follows the unit."""
    per_case: bool = False
    """Whether trials have a value of it, so that it can be compared case by case."""
    category: str | None = None
    """For a stage's pass rate: the category of the checks that must all pass."""
    oracle: str | None = None
    on_demand: bool = False
    """Its oracle runs only because the metric was asked for, and so decides no pass or fail."""
    conditional: bool = False
    """It has a value only where something happened, such as a call, so a gate on it may rest on few cases."""
    adds_up: bool = False
    """A session's value is the sum over its turns, and not their mean."""
    tries: int | None = None
    """The K of pass^K or pass@K. A case has one value of such a metric, made from all its repeats."""
    automatic: bool = False
    """A built-in metric that is computed because of what the cases hold, and not because the user named it."""

    def __post_init__(self) -> None:
        self.label = self.label or self.name
        if self.range is None:
            if self.unit in ("ms", "usd", "count"):
                self.range = (0.0, None)
            else:
                self.range = (None, None) if self.unbounded else (0.0, 1.0)
        if self.unit == "number":
            self.unbounded = None in self.range

    @property
    def bounds(self) -> tuple[float, float]:
        lowest, highest = self.range or (None, None)
        return (-math.inf if lowest is None else lowest, math.inf if highest is None else highest)

    @property
    def direction(self) -> int:
        """Multiplied by this, a greater value is always a better one."""
        return 1 if self.higher_is_better else -1


class Metric(Record):
    """`n` counts trials and `cases` their distinct cases, which are the unit of the 95% interval."""

    value: int | float | None = None
    n: int = 0
    cases: int = 0
    low: float | None = None
    high: float | None = None
    with_errors: float | None = None
    """For a pass rate with errors beside it: its value if they count as failures, as they do in a gate."""
    with_replayed: float | None = None
    """For a latency: its value if cached and reused trials count with their first times. A gate must hold on both."""
    chance: float | None = None
    """What always giving the commonest label would score."""
    out_of: int | None = None
    """How many cases it applies to, where those are more than `cases`: the rest erred, or gave it no value."""

    @property
    def value_with_replayed(self) -> float | None:
        """What a choice goes by, so that a rescore or a resumed race chooses as the first run did."""
        return self.value if self.with_replayed is None else self.with_replayed

    @property
    def strict_value(self) -> float | None:
        """What a gate is held to."""
        if self.value is not None and self.with_replayed is not None:
            return max(self.value, self.with_replayed)
        return self.value if self.with_errors is None else self.with_errors


class Table(Record):
    title: str
    columns: list[str]
    rows: list[list[str | int | float | None]]
    axes: tuple[str, str] | None = None
    """For a matrix: what its rows are, and what its columns are."""


class Curve(Record):
    """Lines whose y is from 0 to 1."""

    title: str
    x_label: str
    y_label: str
    series: dict[str, list[tuple[float, float]]]
    diagonal: bool = False
    in_use: float | None = None
    """For a sweep: the x that the cell runs at."""


@dataclass
class Scorecard:
    metrics: dict[str, Metric]
    tables: list[Table] = field(default_factory=list)
    curves: list[Curve] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Warnings that ask for no action, which a short report leaves out."""
    no_skill: str | None = None
    """Set where the cell does no better than one that ignores its input, such as "never routes"."""


def _overhead(name: str, label: str, unit: Unit) -> MetricSpec:
    return MetricSpec(name=name, label=label, unit=unit, quality=False, higher_is_better=False)


PASS_RATE = MetricSpec(name="passRate", label="Pass rate", unit="rate", per_case=True)
COMMON_METRICS = (
    PASS_RATE,
    MetricSpec(name="score", label="Score", per_case=True),
    _overhead("errorRate", "Error rate", "rate"),
    _overhead("latencyP50Ms", "Latency p50", "ms"),
    _overhead("latencyP95Ms", "Latency p95", "ms"),
    _overhead("firstTokenP50Ms", "First token p50", "ms"),
    _overhead("firstTokenP95Ms", "First token p95", "ms"),
    _overhead("inputTokens", "Input tokens", "count"),
    _overhead("outputTokens", "Output tokens", "count"),
    _overhead("costUsd", "Cost", "usd"),
    _overhead("judgeCostUsd", "Judge cost", "usd"),
)


def metric_over_repeats(name: str) -> MetricSpec | None:
    """pass^K is the chance that K tries of a case all pass, and pass@K that one of them does."""
    match = re.fullmatch(r"pass[\^@]([1-9][0-9]{0,8})", metric_key(name))
    return MetricSpec(name=match[0], unit="rate", per_case=True, tries=int(match[1])) if match else None


def metric_key(name: str) -> str:
    """The form in which names are compared: `pass_rate` and `PassRate` are `passRate`.

    Not `bare_key`, in which `pass^2` would be `pass@2`.
    """
    return name.strip().replace("_", "").casefold()


def all_metrics(own: tuple[MetricSpec, ...]) -> dict[str, MetricSpec]:
    """A driver's metrics, then those of every cell that it does not restate."""
    specs = {spec.name: spec for spec in own}
    return specs | {spec.name: spec for spec in COMMON_METRICS if spec.name not in specs}


def show_value(value: float | None, unit: Unit) -> str:
    if value is None:
        return "–"
    if value < 0 and unit in ("ms", "usd"):
        return f"-{show_value(-value, unit)}"
    if unit == "rate":
        # Rounding must not turn one failure in thousands into 100%.
        percent = min(max(value * 100, 0.1), 99.9) if 0 < value < 1 else value * 100
        return f"{percent:.1f}".removesuffix(".0") + "%"
    if unit == "ms":
        if value >= 1000:
            return f"{value / 1000:.1f}s"
        return f"{value:.0f}ms" if value >= 10 else f"{value:.1f}ms"
    if unit == "usd":
        if value >= 1 or not value:
            return f"${value:,.2f}"
        return f"${value:.4f}" if value >= 0.001 else f"${value:.6f}"
    if abs(value) >= 1000 or (unit == "count" and (abs(value) >= 100 or value == int(value))):
        return f"{value:,.0f}"
    if 0 < abs(value) < 0.0005:
        return f"{value:.2g}"
    return f"{value:.1f}" if unit == "count" else f"{value:.3f}"


def show_gap(gap: float, unit: Unit) -> str:
    """The size of a difference between two values."""
    if unit != "rate":
        return show_value(abs(gap), unit)
    decimals = 0 if abs(gap) >= 0.1 else 1
    points = f"{abs(gap) * 100:.{decimals}f}".removesuffix(".0")
    return "1 point" if points == "1" else f"{points} points"
