"""Intervals, bars and curves as inline SVG, which needs no script."""

from collections.abc import Mapping

from evalrun.records.metrics import Curve
from evalrun.report.html.markup import Content, Markup, tag
from evalrun.report.html.plot import Axis, Plot

_SERIES_STYLES = 5
_MOST_DOTS = 30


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
