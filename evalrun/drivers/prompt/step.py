"""Reads the one step that a reply chose."""

from typing import Any

from evalrun.core.chat import ChatReply, Finish, ToolCall, content_text
from evalrun.core.errors import TrialError
from evalrun.core.jsonio import Json, to_text
from evalrun.core.text import excerpt, find_json_object, strip_reasoning
from evalrun.drivers.prompt.conversation import ToolNames

_ENVELOPE_KEYS = {"nextStep", "taskComplete", "payloadChangeRequest"}
_MESSAGE_KEYS = {"text", "content", "toolCalls", "tool_calls"}
_STEP_KINDS = {"actions": "action", "action": "action", "subagent": "subAgent", "chat": "chat"}
_FINISHES: dict[str, Finish] = {
    "length": "length",
    "max_tokens": "length",
    "filtered": "filtered",
    "content_filter": "filtered",
    "refusal": "filtered",
}


def read_reply(reported: Any) -> ChatReply:
    """Takes text, an envelope, a message with its tool calls, or a whole chat completion."""
    if reported is None:
        raise TrialError('the target does not report "reply"')
    if isinstance(reported, dict) and "choices" in reported:
        choice = reported["choices"][0] if isinstance(reported["choices"], list) and reported["choices"] else None
        if not isinstance(choice, dict) or not isinstance(choice.get("message"), dict):
            raise TrialError(f"the reply has no choices: {excerpt(to_text(reported))}", {"reply": to_text(reported)})
        reported = {"content": None, **choice["message"], "finish": choice.get("finish_reason")}
    if not isinstance(reported, dict) or reported.keys() & _ENVELOPE_KEYS or not reported.keys() & _MESSAGE_KEYS:
        return ChatReply(text=to_text(reported) if not isinstance(reported, str) else strip_reasoning(reported))
    content = reported.get("text") or reported.get("content")
    uses = (
        [b for b in content if isinstance(b, dict) and b.get("type") == "tool_use"] if isinstance(content, list) else []
    )
    finish = next(
        (reported[key] for key in ("finish", "finishReason", "finish_reason", "stop_reason") if key in reported), ""
    )
    return ChatReply(
        text=strip_reasoning(content_text(content)),
        tool_calls=tuple(map(ToolCall.read, reported.get("toolCalls") or reported.get("tool_calls") or uses)),
        finish=_FINISHES.get(str(finish), "stop"),
        refusal=to_text(reported["refusal"]) if reported.get("refusal") else None,
    )


def read_step(reply: ChatReply, names: ToolNames, *, envelope: bool) -> Json:
    """`kind`, `actions`, `subAgents`, `message` and `payloadChange`."""
    step: Json = {"kind": "chat", "actions": [], "subAgents": [], "message": reply.text, "payloadChange": None}
    if reply.tool_calls:
        return step | _actions([ToolCall(name=names.original(c.name), arguments=c.arguments) for c in reply.tool_calls])
    if not reply.text.strip():
        return step | {"kind": "empty"}
    return step | _read_envelope(reply.text) if envelope else step


def _actions(calls: list[ToolCall]) -> Json:
    readable = all(call.name and isinstance(call.arguments, dict) for call in calls)
    actions = [
        {"name": call.name, "params": call.arguments if isinstance(call.arguments, dict) else {}} for call in calls
    ]
    return {"kind": "unparseable" if not readable else "action" if calls else "other", "actions": actions}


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
        listed = chosen.get("actions") or []
        return step | _actions([ToolCall.read(call) for call in (listed if isinstance(listed, list) else [listed])])
    if kind == "subAgent":
        named = chosen.get("subAgents") if isinstance(chosen.get("subAgents"), list) else [chosen.get("subAgent")]
        agents = [
            to_text(name) for agent in named or () if (name := agent.get("name") if isinstance(agent, dict) else agent)
        ]
        return step | {"kind": "subAgent" if agents else "other", "subAgents": agents}
    if kind is None:
        kind = (
            "taskComplete"
            if envelope.get("taskComplete") is True
            else "payloadChange"
            if step["payloadChange"]
            else "other"
        )
    return step | {"kind": kind}
