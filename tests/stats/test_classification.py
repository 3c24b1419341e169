"""The intervals of routing's metrics hold the true value in at least 90% of simulated suites."""

from collections import Counter

import numpy as np
import pytest

from evalrun.stats import classification, measure

ROUNDS = 200
# The share of true cases, how far apart the classes lie, how sure the router sounds, and the spread of false cases.
ROUTERS = {
    "fair": (0.5, 1.0, 1.0, 1.0),
    "good, with few switches": (0.85, 3.0, 1.0, 1.0),
    "overconfident": (0.7, 1.5, 6.0, 1.0),
    "timid and uneven": (0.7, 2.5, 0.3, 2.0),
}


def draw(random, router, groups, size):
    """The cases of a group share most of their difficulty."""
    share, distance, sureness, spread = router
    truths = random.random((groups, size)) < share
    noise = 0.8 * random.normal(size=(groups, 1)) + 0.6 * random.normal(size=(groups, size))
    evidence = np.where(truths, distance / 2 + noise, -distance / 2 - spread * noise)
    stated = 1 / (1 + np.exp(-sureness * distance * evidence))
    return {str(n): pair for n, pair in enumerate(zip(stated.ravel().tolist(), truths.ravel().tolist(), strict=True))}


def estimates(samples, groups=None):
    brier = measure.average(((case, (p - truth) ** 2) for case, (p, truth) in samples.items()), groups=groups)
    return {
        "balancedAccuracy": classification.balanced_accuracy(samples, lambda stated: stated >= 0.5, groups),
        "auc": classification.auc(samples, groups),
        "ece": classification.calibration_error(samples, groups),
        "brier": brier,
    }


def coverage(router, groups, size, rounds=ROUNDS, population=20_000):
    random = np.random.default_rng(0)
    true = estimates(draw(random, router, population, 1))
    grouping = {str(n): str(n // size) for n in range(groups * size)}
    given, held = Counter(), Counter()
    for _ in range(rounds):
        for name, found in estimates(draw(random, router, groups, size), grouping).items():
            if found:
                given[name] += 1
                held[name] += found.low <= true[name].value <= found.high
    return {name: held[name] / given[name] for name in true}


@pytest.mark.parametrize(
    ("router", "groups", "size"),
    [("good, with few switches", 8, 1), ("overconfident", 24, 1), ("timid and uneven", 8, 1), ("fair", 8, 6)],
)
def test_coverage(router, groups, size):
    found = coverage(ROUTERS[router], groups, size)
    assert min(found.values()) >= 0.9, found


def test_intervals_narrow_with_cases_and_widen_with_groups():
    samples = draw(np.random.default_rng(0), ROUTERS["overconfident"], 100, 10)
    alone, grouped = estimates(samples), estimates(samples, {case: str(int(case) // 10) for case in samples})
    for name, found in alone.items():
        assert found.high - found.low < min(0.12, grouped[name].high - grouped[name].low)
