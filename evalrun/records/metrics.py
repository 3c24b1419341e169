"""Neutral metrics, tables and curves: reports draw them without knowing which driver made them."""

from dataclasses import dataclass, field
from typing import Literal

from evalrun.base.jsonio import Record

Unit = Literal["rate", "number", "ms", "usd", "count"]


class MetricSpec(Record):
    name: str
    label: str
    unit: Unit
    headline: bool = False
    """Whether it has a column in the short table."""
    quality: bool = True
    unbounded: bool = False
    """Whether a `number` may lie outside 0 to 1."""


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


class Curve(Record):
    """Lines over a unit square."""

    title: str
    x_label: str
    y_label: str
    series: dict[str, list[tuple[float, float]]]
    diagonal: bool = False


@dataclass
class Scorecard:
    metrics: dict[str, Metric]
    tables: list[Table] = field(default_factory=list)
    curves: list[Curve] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


COMMON_METRICS = (
    MetricSpec(name="passRate", label="Pass rate", unit="rate"),
    MetricSpec(name="score", label="Score", unit="number"),
    MetricSpec(name="errorRate", label="Error rate", unit="rate", quality=False),
    MetricSpec(name="latencyP50Ms", label="Latency p50", unit="ms", quality=False),
    MetricSpec(name="latencyP95Ms", label="Latency p95", unit="ms", quality=False),
    MetricSpec(name="inputTokens", label="Input tokens", unit="count", quality=False),
    MetricSpec(name="outputTokens", label="Output tokens", unit="count", quality=False),
    MetricSpec(name="costUsd", label="Cost", unit="usd", quality=False),
    MetricSpec(name="judgeCostUsd", label="Judge cost", unit="usd", quality=False),
)


def all_metrics(own: tuple[MetricSpec, ...]) -> dict[str, MetricSpec]:
    """A driver's metrics, then those of every cell that it does not restate."""
    specs = {spec.name: spec for spec in own}
    return specs | {spec.name: spec for spec in COMMON_METRICS if spec.name not in specs}


def show_value(value: float | None, unit: Unit) -> str:
    if value is None:
        return "–"
    if unit == "rate":
        # Rounding must not turn one failure in thousands into 100%.
        percent = min(max(value * 100, 0.1), 99.9) if 0 < value < 1 else value * 100
        return f"{percent:.1f}".removesuffix(".0") + "%"
    if unit == "ms":
        return f"{value / 1000:.1f}s" if value >= 1000 else f"{value:.{0 if value >= 10 else 1}f}ms"
    if unit == "usd":
        return f"${value:,.2f}" if value >= 1 or not value else f"${value:.{4 if value >= 0.001 else 6}f}"
    return f"{value:,.0f}" if unit == "count" else f"{value:.3f}"
