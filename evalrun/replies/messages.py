"""The one reader of chat messages, in the shapes of the vendors and of the agent frameworks.

A message becomes its parts in order: text, tool calls and their results. Reading never raises.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json, to_text, well_formed
from evalrun.base.patterns import pattern
from evalrun.base.text import excerpt
from evalrun.contracts.chat import ARGUMENT_KEYS, ToolCall
from evalrun.replies.endings import Ending, failed_status, find_ending, holds_something

_ASSISTANTS = {"assistant", "ai", "model", "chatbot", "bot", "agent"}
_OTHERS = {"user", "human", "system", "developer", "tool", "function", "function_call_output"}
_ROLE_SYNONYMS = {"human": "user", "function": "tool", "function_call_output": "tool"}
_BODY_KEYS = ("content", "parts", "blocks", "text", "_content")
CALL_LIST_KEYS = ("tool_calls", "toolCalls", "function_call", "functionCall")
_TEXT_KEYS = ("text", "content", "page_content", "pageContent", "passage", "intent")

_ASIDE = pattern(r"reason|think|thought|tool|function_call|(?<!final)(?<!answer)_result", re.IGNORECASE)
_ASIDE_KEYS = ("thought", "reasoning", "reasoning_text", "reasoningContent")
_MEDIA_KEYS = (
    *("image", "cachePoint", "inlineData", "inline_data", "fileData", "file_data"),
    *("executableCode", "executable_code", "codeExecutionResult", "code_execution_result"),
)
_SIGNATURE_KEYS = {"thoughtSignature", "thought_signature"}
_MEDIA = {"image", "image_url", "file", "audio", "source_url", "source_document", "step_start"}

# A block says what it is by its type, or else by the one key that holds it.
_CALL_TYPE = pattern(r"(?:\w+_)?(?:tool_use|call)")
_RESULT_TYPE = pattern(r"(?:\w+_)?(?:tool_(?:result|return|error)|call_(?:output|response|result))")
_CALL_HOLDERS = ("functionCall", "function_call", "toolUse", "tool_call")
_RESULT_HOLDERS = ("functionResponse", "function_response", "toolResult", "tool_call_result")
_ID_KEYS = ("tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "call_id", "callId")
_RESULT_KEYS = ("content", "output", "result", "response", "observation")
_BESIDE_ARGUMENTS = {"function", "extra_content", "provider_data", "providerMetadata", "metadata", "usage", "error"}
_FAILED_STATES = ("error", "failed", "denied", "output-error", "output-denied")


@dataclass(slots=True)
class Text:
    text: str
    is_commentary: bool = False
    """Said on the way, and no part of the answer."""


@dataclass(slots=True)
class Call:
    id: str | None
    name: str
    """Empty for a call in an unknown shape."""
    arguments: Any
    written: Any = None
    streamed_arguments: list[str] = field(default_factory=list)

    def as_tool_call(self) -> ToolCall:
        """Raises TrialError for a call in an unknown shape."""
        if not self.name:
            raise unreadable("a tool call is in no known shape; give it a name and arguments", self.written)
        if streamed := "".join(self.streamed_arguments):
            return ToolCall.read({"name": self.name, "arguments": well_formed(streamed)})
        return ToolCall(name=self.name, arguments=self.arguments)

    def differs_from(self, other: "Call") -> bool:
        """Some servers stream every call under one index, and with no id."""
        if self.id and other.id:
            return self.id != other.id
        return bool(self.name and other.name) and self.name != other.name

    def is_answered_by(self, result: "Result") -> bool:
        """By their ids, or where one has none, by the tool's name."""
        return self.id == result.id if self.id and result.id else result.name in (None, self.name)


@dataclass(slots=True)
class Result:
    id: str | None
    """That of its call."""
    name: str | None
    content: Any
    failed: bool = False
    passages: Any = None
    """What the tool retrieved, where the framework keeps that apart from the text for the model."""
    next_agent: str | None = None


@dataclass(slots=True)
class Other:
    written: Any
    is_aside: bool
    """Reasoning or media, which an answer does without. Anything else is in an unknown shape."""


Part = Text | Call | Result | Other


@dataclass(slots=True)
class Message:
    role: str
    """`assistant`, `user`, `tool`, or another as written."""
    parts: list[Part] = field(default_factory=list)
    id: str | None = None
    author: str | None = None
    model: str | None = None
    usage: Json | None = None
    ending: Ending | None = None
    continues: bool = False
    """Whether its text goes on from that of the message before."""

    @property
    def text(self) -> str:
        """Vendors cut a text into blocks anywhere, at a citation for one, so nothing goes between them."""
        return "".join(part.text for part in self.parts if isinstance(part, Text))

    @property
    def calls(self) -> list[Call]:
        return [part for part in self.parts if isinstance(part, Call)]

    @property
    def results(self) -> list[Result]:
        return [part for part in self.parts if isinstance(part, Result)]


def read_messages(reported: Any) -> list[Message] | None:
    """None unless this is a list of nothing but messages."""
    if not isinstance(reported, list | tuple) or not reported:
        return None
    messages = []
    for item in reported:
        if item is None:
            continue
        message = read_message(item)
        if message is None:
            return None
        messages.append(message)
    is_a_chat = any(message.parts and message.role in ("user", "assistant", "tool") for message in messages)
    return messages if is_a_chat else None


def read_message(item: Any, role: str | None = None) -> Message | None:
    """None for what is no message. `role` is that of an object which is known to be one, and names none."""
    fields = message_fields(item)
    if fields is None:
        return None
    if not fields.get("role") and (lone := _lone_item(fields)):
        return lone
    role = speaker(fields) or role or ("assistant" if fields.keys() & CALL_LIST_KEYS else None)
    if role is None or fields.keys().isdisjoint((*_BODY_KEYS, *CALL_LIST_KEYS, "refusal")):
        return None
    bodies = [fields[key] for key in _BODY_KEYS if key in fields] or [None]
    body = next(filter(None, bodies), bodies[0])
    role = _ROLE_SYNONYMS.get(role, role)
    parts = read_parts(body, is_commentary=fields.get("phase") == "commentary")
    if role == "tool" and not any(isinstance(part, Result) for part in parts):
        return Message(role, [read_result(fields)], id=text_at(fields, "id"))
    if role == "user" and parts and all(isinstance(part, Result) for part in parts):
        # Anthropic, Gemini and Bedrock send tools' results as the user's turn.
        role = "tool"
    if role != "assistant":
        return Message(role, parts, id=text_at(fields, "id"))
    about = object_at(fields, "response_metadata") or object_at(fields, "meta")
    return Message(
        role,
        _with_listed_calls(parts, fields),
        id=text_at(fields, "id"),
        author=text_at(fields, "name"),
        model=text_at(about, "model_name", "model") or text_at(fields, "model_name", "model"),
        usage=object_at(fields, "usage_metadata", "usage") or object_at(about, "token_usage", "usage") or None,
        ending=find_ending(fields),
    )


def read_body(message: Json) -> list[Part]:
    """The parts of what is known to be an assistant's message in OpenAI's shape."""
    return [*read_parts(message.get("content")), *_listed_calls(message)]


def read_parts(body: Any, *, is_commentary: bool = False) -> list[Part]:
    """The parts of a message's content, be it text or a list of blocks."""
    if isinstance(body, str):
        return [Text(body, is_commentary)]
    parts: list[Part] = []
    for block in as_list(body):
        if isinstance(block, dict):
            parts += _tool_parts(block) or [_other_part(block, is_commentary)]
        elif is_scalar(block):
            parts.append(Text(to_text(block), is_commentary))
        elif block is not None:
            parts.append(Other(block, is_aside=False))
    return parts


def text_of(body: Any) -> str:
    """All the text in a message's content."""
    return Message("", read_parts(body)).text


def read_call(written: Any) -> Call:
    call = ToolCall.read(written)
    if not isinstance(written, dict):
        return Call(None, "", {}, written)
    # Arguments under a name that we do not know must not pass for none.
    fields = object_at(written, "function", "custom", *_CALL_HOLDERS) or written
    unknown = fields.keys() - _BESIDE_ARGUMENTS - set(_RESULT_KEYS)
    hides_arguments = fields.keys().isdisjoint(ARGUMENT_KEYS) and any(_may_be_arguments(fields[key]) for key in unknown)
    return Call(text_at(written, *_ID_KEYS, "id"), "" if hides_arguments else call.name, call.arguments, written)


def read_result(fields: Json) -> Result:
    content = next((fields[key] for key in _RESULT_KEYS if fields.get(key) is not None), None)
    failed = _is_marked_as_failed(fields)
    if isinstance(content, dict):
        # Its other keys are the tool's own: an order's status may well be "failed".
        failed |= content.get("isError") is True or (content.keys() == {"error"} and holds_something(content))
        failed |= block_type(content).endswith(("_error", "error_text", "error_json"))
        content = content["value"] if content.keys() == {"type", "value"} else content
    for key in ("errorText", "error"):
        if fields.get(key) is not True and holds_something(fields.get(key)):
            content, failed = fields[key], True
    origin = object_at(fields, "origin")
    return Result(
        # A message's own id is not its call's.
        id=text_at(fields, *_ID_KEYS) or text_at(origin, "id") or (None if speaker(fields) else text_at(fields, "id")),
        name=text_at(fields, "name", "tool_name", "toolName", "tool"),
        content=_text_if_only_text(content),
        failed=failed,
        passages=_documents_in(fields.get("artifact")) or _documents_in(content),
        next_agent=text_at(object_at(fields, "response_metadata"), "__handoff_destination"),
    )


def unwrapped(item: Json) -> Json:
    """The fields of an object that LangChain, LlamaIndex or Haystack has serialised."""
    if "lc" in item and isinstance(item.get("kwargs"), dict):
        inner: Json = item["kwargs"]
        path = item.get("id")
        return {"type": path[-1]} | inner if isinstance(path, list) and path else inner
    for key in ("__data__", "init_parameters"):
        if isinstance(item.get(key), dict):
            return dict(item[key])
    if item.keys() == {"type", "data"} and isinstance(item["data"], dict):
        return {"type": item["type"]} | item["data"]
    return item


def speaker(item: Any) -> str | None:
    """Whose message this is: `assistant`, or another role. None for what is no message."""
    if not isinstance(item, dict):
        return None
    if "parts" in item and item.get("kind") in ("request", "response"):
        return "assistant" if item["kind"] == "response" else _requester(item["parts"])
    role = item.get("role") or item.get("_role")
    name = str(role or item.get("type")).lower().removesuffix("chunk").removesuffix("message")
    if name in _ASSISTANTS:
        return "assistant"
    return name if role or name in _OTHERS else None


def is_aside(name: object) -> bool:
    """Whether a block or an event of this type holds reasoning or tool traffic."""
    return isinstance(name, str) and _ASIDE.search(name) is not None


def is_thought(block: Any) -> bool:
    """Gemini's reasoning has the same key as its text."""
    return isinstance(block, dict) and block.get("thought") is True


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def object_at(holder: Any, *keys: str) -> Json:
    """The object under the first of the keys that holds one, or an empty one."""
    if not isinstance(holder, dict):
        return {}
    for key in keys:
        if isinstance(value := holder.get(key), dict) and value:
            return value
    return {}


def objects_at(holder: Any, key: str) -> list[Json]:
    listed = holder.get(key) if isinstance(holder, dict) else None
    return [item for item in listed if isinstance(item, dict)] if isinstance(listed, list) else []


def text_at(holder: Json, *keys: str) -> str | None:
    """The text or the whole number under the first of the keys that holds one."""
    for key in keys:
        value = holder.get(key)
        if type(value) is int or (isinstance(value, str) and value):
            return str(value)
    return None


def message_fields(item: Any) -> Json | None:
    """The fields of what may be a message, out of any wrapping."""
    if isinstance(item, list | tuple) and len(item) == 2 and speaker({"type": item[0]}):
        # LangChain also writes a message as a pair of role and text.
        return {"role": item[0], "content": item[1]}
    if not isinstance(item, dict):
        return None
    if isinstance(item.get("raw_item"), dict):
        # The Agents SDK's item of a run.
        return {"next_agent": object_at(item, "target_agent").get("name"), **item["raw_item"]}
    return unwrapped(item)


def _is_marked_as_failed(result: Json) -> bool:
    return (
        failed_status(result) is not None
        or result.get("error") is True
        or any(result.get(key) in _FAILED_STATES for key in ("status", "state"))
        or block_type(result) in ("tool_error", "retry_prompt")
        or ("part_kind" in result and result.get("outcome") not in (None, "success"))
    )


def _lone_item(fields: Json) -> Message | None:
    """In the Responses API a call, a result or reasoning stands by itself, among the messages."""
    kind = block_type(fields)
    if kind == "reasoning" and "text" not in fields:
        return Message("assistant")
    is_an_item = kind == "function_call_output" or (kind and not speaker(fields))
    parts = _tool_parts(fields) if is_an_item else []
    if not parts:
        return None
    if isinstance(parts[0], Result):
        parts[0].next_agent = text_at(fields, "next_agent")
        return Message("tool", parts)
    return Message("assistant", parts)


def _requester(parts: Any) -> str:
    """pydantic-ai sends the user's words and tools' results alike, as a request."""
    kinds = [part.get("part_kind") for part in parts if isinstance(part, dict)] if isinstance(parts, list) else []
    if "user-prompt" in kinds:
        return "user"
    return "tool" if "tool-return" in kinds else "system"


def _with_listed_calls(parts: list[Part], fields: Json) -> list[Part]:
    """Adds the calls listed beside the content, each once. LangChain has a call as a block and in two lists."""
    calls = _listed_calls(fields) + [read_call(call) for call in objects_at(fields, "invalid_tool_calls")]
    calls = calls or _listed_calls(object_at(fields, "additional_kwargs"))
    later = []
    blocks = {index: part for index, part in enumerate(parts) if isinstance(part, Call)} if calls else {}
    for call in calls:
        same = next((index for index, block in blocks.items() if block.id in (call.id, None)), None)
        if same is None:
            later.append(call)
        else:
            parts[same] = call
            del blocks[same]
    has_results = any(isinstance(part, Result) for part in parts)
    results = [] if has_results else [read_result(result) for result in objects_at(fields, "toolResults")]
    return [*parts, *later, *results]


def _listed_calls(fields: Json) -> list[Call]:
    for key in (*CALL_LIST_KEYS, "tool_call", "toolCall"):
        if listed := fields.get(key):
            return [read_call(call) for call in as_list(listed)]
    return []


def block_type(block: Json) -> str:
    kind = block.get("type") or block.get("block_type") or block.get("part_kind") or ""
    return str(kind).replace("-", "_")


def _tool_parts(block: Json) -> list[Part]:
    """The call or the result that a block holds, or both. Empty for any other block."""
    kind = block_type(block)
    if kind in ("text", "output_text"):
        return []
    if held := object_at(block, *_CALL_HOLDERS):
        return [read_call(held)]
    if held := object_at(block, *_RESULT_HOLDERS):
        return [read_result(held)]
    if _RESULT_TYPE.fullmatch(kind) or (kind == "retry_prompt" and block.get("tool_name")):
        return [read_result(block)]
    if _CALL_TYPE.fullmatch(kind):
        return list(_call_item(block, kind))
    invocation = object_at(block, "toolInvocation") or block
    if "toolCallId" in invocation and "state" in invocation:
        # The AI SDK's message has one part for a call and its outcome, of the type "tool-NAME".
        named = {"name": str(block.get("type")).removeprefix("tool-")} if "toolName" not in invocation else {}
        is_done = str(invocation["state"]).startswith(("output", "result"))
        return [read_call(named | invocation), *([read_result(invocation)] if is_done else [])]
    return []


def _call_item(block: Json, kind: str) -> Iterator[Part]:
    """A tool that the vendor runs, such as "web_search_call", is named by its type and holds its own outcome."""
    is_hosted = kind.endswith("_call") and not kind.endswith(("tool_call", "function_call"))
    if is_hosted and "name" not in block:
        arguments = object_at(block, "action") or {key: block[key] for key in ("queries", "code") if key in block}
        call = Call(text_at(block, *_ID_KEYS, "id"), kind.removesuffix("_call"), arguments, block)
    else:
        call = read_call(block)
    yield call
    # With a `call_id`, it is the client that runs the tool, and answers in an item of its own.
    has_outcome = any(block.get(key) is not None for key in ("result", "output", "error"))
    if has_outcome or (is_hosted and "call_id" not in block):
        result = read_result(block)
        if kind == "file_search_call" and block.get("results") is not None:
            result.passages = [{"id": hit.get("filename")} | hit for hit in objects_at(block, "results")]
        yield result


def _other_part(block: Json, is_commentary: bool) -> Part:
    kind = block_type(block)
    if is_aside(kind) or kind in _MEDIA or any(block.get(key) for key in _ASIDE_KEYS):
        return Other(block, is_aside=True)
    for key in _TEXT_KEYS:
        if isinstance(text := block.get(key), str):
            return Text(text, is_commentary or block.get("phase") == "commentary")
    keys = {key for key, value in block.items() if value is not None}
    if "name" in keys and not keys.isdisjoint(ARGUMENT_KEYS):
        return read_call(block)
    is_media = kind.startswith(("source", "data_")) or not keys.isdisjoint(_MEDIA_KEYS)
    return Other(block, is_aside=is_media or keys <= _SIGNATURE_KEYS)


def _text_if_only_text(content: Any) -> Any:
    if not isinstance(content, list) or not content:
        return content
    for block in content:
        is_text = isinstance(block, dict) and (block.keys() == {"text"} or block.get("type") in ("text", "input_text"))
        if not is_text:
            return content
    return "".join(to_text(block.get("text") or "") for block in content)


def _documents_in(value: Any) -> list[Json] | None:
    """LangChain's documents, or Anthropic's search results."""
    if not isinstance(value, list) or not value or not all(isinstance(item, dict) for item in value):
        return None
    if all(item.get("type") == "search_result" for item in value):
        return [{"id": item.get("source"), "text": _text_if_only_text(item.get("content"))} for item in value]
    return value if all(unwrapped(item).keys() & {"page_content", "pageContent"} for item in value) else None


def _may_be_arguments(value: Any) -> bool:
    return bool(value) and (isinstance(value, dict) or (isinstance(value, str) and value.startswith("{")))


def is_scalar(value: Any) -> bool:
    return isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))


def unreadable(why: str, reported: Any) -> TrialError:
    """An error that quotes what was reported, and keeps all of it."""
    said = to_text(reported)
    return TrialError(f"{why}: {excerpt(said)}", {"reply": said})
