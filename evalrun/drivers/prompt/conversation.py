"""Turns a case's input into the messages and tools of one call, natively, with a JSON envelope, or both."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from evalrun.base.errors import TrialError, unknown
from evalrun.base.jsonio import Json, to_text
from evalrun.contracts.chat import ChatRequest, ToolCall
from evalrun.drivers.sandbox import names_in, render
from evalrun.records.cell_config import CellConfig
from evalrun.replies.messages import Message, Other, object_at, read_message, text_at

_LONGEST_TOOL_NAME = 64
_PAYLOAD_NAMES = ("payload", "_CURRENT_PAYLOAD")
_STEPS_WITHOUT_TOOLS = """\
- to hand over to a sub-agent: {"nextStep": {"type": "Sub-Agent", "subAgent": {"name": "<sub-agent>"}}}
- to speak to the user: {"nextStep": {"type": "Chat"}, "message": "<what you say>"}
- when the task is done: {"taskComplete": true, "message": "<the result>"}
To change the payload, add "payloadChangeRequest": {<the changes>}."""
_ENVELOPE = (
    "Reply with one JSON object and nothing else. Its forms are:\n"
    '- to call tools: {"nextStep": {"type": "Actions", "actions": [{"name": "<tool>", "params": {<its parameters>}}]}}'
    f"\n{_STEPS_WITHOUT_TOOLS}"
)
_HYBRID = (
    "To use a tool, call it directly. For any other step, reply with one JSON object and nothing else. Its forms are:"
    f"\n{_STEPS_WITHOUT_TOOLS}"
)


@dataclass
class Turn:
    role: str
    text: str
    calls: dict[str, ToolCall] = field(default_factory=dict)
    """By id."""
    result_of: tuple[str, ToolCall] | None = None
    """For a tool's result: the call, with its id."""
    signatures: dict[str, str] = field(default_factory=dict)
    """By the id of a call: the thought signature that Gemini wants sent back with it."""


class ToolNames:
    """Providers take only letters, digits, _ and - in a name, so others are mapped there and back."""

    def __init__(self, names: Iterable[str]) -> None:
        safe = {name: re.sub(r"[^A-Za-z0-9_-]", "_", name)[:_LONGEST_TOOL_NAME] for name in names}
        self._original = {name: name for name in safe if safe[name] == name}
        for name in safe:
            candidate, number = safe[name], 1
            while self._original.setdefault(candidate, name) != name:
                number += 1
                candidate = f"{safe[name][: _LONGEST_TOOL_NAME - 6]}_{number}"
        self._sent = {name: sent for sent, name in self._original.items()}

    def sent(self, name: str) -> str:
        return self._sent.get(name, name)

    def original(self, sent: str) -> str:
        return self._original.get(sent, sent)


def tools_of(case_input: Json, data: Json) -> list[Json]:
    """A case's own tools replace the suite's, even when it lists none."""
    own: list[Json] | None = case_input.get("tools")
    return list(data["tools"]) if own is None else own


def build_chat(case_input: Json, data: Json, cell: CellConfig) -> tuple[ChatRequest, ToolNames]:
    """`data` holds the suite's `tools`, its agents' `prompts` and its cells' `promptFiles`. Raises TrialError."""
    tools = tools_of(case_input, data)
    history = _read_history(case_input["conversationMessages"])
    choice = _tool_choice(case_input.get("toolChoice"), [tool["name"] for tool in tools])
    system = _system_parts(case_input, data, cell)
    request = ChatRequest(
        messages=[],
        json_object=cell.get("responseFormat") == "json",
        temperature=cell.get("temperature"),
        seed=cell.get("seed"),
        effort=cell.get("effortLevel"),
    )
    if cell.get("toolCallingMode") == "envelope":
        names = ToolNames(())
        system += _envelope_parts(tools, choice)
        messages = [_as_envelope(message) for message in history]
    else:
        called = [call.name for message in history for call in message.calls.values()]
        names = ToolNames([*(tool["name"] for tool in tools), *called])
        request.tools = [tool | {"name": names.sent(tool["name"])} for tool in tools]
        request.tool_choice = names.sent(choice) if choice else None
        messages = [_as_native(message, names) for message in history]
        if cell.get("toolCallingMode") == "hybrid":
            system.append(_HYBRID)
    if system:
        messages.insert(0, {"role": "system" if messages else "user", "content": "\n\n".join(system)})
    if not messages:
        raise TrialError("the input has no prompt and no messages")
    request.messages = messages
    return request, names


def _system_parts(case_input: Json, data: Json, cell: CellConfig) -> list[str]:
    """The rendered prompts, and the payload unless one of them has placed it. Raises TrialError."""
    payload = case_input.get("payload")
    given = case_input.get("templateData", {}) | cell.get("templateData", {})
    values: Json = {"params": cell.get("params", {})}
    if payload is not None:
        values |= dict.fromkeys(_PAYLOAD_NAMES, payload)
    templates = _templates(case_input, data, cell)
    parts = [render(template, values | given) for template in templates]
    used = _names_used(templates)
    is_placed = "payload" in used or "_CURRENT_PAYLOAD" in used - given.keys()
    if payload is not None and not is_placed:
        parts.append(f"The current payload:\n{to_text(payload)}")
    return parts


def last_user_text(case_input: Json) -> str:
    """Raises TrialError."""
    history = _read_history(case_input["conversationMessages"])
    return next((turn.text for turn in reversed(history) if turn.role == "user"), "")


def reads_params(case_input: Json, data: Json) -> bool:
    """Whether the case's own prompts ask for the cell's `params`. Raises TrialError."""
    is_shadowed = "params" in case_input.get("templateData", {})
    return not is_shadowed and "params" in _names_used(_templates(case_input, data, CellConfig()))


def _templates(case_input: Json, data: Json, cell: CellConfig) -> list[str]:
    templates = []
    if "promptFile" in cell:
        templates.append(data["promptFiles"][cell["promptFile"]])
    elif "agent" in case_input:
        templates.append(data["prompts"][case_input["agent"]])
    if case_input.get("systemPrompt"):
        templates.append(case_input["systemPrompt"])
    return templates


def _names_used(templates: Iterable[str]) -> set[str]:
    return {name for template in templates for name in names_in(template)}


def _tool_choice(written: object, names: list[str]) -> str | None:
    if len(set(names)) < len(names):
        raise TrialError("two tools have the same name")
    if isinstance(written, dict):
        written = written.get("name") or ToolCall.read(written).name or written.get("type")
    if written is None:
        return None
    choice = "required" if written == "any" else str(written)
    known = ["auto", "none", "required", *names]
    if choice not in known:
        raise TrialError(unknown("toolChoice", choice, known).rstrip("."))
    return choice


def _as_native(turn: Turn, names: ToolNames) -> Json:
    native: Json = {"role": turn.role, "content": turn.text}
    if turn.result_of:
        native["tool_call_id"] = turn.result_of[0]
    if turn.calls:
        native["tool_calls"] = []
    for call_id, call in turn.calls.items():
        function = {"name": names.sent(call.name), "arguments": to_text(call.arguments)}
        sent: Json = {"id": call_id, "type": "function", "function": function}
        if call_id in turn.signatures:
            sent["extra_content"] = {"google": {"thought_signature": turn.signatures[call_id]}}
        native["tool_calls"].append(sent)
    return native


def _as_envelope(turn: Turn) -> Json:
    if turn.result_of:
        return {"role": "user", "content": f"Result of {turn.result_of[1].name}:\n{turn.text}"}
    if not turn.calls:
        return {"role": turn.role, "content": turn.text}
    actions = [{"name": call.name, "params": call.arguments} for call in turn.calls.values()]
    said = {"message": turn.text} if turn.text else {}
    return {"role": turn.role, "content": to_text({"nextStep": {"type": "Actions", "actions": actions}} | said)}


def _envelope_parts(tools: list[Json], choice: str | None) -> list[str]:
    parts = [_ENVELOPE]
    if tools:
        parts.insert(0, "The tools that you may call:\n" + "\n".join(map(to_text, tools)))
    if choice == "none":
        parts.append("Call no tool in this step.")
    elif choice == "required":
        parts.append("Call a tool in this step.")
    elif choice not in (None, "auto"):
        parts.append(f"Call the tool {choice} in this step.")
    return parts


def _read_history(messages: list[Json]) -> list[Turn]:
    """A turn for each message and each tool's result, every call with an id. Raises TrialError."""
    history: list[Turn] = []
    unanswered: dict[str, ToolCall] = {}
    for number, written in enumerate(messages):
        place = f"conversationMessages[{number}]"
        message = _sendable_message(written, place)
        for result in message.results:
            call_id = result.id or next(iter(unanswered), "")
            if call_id not in unanswered:
                raise TrialError(f"{place} is the result of no earlier tool call")
            content = "" if result.content is None else to_text(result.content)
            history.append(Turn("tool", content, result_of=(call_id, unanswered.pop(call_id))))
        turn = Turn(message.role, message.text)
        for index, call in enumerate(message.calls):
            call_id = call.id or f"call_{number}_{index}"
            if not call.name or call_id in turn.calls:
                raise TrialError(f"{place} has a tool call in no known shape, or with the id of another")
            turn.calls[call_id] = call.as_tool_call()
            if signature := _signature(call.written):
                turn.signatures[call_id] = signature
        unanswered |= turn.calls
        if turn.text or turn.calls or not message.results:
            history.append(turn)
    return history


def _sendable_message(written: Json, place: str) -> Message:
    content = written.get("content", "")
    if isinstance(content, dict):
        content = to_text(content)  # It is data for the model, and no block.
    message = read_message(written | {"content": content})
    if message is None or any(isinstance(part, Other) for part in message.parts):
        raise TrialError(f"{place} has content that would not be sent; a block is text, a tool call or its result")
    return message


def _signature(call: Json) -> str | None:
    extra = object_at(call, "extra_content") or call
    holder = object_at(extra, "google") or extra
    return text_at(holder, "thought_signature") or text_at(call, "thought_signature", "thoughtSignature")
