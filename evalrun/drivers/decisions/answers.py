"""Reads the answers to typed questions."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json, decode, to_text
from evalrun.base.text import excerpt, find_json_object, strip_reasoning
from evalrun.contracts.requests import Question
from evalrun.drivers.decisions.catalog import Roster
from evalrun.drivers.decisions.choices import Choice, settle
from evalrun.drivers.decisions.router_replies import finite_number, read_choice, read_map
from evalrun.drivers.decisions.spelling import bare_key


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
        keys = {bare_key(key): key for key in questions if key != agents.key}
        others = {keys[bare_key(str(key))]: value for key, value in reply.items() if bare_key(str(key)) in keys}
        reply = {key: value for key, value in reply.items() if bare_key(str(key)) not in keys}
    stated = read_choice(reply, agents.key)
    if not stated.entries:
        raise ValueError(f'"{agents.key}" is not answered')
    choice = settle(stated, _options(questions[agents.key]), agents.roster, agents.rest)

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
            choice = settle(read_map(answer), _options(question), agents.roster, agents.rest)
        else:
            choice = settle(read_map(answer), _options(question), None)
        read["answers"][key], read["picks"][key] = choice.shares, _pick(question, choice)
    return read


def _options(question: Question) -> list[str]:
    return [option.value for option in question.options]


def _likelihood(key: str, answer: object) -> float:
    if (value := finite_number(answer)) is None:
        raise ValueError(f'"{key}" is not a number')
    return min(max(value, 0.0), 1.0)


def _pick(question: Question, choice: Choice) -> Json:
    pick: Json = {"value": choice.pick, "confidence": choice.confidence}
    if question.type == "score" and (total := math.fsum(choice.shares.values())):
        pick["score"] = math.fsum(level * (share / total) for level, share in enumerate(choice.shares.values()))
    return pick
