import random
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats as reference

from evalrun.stats import intervals, measure, paired


@given(st.integers(1, 500), st.data())
def test_wilson_agrees_with_scipy(size, data):
    hits = data.draw(st.integers(0, size))
    expected = reference.binomtest(hits, size).proportion_ci(method="wilson")
    assert intervals.wilson(hits / size, size) == pytest.approx((expected.low, expected.high), abs=1e-9)


@given(st.integers(0, 2000), st.integers(1, 2000))
def test_mcnemar_agrees_with_scipy(worse, better):
    assert paired.mcnemar(worse, better) == pytest.approx(reference.binomtest(worse, worse + better).pvalue)


def permutation_p(differences, resamples):
    values = np.array([float(difference) for difference in differences])
    return reference.permutation_test(
        (values,), np.sum, permutation_type="samples", n_resamples=resamples, rng=0
    ).pvalue


@given(st.lists(st.integers(-4, 4), min_size=2, max_size=9).filter(sum))
def test_sign_flip_agrees_with_scipy(quarters):
    differences = [Fraction(quarter, 4) for quarter in quarters]
    assert paired.sign_flip(differences) == pytest.approx(permutation_p(differences, np.inf))


def test_sign_flip_is_close_for_changes_of_many_sizes():
    draw = random.Random(1)
    differences = [Fraction(draw.randint(-5, 6), draw.choice([7, 11, 13, 17, 19, 23])) for _ in range(150)]
    assert paired.sign_flip(differences) == pytest.approx(permutation_p(differences, 5_000), abs=0.03)


def test_holm():
    assert paired.holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])


@given(st.lists(st.floats(0, 1e6), min_size=1, max_size=30), st.floats(0, 1))
def test_percentiles_agree_with_numpy(values, share):
    assert intervals.percentile(sorted(values), share) == pytest.approx(np.quantile(values, share), abs=1e-6)


def test_intervals_of_many_cases_agree_with_scipy():
    values = np.random.default_rng(3).beta(2, 5, 3000)
    observations = [(str(case), value) for case, value in enumerate(values.tolist())]
    for metric, statistic in (
        (measure.average(observations), np.mean),
        (measure.percentile(observations, 0.5), np.median),
    ):
        low, high = reference.bootstrap(
            (values,), statistic, method="percentile", n_resamples=500, rng=0
        ).confidence_interval
        assert (metric.low, metric.high) == pytest.approx((low, high), abs=(high - low) * 0.15)


def test_repeats_are_not_new_cases():
    once = [(f"q{number}", number % 4 > 0) for number in range(20)]
    for summarise in (measure.rate, measure.average):
        single, repeated = summarise(once), summarise(once * 5)
        assert repeated.n == 100
        assert repeated.cases == 20
        assert (repeated.low, repeated.high) == pytest.approx((single.low, single.high))
