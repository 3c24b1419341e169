"""The page of `evalrun history`: a metric over the stored runs, with what fell first. It needs no script."""

from collections.abc import Iterator, Sequence
from typing import TextIO

from evalrun.base.errors import listing
from evalrun.records.history import HistoryPoint, HistorySeries
from evalrun.report import history
from evalrun.report.html.markup import CLOSING, Content, Markup, badge, disclosure, long_table, opening, row, table, tag
from evalrun.report.html.plots import CHANGE_TONES, Axis, Plot, metric_heading

_SERIES_IN_INDEX = 6
_MOST_OPEN = 3
_MOST_TICKS = 6
_MOST_ROOMY_RUNS = 30
_KEY = (
    "Bands are 95% intervals. A marked step differs significantly from the last measured run before it. "
    "Runs over different cases have separate lines."
)


def write_history(series: list[HistorySeries], stream: TextIO) -> None:
    drawn = history.falls_first([one for one in series if one.points])
    stream.write(opening(f"History · {listing((one.suite for one in drawn), 3)} · evalrun"))
    masthead = tag("header.masthead", tag("b", "evalrun"), tag("h1.run-name", "History"))
    sections = []
    for number, one in enumerate(drawn):
        deserves_a_look = history.is_eventful(one) or len(drawn) <= _MOST_OPEN
        sections.append(_series(one, number, is_open=deserves_a_look and number < _MOST_OPEN))
    index = _index(drawn) if len(drawn) > 1 else None
    content: Content = sections or tag("p", "No stored run has this metric.")
    stream.write(tag("main", masthead, index, content, tag("footer", _KEY)) + "\n" + CLOSING)


def _index(series: Sequence[HistorySeries]) -> Markup:
    rows = []
    for number, one in enumerate(series):
        name = tag("a", _name(one), href=f"#series-{number}")
        now = tag("span.unbroken", one.metric.label, " ", tag("b", history.latest_value(one)))
        rows.append(row(name, now, _what_happened(one), tag("span.unbroken", history.size(one))))
    shown = max(_SERIES_IN_INDEX, sum(map(history.has_fallen, series)))
    return tag("div.card.index", long_table("Index", ["Cell", "Now", "What happened", "Over"], rows, shown))


def _name(series: HistorySeries) -> Content:
    return tag("b", series.cell, dir="auto"), " ", tag("span.title", series.suite)


def _what_happened(series: HistorySeries) -> Markup:
    return tag("span.fallen" if history.has_fallen(series) else "span.muted", history.what_happened(series))


def _series(series: HistorySeries, number: int, *, is_open: bool) -> Markup:
    spec, points = series.metric, series.points
    name = f"{spec.label} of {series.cell} in {series.suite}"

    def runs(label: str, places: Sequence[int]) -> Markup:
        columns = ["Run", metric_heading(spec), "Step", "Revision", "Started"]
        return table(label, columns, (_row(series, place) for place in reversed(places)), "dense")

    notable = history.notable_places(series)
    rest = None
    if len(notable) < len(points):
        rest = disclosure(f"All {len(points):,} runs", runs(f"{name}, all runs", range(len(points))))
    # A link to something inside a folded part unfolds it.
    plot = tag("div.panel", tag("p", _what_happened(series)), _plot(name, series), id=f"series-{number}")
    title = _name(series), tag("span.title", f" · {history.size(series)}")
    return tag("section.history.card", disclosure(title, plot, runs(name, notable), rest, is_open=is_open))


def _row(series: HistorySeries, place: int) -> Markup:
    point = series.points[place]
    value, aside = history.value_and_interval(point, series.metric)
    event: Content = point.step and badge(CHANGE_TONES[point.step], point.step)
    if point.unmeasured:
        event = badge("warn", history.OUTAGE), tag("small", point.unmeasured)
    name = point.name and tag("b", point.name, dir="auto")
    return row(
        (tag("span.number", str(place + 1)), name, " ", tag("code", point.run_id)),
        tag("span.unbroken", tag("b", value), " ", tag("span.muted", aside)),
        event,
        (tag("code", (point.git_revision or "–")[:10]), point.git_changes and tag("small", "with uncommitted changes")),
        tag("span.unbroken", point.started_at),
    )


def _plot(name: str, series: HistorySeries) -> Markup | None:
    """Runs go by their numbers in the table, since their names would not fit."""
    spec, last = series.metric, len(series.points) - 1
    measured = {}
    for place, point in enumerate(series.points):
        if (value := history.measured_value(point)) is not None:
            measured[place] = (point.low, value, point.high)
    if not measured:
        return None
    ticks: dict[float, str] = {place: str(place + 1) for place in range(last, -1, -(last // _MOST_TICKS + 1))}
    ends = [end for figures in measured.values() for end in figures]
    runs = Axis("runs, oldest first", -0.5, last + 0.5, ticks)
    plot = Plot(runs, Axis.holding(spec.label, ends, spec.unit, spec.bounds))
    bands = (plot.upright("band", place, low, high) for place, (low, _, high) in measured.items())
    line = plot.shape("polyline", ((place, value) for place, (_, value, _) in measured.items()))
    return plot.draw(name, bands, tag("g.series", line), _marks(plot, series))


def _marks(plot: Plot, series: HistorySeries) -> Iterator[Markup]:
    is_roomy = len(series.points) <= _MOST_ROOMY_RUNS
    steps = [point for point in series.points if point.step]
    for place, point in enumerate(series.points):
        description, value = _description(point, series), history.measured_value(point)
        if value is None:
            upright = plot.upright("upright", place, plot.y.lowest, plot.y.highest)
            sign = tag("text.middle.strong", "!", x=plot.left(place), y=-6)
            yield tag("g.outage.warn", tag("title", description), upright, sign)
        elif point.step:
            label = tag("text.middle", point.step, x=plot.left(place), y=plot.top(value), dy=-12)
            dot = plot.dot(place, value, 6, description)
            yield tag(f"g.step.{CHANGE_TONES[point.step]}", dot, label if is_roomy or point is steps[-1] else None)
        else:
            yield tag("g.point.chosen", plot.dot(place, value, 3.5 if is_roomy else 1.5, description))


def _description(point: HistoryPoint, series: HistorySeries) -> str:
    facts = [point.name, point.run_id, history.revision(point), point.started_at]
    facts += [*history.value_and_interval(point, series.metric), point.unmeasured or point.step]
    return " · ".join(filter(None, facts))
