"""The page of `evalrun history`: a metric over the stored runs. It needs no script."""

from collections.abc import Iterator
from typing import TextIO

from evalrun.base.errors import listing
from evalrun.base.text import excerpt, plural
from evalrun.records.history import HistoryPoint, HistorySeries
from evalrun.records.metrics import Metric, MetricSpec, show_value
from evalrun.report import wording
from evalrun.report.html.markup import CLOSING, Content, Markup, badge, long_table, opening, row, tag
from evalrun.report.html.plots import CHANGE_TONES, Axis, Plot, metric_heading

_ROWS_SHOWN = 8
_MOST_TICKS = 4
_MOST_ROOMY_RUNS = 30
_KEY = (
    "Bands are 95% intervals. A marked step differs significantly from the run before it. "
    "Runs over different cases have separate lines."
)


def write_history(series: list[HistorySeries], stream: TextIO) -> None:
    drawn = [one for one in series if one.points]
    stream.write(opening(f"History · {listing((one.suite for one in drawn), 3)} · evalrun"))
    masthead = tag("header.masthead", tag("b", "evalrun"), tag("h1.run-name", "History"))
    sections: Content = [*map(_series, drawn)] or tag("p", "No stored run has this metric.")
    stream.write(tag("main", masthead, sections, tag("footer", _KEY)) + "\n" + CLOSING)


def _series(series: HistorySeries) -> Markup:
    spec, points = series.metric, series.points
    name = f"{spec.label} of {series.cell} in {series.suite}"
    about = f"{plural(len(points), 'run')} · {plural(points[-1].cases, 'case')}"
    columns = ["Run", metric_heading(spec), "Step", "Revision", "Started"]
    rows = [_row(point, spec) for point in reversed(points)]
    return tag(
        "section.history",
        tag("h2", series.cell, " ", tag("span.title", series.suite)),
        tag("p.muted", about),
        tag("div.card", tag("div.panel", _plot(name, series)), long_table(name, columns, rows, _ROWS_SHOWN, "earlier")),
    )


def _value(point: HistoryPoint, spec: MetricSpec) -> tuple[str, str]:
    return show_value(point.value, spec.unit), wording.interval(Metric(low=point.low, high=point.high), spec)


def _row(point: HistoryPoint, spec: MetricSpec) -> Markup:
    value, interval = _value(point, spec)
    return row(
        (point.name and tag("b", point.name, dir="auto"), " ", tag("code", point.run_id)),
        tag("span.unbroken", tag("b", value), " ", tag("span.muted", interval)),
        point.step and badge(CHANGE_TONES[point.step], point.step),
        tag("code", (point.git_revision or "–")[:10]),
        tag("span.unbroken", point.started_at),
    )


def _short_name(point: HistoryPoint) -> str:
    return excerpt(point.name or (point.git_revision or point.run_id)[:7], 12)


def _plot(name: str, series: HistorySeries) -> Markup:
    spec, points = series.metric, series.points
    last = len(points) - 1
    stride = last // _MOST_TICKS + 1
    ticks: dict[float, str] = {place: _short_name(points[place]) for place in range(last, -1, -stride)}
    ends = [end for point in points for end in (point.low, point.value, point.high)]
    plot = Plot(
        Axis("runs, oldest first", -0.5, last + 0.5, ticks), Axis.holding(spec.label, ends, spec.unit, spec.bounds)
    )
    bands = (plot.upright("band", place, point.low, point.high) for place, point in enumerate(points))
    line = plot.shape("polyline", ((place, point.value) for place, point in enumerate(points)))
    return plot.draw(name, bands, tag("g.series", line), _dots(plot, series))


def _dots(plot: Plot, series: HistorySeries) -> Iterator[Markup]:
    points = series.points
    is_roomy = len(points) <= _MOST_ROOMY_RUNS
    for place, point in enumerate(points):
        facts = [point.name, point.run_id, point.git_revision, point.started_at, *_value(point, series.metric)]
        description = " · ".join(filter(None, [*facts, point.step]))
        if point.step:
            label = tag("text.middle", point.step, x=plot.left(place), y=plot.top(point.value), dy=-12)
            dot = plot.dot(place, point.value, 6, description)
            yield tag(f"g.step.{CHANGE_TONES[point.step]}", dot, label if is_roomy else None)
        else:
            radius = 3.5 if is_roomy else 1.5
            yield tag("g.point.chosen", plot.dot(place, point.value, radius, description))
