"""Platt scaling: a calibrated probability is sigmoid(a · logit(p) + b)."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

MIN_CASES = 30
MIN_CASES_A_CLASS = 5
_CLAMP = 1e-6

Sample = tuple[float, bool]
"""A stated probability, and whether the thing turned out true."""


def _logit(probability: float) -> float:
    clamped = min(max(probability, _CLAMP), 1 - _CLAMP)
    return math.log(clamped / (1 - clamped))


def _sigmoid(value: float) -> float:
    return 1 / (1 + math.exp(-value)) if value > -700 else 0.0


class Platt(NamedTuple):
    a: float
    b: float

    def apply(self, probability: float) -> float:
        return _sigmoid(self.a * _logit(probability) + self.b)


def case_means(trials: Iterable[tuple[Hashable, Mapping[str, Any]]]) -> dict[str, list[Sample]]:
    """From each trial's case and [probability, truth] by question: one sample a case, as repeats are not new cases."""
    seen: dict[str, dict[Hashable, list[Sample]]] = defaultdict(lambda: defaultdict(list))
    for case, samples in trials:
        for question, (probability, truth) in samples.items():
            seen[question][case].append((probability, truth))
    return {
        question: [
            (sum(p for p, _ in held) / len(held), 2 * sum(t for _, t in held) > len(held)) for held in cases.values()
        ]
        for question, cases in seen.items()
    }


def brier(samples: Sequence[Sample]) -> float:
    return math.fsum((stated - truth) ** 2 for stated, truth in samples) / len(samples)


def too_few(samples: Sequence[Sample]) -> str | None:
    """Why a fit on these samples could not be trusted."""
    positives = sum(truth for _, truth in samples)
    if len(samples) >= MIN_CASES and min(positives, len(samples) - positives) >= MIN_CASES_A_CLASS:
        return None
    return (
        f"a fit needs at least {MIN_CASES} cases and {MIN_CASES_A_CLASS} of each class; "
        f"there are {len(samples)} ({positives} true, {len(samples) - positives} false)"
    )


def fit(samples: Sequence[Sample]) -> Platt:
    """Newton's method on the log loss. Platt's smoothed targets keep separable data from running away."""
    import numpy as np

    positives = sum(truth for _, truth in samples)
    negatives = len(samples) - positives
    targets = np.array([(positives + 1) / (positives + 2) if t else 1 / (negatives + 2) for _, t in samples])
    inputs = np.array([(_logit(probability), 1.0) for probability, _ in samples])

    def loss(weights: "np.ndarray") -> float:
        logits = inputs @ weights
        return float(np.sum(np.logaddexp(0, logits) - targets * logits))

    weights = np.array([0.0, math.log((positives + 1) / (negatives + 1))])
    for _ in range(100):
        fitted = np.exp(-np.logaddexp(0, -(inputs @ weights)))
        gradient = inputs.T @ (fitted - targets)
        if np.abs(gradient).max() < 1e-7:
            break
        curvature = (inputs.T * (fitted * (1 - fitted))) @ inputs + 1e-9 * np.eye(2)
        step, current = np.linalg.solve(curvature, gradient), loss(weights)
        while loss(weights - step) > current + 1e-10:
            step /= 2
        weights = weights - step
    return Platt(float(weights[0]), float(weights[1]))


def out_of_fold(samples: Sequence[Sample], folds: int = 5) -> list[Sample]:
    """Each sample calibrated by a fit that never saw it. The folds share out both classes evenly."""
    ordered = sorted(samples, key=lambda sample: sample[1])
    calibrated: list[Sample] = []
    for fold in range(folds):
        platt = fit([sample for index, sample in enumerate(ordered) if index % folds != fold])
        calibrated += [(platt.apply(probability), truth) for probability, truth in ordered[fold::folds]]
    return calibrated
