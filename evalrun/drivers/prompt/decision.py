"""Reads the one step that a reply chose."""

from typing import Any

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json, to_text
from evalrun.base.text import excerpt, find_json_object, strip_reasoning
from evalrun.contracts.chat import ChatReply, ToolCall, content_text, read_finish
from evalrun.drivers.prompt.cases import Mode
from evalrun.drivers.prompt.conversation import ToolNames

_ENVELOPE_KEYS = {"nextStep", "taskComplete", "payloadChangeRequest"}
_MESSAGE_KEYS = {"text", "content", "toolCalls", "tool_calls"}
_STEP_KINDS = {"actions": "action", "action": "action", "subagent": "subAgent", "chat": "chat"}
_FINISH_KEYS = ("finish", "finishReason", "finish_reason", "stop_reason")


def is_envelope(reported: Any) -> bool:
    """Whether a target reports an envelope as an object, which no mode could take for prose."""
    return isinstance(reported, dict) and bool(reported.keys() & _ENVELOPE_KEYS)


def read_reply(reported: Any, *, envelope: bool) -> ChatReply:
    """Takes text, an envelope, a message with its tool calls, or a whole chat completion."""
    if reported is None:
        raise TrialError('the target does not report "reply"')
    if isinstance(reported, str):
        return ChatReply(text=strip_reasoning(reported))
    if isinstance(reported, dict) and not is_envelope(reported):
        if "choices" in reported:
            return _read_message(_first_choice(reported))
        if reported.keys() & _MESSAGE_KEYS:
            return _read_message(reported)
    if not envelope:
        raise _unreadable("is not text, an envelope, or a message with content or toolCalls", reported)
    return ChatReply(text=to_text(reported))


def _unreadable(why: str, reported: Any) -> TrialError:
    return TrialError(f"the reply {why}: {excerpt(to_text(reported))}", {"reply": to_text(reported)})


def _first_choice(completion: Json) -> Json:
    choices = completion["choices"]
    choice = choices[0] if isinstance(choices, list) and choices else None
    if not isinstance(choice, dict) or not isinstance(choice.get("message"), dict):
        raise _unreadable("has no choices", completion)
    return {**choice["message"], "finish": choice.get("finish_reason")}


def _read_message(message: Json) -> ChatReply:
    content = message.get("text") or message.get("content")
    blocks = [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []
    calls = message.get("toolCalls") or message.get("tool_calls")
    calls = calls or [block for block in blocks if block.get("type") == "tool_use"]
    finish = next((message[key] for key in _FINISH_KEYS if key in message), "")
    if read_finish(finish) in ("error", "unknown"):
        raise _unreadable(f'ended with the reason "{excerpt(to_text(finish), 40)}"', message)
    return ChatReply(
        text=strip_reasoning(content_text(content)),
        tool_calls=tuple(map(ToolCall.read, _as_list(calls))),
        finish=read_finish(finish),
        refusal=to_text(message["refusal"]) if message.get("refusal") else None,
    )


def _as_list(value: Any) -> list[Any]:
    if not value:
        return []
    return value if isinstance(value, list) else [value]


def read_decision(reply: ChatReply, names: ToolNames, mode: Mode) -> Json:
    """`kind`, `actions`, `subAgents`, `message` and `payloadChange`."""
    step: Json = {"kind": "chat", "actions": [], "subAgents": [], "message": reply.text, "payloadChange": None}
    has_envelope = mode == "envelope" or (mode == "hybrid" and _holds_an_envelope(reply.text))
    if reply.tool_calls:
        if mode == "hybrid" and has_envelope:
            beside = _read_envelope(reply.text)
            step |= {key: beside[key] for key in ("message", "payloadChange") if key in beside}
        return step | _actions([ToolCall(name=names.original(c.name), arguments=c.arguments) for c in reply.tool_calls])
    if not reply.text.strip():
        return step | {"kind": "empty"}
    if has_envelope:
        step |= _read_envelope(reply.text)
        step["actions"] = [action | {"name": names.original(action["name"])} for action in step["actions"]]
    return step


def _holds_an_envelope(text: str) -> bool:
    """A broken one too. Anything else is prose, even if it quotes some JSON."""
    return text.lstrip().startswith("{") or any(f'"{key}"' in text for key in _ENVELOPE_KEYS)


def _actions(calls: list[ToolCall]) -> Json:
    readable = all(call.name and isinstance(call.arguments, dict) for call in calls)
    actions = [
        {"name": call.name, "params": call.arguments if isinstance(call.arguments, dict) else {}} for call in calls
    ]
    kind = "action" if readable else "unparseable"
    return {"kind": kind if calls else "other", "actions": actions}


def _read_envelope(text: str) -> Json:
    envelope = find_json_object(text)
    if envelope is None:
        return {"kind": "unparseable"}
    chosen = envelope["nextStep"] if isinstance(envelope.get("nextStep"), dict) else {}
    step: Json = {
        "message": to_text(envelope.get("message") or ""),
        "payloadChange": envelope.get("payloadChangeRequest"),
    }
    kind = _STEP_KINDS.get("".join(filter(str.isalpha, str(chosen.get("type")))).lower())
    if kind == "action":
        return step | _actions([ToolCall.read(call) for call in _as_list(chosen.get("actions"))])
    if kind == "subAgent":
        listed = _as_list(chosen.get("subAgents") or chosen.get("subAgent"))
        names = [agent.get("name") if isinstance(agent, dict) else agent for agent in listed]
        return step | {"kind": "subAgent" if any(names) else "other", "subAgents": [to_text(n) for n in names if n]}
    if kind is None and envelope.get("taskComplete") is True:
        kind = "taskComplete"
    return step | {"kind": kind or ("payloadChange" if step["payloadChange"] else "other")}
