"""Reads the one step that a reply chose."""

from typing import Any

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json, to_text
from evalrun.base.text import bare_key, excerpt, find_json_object, strip_reasoning
from evalrun.contracts.chat import ChatReply, ToolCall
from evalrun.drivers.prompt.cases import Mode
from evalrun.drivers.prompt.conversation import ToolNames
from evalrun.replies.messages import speaker
from evalrun.replies.protocols import read_chat_reply

_ENVELOPE_KEYS = {"nextStep", "taskComplete", "payloadChangeRequest"}
_STEP_KINDS = {"actions": "action", "action": "action", "subagent": "subAgent", "chat": "chat"}


def is_envelope(reported: Any) -> bool:
    """Whether a target reports an envelope as an object, which no mode could take for prose."""
    return isinstance(reported, dict) and bool(reported.keys() & _ENVELOPE_KEYS)


def read_reply(reported: Any, *, envelope: bool) -> ChatReply:
    """Takes text, an envelope, or a message or a whole reply in any known protocol. Raises TrialError."""
    if reported is None:
        raise TrialError('the target does not report "reply"')
    if isinstance(reported, str):
        return ChatReply(text=strip_reasoning(reported))
    reply = None if is_envelope(reported) else read_chat_reply(_as_message(reported))
    if reply and reply.finish in ("error", "unknown"):
        raise _unreadable("ended in an error, or for an unknown reason", reported)
    if reply:
        return reply
    if isinstance(reported, dict) and "choices" in reported and not is_envelope(reported):
        raise _unreadable("has no choices", reported)
    if not envelope:
        raise _unreadable("is not text, an envelope, or a message with content or toolCalls", reported)
    return ChatReply(text=to_text(reported))


def _as_message(reported: Any) -> Any:
    """A reply may be only a message's body, and may name its `finish` as a `ChatReply` does."""
    if not isinstance(reported, dict):
        return reported
    message = dict(reported)
    if message.keys() & {"text", "content"} and not speaker(message):
        message["role"] = "assistant"
    if "finish" in message:
        message["finish_reason"] = message.pop("finish")
    return message


def _unreadable(why: str, reported: Any) -> TrialError:
    return TrialError(f"the reply {why}: {excerpt(to_text(reported))}", {"reply": to_text(reported)})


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
    kind = _STEP_KINDS.get(bare_key(str(chosen.get("type"))))
    if kind == "action":
        return step | _actions([ToolCall.read(call) for call in _as_list(chosen.get("actions"))])
    if kind == "subAgent":
        listed = _as_list(chosen.get("subAgents") or chosen.get("subAgent"))
        names = [agent.get("name") if isinstance(agent, dict) else agent for agent in listed]
        return step | {"kind": "subAgent" if any(names) else "other", "subAgents": [to_text(n) for n in names if n]}
    if kind is None and envelope.get("taskComplete") is True:
        kind = "taskComplete"
    return step | {"kind": kind or ("payloadChange" if step["payloadChange"] else "other")}
