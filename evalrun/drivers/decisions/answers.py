"""Reads the answers to typed questions.

A router may state its choice as a name, a name with a confidence, a ranking or a map. Each is first read as it was
stated (`_Statement`), and then turned into a share for every option and one pick (`Choice`).
"""

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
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
# A longer key, such as "top_score", holds a confidence if it has one of these stems and none of the lookalikes.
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
    """A question that a router may leave out."""


class _Entry(NamedTuple):
    name: str | None
    """None when the router says that no agent fits."""
    weight: float


class _Statement(NamedTuple):
    """What a router said, before its names are looked up."""

    entries: list[_Entry]
    shape: Literal["name", "ranking", "map"]
    """A `name` came with no confidence. A `ranking` has one or more names, each with its own."""


def read_answers(
    questions: Mapping[str, Question], given: Any, agents: AgentChoice | None = None, *, from_router: bool = False
) -> Json:
    """Returns `answers` (each likelihood, and each choice's shares) and `picks` (each choice's winner).

    For a router, `implied` lists what it left unsaid. Raises TrialError, with the reply kept.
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
    choice = _to_choice(stated, questions[agents.key], agents)

    implied = ["confidence"] if stated.shape == "name" and choice.pick else []
    if agents.likelihood_key in questions and agents.likelihood_key not in others:
        others[agents.likelihood_key] = agents.likelihood_from(choice)
        implied.append(agents.likelihood_key)
    may_be_absent = (agents.key, agents.unscored_key)
    remaining = {key: question for key, question in questions.items() if key in others or key not in may_be_absent}
    read = _read_keyed(remaining, others, None)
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
    """Reads the shape that a chat model is asked for: under each question's key, a number or a map."""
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
        is_about_agents = agents is not None and key == agents.key
        choice = _to_choice(_read_map(answer), question, agents if is_about_agents else None)
        read["answers"][key], read["picks"][key] = choice.shares, _pick(question, choice)
    return read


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


def _read_map(answer: Json) -> _Statement:
    entries = []
    for name, value in answer.items():
        if (weight := _finite_number(value)) is not None:
            entries.append(_Entry(str(name), max(weight, 0.0)))
    return _Statement(entries, "map")


def _read_choice(answer: Any, question: str) -> _Statement:
    """Reads a choice in any shape. An object may hold it under the key `question`. Raises ValueError."""
    if isinstance(answer, dict):
        return _read_object(answer, question)
    if isinstance(answer, list | tuple):
        return _read_list(list(answer), question)
    if answer is None:
        return _Statement([_Entry(None, 1.0)], "name")
    if isinstance(answer, float):
        raise ValueError(f"{answer:g} comes with no agent's name (give a map from name to confidence)")
    if isinstance(answer, bool) or not str(answer).strip():
        raise ValueError(f"{_shown(answer)} is not the name of an agent")
    return _Statement([_Entry(str(answer).strip(), 1.0)], "name")


def _read_list(items: list[Any], question: str) -> _Statement:
    if len(items) <= 1:
        return _read_choice(items[0] if items else None, question)
    if len(items) == 2 and _is_pair(*items):
        return _with_confidence(_read_choice(items[0], question), items[1])
    ranked = [_read_choice(item, question) for item in items]
    if all(item.shape == "name" for item in ranked):
        return ranked[0]
    if any(item.shape == "name" or len(item.entries) != 1 for item in ranked):
        raise ValueError("each entry of a ranking needs one name and its confidence")
    return _ranking(item.entries[0] for item in ranked)


def _ranking(entries: Iterable[_Entry]) -> _Statement:
    return _Statement([_Entry(entry.name, _confidence(entry.weight)) for entry in entries], "ranking")


def _is_pair(first: object, second: object) -> bool:
    """Whether these are a name, or a class number, and its confidence."""
    if isinstance(first, str) or first is None:
        return isinstance(second, int | float)
    return isinstance(first, int) and isinstance(second, float)


def _read_object(answer: Json, question: str) -> _Statement:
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


def _ranked_pick(picked: _Statement, ranking: _Statement) -> _Statement:
    """Joins a pick with the ranking or map beside it. A ranking without the pick only lists the runners-up."""
    pick = picked.entries[0].name
    weights = [entry.weight for entry in ranking.entries if same_id(entry.name, pick)]
    if ranking.shape == "name" or not weights:
        return picked
    leads = weights[0] == max(entry.weight for entry in ranking.entries) or same_id(ranking.entries[0].name, pick)
    if leads:
        return _ranking(sorted(ranking.entries, key=lambda entry: not same_id(entry.name, pick)))
    return _with_confidence(picked, weights[0]) if picked.shape == "name" else picked


def _confidences_in(fields: Json) -> list[Any]:
    """The values under keys that name a confidence, the plainest key first."""
    plain = [key for key in _CONFIDENCE_KEYS if key in fields]
    compounds = [key for stem in _CONFIDENCE_STEMS for key in fields if stem in key]
    return [fields[key] for key in (*plain, *compounds) if not any(word in key for word in _LOOKALIKES)]


def _read_pick(fields: Json, question: str) -> _Statement | None:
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
    """Whether a whole number under a key such as "label" names a class, and is no weight in a map."""
    if len(fields) > 2 and all(isinstance(value, int | float) for value in fields.values()):
        return False
    return under_question or has_confidence


def _with_confidence(stated: _Statement, confidence: object) -> _Statement:
    name = stated.entries[0].name
    if name is None and confidence is None:
        return stated
    return _Statement([_Entry(name, _confidence(confidence))], "ranking")


def _confidence(given: object) -> float:
    value = _finite_number(given)
    if isinstance(given, str):
        with suppress(ValueError):
            value = _finite_number(float(given))
    if value is None or not 0 <= value <= 1 + _ROUNDING:
        raise ValueError(f"the confidence {_shown(given)} is not a number from 0 to 1")
    return min(value, 1.0)


def _to_choice(stated: _Statement, question: Question, agents: AgentChoice | None) -> Choice:
    """With no `agents` the options are something else, and unknown names are dropped. Raises ValueError."""
    options = [option.value for option in question.options]
    by_id = {folded(option): option for option in options} | {option: option for option in options}
    roster, rest = (agents.roster, agents.rest) if agents else (None, None)
    weights: dict[str, float] = {}
    outside: list[float] = []  # The weights of "no agent", and of agents that are not on offer.
    best: _Entry | None = None
    pick: str | None = None
    for entry in stated.entries:
        is_ruled_out = stated.shape == "map" and not entry.weight
        option = _option_called(entry.name, by_id, roster, must_be_known=not is_ruled_out)
        if option is not None:
            weights[option] = max(entry.weight, weights.get(option, 0.0))
        elif roster is None:
            continue
        elif not is_ruled_out:
            outside.append(entry.weight)
        if best is None or entry.weight > best.weight:
            best, pick = entry, option
    scale = _scale(weights, outside, len(options)) if stated.shape == "map" else 1.0
    shares = {option: weights.get(option, 0.0) / scale for option in options}
    if best is None:
        raise ValueError("it names no option")

    picked_name = best.name
    if stated.shape == "map" and max(weights.values(), default=0.0) == best.weight:
        # A tie goes to the first option, in whatever order the map lists them.
        pick = max(shares, key=shares.__getitem__)
    elif roster and stated.shape == "ranking" and roster.means_none(stated.entries[0].name):
        # Rasa puts its fallback first, with the threshold as its confidence.
        pick, picked_name = by_id.get(folded(stated.entries[0].name or "")), None
    choice = Choice(shares, pick, 0.0 if pick is None else shares[pick], set(weights))
    if roster and rest is not None and outside:
        shares[rest] = _share_of_rest(shares, rest, [weight / scale for weight in outside])
        if pick is None:
            choice.pick, choice.confidence = rest, max(outside) / scale
            choice.other_agent = roster.id_of(picked_name) if picked_name else None
    return choice


def _option_called(
    name: str | None, by_id: dict[str, str], roster: Roster | None, *, must_be_known: bool
) -> str | None:
    """None for "no agent", and for an agent that is not on offer. Raises ValueError."""
    if name is None:
        return None
    if option := by_id.get(name) or by_id.get(folded(name)):
        return option
    if roster is None:
        return None
    if agent_id := roster.id_of(name):
        return by_id.get(folded(agent_id))
    if must_be_known and not roster.means_none(name):
        shown = excerpt(name, 60)
        match = nearest(shown, by_id.values(), cutoff=0.8)
        remedy = f'the nearest is "{match}"' if match else 'add it to the catalog, or to "noneLabels"'
        raise ValueError(f'"{shown}" is an unknown agent ({remedy})')
    return None


def _scale(weights: dict[str, float], outside: list[float], options: int) -> float:
    """What to divide a map by. Only a map of exactly the options is scaled up, since any other may leave some out."""
    total = math.fsum([*weights.values(), *outside])
    if not total:
        raise ValueError("its options sum to 0")
    return total if len(weights) == options and not outside else max(total, 1.0)


def _share_of_rest(shares: dict[str, float], rest: str, outside: list[float]) -> float:
    """The sum of the agents that `rest` stands for. Independent confidences are capped at what the others leave."""
    parts = [shares[rest], *outside]
    left = 1 - math.fsum(share for option, share in shares.items() if option != rest)
    return min(math.fsum(parts), max(*parts, left))


def _finite_number(value: object) -> float | None:
    """None for anything else. It is bounded, so that a sum of them cannot overflow."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return float(max(min(value, _LARGEST), -_LARGEST))


def _shown(value: object) -> str:
    return f'"{excerpt(value, 40)}"' if isinstance(value, str) else excerpt(to_text(value), 40)
