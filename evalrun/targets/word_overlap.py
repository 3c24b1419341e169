"""A plain reference for typed decisions: it counts the words that a message shares with each option.

It is a yardstick, not a model. A decision model that cannot beat it is not earning its latency.
"""

import math
from collections import Counter
from functools import lru_cache

import regex
import Stemmer

from evalrun.base.jsonio import Json
from evalrun.contracts.requests import DecisionRequest
from evalrun.scoring.terms import fold

NAME = "word-overlap"

_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]|[\p{L}\p{M}\p{N}]{2,}")
_FUNCTION_WORDS = frozenset(
    """about all also am an and any are as at be been but by can could did do does for from get had has have he her
    him his how if in into is it its just let like ll me more much my need no not now of ok okay on one or our out
    please she should so some than thank thanks that the their them then there these they this to up us ve want was
    we were what when where which who why will with would yes you your""".split()  # noqa: SIM905
)
_RECENT_TURNS = 6
_SHARPNESS = 2.0
# When no word points anywhere, the conversation stays where it is.
_HEAD_START = 1.0

_stem = Stemmer.Stemmer("english").stemWords


@lru_cache(maxsize=8192)
def _words(text: str) -> frozenset[str]:
    return frozenset(_stem([word for word in _WORD.findall(fold(text)) if word not in _FUNCTION_WORDS]))


def decide(request: DecisionRequest) -> Json:
    message = _words(request.input)
    previous = _previous_agent(request.point)
    recent = _recent_turns(request) if previous else []

    answers: Json = {}
    evidence: dict[str, float] | None = None
    for key, question in request.questions.items():
        if options := question.get("options"):
            scores = _overlaps(message, options, recent, previous)
            evidence = evidence or scores
            answers[key] = _softmax(scores)
    # A likelihood is read off the first choice: does the speaker keep the floor, or does any option fit?
    evidence = evidence or {"": 0.0}
    staying = next((value for value in evidence if previous and value.casefold() == previous), None)
    likelihood = _softmax(evidence)[staying] if staying else 1 - math.exp(-max(evidence.values()))
    return {key: answers.get(key, likelihood) for key in request.questions}


def _previous_agent(point: Json) -> str:
    # A discovery point may carry a field of this name that means something else.
    agent = point.get("previous_agent") if "latest_message" in point else None
    return str(agent.get("id", "")).strip().casefold() if isinstance(agent, dict) else ""


def _recent_turns(request: DecisionRequest) -> list[Json]:
    """Without the new message, which a history may already hold."""
    history = request.point.get("history") or ()
    return [turn for turn in history if str(turn.get("message")).strip() != request.input.strip()][-_RECENT_TURNS:]


def _overlaps(message: frozenset[str], options: list[Json], recent: list[Json], previous: str) -> dict[str, float]:
    known = {
        option["value"]: _words(option["description"]).union(*map(_words, _turns_with(option["value"], recent)))
        for option in options
    }
    # A word that several options share tells less about each.
    holders = Counter(word for words in known.values() for word in words & message)
    scores = {value: math.fsum(1 / holders[word] for word in words & message) for value, words in known.items()}
    if staying := next((value for value in scores if value.casefold() == previous), None):
        scores[staying] += _HEAD_START
        # The last option of a route is "someone else", and words that are new to all point there.
        scores[options[-1]["value"]] = math.log1p(len(message - holders.keys()))
    return scores


def _turns_with(agent: str, recent: list[Json]) -> list[str]:
    """What the agent said lately, and the messages that it was replying to."""
    spoke = [str(turn.get("agent_id")).casefold() == agent.casefold() for turn in recent]
    return [str(turn.get("message") or "") for index, turn in enumerate(recent) if any(spoke[index : index + 2])]


def _softmax(scores: dict[str, float]) -> dict[str, float]:
    top = max(scores.values())
    weights = {value: math.exp(_SHARPNESS * (score - top)) for value, score in scores.items()}
    total = math.fsum(weights.values())
    return {value: weight / total for value, weight in weights.items()}
