"""Two-sided paired tests, a bound on a paired loss, and Holm's correction for making several tests."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from fractions import Fraction

from evalrun.stats.distributions import normal_tail, z_quantile
from evalrun.stats.intervals import Groups, Units, mean_interval, units_of

ALPHA = 0.05
POWER = 0.8
_MOST_COUNTED = 400
_STEPS = 120
"""Differences are counted in this many steps of the largest, which is exact for halves to sixths."""
NEGLIGIBLE = 1e-7


def differences(before: Mapping[str, float], after: Mapping[str, float]) -> dict[str, float]:
    """For each case on both sides. What rounding alone could cause is no difference."""
    changes = {}
    for case, now in after.items():
        if (then := before.get(case)) is not None:
            changes[case] = 0.0 if math.isclose(then, now, rel_tol=NEGLIGIBLE) else now - then
    return changes


def mcnemar(worse: int, better: int) -> float:
    """The exact test: under no change, each discordant pair is a fair coin."""
    size = worse + better
    if size > 10 * _MOST_COUNTED:
        return min(1.0, 2 * normal_tail((abs(worse - better) - 1) / math.sqrt(size)))
    ways = tail = 1
    for heads in range(min(worse, better)):
        ways = ways * (size - heads) // (heads + 1)
        tail += ways
    return min(1.0, float(Fraction(2 * tail, 2**size)))


def sign_flip(changes: Sequence[float]) -> float:
    """The chance of a sum as far from zero if each change could as well have had the other sign.

    With changes of one size this is McNemar's test. Beyond a few hundred of many sizes, the normal law stands in.
    """
    largest = max(map(abs, changes), default=0.0)
    # The test stays exact when sizes are rounded, so long as the signs play no part in that.
    steps = [
        math.copysign(max(1, round(abs(change) / largest * _STEPS)), change)
        for change in changes
        if abs(change) > largest * NEGLIGIBLE
    ]
    sizes = Counter(int(abs(step)) for step in steps)
    if len(sizes) <= 1:
        worse = sum(step < 0 for step in steps)
        return mcnemar(worse, len(steps) - worse)
    unit = math.gcd(*sizes)
    observed = int(abs(sum(steps))) // unit
    if len(steps) > _MOST_COUNTED:
        spread = math.sqrt(sum((size // unit) ** 2 * count for size, count in sizes.items()))
        return min(1.0, 2 * normal_tail((observed - 1) / spread))
    return _counted_tail(sorted(size // unit for size in sizes.elements()), observed)


def _counted_tail(sizes: Sequence[int], observed: int) -> float:
    import numpy as np

    # chances[k]: that the changes given a plus sign add up to k.
    span, reached = sum(sizes), 1
    chances = np.zeros(span + 1)
    chances[0] = 1.0
    for size in sizes:
        chances[size : size + reached] += chances[:reached].copy()
        reached += size
    far = np.abs(2 * np.arange(span + 1) - span) >= observed
    return min(1.0, math.ldexp(float(chances[far].sum()), -len(sizes)))


def paired_test(changes: Mapping[str, float], groups: Groups | None) -> float:
    """Related cases change sign together."""
    return sign_flip([total for total in units_of(changes, groups).totals if total])


def across_runs(changes: Sequence[float], span: float, repeats: tuple[int, int]) -> float:
    """For two runs, of a metric whose range is `span` wide. With equal `repeats` it is the plain sign flip.

    With unequal ones, a rare failure shows as many small changes one way and a few large ones the other, so the
    signs are no fair coins. The change must then stand up to one more large one against it.
    """
    p_value, fewer, more = sign_flip(changes), min(repeats), max(repeats)
    if fewer == more or not any(changes):
        return p_value
    total, unseen = math.fsum(changes), max(map(abs, changes))
    if math.isfinite(span):
        unseen = min(span / fewer, unseen * more / fewer)
    if abs(total) <= unseen:
        return 1.0
    return max(p_value, sign_flip([*changes, -math.copysign(unseen, total)]))


def loss_bound(losses: Units, widest: float) -> float:
    """A one-sided 95% upper bound on the mean loss, where no case can lose more than `widest`."""
    # Rare losses skew the mean, so it takes the end of a two-sided interval to hold 95% of the time on this side.
    found = mean_interval(losses, -widest, widest)
    if found is None:
        return math.inf
    if math.isinf(widest):
        return found[1]
    # Even where no case differs, a share this large of total losses could have gone unseen.
    return max(found[1], losses.mean + widest * (1 - ALPHA ** (1 / losses.effective)))


def cases_to_tell(changes: Units, tests: int = 1) -> int | None:
    """About how many cases would show a gap of this size four times in five, as one of so many `tests`."""
    gap, cases = abs(changes.mean), sum(changes.sizes)
    if gap < NEGLIGIBLE:
        return None
    squares = math.fsum(total**2 for total in changes.totals)
    reach = z_quantile(1 - ALPHA / tests / 2) + z_quantile(POWER)
    # The exact test moves in whole changes, which costs it about one of them.
    typical_change = squares / math.fsum(map(abs, changes.totals))
    return math.ceil(reach**2 * squares / cases / gap**2 + typical_change / gap)


def holm(p_values: Sequence[float]) -> list[float]:
    adjusted = [1.0] * len(p_values)
    running = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        running = max(running, min(1.0, (len(p_values) - rank) * p_values[index]))
        adjusted[index] = running
    return adjusted
