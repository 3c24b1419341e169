import math

import numpy as np
import pytest
from pytest import approx

from evalrun.stats.calibration import Platt, fit, out_of_fold, too_few


def test_the_worked_fit():
    stated = [0.95, 0.85, 0.65, 0.45, 0.65, 0.25, 0.15]
    assert fit([(value, index < 4) for index, value in enumerate(stated)]) == approx((0.6711, 0.0426), abs=1e-4)


# Importing scikit-learn takes seconds, so one worker runs all the tests that need it.
@pytest.mark.xdist_group("sklearn")
@pytest.mark.parametrize("seed", range(12))
def test_the_fit_agrees_with_scikit_learn(seed):
    from sklearn.calibration import _sigmoid_calibration

    random = np.random.default_rng(seed)
    stated = random.integers(0, 101, random.integers(30, 120)) / 100
    truths = random.random(len(stated)) < stated ** random.uniform(0.3, 3)
    truths[:2] = True, False
    clamped = np.clip(stated, 1e-6, 1 - 1e-6)
    a, b = _sigmoid_calibration(np.log(clamped / (1 - clamped)), truths.astype(int))
    assert fit(list(zip(stated.tolist(), truths.tolist(), strict=True))) == approx((-a, -b), abs=2e-3)


@pytest.mark.parametrize("stated", [(0.0, 1.0), (0.5, 0.5), (1.0, 1.0)])
def test_separable_or_constant_answers_get_a_finite_fit(stated):
    platt = fit([(stated[0], False)] * 15 + [(stated[1], True)] * 15)
    assert all(map(math.isfinite, platt))
    assert platt.apply(stated[1]) == approx(16 / 17 if stated[0] != stated[1] else 0.5, abs=1e-4)


def test_certainty_is_clamped():
    assert Platt(1, 0).apply(1) == approx(1 - 1e-6, abs=1e-12)
    assert Platt(1000, 0).apply(0) == 0


@pytest.mark.parametrize(("true", "false", "enough"), [(25, 5, True), (24, 5, False), (40, 4, False), (4, 40, False)])
def test_a_fit_needs_30_cases_and_5_a_class(true, false, enough):
    assert (too_few([(0.5, True)] * true + [(0.5, False)] * false) is None) == enough


def test_out_of_fold_a_sample_does_not_shape_its_own_value():
    others = [(0.8, True)] * 15 + [(0.2, False)] * 14
    calibrated = out_of_fold([(0.999, False), *others])
    assert len(calibrated) == 30
    assert calibrated[0][0] > fit([(0.999, False), *others]).apply(0.999)
