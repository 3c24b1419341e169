"""Means, percentiles and their 95% intervals. docs/statistics.md gives the methods and their measured coverage."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from evalrun.stats.distributions import binomial_lower_rank, t_quantile, z_quantile

Interval = tuple[float, float]
Groups = Mapping[str, str]
"""The group of each case that has one."""

SEED = 0
FEWEST_GROUPS = 8
_FEWEST_UNBOUNDED = 8
_LEVEL = 0.975
_Z = z_quantile(_LEVEL)
_LEAST_PERCENTILE_COVERAGE = 0.93


class Cluster(NamedTuple):
    """One independent unit: a case, or a group of related cases."""

    total: float
    size: float


def clusters(by_case: Mapping[str, float], groups: Groups | None = None) -> list[Cluster]:
    """With too few groups to judge their spread, each case stands alone."""
    if groups:
        members: dict[tuple[bool, str], list[float]] = defaultdict(list)
        for case, value in by_case.items():
            members[case in groups, groups.get(case, case)].append(value)
        if len(members) >= FEWEST_GROUPS:
            return [Cluster(math.fsum(values), len(values)) for values in members.values()]
    return [Cluster(value, 1) for value in by_case.values()]


def too_few_groups(cases: Collection[str], groups: Groups) -> bool:
    """Whether some cases are related, and yet have to be taken as independent."""
    units = len(set(groups.values())) + len(cases) - len(groups)
    return units < min(len(cases), FEWEST_GROUPS)


def mean(values: Sequence[float]) -> float | None:
    return math.fsum(values) / len(values) if values else None


def percentile(ordered: Sequence[float], share: float) -> float:
    """Interpolates linearly between the two nearest ranks of sorted values."""
    rank = share * (len(ordered) - 1)
    below = math.floor(rank)
    above = min(below + 1, len(ordered) - 1)
    return ordered[below] + (ordered[above] - ordered[below]) * (rank - below)


def wilson(rate: float, size: int) -> Interval:
    spread = _Z * _Z / size
    centre = (rate + spread / 2) / (1 + spread)
    half = _Z * math.sqrt(rate * (1 - rate) / size + spread / (4 * size)) / (1 + spread)
    return (0.0 if rate == 0 else centre - half), (1.0 if rate == 1 else centre + half)


def rate_interval(rate: float, size: int) -> Interval:
    """Wilson's, widened where one or two hits, or misses, would leave it covering under 90%."""
    low, high = wilson(rate, size)
    if size >= FEWEST_GROUPS:
        low = min(low, _rare_bound(round(rate * size), size))
        high = max(high, 1 - _rare_bound(round((1 - rate) * size), size))
    return low, high


def _rare_bound(hits: int, size: int) -> float:
    """A rate under which so many hits have a chance below 10%, by Poisson's law."""
    return {1: 0.1, 2: 0.5}.get(hits, math.inf) / size


def _mean_and_error(units: Sequence[Cluster]) -> tuple[float, float]:
    size = math.fsum(unit.size for unit in units)
    centre = math.fsum(unit.total for unit in units) / size
    squares = math.fsum((unit.total - centre * unit.size) ** 2 for unit in units)
    return centre, math.sqrt(squares * len(units) / (len(units) - 1)) / size


def bounded_mean_interval(units: Sequence[Cluster], lowest: float, highest: float) -> Interval:
    """Each end allows for one more unit at that end of the range, since a few cases seldom show the rare ones."""
    size = math.fsum(unit.size for unit in units) / len(units)
    reach = t_quantile(_LEVEL, len(units))
    centre, error = _mean_and_error([*units, Cluster(lowest * size, size)])
    low = centre - reach * error
    centre, error = _mean_and_error([*units, Cluster(highest * size, size)])
    high = centre + reach * error
    if lowest == highest:
        return max(lowest, low), min(highest, high)
    # No values vary more than those of a coin with the same mean, so Wilson's interval is wide enough for any.
    cases = math.fsum(unit.size for unit in units)
    share = (math.fsum(unit.total for unit in units) / cases - lowest) / (highest - lowest)
    like_units = round(cases**2 / math.fsum(unit.size**2 for unit in units))
    coin_low, coin_high = (
        lowest + end * (highest - lowest) for end in rate_interval(min(max(share, 0), 1), like_units)
    )
    return max(low, coin_low), min(high, coin_high)


def unbounded_mean_interval(units: Sequence[Cluster]) -> Interval | None:
    """Student's, stretched on the side of the longer tail, whose length a small sample understates."""
    if len(units) < _FEWEST_UNBOUNDED:
        return None
    centre, error = _mean_and_error(units)
    if error <= abs(centre) * 1e-12:
        return None
    residuals = [unit.total - centre * unit.size for unit in units]
    spread = math.sqrt(math.fsum(residual * residual for residual in residuals) / len(units))
    skew = math.fsum((residual / spread) ** 3 for residual in residuals) / len(units)
    half, root = t_quantile(_LEVEL, len(units) - 1) * error, math.sqrt(len(units))
    below, above = (half * (1 + (0.5 + 2 * max(0.0, side * skew)) / root) for side in (-1, 1))
    return centre - below, centre + above


def mean_interval(units: Sequence[Cluster], lowest: float, highest: float) -> Interval | None:
    """For values known to lie from `lowest` to `highest`, either of which may be infinite."""
    if len(units) < 2:
        return None
    if math.isfinite(lowest) and math.isfinite(highest):
        return bounded_mean_interval(units, lowest, highest)
    found = unbounded_mean_interval(units)
    return found and (max(lowest, found[0]), min(highest, found[1]))


def percentile_interval(ordered: Sequence[float], share: float, units: int) -> Interval | None:
    """Between two order statistics. None when even the extremes would not do, as for p95 under about 55 cases."""
    below, missed_below = binomial_lower_rank(units, share, 0.025)
    above, missed_above = binomial_lower_rank(units, 1 - share, 0.025)
    if not below:
        below, missed_below = 1, (1 - share) ** units
    if not above:
        above, missed_above = 1, share**units
    if 1 - missed_below - missed_above < _LEAST_PERCENTILE_COVERAGE:
        return None
    step = len(ordered) / units
    return ordered[math.floor((below - 1) * step)], ordered[-1 - math.floor((above - 1) * step)]
