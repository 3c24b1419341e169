"""Cells as dots: quality against an amount such as cost. No dot or number hides another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from evalrun.records.metrics import Metric, MetricSpec, Unit
from evalrun.report.html.markup import Markup, tag
from evalrun.report.html.plot import Axis, Plot

# In pixels. The plot is at its narrowest on a phone, and what is apart there is apart everywhere.
_WIDTH, _HEIGHT = 240, 190
_DOT, _LETTER_WIDTH, _LETTER_HEIGHT = 11, 7, 11
_MOST_NUMBERS = 3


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
        yield tag("g.point" + ".chosen" * first.chosen, title, plot.dot(first.amount, first.value, 4.5), label)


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
