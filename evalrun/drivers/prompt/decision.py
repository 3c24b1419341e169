"""Reads the one step that a reply chose."""

from collections.abc import Sequence
from typing import Any

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json, to_text
from evalrun.base.text import bare_key, excerpt, find_json_object, strip_reasoning
from evalrun.contracts.chat import ChatReply, ToolCall
from evalrun.drivers.prompt.cases import Mode
from evalrun.drivers.prompt.conversation import ToolNames
from evalrun.replies.messages import as_list, speaker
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
    """Gives a bare message body its role, and reads a `ChatReply`'s `finish` as `finish_reason`."""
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


def read_decision(reply: ChatReply, names: ToolNames, mode: Mode) -> Json:
    """The chosen step, as its `kind`, `actions`, `subAgents`, `message` and `payloadChange`."""
    decision: Json = {"kind": "chat", "actions": [], "subAgents": [], "message": reply.text, "payloadChange": None}
    has_envelope = mode == "envelope" or (mode == "hybrid" and _holds_an_envelope(reply.text))
    if reply.tool_calls:
        if mode == "hybrid" and has_envelope:
            beside = _read_envelope(reply.text)
            decision |= {key: beside[key] for key in ("message", "payloadChange") if key in beside}
        decision |= _actions(reply.tool_calls)
    elif not reply.text.strip():
        decision["kind"] = "empty"
    elif has_envelope:
        decision |= _read_envelope(reply.text)
    for action in decision["actions"]:
        action["name"] = names.original(action["name"])
    return decision


def _holds_an_envelope(text: str) -> bool:
    """Whether the text is meant as an envelope, be it a broken one. Prose that quotes other JSON is not."""
    return text.lstrip().startswith("{") or any(f'"{key}"' in text for key in _ENVELOPE_KEYS)


def _actions(calls: Sequence[ToolCall]) -> Json:
    kind = "action" if calls else "other"
    actions = []
    for call in calls:
        has_object = isinstance(call.arguments, dict)
        actions.append({"name": call.name, "params": call.arguments if has_object else {}})
        if not (call.name and has_object):
            kind = "unparseable"
    return {"kind": kind, "actions": actions}


def _read_envelope(text: str) -> Json:
    envelope = find_json_object(text)
    if envelope is None:
        return {"kind": "unparseable"}
    chosen = envelope["nextStep"] if isinstance(envelope.get("nextStep"), dict) else {}
    decision: Json = {
        "message": to_text(envelope.get("message") or ""),
        "payloadChange": envelope.get("payloadChangeRequest"),
    }
    kind = _STEP_KINDS.get(bare_key(str(chosen.get("type"))))
    if kind == "action":
        return decision | _actions([ToolCall.read(call) for call in as_list(chosen.get("actions") or [])])
    if kind == "subAgent":
        return decision | _sub_agents(as_list(chosen.get("subAgents") or chosen.get("subAgent") or []))
    if kind is None and envelope.get("taskComplete") is True:
        kind = "taskComplete"
    elif kind is None:
        kind = "payloadChange" if decision["payloadChange"] else "other"
    return decision | {"kind": kind}


def _sub_agents(listed: list[Any]) -> Json:
    names = []
    for agent in listed:
        name = agent.get("name") if isinstance(agent, dict) else agent
        if name:
            names.append(to_text(name))
    return {"kind": "subAgent" if names else "other", "subAgents": names}
