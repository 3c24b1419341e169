"""A metric as the tables show it: its heading, and its value with an interval."""

import math
from collections.abc import Iterable

from evalrun.records.metrics import Metric, MetricSpec, show_value
from evalrun.report import wording
from evalrun.report.html.charts import interval_bar
from evalrun.report.html.markup import Content, Markup, tag

CHANGE_TONES = {"better": "good", "worse": "bad", "inconclusive": "warn", "same": "quiet"}

Scale = tuple[float, float]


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
    strict = metric.with_errors
    return tag(
        "div.metric",
        tag("span", tag("b", value), " ", tag("span.muted", denominator or f"n = {metric.n:,}")),
        None if metric.low is None else interval_bar(metric.value, metric.low, metric.high, scale, metric.chance),
        tag("small", " · ".join(filter(None, (wording.interval(metric, spec), wording.majority(metric, spec))))),
        None if strict is None else tag("small", f"{show_value(strict, spec.unit)} if errors fail"),
    )


def signed(change: float, spec: MetricSpec) -> str:
    """A difference. That of two rates is in points."""
    sign = "−" if change < 0 else "+"
    size = f"{abs(change) * 100:.1f}" if spec.unit == "rate" else show_value(abs(change), spec.unit)
    return sign + size


def change_figure(change: float, low: float | None, high: float | None, spec: MetricSpec, widest: float) -> Markup:
    """A difference and its interval, on a bar with zero in the middle."""
    interval = "" if low is None or high is None else f"{signed(low, spec)} to {signed(high, spec)}"
    return tag(
        "div.metric",
        tag("span", tag("b", signed(change, spec)), tag("span.muted", " points") if spec.unit == "rate" else None),
        interval_bar(change, low, high, (-widest, widest), tick=0) if widest else None,
        tag("small", interval),
    )


def widest_of(*ends: float | None) -> float:
    return max(abs(end or 0.0) for end in ends)
