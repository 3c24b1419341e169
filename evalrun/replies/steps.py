"""What a system did, from a list of steps, of bare tool calls or of chat messages."""

import math
import re
from collections.abc import Iterable
from typing import Any

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json, plain, to_text
from evalrun.base.text import excerpt
from evalrun.contracts.chat import ARGUMENT_KEYS
from evalrun.contracts.outputs import Step, StepKind
from evalrun.replies.messages import (
    Call,
    Message,
    Result,
    object_at,
    read_call,
    read_message,
    read_messages,
    read_result,
    text_at,
)
from evalrun.replies.passages import read_passages
from evalrun.replies.paths import ReplyPath
from evalrun.replies.usage import read_usage

UNNAMED_MODEL = "model"

_KINDS: dict[str, StepKind] = {
    "tool": "tool",
    "retrieval": "retrieval",
    "retriever": "retrieval",
    "model": "model",
    "llm": "model",
    "handoff": "handoff",
}
_KEYS_OF_A_CALL = {"name", "tool", "id", "result", "error", "startMs", "durationMs", "turn"}
# How the Agents SDK and LangGraph answer a call that hands over. A tool that is only named so stays a tool.
_HANDED_OVER = re.compile(r"""\{["']assistant["']: ?["'](.+)["']\}|Successfully transferred (?:back )?to (.+)""")
# The Agents SDK turns a tool's exception into this text.
_TOOL_RAISED = "An error occurred while running the tool."
# pydantic-ai takes a structured answer as a call of a tool, and answers it so.
_ANSWER_TAKEN = "Final result processed."


def read_steps(reported: Iterable[Any], document_id: ReplyPath | None = None) -> list[Step]:
    """Raises TrialError for an item in an unknown shape, since a list without it would pass for all that was done."""
    run = _Run(document_id)
    for item in reported:
        if isinstance(item, Message):
            run.add_message(item)
        elif kind := stated_kind(item):
            run.add_step(item, kind)
        elif message := read_message(item):
            run.add_message(message)
        elif call := _bare_call(item):
            run.add_step(call, "tool")
        elif item is not None:
            raise TrialError(f"this is no step, tool call or chat message: {excerpt(to_text(item))}")
    return run.steps()


def model_step(message: Message) -> Step | None:
    """The call that made a message, if the message tells of it."""
    usage = read_usage(message.usage)
    if not (message.model or usage):
        return None
    step = Step(kind="model", name=message.model or UNNAMED_MODEL)
    if usage:
        step["usage"] = plain(usage)
    return step


def looks_like_steps(reported: Any) -> bool:
    """Whether a reply's `steps` is meant as ours, and not as a count or a recipe."""
    if not isinstance(reported, list):
        return False
    return not reported or any(stated_kind(item) or read_messages([item]) or _bare_call(item) for item in reported)


def stated_kind(item: Any) -> StepKind | None:
    """The kind of an item that is written as a step."""
    if not isinstance(item, dict):
        return None
    if "kind" in item:
        return _KINDS.get(str(item["kind"]).lower())
    # LangChain's tool message has the type "tool" too.
    is_message = "content" in item or "role" in item or "name" not in item
    return None if is_message else _KINDS.get(str(item.get("type")).lower())


def _bare_call(item: Any) -> Json | None:
    if isinstance(item, list) and len(item) == 2 and isinstance(item[0], dict) and "tool" in item[0]:
        # LangChain's intermediate step: an action and its observation.
        return item[0] | {"result": item[1]}
    if not isinstance(item, dict) or "kind" in item:
        return None
    is_call = object_at(item, "function") or not item.keys().isdisjoint(ARGUMENT_KEYS) or item.keys() <= _KEYS_OF_A_CALL
    return item if is_call and read_call(item).name else None


class _Run:
    """Gathers steps in order, and gives each result to the call that waits for it."""

    def __init__(self, document_id: ReplyPath | None) -> None:
        self._document_id = document_id
        self._steps: list[Step] = []
        self._waiting: list[tuple[Call, Step]] = []
        """The calls with no result yet."""

    def steps(self) -> list[Step]:
        return [step for step in self._steps if step.get("result") != _ANSWER_TAKEN]

    def add_step(self, fields: Json, kind: StepKind) -> None:
        call = read_call(fields)
        name = call.as_tool_call().name if kind == "tool" else text_at(fields, "name", "model", "agent", "to")
        if name is None and kind == "handoff":
            raise TrialError(f'a handoff needs the "name" of the agent that takes over: {excerpt(to_text(fields))}')
        step = Step(kind=kind, name=name or kind)
        if kind in ("handoff", "retrieval") and (tool := text_at(fields, "tool")):
            step["tool"] = tool
        if "function" in fields or not fields.keys().isdisjoint(ARGUMENT_KEYS):
            step["arguments"] = call.arguments
        self._steps.append(step)
        result = read_result(fields)
        if result.failed or result.content is not None:
            self._set_outcome(step, result)
        elif kind == "tool" and call.id:
            self._waiting.append((call, step))
        for key in ("startMs", "durationMs"):
            time = fields.get(key)
            if isinstance(time, int | float) and 0 <= time < math.inf:
                step[key] = time
        if usage := read_usage(fields.get("usage")):
            step["usage"] = plain(usage)
        if type(turn := fields.get("turn")) is int:
            step["turn"] = turn

    def add_message(self, message: Message) -> None:
        if step := model_step(message):
            self._steps.append(step)
        # Real logs use an id twice. A result is then for the newer call.
        reused = {call.id for call in message.calls if call.id}
        self._waiting = [(call, step) for call, step in self._waiting if call.id not in reused]
        for part in message.parts:
            if isinstance(part, Call):
                self._add_call(part)
            elif isinstance(part, Result):
                self._set_outcome(self._step_for(part), part)

    def _add_call(self, call: Call) -> None:
        read = call.as_tool_call()
        step = Step(kind="tool", name=read.name, arguments=read.arguments)
        self._steps.append(step)
        self._waiting.append((call, step))

    def _step_for(self, result: Result) -> Step:
        for index, (call, step) in enumerate(self._waiting):
            if call.is_answered_by(result):
                del self._waiting[index]
                return step
        if not result.name:
            raise TrialError(f"a tool's result follows no call, and names no tool: {excerpt(to_text(result.content))}")
        step = Step(kind="tool", name=result.name)
        self._steps.append(step)
        return step

    def _set_outcome(self, step: Step, result: Result) -> None:
        content = result.content
        if result.failed or (isinstance(content, str) and content.startswith(_TOOL_RAISED)):
            step["error"] = to_text(content or "the call failed")
        elif step["kind"] == "retrieval" or (step["kind"] == "tool" and result.passages is not None):
            if step["kind"] == "tool":
                step.update({"kind": "retrieval", "tool": step["name"]})
            step["result"] = read_passages(result.passages or content or [], self._document_id, "result")
        elif step["kind"] == "tool" and (agent := result.next_agent or _agent_taking_over(step, content)):
            step.update({"kind": "handoff", "name": agent, "tool": step["name"]})
        elif content is not None:
            step["result"] = content


def _agent_taking_over(step: Step, content: Any) -> str | None:
    if not step["name"].startswith("transfer_"):
        return None
    if step["name"] == "transfer_to_agent":
        return text_at(object_at(step, "arguments"), "agent_name")
    match = _HANDED_OVER.fullmatch(to_text(content))
    return match and (match[1] or match[2])
