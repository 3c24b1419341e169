"""A metric with its interval, and bars, curves and scatter plots, as inline SVG that needs no script.

Places are percentages, so text keeps its size at any width.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from evalrun.records.metrics import Curve, Metric, MetricSpec, Unit, show_value
from evalrun.report import wording
from evalrun.report.html.markup import Content, Markup, styled, tag

Scale = tuple[float, float]
CHANGE_TONES = {"better": "good", "worse": "bad", "inconclusive": "warn", "same": "quiet"}

_MOST_STEPS = 5
_SERIES_STYLES = 5
_MOST_DOTS = 30
# In pixels. The plot is at its narrowest on a phone, and what is apart there is apart everywhere.
_WIDTH, _HEIGHT = 240, 190
_DOT, _LETTER_WIDTH, _LETTER_HEIGHT = 11, 7, 11
_MOST_NUMBERS = 3


@dataclass(frozen=True)
class Axis:
    label: str
    lowest: float
    highest: float
    ticks: Mapping[float, str]

    @classmethod
    def holding(
        cls, label: str, values: Iterable[float | None], unit: Unit, bounds: tuple[float, float] = (-math.inf, math.inf)
    ) -> "Axis":
        """Round ticks around the values, kept within `bounds`."""
        known = [value for value in values if value is not None]
        least, most = min(known), max(known)
        if math.isclose(least, most):
            margin = abs(most) / 10 or 1.0
            least, most = max(least - margin, bounds[0]), min(most + margin, bounds[1])
        step = _round_step((most - least) / _MOST_STEPS)
        if unit == "count":
            step = math.ceil(step)
        first, last = math.floor(round(least / step, 6)), math.ceil(round(most / step, 6))
        lowest, highest = max(first * step, bounds[0]), min(last * step, bounds[1])
        ticks = [float(f"{number * step:.12g}") for number in range(first, last + 1)]
        return cls(
            label, lowest, highest, {tick: _tick(tick, unit) for tick in ticks if bounds[0] <= tick <= bounds[1]}
        )

    def share(self, value: float) -> float:
        return (value - self.lowest) / (self.highest - self.lowest)


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least or 1))
    return next(power * factor for factor in (1, 2, 2.5, 5, 10, 20) if power * factor >= least * 0.999)


def _tick(value: float, unit: Unit) -> str:
    if unit == "rate":
        return f"{value * 100:g}%"
    if unit == "ms":
        return f"{value / 1000:g}s" if value >= 1000 else f"{value:g}ms"
    if unit == "usd":
        return "$" + f"{value:,.9f}".rstrip("0").removesuffix(".")
    return f"{value:,g}"


@dataclass(frozen=True)
class Plot:
    x: Axis
    y: Axis

    def left(self, x: float) -> str:
        return f"{self.x.share(x):.2%}"

    def top(self, y: float) -> str:
        return f"{1 - self.y.share(y):.2%}"

    def dot(self, x: float, y: float, radius: float, description: str | None = None) -> Markup:
        title = description and tag("title", description)
        return tag("circle", title, cx=self.left(x), cy=self.top(y), r=radius)

    def upright(self, style: str, x: float, low: float | None, high: float | None) -> Markup | None:
        if low is None or high is None:
            return None
        return tag(f"line.{style}", x1=self.left(x), x2=self.left(x), y1=self.top(low), y2=self.top(high))

    def shape(self, selector: str, points: Iterable[tuple[float, float]]) -> Markup:
        """A polyline or polygon. These take no percentages, so it is drawn on a square that stretches."""
        corners = " ".join(f"{100 * self.x.share(x):.2f},{100 - 100 * self.y.share(y):.2f}" for x, y in points)
        return tag("svg", tag(selector, points=corners), viewBox="0 0 100 100", preserveAspectRatio="none")

    def draw(self, title: str, *marks: Content) -> Markup:
        drawing = tag("svg.plot", self._grid(), marks, role="img", aria_label=title)
        return tag("figure", tag("small", self.y.label), drawing, tag("small.x-label", self.x.label))

    def _grid(self) -> Iterator[Markup]:
        for y, text in self.y.ticks.items():
            yield tag("line.rule", x1=0, x2="100%", y1=self.top(y), y2=self.top(y))
            yield tag("text.end", text, x=-9, y=self.top(y), dy=4)
        for x, text in self.x.ticks.items():
            yield tag("line.rule", x1=self.left(x), x2=self.left(x), y1=0, y2="100%")
            yield tag("text.middle", text, x=self.left(x), y="100%", dy=18)


def interval_bar(
    value: float, low: float | None, high: float | None, scale: tuple[float, float], tick: float | None = None
) -> Markup:
    """A dot at the value, a band over its interval, and a tick at what it should be held against."""
    lowest, highest = scale

    def at(place: float) -> str:
        return f"{(place - lowest) / ((highest - lowest) or 1):.1%}"

    return tag(
        "svg.interval",
        tag("line.track", x1=0, x2="100%", y1=6, y2=6),
        None if low is None or high is None else tag("line.band", x1=at(low), x2=at(high), y1=6, y2=6),
        None if tick is None else tag("line.tick", x1=at(tick), x2=at(tick), y1=0, y2=12),
        tag("circle.dot", cx=at(value), cy=6, r=4),
        aria_hidden="true",
    )


def count_bars(counts: Mapping[str, int], most: int) -> Markup:
    def bar(name: str, count: int) -> Content:
        drawn = tag("svg", tag("rect", width=f"{count / most:.1%}", height="100%", rx=2), aria_hidden="true")
        return tag("dt", name), tag("dd", drawn, tag("span", f"{count:,}"))

    return tag("dl.bars", (bar(name, count) for name, count in counts.items()))


def curve_plot(curve: Curve) -> Content:
    xs = [x for points in curve.series.values() for x, _ in points]
    x_axis = Axis.holding(curve.x_label, [0, 1, curve.in_use, *xs], "number")
    plot = Plot(x_axis, Axis.holding(curve.y_label, [0, 1], "number"))
    lines, legend = [], []
    for number, (name, points) in enumerate(curve.series.items()):
        style = f"series.series-{number % _SERIES_STYLES}"
        # Each series has wider rings than the one before, so that equal points do not hide each other.
        radius = 2 + 1.5 * (number % _SERIES_STYLES)
        dotted = points if len(xs) <= _MOST_DOTS or len(points) == 1 else []
        dots = (plot.dot(x, y, radius, f"{name}: {x:.3g}, {y:.2f}") for x, y in dotted)
        lines.append(tag(f"g.{style}", plot.shape("polyline", points), dots))
        legend.append(tag("li", tag(f"svg.{style}", tag("polyline", points="0,5 26,5"), aria_hidden="true"), name))
    diagonal = plot.shape("polyline.diagonal", [(0, 0), (1, 1)]) if curve.diagonal else None
    return plot.draw(curve.title, diagonal, _in_use(plot, curve.in_use), lines), tag("ul.legend", legend)


def _in_use(plot: Plot, x: float | None) -> Content:
    if x is None:
        return None
    return plot.upright("in-use", x, 0, 1), tag("text.middle.strong", f"in use: {x:.3g}", x=plot.left(x), y=-7)


@dataclass(frozen=True)
class Point:
    number: int
    description: str
    amount: float
    quality: Metric
    chosen: bool

    @property
    def value(self) -> float:
        return self.quality.value or 0.0


class _Box(NamedTuple):
    """By its centre."""

    x: float
    y: float
    width: float
    height: float

    def overlaps(self, other: "_Box") -> bool:
        overlaps_across = 2 * abs(self.x - other.x) < self.width + other.width
        return overlaps_across and 2 * abs(self.y - other.y) < self.height + other.height


def scatter_plot(title: str, amount: str, unit: Unit, quality: MetricSpec, points: Sequence[Point]) -> Markup:
    ends = [end for point in points for end in (point.quality.low, point.value, point.quality.high)]
    plot = Plot(
        Axis.holding(amount, [0, *(point.amount for point in points)], unit),
        Axis.holding(quality.label, ends, quality.unit, quality.bounds),
    )
    intervals = [plot.upright("band", point.amount, point.quality.low, point.quality.high) for point in points]
    return plot.draw(title, intervals, _dots(plot, _clusters(plot, points)))


def _clusters(plot: Plot, points: Sequence[Point]) -> dict[_Box, list[Point]]:
    """Points that would hide each other share the dot of the chosen one, or else of the first."""
    clusters: dict[_Box, list[Point]] = {}
    for point in sorted(points, key=lambda point: not point.chosen):
        own = _Box(_WIDTH * plot.x.share(point.amount), _HEIGHT * (1 - plot.y.share(point.value)), _DOT, _DOT)
        clusters.setdefault(next(filter(own.overlaps, clusters), own), []).append(point)
    return clusters


def _dots(plot: Plot, clusters: dict[_Box, list[Point]]) -> Iterator[Markup]:
    """A dot with no room beside it goes without its numbers. Pointing at it still names its cells."""
    taken = list(clusters)
    for dot, cluster in clusters.items():
        first, numbers, label = cluster[0], _numbers(cluster), None
        if room := _room_beside(dot, len(numbers) * _LETTER_WIDTH, taken):
            taken.append(room)
            place = {"x": plot.left(first.amount), "y": plot.top(first.value)}
            label = tag("text.middle.strong", numbers, dx=room.x - dot.x, dy=room.y - dot.y + 4, **place)
        title = tag("title", "\n".join(point.description for point in cluster))
        yield tag(styled("g.point", chosen=first.chosen), title, plot.dot(first.amount, first.value, 4.5), label)


def _numbers(cluster: Sequence[Point]) -> str:
    if len(cluster) > _MOST_NUMBERS:
        return f"{cluster[0].number} +{len(cluster) - 1}"
    return ", ".join(str(point.number) for point in cluster)


def _room_beside(dot: _Box, width: float, taken: Sequence[_Box]) -> _Box | None:
    across, up = (_DOT + width) / 2 + 2, (_DOT + _LETTER_HEIGHT) / 2 + 1
    for dx, dy in ((across, 0), (-across, 0), (0, -up), (0, up)):
        room = _Box(dot.x + dx, dot.y + dy, width, _LETTER_HEIGHT)
        if 0 <= room.x <= _WIDTH and not any(map(room.overlaps, taken)):
            return room
    return None


def metric_heading(spec: MetricSpec) -> Content:
    """Names the direction and the range, unless they are the usual ones: higher is better, from 0 to 1."""
    notes = [] if spec.higher_is_better else ["lower is better"]
    if spec.unit == "number" and spec.bounds != (0, 1):
        notes = [*(notes or ["higher is better"]), _range(*spec.bounds)]
    return spec.label, tag("small", " · ".join(notes)) if notes else None


def _range(lowest: float, highest: float) -> str:
    if math.isinf(highest):
        return "unbounded" if math.isinf(lowest) else f"from {lowest:g}"
    return f"up to {highest:g}" if math.isinf(lowest) else f"{lowest:g} to {highest:g}"


def scale_of(spec: MetricSpec, metrics: Iterable[Metric | None]) -> Scale:
    """One scale for a column, so that its bars can be compared: the metric's range, or what was seen."""
    seen = [end for metric in metrics if metric for end in (metric.low, metric.value, metric.high) if end is not None]
    ends = [*seen, *filter(math.isfinite, spec.bounds)]
    if math.isinf(spec.bounds[0]):
        ends.append(0.0)
    return min(ends), max(ends)


def figure(metric: Metric | None, spec: MetricSpec, scale: Scale) -> Markup:
    if metric is None or metric.value is None:
        return tag("span.muted", "–")
    value, _, denominator = wording.with_denominator(metric, spec).partition(" ")
    strict, cases = metric.with_errors, wording.coverage(metric)
    return tag(
        "div.metric",
        tag("span", tag("b", value), " ", tag("span.muted", denominator or f"n = {metric.n:,}")),
        None if metric.low is None else interval_bar(metric.value, metric.low, metric.high, scale, metric.chance),
        tag("small", " · ".join(filter(None, (wording.interval(metric, spec), wording.majority(metric, spec))))),
        tag("small.thin", f"from {cases}") if cases else None,
        None if strict is None else tag("small", f"{show_value(strict, spec.unit)} if errors fail"),
    )


def change_figure(change: float, low: float | None, high: float | None, spec: MetricSpec, widest: float) -> Markup:
    """A difference and its interval, on a bar with zero in the middle."""
    points = tag("span.muted", " points") if spec.unit == "rate" else None
    return tag(
        "div.metric",
        tag("span", tag("b", wording.signed(change, spec.unit)), points),
        interval_bar(change, low, high, (-widest, widest), tick=0) if widest else None,
        tag("small", wording.signed_interval(low, high, spec.unit)),
    )


def widest_of(*ends: float | None) -> float:
    return max(abs(end or 0.0) for end in ends)
