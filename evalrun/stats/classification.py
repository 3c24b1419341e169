"""Balanced accuracy, AUC and calibration error, with 95% intervals that allow for groups of related cases.

The intervals are in closed form. A bootstrap cannot draw a mistake that a small sample lacks, so it covers too little.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from itertools import groupby
from typing import NamedTuple

from evalrun.stats.calibration import Sample
from evalrun.stats.distributions import t_quantile, z_quantile
from evalrun.stats.intervals import Groups, units_of, wilson

_BINS = 10
_Z = z_quantile(0.975)
_MEAN_ABSOLUTE_NORMAL = math.sqrt(2 / math.pi)
_BISECTIONS = 30


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def bin_of(probability: float) -> int:
    # The nudge keeps a mean such as 0.39999999999999997 in the bin of 0.4.
    return min(int(probability * _BINS + 1e-9), _BINS - 1)


def _squares(values: Mapping[str, float]) -> float:
    return math.fsum(value**2 for value in values.values())


def _design_effect(influences: Mapping[str, float], groups: Groups | None) -> float:
    """How many related cases are worth one independent case. An influence is a case's pull on the statistic."""
    units = units_of(influences, groups)
    if len(units.totals) == len(influences):
        return 1.0
    if_all_alike = math.fsum(size**2 for size in units.sizes) / len(influences)
    independent = _squares(influences)
    if independent < 1e-20:
        return if_all_alike
    seen = math.fsum(total**2 for total in units.totals) / independent
    # A few groups seldom show how alike their cases are, so one more is taken to be wholly alike.
    effect = seen + if_all_alike / units.effective
    return max(1.0, effect * (t_quantile(0.975, max(1, units.effective - 1)) / _Z) ** 2)


def balanced_accuracy(
    samples: Mapping[str, Sample], says_true: Callable[[float], bool], groups: Groups | None = None
) -> Estimate | None:
    """The mean of the two recalls. Their Wilson intervals are joined by Zou and Donner's method."""
    recalls, sizes = [], []
    influences: dict[str, float] = {}
    for label in (True, False):
        right = {case: says_true(stated) == label for case, (stated, truth) in samples.items() if truth == label}
        if not right:
            return None
        recall = sum(right.values()) / len(right)
        recalls.append(recall)
        sizes.append(len(right))
        influences |= {case: (hit - recall) / len(right) for case, hit in right.items()}
    effect = _design_effect(influences, groups)
    below, above = [], []
    for recall, size in zip(recalls, sizes, strict=True):
        worth = max(1, round(size / effect))
        # Half a case each way, since a small class has few possible recalls.
        low, _ = wilson(max(0.0, recall - 0.5 / worth), worth)
        _, high = wilson(min(1.0, recall + 0.5 / worth), worth)
        below.append(recall - low)
        above.append(high - recall)
    value = sum(recalls) / 2
    return Estimate(value, value - math.hypot(*below) / 2, value + math.hypot(*above) / 2)


def _placements(samples: Mapping[str, Sample], trues: int, falses: int) -> dict[str, float]:
    """For each case, the share of the other class that it is rightly ordered against. Ties count half."""
    placements: dict[str, float] = {}
    trues_below = falses_below = 0
    for _, run in groupby(sorted(samples, key=samples.__getitem__), key=lambda case: samples[case][0]):
        tied = {case: samples[case][1] for case in run}
        tied_trues = sum(tied.values())
        tied_falses = len(tied) - tied_trues
        by_truth = {True: (falses_below + tied_falses / 2) / falses, False: 1 - (trues_below + tied_trues / 2) / trues}
        placements |= {case: by_truth[truth] for case, truth in tied.items()}
        trues_below += tied_trues
        falses_below += tied_falses
    return placements


def auc(samples: Mapping[str, Sample], groups: Groups | None = None) -> Estimate | None:
    """The chance that a true case is ranked above a false one.

    The interval is Newcombe's score interval, widened where DeLong's variance over the groups is the larger.
    """
    trues = sum(truth for _, truth in samples.values())
    falses = len(samples) - trues
    if not trues or not falses:
        return None
    placements = _placements(samples, trues, falses)
    value = math.fsum(placements[case] for case, (_, truth) in samples.items() if truth) / trues
    sizes = {True: trues, False: falses}
    influences = {case: (placements[case] - value) / sizes[truth] for case, (_, truth) in samples.items()}

    def variance(area: float) -> float:
        shared = (len(samples) / 2 - 1) * ((1 - area) / (2 - area) + area / (1 + area))
        return area * (1 - area) * (1 + shared) / (trues * falses)

    widening = _design_effect(influences, groups)
    if 0 < value < 1:
        widening *= max(1.0, _squares(influences) / variance(value))

    def is_plausible(area: float) -> bool:
        return (area - value) ** 2 <= _Z**2 * widening * variance(area)

    return Estimate(value, _edge(is_plausible, value, 0.0), _edge(is_plausible, value, 1.0))


def _edge(holds: Callable[[float], bool], inside: float, outside: float) -> float:
    for _ in range(_BISECTIONS):
        middle = (inside + outside) / 2
        if holds(middle):
            inside = middle
        else:
            outside = middle
    return outside


def calibration_error(samples: Mapping[str, Sample], groups: Groups | None = None) -> Estimate | None:
    """The gap between stated and observed rates, over ten equal bins.

    Noise in a bin adds to the gap whichever way it falls, so the interval reaches further down than up.
    """
    if not samples:
        return None
    by_bin: dict[int, dict[str, float]] = defaultdict(dict)
    for case, (stated, truth) in samples.items():
        by_bin[bin_of(stated)][case] = (truth - stated) / len(samples)
    value = 0.0
    pulls: dict[str, float] = {}
    for gaps in by_bin.values():
        total = math.fsum(gaps.values())
        value += abs(total)
        pulls |= {case: gap * math.copysign(1, total) for case, gap in gaps.items()}
    influences = {case: pull - value / len(samples) for case, pull in pulls.items()}
    effect = _design_effect(influences, groups)
    # One more case is taken to be wholly wrong, as a small sample seldom holds the confident mistake.
    unseen = effect / len(samples)
    margin = _Z * math.sqrt(effect * _squares(influences) + unseen**2)
    noise = math.fsum(math.sqrt(effect * _squares(gaps)) for gaps in by_bin.values())
    return Estimate(value, max(0.0, value - margin - _MEAN_ABSOLUTE_NORMAL * noise), min(1.0, value + margin))
