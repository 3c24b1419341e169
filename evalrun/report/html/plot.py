"""Axes, and the frame that every plot is drawn in. Places are percentages, so text keeps its size at any width."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from evalrun.records.metrics import Unit
from evalrun.report.html.markup import Content, Markup, tag

_MOST_STEPS = 5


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
