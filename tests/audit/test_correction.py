import random
from statistics import fmean

import pytest

from evalrun.audit.labelling import draw, seed_of
from evalrun.audit.matching import TrialId
from evalrun.stats.agreement import Confusion, best_threshold, corrected_rate
from evalrun.stats.intervals import wilson

CELLS = {
    "a good check": Confusion(1120, 40, 270, 70),
    "a harsh check": Confusion(880, 15, 300, 305),
    "few failures": Confusion(900, 15, 80, 5),
    "a small cell": Confusion(110, 8, 25, 7),
}


def audits(cell, labels, times):
    kinds = ((True, True), (True, False), (False, False), (False, True))
    graded = [kind for kind, count in zip(kinds, cell, strict=True) for _ in range(count)]
    passed, chance = cell.true_passes + cell.false_passes, random.Random(0)
    for _ in range(times):
        sample = Confusion.of(chance.sample(graded, labels))
        yield sample, corrected_rate(passed, cell.labelled - passed, sample)


def share_right(confusion):
    return (confusion.true_passes + confusion.false_fails) / confusion.labelled


@pytest.mark.parametrize("cell", [*CELLS.values(), Confusion(950, 50, 0, 0)], ids=[*CELLS, "a check that passes all"])
def test_the_interval_covers_at_50_labels(cell):
    rates = [rate for _, rate in audits(cell, 50, 600)]
    assert fmean(rate.low <= share_right(cell) <= rate.high for rate in rates) >= 0.93
    assert fmean(rate.value for rate in rates) == pytest.approx(share_right(cell), abs=0.005)


@pytest.mark.parametrize(
    ("name", "most"), [("a good check", 0.8), ("few failures", 0.8), ("a small cell", 0.8), ("a harsh check", 0.9)]
)
def test_it_is_narrower_than_the_labels_alone_at_100_and_more_so_for_a_better_check(name, most):
    cell = CELLS[name]
    widths, plain_widths = [], []
    for sample, rate in audits(cell, 100, 100):
        low, high = wilson(share_right(sample), 100)
        widths.append(rate.high - rate.low)
        plain_widths.append(high - low)
    assert fmean(widths) <= most * fmean(plain_widths)


def test_labels_for_every_trial_leave_no_doubt():
    assert corrected_rate(6, 4, Confusion(5, 1, 2, 2)) == pytest.approx((0.7, 0.7, 0.7))


def test_kappa():
    assert Confusion(20, 5, 15, 10).kappa == pytest.approx(0.4)
    assert Confusion(9, 0, 0, 0).kappa is None


def test_a_drawn_sample_is_told_from_any_other():
    slots = [TrialId("s", "c", f"q{number}", 0) for number in range(60)]
    assert seed_of(set(draw(slots, 15, 12345)), slots) == 345
    assert [seed_of(set(slots[start : start + 15]), slots) for start in range(5)] == [None] * 5
    assert seed_of(set(slots[:2]), slots[:8]) is None


def test_no_other_threshold_agrees_better():
    chance = random.Random(4)
    for _ in range(100):
        values = [round(chance.random(), 1) for _ in range(30)]
        labelled = [(value, chance.random() < value) for value in values]

        def agreement(threshold, labelled=labelled):
            return fmean((value >= threshold) == label for value, label in labelled)

        threshold, claimed = best_threshold(labelled)
        assert claimed == pytest.approx(agreement(threshold))
        assert claimed == pytest.approx(max(map(agreement, set(values) - {min(values)})))
