"""How far a check agrees with labels, and the pass rate that the labels point to. docs/audit.md gives the method."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise, permutations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalrun.stats.classification import Estimate

_TAIL = 0.025


class _Prior(NamedTuple):
    right: float
    wrong: float


# Jeffreys' prior, (0.5, 0.5), covers as little as 87% when the check's mistakes are rare, so each bound leans outwards.
_FOR_LOW = _Prior(right=0.45, wrong=0.75)
_FOR_HIGH = _Prior(right=0.75, wrong=0.45)


class Confusion(NamedTuple):
    """Labelled trials, by the check's verdict and whether the label bears it out."""

    true_passes: int
    false_passes: int
    true_fails: int
    false_fails: int

    @classmethod
    def of(cls, verdicts_and_labels: Iterable[tuple[bool, bool]]) -> "Confusion":
        seen = Counter(verdicts_and_labels)
        return cls(seen[True, True], seen[True, False], seen[False, False], seen[False, True])

    @property
    def labelled(self) -> int:
        return sum(self)

    @property
    def agreement(self) -> float | None:
        return (self.true_passes + self.true_fails) / self.labelled if self.labelled else None

    @property
    def kappa(self) -> float | None:
        """Cohen's. Undefined when the check and the labels always say one and the same thing."""
        passed, failed = self.true_passes + self.false_passes, self.true_fails + self.false_fails
        right, wrong = self.true_passes + self.false_fails, self.true_fails + self.false_passes
        chance_misses = passed * wrong + failed * right
        if not chance_misses:
            return None
        return 1 - (self.false_passes + self.false_fails) * self.labelled / chance_misses


def among_people(labels: Iterable[Sequence[bool]]) -> Confusion:
    """Each pair of labels of one answer, in both orders, so that it does not matter who gave which."""
    return Confusion.of((one, other) for given in labels for one, other in permutations(given, 2))


def best_threshold(labelled: Sequence[tuple[float, bool]]) -> tuple[float, float] | None:
    """The least value that should pass, and how far that agrees with the labels. None if all values are one.

    Of several that agree as well it takes the highest, since to pass a wrong answer is the worse mistake.
    """
    ranked = sorted(labelled)
    agreeing = sum(label for _, label in ranked)
    cuts = []
    for (below, label), (above, _) in pairwise(ranked):
        agreeing += -1 if label else 1
        if below < above:
            cuts.append((agreeing, below, above))
    if not cuts:
        return None
    agreeing, below, above = max(cuts)
    return _round_number_between(below, above), agreeing / len(ranked)


def _round_number_between(below: float, above: float) -> float:
    middles = (round((below + above) / 2, digits) for digits in range(1, 16))
    return next((middle for middle in middles if below < middle < above), above)


class _Stratum(NamedTuple):
    """The trials that got one verdict."""

    size: int
    right: int
    wrong: int
    verdict: bool

    @property
    def unlabelled(self) -> int:
        return self.size - self.right - self.wrong

    @property
    def expected_right(self) -> float:
        labelled = self.right + self.wrong
        return self.size * (self.right / labelled if labelled else self.verdict)

    def chances(self, prior: _Prior) -> NDArray[np.float64]:
        """That 0, 1, 2… of the unlabelled trials are right: a beta-binomial, each term from the one before."""
        count = np.arange(self.unlabelled)
        rest = self.unlabelled - count
        ratios = rest * (count + self.right + prior.right) / ((count + 1) * (rest - 1 + self.wrong + prior.wrong))
        logs = np.concatenate(([0.0], np.cumsum(np.log(ratios))))
        weights: NDArray[np.float64] = np.exp(logs - logs.max())
        return weights / float(weights.sum())


def corrected_rate(passed: int, failed: int, labels: Confusion) -> Estimate:
    """The share of all the trials that would be labelled right, with a 95% interval, from a random sample of them.

    Prediction-powered inference, split by the check's verdict. Only the unlabelled trials are uncertain.
    """
    passes = _Stratum(passed, right=labels.true_passes, wrong=labels.false_passes, verdict=True)
    fails = _Stratum(failed, right=labels.false_fails, wrong=labels.true_fails, verdict=False)
    size = passed + failed
    value = (passes.expected_right + fails.expected_right) / size
    low = _right_trials(passes, fails, _FOR_LOW, _TAIL) / size
    high = _right_trials(passes, fails, _FOR_HIGH, 1 - _TAIL) / size
    return Estimate(value, min(low, value), max(high, value))


def _right_trials(passes: _Stratum, fails: _Stratum, prior: _Prior, quantile: float) -> int:
    """A quantile of the number of right trials in both strata together."""
    length = 1 << (passes.unlabelled + fails.unlabelled + 1).bit_length()
    spectrum = np.fft.rfft(passes.chances(prior), length) * np.fft.rfft(fails.chances(prior), length)
    at_most = np.cumsum(np.fft.irfft(spectrum, length))
    return passes.right + fails.right + int(np.argmax(at_most >= quantile))
