"""Seeded simulations: a 95% interval holds the true value at least nine times in ten, or is not given."""

import math
import random
from itertools import takewhile

import pytest
from scipy import stats as reference

from evalrun.stats import distributions, intervals, measure, paired

RUNS = 400
UNBOUNDED = (-math.inf, math.inf)


def coverage(truth, estimate, runs=RUNS):
    draw = random.Random(5)
    metrics = [metric for metric in (estimate(draw) for _ in range(runs)) if metric.low is not None]
    return sum(metric.low <= truth <= metric.high for metric in metrics) / len(metrics) if metrics else None


def sample(draw, value, size):
    return [(str(case), value(draw)) for case in range(size)]


@pytest.mark.parametrize("size", [8, 24, 100])
@pytest.mark.parametrize(
    ("truth", "value"),
    [
        (0.95, lambda draw: float(draw.random() < 0.95)),
        (0.95, lambda draw: 1.0 if draw.random() < 0.9 else 0.5),
        (0.95, lambda draw: draw.betavariate(1.9, 0.1)),
        (0.855, lambda draw: 0.9 if draw.random() < 0.95 else 0.0),
        (0.5, lambda draw: draw.random()),
        (0.7, lambda draw: float(draw.random() < 0.7)),
    ],
)
def test_a_mean_score(size, truth, value):
    assert coverage(truth, lambda draw: measure.average(sample(draw, value, size))) >= 0.9


@pytest.mark.parametrize("size", [8, 24, 100])
@pytest.mark.parametrize(
    ("truth", "value"),
    [
        (10 * math.exp(0.5), lambda draw: 10 * draw.lognormvariate(0, 1)),
        (20, lambda draw: draw.expovariate(1 / 20)),
        (1, lambda draw: int(draw.expovariate(math.log(2)))),
        (1, lambda draw: 5 * (draw.random() < 0.2)),
        (-3, lambda draw: draw.gauss(-3, 2)),
    ],
)
def test_an_unbounded_mean(size, truth, value):
    assert coverage(truth, lambda draw: measure.average(sample(draw, value, size), bounds=UNBOUNDED)) >= 0.9


@pytest.mark.parametrize("size", [8, 9, 12, 16, 24, 50, 200])
def test_a_rate_covers_at_every_true_rate(size):
    bounds = [intervals.rate_interval(hits / size, size) for hits in range(size + 1)]
    for truth in (step / 500 for step in range(1, 500)):
        held = [hits for hits, (low, high) in enumerate(bounds) if low <= truth <= high]
        assert sum(distributions.binomial_chance(hits, size, truth) for hits in held) >= 0.9


@pytest.mark.parametrize(("share", "size"), [(0.5, 8), (0.5, 24), (0.95, 60), (0.95, 200)])
def test_a_percentile(share, size):
    truth = math.exp(distributions.z_quantile(share))
    latencies = lambda draw: sample(draw, lambda draw: draw.lognormvariate(0, 1), size)  # noqa: E731
    assert coverage(truth, lambda draw: measure.percentile(latencies(draw), share)) >= 0.9


def test_no_interval_is_given_where_none_could_cover():
    assert measure.average([("only", 0.73)]).low is None
    assert measure.percentile([(str(case), case) for case in range(50)], 0.95).high is None
    assert measure.average([(str(case), 12) for case in range(30)], bounds=UNBOUNDED).low is None


@pytest.mark.parametrize("sizes", [[10] * 10, [1, 2, 2, 3, 5, 8, 10, 20]])
@pytest.mark.parametrize("summarise", [measure.rate, measure.average])
def test_related_cases(sizes, summarise):
    groups = {f"{group}-{case}": str(group) for group, size in enumerate(sizes) for case in range(size)}

    def estimate(draw, groups_known):
        chances = {group: draw.betavariate(0.8, 0.2) for group in dict.fromkeys(groups.values())}
        return summarise(
            [(case, draw.random() < chances[group]) for case, group in groups.items()], groups=groups_known
        )

    assert coverage(0.8, lambda draw: estimate(draw, groups)) >= 0.9
    assert coverage(0.8, lambda draw: estimate(draw, None)) < 0.8


@pytest.mark.parametrize("sizes", [[100] + [3] * 11, [40, 40] + [2] * 10, [30] + [5] * 20])
@pytest.mark.parametrize(("good", "bad"), [(0.8, 0.2), (4, 4), (6, 2)])
def test_one_large_group_among_small_ones(sizes, good, bad):
    groups = {f"{group}-{case}": str(group) for group, size in enumerate(sizes) for case in range(size)}

    def passes(draw):
        chances = [draw.betavariate(good, bad) for _ in sizes]
        return [(case, int(draw.random() < chances[int(group)])) for case, group in groups.items()]

    truth = good / (good + bad)
    assert coverage(truth, lambda draw: measure.rate(passes(draw), groups=groups), runs=150) >= 0.9
    unbounded = coverage(truth, lambda draw: measure.average(passes(draw), bounds=UNBOUNDED, groups=groups), runs=150)
    assert unbounded is None or unbounded >= 0.9


@pytest.mark.parametrize("size", [8, 50, 150, 400])
def test_the_bound_on_a_loss_holds(size):
    def bound(lost):
        return paired.loss_bound(intervals.Units([1.0] * lost + [0.0] * (size - lost), [1] * size), 1.0)

    for loss in (0.02, 0.1):
        too_low = takewhile(lambda lost, loss=loss: bound(lost) < loss, range(size))
        assert sum(distributions.binomial_chance(lost, size, loss) for lost in too_low) <= 0.05


@pytest.mark.parametrize("freedom", [1, 2, 3, 7, 30, 1000])
def test_student_quantiles_agree_with_scipy(freedom):
    assert distributions.t_quantile(0.975, freedom) == pytest.approx(reference.t.ppf(0.975, freedom), rel=0.002)
