"""Reads the answers to typed questions."""

import math
from collections.abc import Mapping
from typing import Any

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json, to_text
from evalrun.base.text import excerpt, find_json_object
from evalrun.contracts.requests import Question

_LARGEST = 1e300


def _number(value: object) -> float | None:
    """Bounded, so that a sum of them cannot overflow."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return float(max(min(value, _LARGEST), -_LARGEST))


def read_answers(questions: Mapping[str, Question], given: Any) -> Json:
    """`answers` holds each clamped likelihood and normalised map, and `picks` what each map amounts to.

    Raises TrialError, with the reply kept, for a missing answer or a map that sums to 0.
    """
    answers = find_json_object(given) if isinstance(given, str) else given
    read: Json = {"answers": {}, "picks": {}}
    try:
        if not isinstance(answers, dict):
            raise ValueError('there is no "answers" object')
        for key, question in questions.items():
            if answers.get(key) is None:
                raise ValueError(f'"{key}" is not answered')
            if question.type == "likelihood":
                read["answers"][key] = _likelihood(key, answers[key])
            else:
                read["answers"][key] = shares = _shares(key, question, answers[key])
                read["picks"][key] = _pick(question, shares)
    except ValueError as error:
        reply = to_text(given)
        raise TrialError(f"the decision is unreadable, as {error}: {excerpt(reply)}", {"reply": reply}) from None
    return read


def _likelihood(key: str, answer: object) -> float:
    if (value := _number(answer)) is None:
        raise ValueError(f'"{key}" is not a number')
    return min(max(value, 0.0), 1.0)


def _shares(key: str, question: Question, answer: object) -> dict[str, float]:
    if not isinstance(answer, dict):
        raise ValueError(f'"{key}" is not a map from option to number')
    folded = {str(name).casefold(): value for name, value in answer.items()}
    weights = {}
    for option in question.options:
        given = answer.get(option.value, folded.get(option.value.casefold()))
        weights[option.value] = max(_number(given) or 0.0, 0.0)
    if not (total := math.fsum(weights.values())):
        raise ValueError(f'the options of "{key}" sum to 0')
    return {value: weight / total for value, weight in weights.items()}


def _pick(question: Question, shares: dict[str, float]) -> Json:
    value = max(shares, key=shares.__getitem__)
    pick: Json = {"value": value, "confidence": shares[value]}
    if question.type == "score":
        pick["score"] = math.fsum(level * share for level, share in enumerate(shares.values()))
    return pick
