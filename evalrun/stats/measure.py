"""Turns values by case into metrics with denominators and intervals."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from evalrun.records.metrics import Metric
from evalrun.records.suite import Case
from evalrun.stats import intervals
from evalrun.stats.intervals import Groups

Observations = Iterable[tuple[str, float]]
"""A case's id and a value, once for each trial."""


def groups_of(cases: Iterable[Case]) -> dict[str, str]:
    return {case.id: case.group for case in cases if case.group is not None}


def by_case(observations: Observations) -> dict[str, list[float]]:
    repeats: dict[str, list[float]] = defaultdict(list)
    for case, value in observations:
        repeats[case].append(value)
    return repeats


def case_means(observations: Observations) -> dict[str, float]:
    pairs = list(observations)
    if len(once := dict(pairs)) == len(pairs):
        return once
    return {case: math.fsum(values) / len(values) for case, values in by_case(pairs).items()}


def average(
    observations: Observations, *, bounds: tuple[float, float] = (0.0, 1.0), groups: Groups | None = None
) -> Metric:
    pairs = list(observations)
    return average_of(case_means(pairs), [value for _, value in pairs], bounds=bounds, groups=groups)


def average_of(
    means: Mapping[str, float], values: Sequence[float], *, bounds: tuple[float, float], groups: Groups | None
) -> Metric:
    """`means` are by case, and `values` are those of all the trials."""
    if not means:
        return Metric()
    if bounds == (-math.inf, math.inf) and _look_like_shares(values):
        bounds = (0.0, 1.0)
    low, high = intervals.mean_interval(intervals.units_of(means, groups), *bounds) or (None, None)
    return Metric(value=intervals.mean(list(means.values())), n=len(values), cases=len(means), low=low, high=high)


def _look_like_shares(values: Sequence[float]) -> bool:
    """For a metric whose range was not declared. A count that has been 0 or 1 so far may yet be 5."""
    return min(values) >= 0 and 0 < max(values) <= 1 and any(isinstance(value, float) for value in values)


def rate(observations: Observations, *, errors: int = 0, groups: Groups | None = None) -> Metric:
    """`errors` is given for a pass rate: the trials that would have counted had they been scored."""
    pairs = list(observations)
    return rate_of(case_means(pairs), [hit for _, hit in pairs], errors=errors, groups=groups)


def rate_of(means: Mapping[str, float], hits: Sequence[float], *, errors: int, groups: Groups | None) -> Metric:
    if not means:
        return Metric()
    value = math.fsum(means.values()) / len(means)
    interval = None
    if groups and len((units := intervals.units_of(means, groups)).totals) < len(means):
        interval = intervals.mean_interval(units, 0.0, 1.0)
    low, high = interval or intervals.rate_interval(value, len(means))
    with_errors = math.fsum(hits) / (len(hits) + errors) if errors else None
    return Metric(value=value, n=len(hits), cases=len(means), low=low, high=high, with_errors=with_errors)


def total(observations: Observations, *, groups: Groups | None = None) -> Metric:
    pairs = list(observations)
    metric = average(pairs, bounds=(0.0, math.inf), groups=groups)
    if pairs:
        values = [value for _, value in pairs]
        metric.value = sum(values) if isinstance(values[0], int) else math.fsum(values)
    if metric.low is not None and metric.high is not None:
        metric.low, metric.high = metric.low * metric.n, metric.high * metric.n
    return metric


def percentile(observations: Observations, share: float, *, groups: Groups | None = None) -> Metric:
    pairs = list(observations)
    if not pairs:
        return Metric()
    ordered, cases = sorted(value for _, value in pairs), dict(pairs)
    units = intervals.units_of(cases, groups).effective if groups else len(cases)
    low, high = intervals.percentile_interval(ordered, share, units) or (None, None)
    return Metric(value=intervals.percentile(ordered, share), n=len(pairs), cases=len(cases), low=low, high=high)
