"""The few quantiles that intervals need. scipy would take longer to import than a small run takes."""

import math
from statistics import NormalDist

_NORMAL = NormalDist()


def z_quantile(share: float) -> float:
    return _NORMAL.inv_cdf(share)


def normal_tail(z: float) -> float:
    return math.erfc(z / math.sqrt(2)) / 2


def t_quantile(share: float, freedom: int) -> float:
    """Student's t: exact for one and two degrees of freedom, and by Fisher's expansion from there."""
    if freedom == 1:
        return math.tan(math.pi * (share - 0.5))
    if freedom == 2:
        return (2 * share - 1) / math.sqrt(2 * share * (1 - share))
    z = z_quantile(share)
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return z + math.fsum(term / freedom**power for power, term in enumerate(terms, start=1))


def binomial_chance(hits: int, size: int, share: float) -> float:
    ways = math.lgamma(size + 1) - math.lgamma(hits + 1) - math.lgamma(size - hits + 1)
    return math.exp(ways + hits * math.log(share) + (size - hits) * math.log1p(-share))


def binomial_lower_rank(size: int, share: float, tail: float) -> tuple[int, float]:
    """The greatest k for which fewer than k hits has a chance of at most `tail`, and that chance."""
    spread = math.sqrt(size * share * (1 - share))
    rank, below = max(0, math.floor(size * share - 9 * spread)), 0.0
    while below + (chance := binomial_chance(rank, size, share)) <= tail:
        rank, below = rank + 1, below + chance
    return rank, below
