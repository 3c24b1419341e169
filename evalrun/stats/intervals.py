"""Means, percentiles and their 95% intervals. Every resampling is seeded."""

import math
import random
from collections import Counter
from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Floats = NDArray[np.float64]

Interval = tuple[float, float]

SEED = 0
_RESAMPLES = 1000
_Z = NormalDist().inv_cdf(0.975)
# Beyond this many distinct values resampling is slow, and its result is the normal interval.
_MOST_RESAMPLED_VALUES = 2000
_CELLS_AT_ONCE = 200_000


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


def _middle_95(estimates: list[float]) -> Interval:
    estimates.sort()
    return percentile(estimates, 0.025), percentile(estimates, 0.975)


def bootstrap(counts: Sequence[int], statistic: "Callable[[Floats], Floats]") -> Interval | None:
    """Resamples units, of which there are `counts[i]` like the i-th.

    `statistic` gets a row of such counts per resample, and gives NaN where it has no value.
    """
    import numpy as np

    generator = np.random.default_rng(SEED)
    size = sum(counts)
    shares = np.array(counts) / size
    at_once = max(1, _CELLS_AT_ONCE // len(counts))
    estimates: list[float] = []
    for done in range(0, _RESAMPLES, at_once):
        draws = generator.multinomial(size, shares, min(at_once, _RESAMPLES - done)).astype(np.float64)
        with np.errstate(invalid="ignore", divide="ignore"):
            values = statistic(draws)
        estimates += values[~np.isnan(values)].tolist()
    return _middle_95(estimates) if estimates else None


def mean_interval(groups: Sequence[Sequence[float]]) -> Interval | None:
    """For the mean of all values, resampling whole groups: repeats are not new cases."""
    kinds = Counter((math.fsum(group), len(group)) for group in groups)
    trials = sum(map(len, groups))
    centre = math.fsum(total * count for (total, _), count in kinds.items()) / trials
    if len(kinds) == 1:
        return centre, centre
    if len(kinds) > _MOST_RESAMPLED_VALUES:
        squares = math.fsum((total - centre * size) ** 2 * count for (total, size), count in kinds.items())
        half = _Z * math.sqrt(squares) / trials
        return centre - half, centre + half
    ordered = sorted(kinds)
    totals, sizes = [total for total, _ in ordered], [size for _, size in ordered]
    return bootstrap([kinds[kind] for kind in ordered], lambda draws: (draws @ totals) / (draws @ sizes))


def percentile_interval(ordered: Sequence[float], share: float, cases: int) -> Interval:
    """Bootstraps a percentile without resampling: the k-th of n uniform draws is Beta(k, n - k + 1)."""
    draw = random.Random(SEED).betavariate
    rank = share * (cases - 1) + 1
    return _middle_95([percentile(ordered, draw(rank, cases - rank + 1)) for _ in range(_RESAMPLES)])
