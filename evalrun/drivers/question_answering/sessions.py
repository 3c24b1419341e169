"""Asks a target a case: one question, or a session's turns in order, each with the answers before it."""

import random
import uuid
from collections.abc import Sequence
from typing import Any

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json
from evalrun.base.text import plural
from evalrun.contracts.outputs import reported_steps
from evalrun.contracts.requests import QuestionRequest
from evalrun.contracts.target import Readiness, Target
from evalrun.records.suite import Case, Suite
from evalrun.records.trial import Output
from evalrun.replies.answers import read_answer
from evalrun.runtime.log import LateReport, Session, TrialLog

_CARRY_HISTORY = frozenset({"history", "messages"})
_CARRY_SESSION = _CARRY_HISTORY | {"sessionId"}
# uuid4 would make a system call for every trial. Users' code cannot seed this one.
_ids = random.Random()


async def ask(target: Target, case: Case, story: str | None, log: TrialLog) -> Output:
    async def send(text: str, history: Sequence[Json], session_id: Any) -> Output:
        request = QuestionRequest(
            cell=log.cell,
            case_id=case.id,
            repeat=log.repeat,
            input=text,
            story=story,
            history=list(history),
            vars=case.vars or {},
            session_id=session_id,
        )
        log.question = request.input
        return read_answer(await target.respond(request, log))

    # A server that gives out ids would refuse one that it does not know.
    id_path = getattr(target.spec, "session_path", None)
    first_id = None if id_path else str(uuid.UUID(int=_ids.getrandbits(128), version=4))
    if not case.turns:
        return await send(case.input, case.history, first_id)

    session = log.session = Session(first_id, [turn["input"] for turn in case.turns])
    history = list(case.history)
    answered: list[Json] = []
    for number, text in enumerate(session.inputs, 1):
        session.turn = number
        if session.turn > 1 and session.id is None:
            raise TrialError(f'not sent, since the first reply has no session id at the path "{id_path}"')
        log.trace.append({"stage": "turn", "outcome": f"{session.turn} of {len(session.inputs)}"})
        try:
            output = await send(text, history, session.id)
        except TrialError as error:
            error.output = _joined([*answered, {**(error.output or {}), "input": text}])
            raise
        answered.append({"input": text, **output})
        history += _exchange(answered[-1])
        log.partial_output = {"turns": answered}
    return _joined(answered)


async def with_late_report(case: Case, output: Output, report: LateReport, *, has_failed: bool) -> Output:
    """Each turn gets its own part of the report."""
    turns = output.get("turns") if case.turns else None
    await report.add_to(turns or [output], has_failed=has_failed)
    if not turns:
        return output
    joined = _joined(turns)
    if not has_failed:
        return joined
    # The last turn that was answered may not be the one that failed, so its answer is not the session's.
    return output | {"steps": joined["steps"]} if "steps" in joined else output


def _joined(turns: list[Json]) -> Output:
    """The last turn's fields, all the turns, and all their steps."""
    output = _output_of(turns[-1]) | {"turns": turns}
    steps: list[Json] = []
    for number, turn in enumerate(turns, 1):
        if (taken := reported_steps(turn)) is not None:
            turn["steps"] = [{**step, "turn": number} for step in taken]
            steps += turn["steps"]
            output["steps"] = steps
    return output


def _output_of(turn: Json) -> Output:
    return {key: value for key, value in turn.items() if key != "input"}


def _exchange(turn: Json) -> list[Json]:
    return [{"role": "user", "content": turn["input"]}, {"role": "assistant", "content": turn.get("answer") or ""}]


def judged_turns(case: Case, output: Output) -> list[tuple[Case, Output]]:
    """Each turn as a case of its own, whose history holds what the system really said."""
    if not case.turns:
        return []
    judged = []
    history = case.history
    for asked, answered in zip(case.by_turn(), output["turns"], strict=True):
        asked.history = history
        judged.append((asked, _output_of(answered)))
        history = (*history, *_exchange(answered))
    return judged


def unsent_warnings(suite: Suite, target: Target, readiness: Readiness) -> list[str]:
    """A follow-up question that arrives alone measures something else than was meant."""
    if readiness.placeholders is None:
        return []
    warnings = []
    start = f"{suite.id}: the target {target.context.name} is never sent"
    with_history = sum(bool(case.history) for case in suite.cases)
    if with_history and _CARRY_HISTORY.isdisjoint(readiness.placeholders):
        warnings.append(
            f"{start} the history of {plural(with_history, 'case')}. "
            "Put {{history}} or {{messages}} in its body."
        )
    sessions = sum(len(case.turns) > 1 for case in suite.cases)
    if sessions and _CARRY_SESSION.isdisjoint(readiness.placeholders):
        warnings.append(
            f"{start} what ties the turns of {plural(sessions, 'session')} together. "
            "Put {{sessionId}}, {{history}} or {{messages}} in its request."
        )
    return warnings
