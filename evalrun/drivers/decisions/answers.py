"""Reads the answers to typed questions.

A router may state its choice as a name, a name with a confidence, a ranking or a map. Each is first read as it was
stated, and then settled into a share for every option and one pick.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from evalrun.base.errors import TrialError, nearest
from evalrun.base.jsonio import Json, decode, to_text
from evalrun.base.text import bare_key, excerpt, find_json_object, strip_reasoning
from evalrun.contracts.requests import Question
from evalrun.drivers.decisions.catalog import Roster, folded, same_id

_LARGEST = 1e300
# A float32 probability can overshoot 1 by this much.
_ROUNDING = 1e-6
# In order of trust: a bare "id" or "name" may be the reply's own.
_NAME_KEYS = (
    *("value", "agent", "agentid", "agentname", "route", "intent", "label", "category", "prediction"),
    *("name", "answer", "id"),
)
_RANKING_KEYS = ("intentranking", "ranking", "intents")
_CONFIDENCE_KEYS = ("confidence", "probability", "score", "similarity", "certainty")
_CONFIDENCE_STEMS = ("conf", "prob", "score", "similarit", "certainty")
_LOOKALIKES = ("threshold", "config", "confirm", "conflict", "problem", "uncertainty")


@dataclass
class Choice:
    shares: dict[str, float]
    """For every option, in order."""
    pick: str | None
    """None when the router's first choice is no agent, or one that is not on offer."""
    confidence: float
    """The pick's own. The share of an option that stands for several agents is higher."""
    named: set[str]
    """The options that the router gave a number for."""
    other_agent: str | None = None
    """Where the pick is the option that stands for all other agents: the one that the router named."""


@dataclass(frozen=True)
class AgentChoice:
    """The question that picks an agent. A user's own router need answer no other."""

    key: str
    roster: Roster
    likelihood_key: str
    likelihood_from: Callable[[Choice], float]
    """The likelihood that a pick implies."""
    rest: str | None = None
    """The option that stands for all agents but those on offer."""
    unscored_key: str | None = None


class _Named(NamedTuple):
    name: str | None
    """None when the router says that no agent fits."""
    weight: float


class _Stated(NamedTuple):
    """What a router said, before its names are looked up."""

    entries: list[_Named]
    shape: Literal["name", "ranking", "map"]
    """A `name` came with no confidence. A `ranking` has one or more names, each with its own."""


def read_answers(
    questions: Mapping[str, Question], given: Any, agents: AgentChoice | None = None, *, from_router: bool = False
) -> Json:
    """`answers` holds each likelihood and map of shares, and `picks` what each map amounts to.

    `implied` lists what a router left unsaid. Raises TrialError, with the reply kept.
    """
    try:
        if agents and from_router and agents.key in questions:
            return _read_router(questions, _parsed(given), agents)
        return _read_keyed(questions, find_json_object(given) if isinstance(given, str) else given, agents)
    except ValueError as error:
        reply = to_text(given)
        raise TrialError(f"the decision is unreadable, as {error}: {excerpt(reply)}", {"reply": reply}) from None


def _parsed(given: Any) -> Any:
    if given is None:
        raise ValueError('there are no "answers"')
    if not isinstance(given, str):
        return given
    text = strip_reasoning(given).strip()
    if text.startswith(("[", '"')):
        with suppress(ValueError):
            return decode(text)
    return find_json_object(text) or text


def _read_router(questions: Mapping[str, Question], reply: Any, agents: AgentChoice) -> Json:
    others: Json = {}
    if isinstance(reply, dict):
        reply, others = _set_apart(reply, [key for key in questions if key != agents.key])
    stated = _read_choice(reply, agents.key)
    if not stated.entries:
        raise ValueError(f'"{agents.key}" is not answered')
    choice = _settle(stated, _options(questions[agents.key]), agents.roster, agents.rest)

    implied = ["confidence"] if stated.shape == "name" and choice.pick else []
    if agents.likelihood_key in questions and agents.likelihood_key not in others:
        others[agents.likelihood_key] = agents.likelihood_from(choice)
        implied.append(agents.likelihood_key)
    may_be_absent = (agents.key, agents.unscored_key)
    rest = {key: question for key, question in questions.items() if key in others or key not in may_be_absent}
    read = _read_keyed(rest, others, None)
    return {
        "answers": {agents.key: choice.shares, **read["answers"]},
        "picks": {agents.key: _pick(questions[agents.key], choice), **read["picks"]},
        "implied": implied,
    }


def _set_apart(reply: Json, questions: list[str]) -> tuple[Json, Json]:
    """The reply without its answers to these questions, and those answers."""
    by_spelling = {bare_key(question): question for question in questions}
    rest, answers = {}, {}
    for key, value in reply.items():
        if question := by_spelling.get(bare_key(str(key))):
            answers[question] = value
        else:
            rest[key] = value
    return rest, answers


def _read_keyed(questions: Mapping[str, Question], answers: Any, agents: AgentChoice | None) -> Json:
    if not isinstance(answers, dict):
        raise ValueError('there is no "answers" object')
    read: Json = {"answers": {}, "picks": {}}
    for key, question in questions.items():
        answer = answers.get(key)
        if answer is None:
            raise ValueError(f'"{key}" is not answered')
        if question.type == "likelihood":
            read["answers"][key] = _likelihood(key, answer)
            continue
        if not isinstance(answer, dict):
            raise ValueError(f'"{key}" is not a map from option to number')
        if agents and key == agents.key:
            choice = _settle(_read_map(answer), _options(question), agents.roster, agents.rest)
        else:
            choice = _settle(_read_map(answer), _options(question), None)
        read["answers"][key], read["picks"][key] = choice.shares, _pick(question, choice)
    return read


def _options(question: Question) -> list[str]:
    return [option.value for option in question.options]


def _likelihood(key: str, answer: object) -> float:
    if (value := _finite_number(answer)) is None:
        raise ValueError(f'"{key}" is not a number')
    return min(max(value, 0.0), 1.0)


def _pick(question: Question, choice: Choice) -> Json:
    pick: Json = {"value": choice.pick, "confidence": choice.confidence}
    if choice.other_agent:
        pick["agent"] = choice.other_agent
    if question.type == "score" and (total := math.fsum(choice.shares.values())):
        pick["score"] = math.fsum(level * (share / total) for level, share in enumerate(choice.shares.values()))
    return pick


def _read_map(answer: Json) -> _Stated:
    weights = {str(name): _finite_number(value) for name, value in answer.items()}
    return _Stated([_Named(name, max(weight, 0.0)) for name, weight in weights.items() if weight is not None], "map")


def _read_choice(answer: Any, question: str) -> _Stated:
    """An object may hold the choice under the key `question`. Raises ValueError."""
    if isinstance(answer, dict):
        return _read_object(answer, question)
    if isinstance(answer, list | tuple):
        return _read_list(list(answer), question)
    if answer is None:
        return _Stated([_Named(None, 1.0)], "name")
    if isinstance(answer, float):
        raise ValueError(f"{answer:g} comes with no agent's name (give a map from name to confidence)")
    if isinstance(answer, bool) or not str(answer).strip():
        raise ValueError(f"{_shown(answer)} is not the name of an agent")
    return _Stated([_Named(str(answer).strip(), 1.0)], "name")


def _read_list(items: list[Any], question: str) -> _Stated:
    if len(items) <= 1:
        return _read_choice(items[0] if items else None, question)
    if len(items) == 2 and _is_pair(*items):
        return _with_confidence(_read_choice(items[0], question), items[1])
    ranked = [_read_choice(item, question) for item in items]
    if all(item.shape == "name" for item in ranked):
        return ranked[0]
    if any(item.shape == "name" or len(item.entries) != 1 for item in ranked):
        raise ValueError("each entry of a ranking needs one name and its confidence")
    return _Stated([_Named(item.entries[0].name, _confidence(item.entries[0].weight)) for item in ranked], "ranking")


def _is_pair(first: object, second: object) -> bool:
    if isinstance(first, str) or first is None:
        return isinstance(second, int | float)
    return isinstance(first, int) and isinstance(second, float)


def _read_object(answer: Json, question: str) -> _Stated:
    fields = {bare_key(str(key)): value for key, value in answer.items()}
    if isinstance(fields.get("labels"), list) and isinstance(fields.get("scores"), list):
        if len(fields["labels"]) != len(fields["scores"]):
            raise ValueError('"labels" and "scores" differ in length')
        return _read_choice(list(zip(fields["labels"], fields["scores"], strict=True)), question)
    picked = _read_pick(fields, bare_key(question))
    if picked and picked.entries and picked.shape == "map":
        return picked
    listed = next((fields[key] for key in _RANKING_KEYS if isinstance(fields.get(key), list)), None)
    if listed is None and (picked is None or picked.shape == "name"):
        listed = next((value for value in _confidences_in(fields) if isinstance(value, dict | list)), None)
    if listed is None:
        return picked or _read_map(answer)
    ranking = _read_choice(listed, question)
    return _ranked_pick(picked, ranking) if picked and picked.entries else ranking


def _ranked_pick(picked: _Stated, ranking: _Stated) -> _Stated:
    """For a pick with a ranking or a map beside it. One that lacks the pick lists the runners-up."""
    pick = picked.entries[0].name
    weights = [entry.weight for entry in ranking.entries if same_id(entry.name, pick)]
    if ranking.shape == "name" or not weights:
        return picked
    if weights[0] < max(entry.weight for entry in ranking.entries) and not same_id(ranking.entries[0].name, pick):
        return _with_confidence(picked, weights[0]) if picked.shape == "name" else picked
    pick_first = sorted(ranking.entries, key=lambda entry: not same_id(entry.name, pick))
    return _Stated([_Named(entry.name, _confidence(entry.weight)) for entry in pick_first], "ranking")


def _confidences_in(fields: Json) -> list[Any]:
    """The values whose keys say so, the plainest key first."""
    plain = [key for key in _CONFIDENCE_KEYS if key in fields]
    compounds = [key for stem in _CONFIDENCE_STEMS for key in fields if stem in key]
    return [fields[key] for key in (*plain, *compounds) if not any(word in key for word in _LOOKALIKES)]


def _read_pick(fields: Json, question: str) -> _Stated | None:
    """None for an object that names no pick. In a map, an agent may well be called "name" or "agent"."""
    confidences = [value for value in _confidences_in(fields) if not isinstance(value, dict | list)]
    for key in (question, *_NAME_KEYS):
        if key not in fields or isinstance(fields[key], float):
            continue
        if isinstance(fields[key], int) and not _is_class_number(fields, key == question, bool(confidences)):
            continue
        stated = _read_choice(fields[key], question)
        if stated.shape == "name" and confidences:
            return _with_confidence(stated, confidences[0])
        return stated
    return None


def _is_class_number(fields: Json, under_question: bool, has_confidence: bool) -> bool:
    if len(fields) > 2 and all(isinstance(value, int | float) for value in fields.values()):
        return False
    return under_question or has_confidence


def _with_confidence(stated: _Stated, confidence: object) -> _Stated:
    name = stated.entries[0].name
    if name is None and confidence is None:
        return stated
    return _Stated([_Named(name, _confidence(confidence))], "ranking")


def _confidence(given: object) -> float:
    value = _finite_number(given)
    if isinstance(given, str):
        with suppress(ValueError):
            value = _finite_number(float(given))
    if value is None or not 0 <= value <= 1 + _ROUNDING:
        raise ValueError(f"the confidence {_shown(given)} is not a number from 0 to 1")
    return min(value, 1.0)


def _settle(stated: _Stated, options: Sequence[str], roster: Roster | None, rest: str | None = None) -> Choice:
    """`rest` is the option that stands for all agents but those on offer. Raises ValueError.

    With no `roster` the options are not agents, and unknown names are dropped.
    """
    by_id = _by_id(tuple(options))
    weights: dict[str, float] = {}
    outside: list[float] = []
    first_choice: _Named | None = None
    first_name = None
    for entry in stated.entries:
        option = _option_called(entry, by_id, roster, must_be_known=bool(entry.weight) or stated.shape != "map")
        if option is not None:
            weights[option] = max(entry.weight, weights.get(option, 0.0))
        elif roster is None:
            continue
        elif entry.weight or stated.shape != "map":
            outside.append(entry.weight)
        if first_choice is None or entry.weight > first_choice.weight:
            first_choice, first_name = _Named(option, entry.weight), entry.name
    scale = _scale(weights, outside, len(options)) if stated.shape == "map" else 1.0
    shares = {option: weights.get(option, 0.0) / scale for option in options}
    if first_choice is None:
        raise ValueError("it names no option")

    pick = first_choice.name
    if stated.shape == "map" and max(weights.values(), default=0.0) == first_choice.weight:
        pick = max(shares, key=shares.__getitem__)
    elif roster and stated.shape == "ranking" and roster.means_none(stated.entries[0].name):
        # Rasa puts its fallback first, with the threshold as its confidence.
        pick, first_name = by_id.get(folded(stated.entries[0].name or "")), None
    choice = Choice(shares, pick, 0.0 if pick is None else shares[pick], set(weights))
    if rest is not None and outside:
        shares[rest] = _joined(shares, rest, [weight / scale for weight in outside])
        if pick is None:
            choice.pick, choice.confidence = rest, max(outside) / scale
            choice.other_agent = roster.id_of(first_name) if roster and first_name else None
    return choice


@lru_cache(maxsize=64)
def _by_id(options: tuple[str, ...]) -> dict[str, str]:
    return {folded(option): option for option in options} | {option: option for option in options}


def _option_called(entry: _Named, by_id: dict[str, str], roster: Roster | None, *, must_be_known: bool) -> str | None:
    if entry.name is None:
        return None
    if option := by_id.get(entry.name) or by_id.get(folded(entry.name)):
        return option
    if roster is None:
        return None
    if agent_id := roster.id_of(entry.name):
        return by_id.get(folded(agent_id))
    if must_be_known and not roster.means_none(entry.name):
        name = excerpt(entry.name, 60)
        match = nearest(name, by_id.values(), cutoff=0.8)
        remedy = f'the nearest is "{match}"' if match else 'add it to the catalog, or to "noneLabels"'
        raise ValueError(f'"{name}" is an unknown agent ({remedy})')
    return None


def _scale(weights: dict[str, float], outside: list[float], options: int) -> float:
    """Only a map of just the options can be scaled up: any other leaves the remainder to what it does not list."""
    total = math.fsum([*weights.values(), *outside])
    if not total:
        raise ValueError("its options sum to 0")
    return total if len(weights) == options and not outside else max(total, 1.0)


def _joined(shares: dict[str, float], rest: str, outside: list[float]) -> float:
    """Confidences that are no distribution may add up to more than the other options leave."""
    parts = [shares[rest], *outside]
    left = 1 - math.fsum(share for option, share in shares.items() if option != rest)
    return min(math.fsum(parts), max(*parts, left))


def _finite_number(value: object) -> float | None:
    """Bounded, so that a sum of them cannot overflow."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return float(max(min(value, _LARGEST), -_LARGEST))


def _shown(value: object) -> str:
    return f'"{excerpt(value, 40)}"' if isinstance(value, str) else excerpt(to_text(value), 40)
