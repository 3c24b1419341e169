"""The regression test: whether these very cases got worse, found by exchanging trials between two runs.

If nothing changed, a case's trials could as well have come from either run. So repeats count as evidence, which they
do not in a paired test, since that asks about other cases. For pass or fail it is the exact Mantel-Haenszel test.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from evalrun.stats.distributions import normal_tail, z_quantile
from evalrun.stats.intervals import Groups, group_cases
from evalrun.stats.paired import NEGLIGIBLE, POWER

_STEPS = 24
"""Values are counted in this many steps of the widest range within a stratum: exact for halves to quarters."""
_MOST_WORK = 60_000
"""The additions that counting may take. Beyond that there are trials enough for three moments to give the tail."""


class Stratum(NamedTuple):
    """Trials that may be exchanged: those of one case, or the sums over one group, in the two runs."""

    before: tuple[float, ...]
    after: tuple[float, ...]


class _Draw(NamedTuple):
    """A stratum in whole steps above its lowest value: `size` of the `pool` fell to the later run."""

    pool: tuple[int, ...]
    size: int


def strata_of(by_case: Mapping[str, Stratum], groups: Groups) -> Counter[Stratum]:
    if not groups:
        return Counter(by_case.values())
    strata: Counter[Stratum] = Counter()
    for cases in group_cases(by_case, groups).values():
        strata.update(of_group([by_case[case] for case in cases]))
    return strata


def of_group(cases: Sequence[Stratum]) -> Iterable[Stratum]:
    """Related cases may fail in the same repeat. Taking them to, as far as they can, errs towards a pass."""
    if len(cases) == 1:
        return cases
    alike: dict[tuple[int, int], list[Stratum]] = defaultdict(list)
    for case in cases:
        alike[len(case.before), len(case.after)].append(case)
    return [
        Stratum(_sums_by_rank(case.before for case in same), _sums_by_rank(case.after for case in same))
        for same in alike.values()
    ]


def _sums_by_rank(cases: Iterable[Sequence[float]]) -> tuple[float, ...]:
    return tuple(map(math.fsum, zip(*map(sorted, cases), strict=True)))


def one_sided_p(strata: Counter[Stratum], sign: int) -> float:
    """The chance that an exchange would make the later run as low (`sign` -1) or as high (+1) as it was."""
    draws, observed = _in_steps(strata, sign)
    if not draws:
        return 1.0
    if _work_to_count(draws) <= _MOST_WORK:
        return _counted_tail(draws, observed)
    return _fitted_tail(draws, observed)


def _in_steps(strata: Counter[Stratum], sign: int) -> tuple[Counter[_Draw], int]:
    """The strata by shape, and the later run's sum. The rounding is blind to the run, so the test stays exact."""
    varying: list[tuple[list[float], int, int]] = []
    for (before, after), count in strata.items():
        values = [sign * value for value in (*after, *before)]
        lowest = min(values)
        heights = [0.0 if math.isclose(value, lowest, rel_tol=NEGLIGIBLE) else value - lowest for value in values]
        if any(heights):
            varying.append((heights, len(after), count))
    widest = max((max(heights) for heights, _, _ in varying), default=0.0)
    stepped = [([_steps(height, widest) for height in heights], size, count) for heights, size, count in varying]
    unit = math.gcd(*(step for steps, _, _ in stepped for step in steps))
    draws: Counter[_Draw] = Counter()
    observed = 0
    for steps, size, count in stepped:
        draws[_Draw(tuple(sorted(step // unit for step in steps)), size)] += count
        observed += count * sum(steps[:size]) // unit
    return draws, observed


def _steps(height: float, widest: float) -> int:
    """One wild case must not round all the others away."""
    return max(1, round(height / widest * _STEPS)) if height else 0


def _work_to_count(draws: Counter[_Draw]) -> float:
    """About how many additions `_counted_tail` would make."""
    widest_sum = distinct_sums = within_draws = 0
    for (pool, size), count in draws.items():
        span = sum(pool[-size:]) - sum(pool[:size])
        widest_sum += span * count
        distinct_sums += min(span + 1, math.comb(len(pool), size)) * count
        within_draws += len(pool) * size * span
    return within_draws + widest_sum * distinct_sums / 2


@lru_cache(maxsize=1024)
def _chances_of_sums(draw: _Draw) -> dict[int, float]:
    ways: list[Counter[int]] = [Counter() for _ in range(draw.size + 1)]
    ways[0][0] = 1
    for value in draw.pool:
        for taken in range(draw.size, 0, -1):
            for total, count in ways[taken - 1].items():
                ways[taken][total + value] += count
    every_way = math.comb(len(draw.pool), draw.size)
    return {total: count / every_way for total, count in ways[-1].items()}


def _counted_tail(draws: Counter[_Draw], observed: int) -> float:
    lowest, chances = 0, [1.0]  # The chance of each sum, from the lowest up.
    for draw in draws.elements():
        own_sums = _chances_of_sums(draw)
        own_lowest = min(own_sums)
        joined = [0.0] * (len(chances) + max(own_sums) - own_lowest)
        for own, own_chance in own_sums.items():
            place = slice(own - own_lowest, own - own_lowest + len(chances))
            joined[place] = [held + chance * own_chance for held, chance in zip(joined[place], chances, strict=True)]
        lowest, chances = lowest + own_lowest, joined
    return min(1.0, math.fsum(chances[observed - lowest :]))


def _fitted_tail(draws: Counter[_Draw], observed: int) -> float:
    """By the gamma law with the sum's mean, variance and skew, in Wilson and Hilferty's form."""
    mean = variance = third = 0.0
    for (pool, size), count in draws.items():
        total, centre = len(pool), sum(pool) / len(pool)
        shrinkage = size * (total - size) / (total * (total - 1))
        mean += count * size * centre
        variance += count * shrinkage * sum((value - centre) ** 2 for value in pool)
        if total != 2 * size:
            third += count * shrinkage * (total - 2 * size) / (total - 2) * sum((value - centre) ** 3 for value in pool)
    z = (observed - 0.5 - mean) / math.sqrt(variance)
    # A skew the other way thins this tail, and the normal law then errs towards a pass.
    skew = third / variance**1.5
    if skew > 1e-6:
        z = 6 / skew * (math.cbrt(1 + skew * z / 2) - 1) + skew / 6
    return normal_tail(z)


def spread(strata: Counter[Stratum]) -> float:
    """The variance from one trial to the next, summed over the strata."""
    variances = []
    for (before, after), count in strata.items():
        values = [*before, *after]
        centre = math.fsum(values) / len(values)
        variances.append(count * math.dist(values, [centre] * len(values)) ** 2 / (len(values) - 1))
    return math.fsum(variances)


class Sensitivity(NamedTuple):
    """What a test at this `level` can see in the mean of a metric whose range is `span` wide."""

    noise: float
    """The variance of one repeat's mean."""
    effective_cases: int
    span: float
    level: float

    def smallest_drop(self, repeats: tuple[int, int]) -> float:
        """The one that is caught four times in five. The trials that a drop spoils are noise to the test as well."""
        linear = self._reach * self._spoilt_unit / min(repeats)
        constant = self._reach * self.noise * (1 / repeats[0] + 1 / repeats[1])
        return min(self.span, (linear + math.sqrt(linear**2 + 4 * constant)) / 2)

    def repeats_to_catch(self, drop: float) -> int:
        """In both runs."""
        return math.ceil(self._reach * (2 * self.noise + drop * self._spoilt_unit) / drop**2 - NEGLIGIBLE)

    @property
    def _reach(self) -> float:
        return (z_quantile(1 - self.level) + z_quantile(POWER)) ** 2

    @property
    def _spoilt_unit(self) -> float:
        return self.span / self.effective_cases if math.isfinite(self.span) else 0.0
