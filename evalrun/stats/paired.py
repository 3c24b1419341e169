"""Two-sided paired tests, and Holm's correction for making several."""

import math
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction

from evalrun.stats.intervals import SEED

ALPHA = 0.05
_MOST_EXACT_STEPS = 200_000_000
_RANDOM_FLIPS = 100_000


def mcnemar(worse: int, better: int) -> float:
    """The exact test: under no change, each discordant pair is a fair coin."""
    size = worse + better
    ways = tail = 1
    for heads in range(min(worse, better)):
        ways = ways * (size - heads) // (heads + 1)
        tail += ways
    return min(1.0, float(Fraction(2 * tail, 2**size)))


def sign_flip(differences: Sequence[Fraction]) -> float:
    """The chance of a sum as far from zero if each difference could as well have had the other sign.

    With differences of one size this is McNemar's test. It is exact unless that would take seconds.
    """
    changed = [difference for difference in differences if difference]
    if len({abs(difference) for difference in changed}) <= 1:
        worse = sum(difference < 0 for difference in changed)
        return mcnemar(worse, len(changed) - worse)

    import numpy as np

    scale = math.lcm(*(difference.denominator for difference in changed))
    sizes = [int(abs(difference) * scale) for difference in changed]
    observed, span = int(abs(sum(changed, Fraction())) * scale), sum(sizes)
    if span * len(sizes) > _MOST_EXACT_STEPS or span > _MOST_EXACT_STEPS // 20:
        generator = np.random.default_rng(SEED)
        sums = np.zeros(_RANDOM_FLIPS)
        for size, count in sorted(Counter(sizes).items()):
            sums += size / scale * (2 * generator.binomial(count, 0.5, _RANDOM_FLIPS) - count)
        return float((np.count_nonzero(np.abs(sums) >= observed / scale - 1e-9) + 1) / (_RANDOM_FLIPS + 1))

    # chances[k]: that the differences given a plus sign add up to k.
    chances = np.zeros(span + 1)
    chances[0] = 1.0
    for size in sizes:
        chances[size:] += chances[:-size].copy()
        chances /= 2
    return min(1.0, float(chances[np.abs(2 * np.arange(span + 1) - span) >= observed].sum()))


def holm(p_values: Sequence[float]) -> list[float]:
    adjusted = [1.0] * len(p_values)
    running = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        running = max(running, min(1.0, (len(p_values) - rank) * p_values[index]))
        adjusted[index] = running
    return adjusted


def fewest_changes_to_tell(tests: int) -> int:
    """How many cases must change, all one way, for any one of `tests` to be significant."""
    changes = 1
    while mcnemar(changes, 0) * tests >= ALPHA:
        changes += 1
    return changes
