"""Turns a case's input into the messages and tools of one call, natively or with a JSON envelope."""

import re
from collections.abc import Iterable

from evalrun.core.chat import ChatRequest, ToolCall, content_text
from evalrun.core.errors import TrialError, unknown
from evalrun.core.jsonio import Json, to_text
from evalrun.core.requests import CellConfig
from evalrun.drivers.sandbox import render

_LONGEST_TOOL_NAME = 64
_ENVELOPE = """Reply with one JSON object and nothing else. Its forms are:
- to call tools: {"nextStep": {"type": "Actions", "actions": [{"name": "<tool>", "params": {<its parameters>}}]}}
- to hand over to a sub-agent: {"nextStep": {"type": "Sub-Agent", "subAgent": {"name": "<sub-agent>"}}}
- to speak to the user: {"nextStep": {"type": "Chat"}, "message": "<what you say>"}
- when the task is done: {"taskComplete": true, "message": "<the result>"}
To change the payload, add "payloadChangeRequest": {<the changes>}."""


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


def build_chat(case_input: Json, data: Json, cell: CellConfig) -> tuple[ChatRequest, ToolNames]:
    """`data` holds the suite's `tools` and its agents' `prompts`. Raises TrialError for a bad case."""
    tools: list[Json] = (data | case_input)["tools"]
    history = _history(case_input["conversationMessages"])
    choice = _tool_choice(case_input.get("toolChoice"), [tool["name"] for tool in tools])
    system = _system_parts(case_input, data["prompts"])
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
        called = [call.name for message in history for _, call in message["calls"]]
        names = ToolNames([*(tool["name"] for tool in tools), *called])
        request.tools = [tool | {"name": names.sent(tool["name"])} for tool in tools]
        request.tool_choice = names.sent(choice) if choice else None
        messages = [_as_native(message, names) for message in history]
    if system:
        messages.insert(0, {"role": "system" if messages else "user", "content": "\n\n".join(system)})
    if not messages:
        raise TrialError("the input has no prompt and no messages")
    request.messages = messages
    return request, names


def _system_parts(case_input: Json, prompts: dict[str, str]) -> list[str]:
    payload = case_input.get("payload")
    values = ({} if payload is None else {"payload": payload}) | case_input.get("templateData", {})
    templates = [prompts[case_input["agent"]]] if "agent" in case_input else []
    rendered = [render(template, values) for template in (*templates, case_input.get("systemPrompt")) if template]
    parts = [text for text, _ in rendered]
    if payload is not None and not any("payload" in used for _, used in rendered):
        parts.append(f"The current payload:\n{to_text(payload)}")
    return parts


def _tool_choice(written: object, names: list[str]) -> str | None:
    if len(set(names)) < len(names):
        raise TrialError("two tools have the same name")
    if isinstance(written, dict):
        written = written.get("name") or ToolCall.read(written).name or written.get("type")
    choice = None if written is None else {"any": "required"}.get(str(written), str(written))
    if choice not in (None, "auto", "none", "required", *names):
        raise TrialError(unknown("toolChoice", str(choice), ["auto", "none", "required", *names]).rstrip("."))
    return choice


def _history(written: list[Json]) -> list[Json]:
    """Each message as `role`, `text`, `calls` (id and call) and, for a result, the `call_id` that it answers."""
    history: list[Json] = []
    unanswered: list[str] = []
    for number, message in enumerate(written):
        content = message.get("content", "")
        blocks = [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []
        results = [block for block in blocks if block.get("type") == "tool_result"]
        if message["role"] == "tool" and not results:
            results = [{"toolCallId": message.get("toolCallId"), "content": content}]
        for result in results:
            call_id = result.get("toolCallId") or result.get("tool_use_id") or next(iter(unanswered), None)
            if call_id not in unanswered:
                raise TrialError(f"conversationMessages[{number}] is the result of no earlier tool call")
            unanswered.remove(call_id)
            text = content_text(result.get("content")) or to_text(result.get("content") or "")
            history.append({"role": "tool", "text": text, "calls": [], "call_id": call_id})
        uses = [*message.get("toolCalls", ()), *(block for block in blocks if block.get("type") == "tool_use")]
        calls = [(to_text(use.get("id") or f"call_{number}_{i}"), ToolCall.read(use)) for i, use in enumerate(uses)]
        unanswered += [call_id for call_id, _ in calls]
        if message["role"] != "tool" and (content_text(content) or calls or not results):
            history.append({"role": message["role"], "text": content_text(content), "calls": calls})
    return history


def _as_native(message: Json, names: ToolNames) -> Json:
    native = {"role": message["role"], "content": message["text"]}
    if "call_id" in message:
        native["tool_call_id"] = message["call_id"]
    if message["calls"]:
        native["tool_calls"] = [
            {
                "id": call_id,
                "type": "function",
                "function": {"name": names.sent(call.name), "arguments": to_text(call.arguments)},
            }
            for call_id, call in message["calls"]
        ]
    return native


def _as_envelope(message: Json) -> Json:
    if message["role"] == "tool":
        return {"role": "user", "content": f"Result of the tool call:\n{message['text']}"}
    if not message["calls"]:
        return {"role": message["role"], "content": message["text"]}
    actions = [{"name": call.name, "params": call.arguments} for _, call in message["calls"]]
    said = {"message": message["text"]} if message["text"] else {}
    return {"role": message["role"], "content": to_text({"nextStep": {"type": "Actions", "actions": actions}} | said)}


def _envelope_parts(tools: list[Json], choice: str | None) -> list[str]:
    parts = ["The tools that you may call:\n" + "\n".join(to_text(tool) for tool in tools)] if tools else []
    demands = {"auto": None, None: None, "none": "Call no tool in this step.", "required": "Call a tool in this step."}
    demand = demands.get(choice, f"Call the tool {choice} in this step.")
    return [*parts, _ENVELOPE, *([demand] if demand else [])]
