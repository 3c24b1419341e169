"""Reading answers, and routing's metrics against scikit-learn."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from evalrun import Case, Option, Question, TrialError
from evalrun.drivers.decisions.answers import read_answers
from evalrun.drivers.routing.driver import RoutingDriver
from evalrun.drivers.routing.oracle import LabelRule
from evalrun.drivers.routing.scorecard import Likelihoods, summarise
from evalrun.records.trial import TrialSummary
from tests.drivers.decision_suites import point

OPTIONS = tuple(Option(value=value, description="") for value in "abc")
CHOICE = {"q": Question(type="score", text="", options=OPTIONS)}
LIKELIHOOD = {"q": Question(type="likelihood", text="")}
ANYTHING = st.none() | st.booleans() | st.text("1.a ", max_size=2) | st.floats() | st.integers() | st.just(10**400)


def is_number(value):
    return type(value) is int or (type(value) is float and math.isfinite(value))


def counts(value):
    return is_number(value) and value > 0


@given(st.dictionaries(st.sampled_from("abcz"), ANYTHING))
def test_only_a_full_map_is_scaled_up(answer):
    positive = [value for value in "abc" if counts(answer.get(value))]
    if not positive:
        with pytest.raises(TrialError, match="sum to 0"):
            read_answers(CHOICE, {"q": answer})
        return
    read = read_answers(CHOICE, {"q": answer})
    shares, pick = read["answers"]["q"], read["picks"]["q"]
    assert list(shares) == ["a", "b", "c"]
    stated = sum(min(answer[value], 1) for value in positive)
    is_full = all(is_number(answer.get(value)) for value in "abc")
    assert sum(shares.values()) == approx(1 if is_full else min(stated, 1))
    assert all(shares[value] == 0 for value in shares if value not in positive)
    assert pick["confidence"] == shares[pick["value"]] == max(shares.values())
    assert pick["score"] == approx((shares["b"] + 2 * shares["c"]) / sum(shares.values()))


@given(st.floats(allow_nan=False, allow_infinity=False) | st.integers())
def test_a_likelihood_is_clamped(value):
    assert read_answers(LIKELIHOOD, {"q": value})["answers"]["q"] == min(max(value, 0), 1)


@pytest.mark.parametrize("answers", [None, [], {}, {"q": None}, {"q": True}, {"q": "0.5"}, {"q": math.nan}])
def test_a_likelihood_that_is_no_number_is_an_error(answers):
    with pytest.raises(TrialError, match="unreadable"):
        read_answers(LIKELIHOOD, answers)


def test_a_tie_goes_to_the_first_option_and_ids_ignore_case():
    assert read_answers(CHOICE, {"q": {"C": 2, "B": 2}})["picks"]["q"]["value"] == "b"


@settings(max_examples=20)
@given(st.integers(0, 10_000))
def test_routing_metrics_agree_with_scikit_learn(seed):
    from sklearn import metrics as reference

    random = np.random.default_rng(seed)
    stated = random.integers(0, 21, random.integers(2, 50)) / 20
    truths = random.random(len(stated)) < 0.6
    truths[:2] = True, False
    cases, trials = {}, []
    for number, (value, truth) in enumerate(zip(stated.tolist(), truths.tolist(), strict=True)):
        cases[str(number)] = Case(id=str(number), input=point(), expected={"label": "continue" if truth else "switch"})
        facts = {"model": "m", "late": False, "uncalibrated": [], "switches": False}
        facts["samples"] = {"continues": [value, truth]}
        trials.append(TrialSummary(suite="s", cell="c", case=str(number), repeat=0, status="passed", facts=facts))
    card = summarise(Likelihoods(LabelRule(), cases, trials), RoutingDriver.policy, {}, cases)

    bins = np.minimum(np.round(stated * 20) // 2, 9)
    wanted = {
        "accuracy": reference.accuracy_score(truths, stated >= 0.5),
        "balancedAccuracy": reference.balanced_accuracy_score(truths, stated >= 0.5),
        "switchRecall": reference.recall_score(~truths, stated < 0.5),
        "auc": reference.roc_auc_score(truths, stated),
        "brier": reference.brier_score_loss(truths, stated),
        "ece": sum(abs((truths - stated)[bins == held].sum()) for held in range(10)) / len(stated),
    }
    assert {name: card.metrics[name].value for name in wanted} == approx(wanted)
    sweep = next(table for table in card.tables if table.title == "Threshold sweep")
    for threshold, _, *rates in sweep.rows[::3]:
        precision, recall, *_ = reference.precision_recall_fscore_support(
            truths, stated >= threshold, labels=[True, False], zero_division=np.nan
        )
        got = [math.nan if rate is None else rate for rate in rates]
        assert got == approx([precision[0], recall[0], precision[1], recall[1]], nan_ok=True)
