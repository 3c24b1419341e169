"""Reads a choice in the shapes that routers give it: a name, a name with a confidence, a ranking or a map."""

import math
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from evalrun.base.jsonio import Json, to_text
from evalrun.base.text import excerpt
from evalrun.drivers.decisions.catalog import same_id
from evalrun.drivers.decisions.spelling import bare_key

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


class Named(NamedTuple):
    name: str | None
    """None when the router says that no agent fits."""
    weight: float


class Stated(NamedTuple):
    """What a router said, before its names are looked up."""

    entries: list[Named]
    shape: Literal["name", "ranking", "map"]
    """A `name` came with no confidence. A `ranking` has one or more names, each with its own."""


def finite_number(value: object) -> float | None:
    """Bounded, so that a sum of them cannot overflow."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return float(max(min(value, _LARGEST), -_LARGEST))


def read_map(answer: Json) -> Stated:
    weights = {str(name): finite_number(value) for name, value in answer.items()}
    return Stated([Named(name, max(weight, 0.0)) for name, weight in weights.items() if weight is not None], "map")


def read_choice(answer: Any, question: str) -> Stated:
    """An object may hold the choice under the key `question`. Raises ValueError."""
    if isinstance(answer, dict):
        return _read_object(answer, question)
    if isinstance(answer, list | tuple):
        return _read_list(list(answer), question)
    if answer is None:
        return Stated([Named(None, 1.0)], "name")
    if isinstance(answer, float):
        raise ValueError(f"{answer:g} comes with no agent's name (give a map from name to confidence)")
    if isinstance(answer, bool) or not str(answer).strip():
        raise ValueError(f"{_shown(answer)} is not the name of an agent")
    return Stated([Named(str(answer).strip(), 1.0)], "name")


def _read_list(items: list[Any], question: str) -> Stated:
    if len(items) <= 1:
        return read_choice(items[0] if items else None, question)
    if len(items) == 2 and _is_pair(*items):
        return _with_confidence(read_choice(items[0], question), items[1])
    ranked = [read_choice(item, question) for item in items]
    if all(item.shape == "name" for item in ranked):
        return ranked[0]
    if any(item.shape == "name" or len(item.entries) != 1 for item in ranked):
        raise ValueError("each entry of a ranking needs one name and its confidence")
    return Stated([Named(item.entries[0].name, _confidence(item.entries[0].weight)) for item in ranked], "ranking")


def _is_pair(first: object, second: object) -> bool:
    if isinstance(first, str) or first is None:
        return isinstance(second, int | float)
    return isinstance(first, int) and isinstance(second, float)


def _read_object(answer: Json, question: str) -> Stated:
    fields = {bare_key(str(key)): value for key, value in answer.items()}
    if isinstance(fields.get("labels"), list) and isinstance(fields.get("scores"), list):
        if len(fields["labels"]) != len(fields["scores"]):
            raise ValueError('"labels" and "scores" differ in length')
        return read_choice(list(zip(fields["labels"], fields["scores"], strict=True)), question)
    picked = _read_pick(fields, bare_key(question))
    if picked and picked.entries and picked.shape == "map":
        return picked
    listed = next((fields[key] for key in _RANKING_KEYS if isinstance(fields.get(key), list)), None)
    if listed is None and (picked is None or picked.shape == "name"):
        listed = next((value for value in _confidences_in(fields) if isinstance(value, dict | list)), None)
    if listed is None:
        return picked or read_map(answer)
    ranking = read_choice(listed, question)
    return _ranked_pick(picked, ranking) if picked and picked.entries else ranking


def _ranked_pick(picked: Stated, ranking: Stated) -> Stated:
    """For a pick with a ranking or a map beside it. One that lacks the pick lists the runners-up."""
    pick = picked.entries[0].name
    weights = [entry.weight for entry in ranking.entries if same_id(entry.name, pick)]
    if ranking.shape == "name" or not weights:
        return picked
    if weights[0] < max(entry.weight for entry in ranking.entries) and not same_id(ranking.entries[0].name, pick):
        return _with_confidence(picked, weights[0]) if picked.shape == "name" else picked
    pick_first = sorted(ranking.entries, key=lambda entry: not same_id(entry.name, pick))
    return Stated([Named(entry.name, _confidence(entry.weight)) for entry in pick_first], "ranking")


def _confidences_in(fields: Json) -> list[Any]:
    """The values whose keys say so, the plainest key first."""
    plain = [key for key in _CONFIDENCE_KEYS if key in fields]
    compounds = [key for stem in _CONFIDENCE_STEMS for key in fields if stem in key]
    return [fields[key] for key in (*plain, *compounds) if not any(word in key for word in _LOOKALIKES)]


def _read_pick(fields: Json, question: str) -> Stated | None:
    """None for an object that names no pick. In a map, an agent may well be called "name" or "agent"."""
    confidences = [value for value in _confidences_in(fields) if not isinstance(value, dict | list)]
    for key in (question, *_NAME_KEYS):
        if key not in fields or isinstance(fields[key], float):
            continue
        if isinstance(fields[key], int) and not _is_class_number(fields, key == question, bool(confidences)):
            continue
        stated = read_choice(fields[key], question)
        if stated.shape == "name" and confidences:
            return _with_confidence(stated, confidences[0])
        return stated
    return None


def _is_class_number(fields: Json, under_question: bool, has_confidence: bool) -> bool:
    if len(fields) > 2 and all(isinstance(value, int | float) for value in fields.values()):
        return False
    return under_question or has_confidence


def _with_confidence(stated: Stated, confidence: object) -> Stated:
    name = stated.entries[0].name
    if name is None and confidence is None:
        return stated
    return Stated([Named(name, _confidence(confidence))], "ranking")


def _confidence(given: object) -> float:
    value = finite_number(given)
    if isinstance(given, str):
        with suppress(ValueError):
            value = finite_number(float(given))
    if value is None or not 0 <= value <= 1 + _ROUNDING:
        raise ValueError(f"the confidence {_shown(given)} is not a number from 0 to 1")
    return min(value, 1.0)


def _shown(value: object) -> str:
    return f'"{excerpt(value, 40)}"' if isinstance(value, str) else excerpt(to_text(value), 40)
