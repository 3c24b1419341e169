"""Intervals, bars and plots as inline SVG, which needs no script."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from evalrun.records.metrics import Curve, Metric, MetricSpec, Unit
from evalrun.report.html.markup import Content, Markup, tag
from evalrun.report.html.plot import Axis, Plot

_SERIES_STYLES = 5
_MOST_DOTS = 30
_MOST_NUMBERS = 3
# As shares of the axes: how near two dots of a scatter plot may be on a phone.
_NEAR_X, _NEAR_Y = 0.04, 0.055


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
        dotted = points if len(points) <= _MOST_DOTS else []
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


def scatter_plot(title: str, amount: str, unit: Unit, quality: MetricSpec, points: Sequence[Point]) -> Markup:
    """Quality, with its interval, against an amount such as cost."""
    ends = [end for point in points for end in (point.quality.low, point.value, point.quality.high)]
    plot = Plot(
        Axis.holding(amount, [0, *(point.amount for point in points)], unit),
        Axis.holding(quality.label, ends, quality.unit, quality.bounds),
    )
    intervals = [plot.upright("band", point.amount, point.quality.low, point.quality.high) for point in points]
    return plot.draw(title, intervals, _dots(plot, _clusters(plot, points)))


def _is_near(plot: Plot, one: Point, other: Point, widths: float = 1) -> bool:
    across = abs(plot.x.share(one.amount) - plot.x.share(other.amount))
    return across < _NEAR_X * widths and abs(plot.y.share(one.value) - plot.y.share(other.value)) < _NEAR_Y


def _clusters(plot: Plot, points: Sequence[Point]) -> list[list[Point]]:
    """Points that would hide each other share the dot of the first of them, or of the chosen one."""
    clusters: list[list[Point]] = []
    for point in sorted(points, key=lambda point: not point.chosen):
        if near := [cluster for cluster in clusters if _is_near(plot, cluster[0], point)]:
            near[0].append(point)
        else:
            clusters.append([point])
    return clusters


def _dots(plot: Plot, clusters: Sequence[Sequence[Point]]) -> Iterator[Markup]:
    for cluster in clusters:
        first = cluster[0]
        numbers = ", ".join(str(point.number) for point in cluster)
        if len(cluster) > _MOST_NUMBERS:
            numbers = f"{first.number} +{len(cluster) - 1}"
        place = {"x": plot.left(first.amount), "y": plot.top(first.value)}
        to_the_right = [other[0] for other in clusters if other[0].amount > first.amount]
        if plot.x.share(first.amount) > 0.9 or any(_is_near(plot, first, other, 4) for other in to_the_right):
            label = tag("text.middle.strong", numbers, dy=-9, **place)
        else:
            label = tag("text.strong", numbers, dx=9, dy=4, **place)
        title = tag("title", "\n".join(point.description for point in cluster))
        yield tag("g.point" + ".chosen" * first.chosen, title, plot.dot(first.amount, first.value, 4.5), label)
