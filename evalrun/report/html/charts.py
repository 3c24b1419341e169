"""Intervals, bars and plots as inline SVG, which needs no script."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from evalrun.records.metrics import Curve, Metric, Unit
from evalrun.report.html.markup import Content, Markup, tag

_WIDTH, _HEIGHT = 400, 250
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 372, 12, 206
_QUARTERS = (0.0, 0.25, 0.5, 0.75, 1.0)
_SERIES_STYLES = 5
_LABEL_ROOM = 13


def interval_bar(metric: Metric, lowest: float, highest: float) -> Markup | None:
    """A dot at the value, a band over its interval and a tick at the majority-class score."""
    if metric.value is None or metric.low is None or metric.high is None:
        return None

    def at(value: float) -> str:
        return f"{(value - lowest) / (highest - lowest):.1%}"

    chance = metric.chance
    return tag(
        "svg.interval",
        tag("line.track", x1=0, x2="100%", y1=6, y2=6),
        tag("line.band", x1=at(metric.low), x2=at(metric.high), y1=6, y2=6),
        None if chance is None else tag("line.chance", x1=at(chance), x2=at(chance), y1=0, y2=12),
        tag("circle.dot", cx=at(metric.value), cy=6, r=4),
        aria_hidden="true",
    )


def count_bars(counts: Mapping[str, int], most: int) -> Markup:
    def bar(name: str, count: int) -> Content:
        drawn = tag("svg", tag("rect", width=f"{count / most:.1%}", height="100%", rx=2), aria_hidden="true")
        return tag("dt", name), tag("dd", drawn, tag("span", f"{count:,}"))

    return tag("dl.bars", (bar(name, count) for name, count in counts.items()))


def _x(share: float) -> float:
    return _LEFT + share * (_RIGHT - _LEFT)


def _y(share: float) -> float:
    return _BOTTOM - share * (_BOTTOM - _TOP)


def _plot(
    title: str, labels: tuple[str, str], x_ticks: Sequence[str], y_ticks: Sequence[str], *marks: Content
) -> Markup:
    """Ticks are evenly spaced over each axis."""
    axes = []
    for number, text in enumerate(y_ticks):
        y = _y(number / (len(y_ticks) - 1))
        axes += [tag("line.rule", x1=_LEFT, x2=_RIGHT, y1=y, y2=y), tag("text.end", text, x=_LEFT - 9, y=y + 4)]
    for number, text in enumerate(x_ticks):
        x = _x(number / (len(x_ticks) - 1))
        axes += [tag("line.rule", x1=x, x2=x, y1=_TOP, y2=_BOTTOM), tag("text.middle", text, x=x, y=_BOTTOM + 18)]
    axes.append(tag("text.middle", labels[0], x=_x(0.5), y=_HEIGHT - 6))
    axes.append(tag("text.middle", labels[1], transform=f"translate(10 {_y(0.5)}) rotate(-90)"))
    return tag("svg.plot", axes, marks, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=title)


def curve_plot(curve: Curve) -> Content:
    lines, legend = [], []
    for number, (name, points) in enumerate(curve.series.items()):
        style = f"series.series-{number % _SERIES_STYLES}"
        path = tag("polyline", points=" ".join(f"{_x(x):.1f},{_y(y):.1f}" for x, y in points))
        dots = (tag("circle", tag("title", f"{name}: {x:.2f}, {y:.2f}"), cx=_x(x), cy=_y(y), r=2.5) for x, y in points)
        lines.append(tag(f"g.{style}", path, dots))
        legend.append(tag("li", tag(f"svg.{style}", tag("polyline", points="0,5 26,5"), aria_hidden="true"), name))
    diagonal = tag("line.diagonal", x1=_LEFT, y1=_BOTTOM, x2=_RIGHT, y2=_TOP) if curve.diagonal else None
    ticks = [f"{quarter:g}" for quarter in _QUARTERS]
    return _plot(curve.title, (curve.x_label, curve.y_label), ticks, ticks, diagonal, lines), tag("ul.legend", legend)


@dataclass(frozen=True)
class Point:
    number: int
    description: str
    amount: float
    rate: Metric
    chosen: bool


def scatter_plot(title: str, labels: tuple[str, str], unit: Unit, points: Sequence[Point]) -> Markup:
    """Rates, with their intervals, against amounts of which at least one is above zero."""
    step = _round_step(max(point.amount for point in points) / 4)
    x_ticks = [_tick(step * number, unit) for number in range(5)]
    percents = _percent_ticks(points)
    y_ticks = [f"{percent}%" for percent in percents]
    return _plot(title, labels, x_ticks, y_ticks, _marks(points, step * 4, percents))


def _percent_ticks(points: Sequence[Point]) -> range:
    """Five round percentages that hold every interval, so that close cells can be told apart."""
    ends = [100 * end for p in points for end in (p.rate.low, p.rate.value or 0.0, p.rate.high) if end is not None]
    for step in (2, 5, 10, 20):
        lowest = min(int(min(ends)) // step * step, 100 - 4 * step)
        if lowest + 4 * step >= max(ends):
            return range(lowest, lowest + 5 * step, step)
    return range(0, 101, 25)


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 1.5, 2, 2.5, 5, 10, 20) if power * factor >= least)


def _tick(value: float, unit: Unit) -> str:
    if unit == "ms":
        return f"{value / 1000:g}s" if value >= 1000 else f"{value:g}ms"
    return "$" + f"{value:,.9f}".rstrip("0").removesuffix(".")


def _marks(points: Sequence[Point], widest: float, percents: range) -> Iterator[Markup]:
    def height(rate: float) -> float:
        return _y((100 * rate - percents[0]) / (percents[-1] - percents[0]))

    labelled: list[tuple[float, float]] = []
    for point in points:
        x, y = _x(point.amount / widest), height(point.rate.value or 0.0)
        low, high = point.rate.low, point.rate.high
        # Cells often tie, and their numbers must not hide each other.
        label_x = x + 8
        while any(abs(label_x - at) < _LABEL_ROOM and abs(y - level) < _LABEL_ROOM for at, level in labelled):
            label_x += _LABEL_ROOM
        labelled.append((label_x, y))
        yield tag(
            "g.point" + ".chosen" * point.chosen,
            tag("title", point.description),
            None if low is None or high is None else tag("line", x1=x, x2=x, y1=height(low), y2=height(high)),
            tag("circle", cx=x, cy=y, r=4.5),
            tag("text", str(point.number), x=label_x, y=y + 4),
        )
