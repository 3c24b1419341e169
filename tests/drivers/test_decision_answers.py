"""The likelihoods and maps that a chat model answers with."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from evalrun import Option, Question, TrialError
from evalrun.drivers.decisions.answers import read_answers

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
