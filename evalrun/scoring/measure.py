"""Turns values by case into metrics with denominators and intervals."""

import math
from collections import defaultdict
from collections.abc import Iterable

from evalrun.records.metrics import Metric
from evalrun.stats import intervals

Observations = Iterable[tuple[str, float]]
"""A case's id and a value, once for each trial."""


def by_case(observations: Observations) -> dict[str, list[float]]:
    groups: dict[str, list[float]] = defaultdict(list)
    for case, value in observations:
        groups[case].append(value)
    return groups


def rate(observations: Observations, *, errors: int = 0) -> Metric:
    """`errors` is given for a pass rate: the trials that would have counted had they been scored."""
    pairs = list(observations)
    if not pairs:
        return Metric()
    hits, cases = math.fsum(value for _, value in pairs), len({case for case, _ in pairs})
    low, high = intervals.wilson(hits / len(pairs), cases)
    with_errors = hits / (len(pairs) + errors) if errors else None
    return Metric(value=hits / len(pairs), n=len(pairs), cases=cases, low=low, high=high, with_errors=with_errors)


def average(observations: Observations) -> Metric:
    groups = list(by_case(observations).values())
    values = [value for group in groups for value in group]
    if not values:
        return Metric()
    low, high = intervals.mean_interval(groups) or (None, None)
    return Metric(value=intervals.mean(values), n=len(values), cases=len(groups), low=low, high=high)


def total(observations: Observations) -> Metric:
    pairs = list(observations)
    metric = average(pairs)
    if metric.low is not None and metric.high is not None:
        values = [value for _, value in pairs]
        metric.value = sum(values) if isinstance(values[0], int) else math.fsum(values)
        metric.low, metric.high = max(0.0, metric.low * metric.n), metric.high * metric.n
    return metric


def percentile(observations: Observations, share: float) -> Metric:
    pairs = list(observations)
    if not pairs:
        return Metric()
    ordered, cases = sorted(value for _, value in pairs), len({case for case, _ in pairs})
    low, high = intervals.percentile_interval(ordered, share, cases)
    return Metric(value=intervals.percentile(ordered, share), n=len(pairs), cases=cases, low=low, high=high)
