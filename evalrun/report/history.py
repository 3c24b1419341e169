"""What a history shows first, and its words, which the terminal and the page share."""

from collections.abc import Sequence

from evalrun.base.text import plural
from evalrun.records.history import HistoryPoint, HistorySeries
from evalrun.records.metrics import Metric, MetricSpec, show_value
from evalrun.report import wording

_LATEST_POINTS = 5
_MOST_EVENTS = 8
OUTAGE = "could not measure"


def falls_first(series: Sequence[HistorySeries]) -> list[HistorySeries]:
    """Those that fell and have not risen since, the latest fall first; then any other with something to see."""

    def urgency(one: HistorySeries) -> tuple[bool, bool, str]:
        step = _last_step(one)
        return has_fallen(one), is_eventful(one), one.points[step].started_at if step is not None else ""

    return sorted(series, key=urgency, reverse=True)


def has_fallen(series: HistorySeries) -> bool:
    step = _last_step(series)
    return step is not None and series.points[step].step == "worse"


def is_eventful(series: HistorySeries) -> bool:
    return any(point.step for point in series.points) or bool(series.points[-1].unmeasured)


def _last_step(series: HistorySeries) -> int | None:
    return max((place for place, point in enumerate(series.points) if point.step), default=None)


def measured_value(point: HistoryPoint) -> float | None:
    """The value of a run that could not measure is over the few trials that were left, so it is not shown."""
    return None if point.unmeasured else point.value


def size(series: HistorySeries) -> str:
    cases = max(point.cases for point in series.points)
    return f"{plural(cases, 'case')} · {plural(len(series.points), 'run')}"


def latest_value(series: HistorySeries) -> str:
    return _last_value(series.points, series.metric)


def _last_value(points: Sequence[HistoryPoint], spec: MetricSpec) -> str:
    values = [value for point in points if (value := measured_value(point)) is not None]
    return show_value(values[-1] if values else None, spec.unit)


def what_happened(series: HistorySeries) -> str:
    """Its last significant step, and its outages."""
    points, spec = series.points, series.metric
    step = _last_step(series)
    words = "no significant step"
    if step is not None:
        point = points[step]
        change = f"{_last_value(points[:step], spec)} to {show_value(point.value, spec.unit)}"
        at = f" at {revision(point)}" if point.git_revision else ""
        words = f"{point.step} since {point.name or point.run_id}{at}: from {change}"
    if outages := sum(bool(point.unmeasured) for point in points):
        latest = ", the latest among them" if outages > 1 else ", the latest"
        words += f"; {plural(outages, 'run')} {OUTAGE}{latest if points[-1].unmeasured else ''}"
    return words


def notable_places(series: HistorySeries) -> list[int]:
    """The latest runs, and the latest of the earlier steps and outages. A step comes with the run it was held to."""
    points = series.points
    steps = [place for place, point in enumerate(points) if point.step][-_MOST_EVENTS:]
    outages = [place for place, point in enumerate(points) if point.unmeasured][-_MOST_EVENTS:]
    places = {*steps, *outages, *range(len(points))[-_LATEST_POINTS:]}
    for step in steps:
        places.add(max((place for place in range(step) if not points[place].unmeasured), default=step))
    return sorted(places)


def revision(point: HistoryPoint) -> str:
    return (point.git_revision or "")[:8] + ("+changes" if point.git_changes else "")


def value_and_interval(point: HistoryPoint, spec: MetricSpec) -> tuple[str, str]:
    if point.unmeasured:
        return show_value(None, spec.unit), plural(point.errors, "error") if point.errors else ""
    return show_value(point.value, spec.unit), wording.interval(Metric(low=point.low, high=point.high), spec)
