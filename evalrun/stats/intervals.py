"""Means, percentiles and their 95% intervals. docs/statistics.md gives the methods and their measured coverage."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from evalrun.stats.distributions import binomial_lower_rank, t_quantile, z_quantile

Interval = tuple[float, float]
Groups = Mapping[str, str]
"""The group of each case that has one."""

SEED = 0
FEWEST_GROUPS = 8
_FEWEST_UNBOUNDED = 8
_FEWEST_EFFECTIVE = 4
_LEVEL = 0.975
_Z = z_quantile(_LEVEL)
_LEAST_PERCENTILE_COVERAGE = 0.93


class Units(NamedTuple):
    """The independent parts of a sample, each a case or a group of cases: the sum and the size of each."""

    totals: list[float]
    sizes: Sequence[float]

    @property
    def mean(self) -> float:
        return math.fsum(self.totals) / sum(self.sizes)

    @property
    def effective(self) -> int:
        """How many units of one size they are worth (Kish). One large group among small ones makes that few."""
        return round((sum(self.sizes) / math.hypot(*self.sizes)) ** 2)

    def with_one_at(self, value: float) -> "Units":
        size = sum(self.sizes) / len(self.sizes)
        return Units([*self.totals, value * size], [*self.sizes, size])


def group_cases(cases: Collection[str], groups: Groups | None) -> dict[str, list[str]]:
    """The cases of each independent unit, by a lasting name. With too few groups to judge by, each stands alone."""
    members: dict[str, list[str]] = {}
    for case in cases:
        name = f"group {groups[case]}" if groups and case in groups else f"case {case}"
        members.setdefault(name, []).append(case)
    if groups and len(members) < FEWEST_GROUPS:
        return group_cases(cases, None)
    return members


def units_of(by_case: Mapping[str, float], groups: Groups | None = None) -> Units:
    if not groups:
        return Units(list(by_case.values()), [1] * len(by_case))
    members = group_cases(by_case, groups).values()
    return Units([math.fsum(map(by_case.__getitem__, cases)) for cases in members], list(map(len, members)))


def too_few_groups(cases: Collection[str], groups: Groups) -> bool:
    """Whether some cases are related, and yet have to be taken as independent."""
    has_related_cases = len(set(groups.values())) < len(groups)
    return has_related_cases and len(group_cases(cases, groups)) == len(cases)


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


def _residuals(units: Units) -> list[float]:
    """Each is stretched by as much as its own unit has pulled the mean towards it (Bell and McCaffrey)."""
    centre, cases = units.mean, sum(units.sizes)
    stretch = {size: 1 / math.sqrt(1 - size / cases) for size in set(units.sizes)}
    return [(total - centre * size) * stretch[size] for total, size in zip(units.totals, units.sizes, strict=True)]


def _standard_error(units: Units) -> float:
    return math.hypot(*_residuals(units)) / sum(units.sizes)


def _bounded_mean_interval(units: Units, lowest: float, highest: float) -> Interval:
    """Each end allows for one more unit at that end of the range, since a few cases seldom show the rare ones."""
    if lowest == highest:
        return lowest, highest
    span, effective = highest - lowest, units.effective
    reach = t_quantile(_LEVEL, effective)
    pulled_down, pulled_up = units.with_one_at(lowest), units.with_one_at(highest)
    low = pulled_down.mean - reach * _standard_error(pulled_down)
    high = pulled_up.mean + reach * _standard_error(pulled_up)
    # No values vary more than those of a coin with the same mean, so Wilson's interval is wide enough for any.
    share = min(max((units.mean - lowest) / span, 0), 1)
    coin_low, coin_high = rate_interval(share, effective)
    return max(low, lowest + coin_low * span), min(high, lowest + coin_high * span)


def _unbounded_mean_interval(units: Units) -> Interval | None:
    """Student's, stretched on the side of the longer tail, whose length a small sample understates."""
    if len(units.totals) < _FEWEST_UNBOUNDED or units.effective < _FEWEST_EFFECTIVE:
        return None
    centre, residuals = units.mean, _residuals(units)
    length = math.hypot(*residuals)
    error = length / sum(units.sizes)
    if error <= abs(centre) * 1e-12:
        return None
    spread = length / math.sqrt(len(residuals))
    skew = math.fsum([(residual / spread) ** 3 for residual in residuals]) / len(residuals)
    half, root = t_quantile(_LEVEL, units.effective - 1) * error, math.sqrt(units.effective)
    below = half * (1 + (0.5 + 2 * max(0.0, -skew)) / root)
    above = half * (1 + (0.5 + 2 * max(0.0, skew)) / root)
    return centre - below, centre + above


def mean_interval(units: Units, lowest: float, highest: float) -> Interval | None:
    """For values known to lie from `lowest` to `highest`, either of which may be infinite."""
    if len(units.totals) < 2:
        return None
    if math.isfinite(lowest) and math.isfinite(highest):
        return _bounded_mean_interval(units, lowest, highest)
    found = _unbounded_mean_interval(units)
    return found and (max(lowest, found[0]), min(highest, found[1]))


def percentile_interval(ordered: Sequence[float], share: float, units: int) -> Interval | None:
    """Between two order statistics. None when even the extremes would not do, as for p95 under 52 cases."""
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
