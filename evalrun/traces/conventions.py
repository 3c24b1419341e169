"""What one span says, under the names of OpenInference, OpenLLMetry and the GenAI conventions, old and new."""

import ast
import re
import warnings
from contextlib import suppress
from typing import Any, Literal

from evalrun.base.jsonio import Json, decode, plain, to_text
from evalrun.replies.messages import Message, Result, read_message, read_result, text_at
from evalrun.traces.otlp import Span

Kind = Literal["model", "tool", "retrieval", "handoff", "agent", "check", "other"]

# For each attribute that says what a span is, its values. Any other value is a part of a framework's own work.
_KINDS: dict[str, dict[str, Kind]] = {
    "openinference.span.kind": {
        "llm": "model",
        "tool": "tool",
        "retriever": "retrieval",
        "agent": "agent",
        "guardrail": "check",
        "evaluator": "check",
    },
    "gen_ai.operation.name": {
        "chat": "model",
        "text_completion": "model",
        "generate_content": "model",
        "execute_tool": "tool",
        "retrieval": "retrieval",
        "vector_db_retrieve": "retrieval",
        "agent_handoff": "handoff",
        "invoke_agent": "agent",
    },
    "llm.request.type": {"chat": "model", "completion": "model"},
    "traceloop.span.kind": {"tool": "tool", "agent": "agent", "handoff": "handoff"},
}
# The oldest spans state no kind, and have only the name of what they call.
_KINDS_BY_NAME: dict[str, Kind] = {"gen_ai.tool.name": "tool", "gen_ai.request.model": "model"}

# For each thing, the attributes that may hold it, the best first. One that ends in a dot is a list that is spread
# over many attributes, as in `gen_ai.prompt.0.role`.
_ATTRIBUTES = {
    "model": ("gen_ai.response.model", "llm.model_name", "gen_ai.request.model"),
    "tool": ("gen_ai.tool.name", "tool.name", "traceloop.entity.name"),
    "retrieval": ("gen_ai.data_source.id", "traceloop.entity.name"),
    "handoff": ("gen_ai.handoff.to_agent",),
    "agent": ("gen_ai.agent.name", "agent.name", "agent_name", "graph.node.id"),
    "entity": ("traceloop.entity.name",),
    "callId": ("gen_ai.tool.call.id", "tool_call.id", "tool.id"),
    "input": (
        *("gen_ai.tool.call.arguments", "tool_arguments", "gen_ai.retrieval.query.text"),
        *("input.value", "traceloop.entity.input", "gen_ai.task.input"),
    ),
    "output": (
        *("gen_ai.tool.call.result", "tool_response"),
        *("output.value", "traceloop.entity.output", "gen_ai.task.output"),
    ),
    "answer": ("final_result",),
    "instructions": ("gen_ai.system_instructions",),
    "prompt": ("gen_ai.input.messages", "gen_ai.prompt", "llm.input_messages.", "gen_ai.prompt."),
    "completion": ("gen_ai.output.messages", "gen_ai.completion", "llm.output_messages.", "gen_ai.completion."),
    "finish": ("gen_ai.response.finish_reasons", "llm.finish_reason", "gen_ai.completion.0.finish_reason"),
    "documents": ("gen_ai.retrieval.documents", "retrieval.documents."),
}
_USAGE = {
    "inputTokens": ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
    "outputTokens": ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
    "cacheReadTokens": (
        *("gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens"),
        *("gen_ai.usage.details.cache_read_tokens", "llm.token_count.prompt_details.cache_read"),
    ),
    "cacheWriteTokens": (
        *("gen_ai.usage.cache_creation.input_tokens", "gen_ai.usage.cache_creation_input_tokens"),
        *("gen_ai.usage.details.cache_write_tokens", "llm.token_count.prompt_details.cache_write"),
    ),
    "costUsd": ("gen_ai.usage.cost", "llm.cost.total"),
}
_METADATA, _METADATA_PREFIX = "metadata", "traceloop.association.properties."

# OpenInference puts each item of a list under one of these keys, and has its own word for a message's blocks.
_ITEM_KEYS = {"message", "message_content", "tool_call", "document"}
_RENAMED = {"contents": "content"}
_MESSAGE_EVENT = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message")
_CHOICE_EVENT = "gen_ai.choice"
_REDACTED = "__REDACTED__"
# OpenLLMetry records a call's input and output together with how it was called.
_WRAPPED = ("inputs", "outputs", "output", "query", "input_str")
_WRAPPING = {*_WRAPPED, "tags", "metadata", "kwargs"}
# OpenInference records a handoff of the Agents SDK as a tool with no name.
_HANDOFF_SPAN = re.compile(r"handoff(?: to (.+))?")
# The node that calls the model in LangGraph's ready-made agents. It says nothing of which agent that is.
_PREBUILT_NODES = ("agent", "model")


def kind_of(span: Span) -> Kind | None:
    """None for a span of the application's own, such as that of an HTTP request."""
    stated = [kinds.get(str(span.attributes[key]).lower()) for key, kinds in _KINDS.items() if key in span.attributes]
    if not stated:
        return next((kind for key, kind in _KINDS_BY_NAME.items() if key in span.attributes), None)
    known = [kind for kind in stated if kind]
    kind: Kind = known[0] if known else "other"
    if kind == "tool" and not find(span, "tool") and _HANDOFF_SPAN.fullmatch(span.name):
        return "handoff"
    return kind


def find(span: Span, thing: str) -> Any:
    """The value of the first attribute that holds `thing`, a key of `_ATTRIBUTES`."""
    for name in _ATTRIBUTES[thing]:
        value = _gathered(span.attributes, name) if name.endswith(".") else span.attributes.get(name)
        if value not in (None, _REDACTED):
            return value
    return None


def name_of(span: Span, kind: Kind) -> str:
    """The name of the model, the tool or the retriever. For a handoff, that of the agent that takes over."""
    if name := find(span, kind):
        return to_text(name)
    if kind == "handoff" and (match := _HANDOFF_SPAN.fullmatch(span.name)):
        return match[1] or span.name
    return span.name.removeprefix(f"{span.attributes.get('gen_ai.operation.name')} ") or kind


def agent_of(span: Span, kind: Kind | None) -> str | None:
    """The agent that this span says it belongs to."""
    about = metadata(span)
    if name := text_at(about, "lc_agent_name"):
        return name
    if path := text_at(about, "langgraph_checkpoint_ns", "langgraph_node"):
        *holders, node = [part.partition(":")[0] for part in path.split("|") if not part.isdecimal()] or [path]
        # A graph within a graph is one agent, known by the node that holds it.
        if holders or node not in _PREBUILT_NODES:
            return holders[-1] if holders else node
        return None
    name = find(span, "agent")
    if kind == "agent":
        return to_text(name or find(span, "entity") or name_of(span, kind))
    return to_text(name) if name else None


def session_of(span: Span) -> str | None:
    """The session's id, as the application gives it."""
    return text_at(span.attributes, "session.id") or text_at(metadata(span), "session_id", "thread_id")


def conversation_of(span: Span) -> str | None:
    """Less sure than the session: a framework may make one up for each run of an agent."""
    return text_at(span.attributes, "gen_ai.conversation.id")


def metadata(span: Span) -> Json:
    whole = parsed(span.attributes.get(_METADATA))
    if isinstance(whole, dict):
        return whole
    pairs = span.attributes.items()
    return {key.removeprefix(_METADATA_PREFIX): value for key, value in pairs if key.startswith(_METADATA_PREFIX)}


def usage_of(span: Span) -> Json:
    usage: Json = {}
    for count, names in _USAGE.items():
        for name in names:
            if name in span.attributes:
                usage.setdefault(count, parsed(span.attributes[name], scalars=True))
    return usage


def error_of(span: Span) -> str | None:
    if span.error is None and "error.type" not in span.attributes:
        return None
    for name, event in reversed(span.events):
        if name == "exception" and (said := text_at(event, "exception.message")):
            kind = text_at(event, "exception.type")
            return said if kind is None or kind in said else f"{kind}: {said}"
    said = (span.error or "").partition("Traceback (most recent call last)")[0].strip()
    return said or text_at(span.attributes, "error.type") or "it failed, and its span does not say why"


def input_of(span: Span) -> Any:
    return _unwrapped(parsed(find(span, "input")))


def output_of(span: Span) -> Any:
    return _unwrapped(parsed(find(span, "output")))


def result_of(span: Span) -> Result:
    """A tool's result, which may have been recorded as the message that carries it."""
    written, output = find(span, "output"), output_of(span)
    message = read_message(output) if isinstance(output, dict) else None
    if message and message.role == "tool" and message.results:
        return message.results[0]
    result = read_result({"result": output})
    # The model was given the text, so that is the result, whatever it would parse as.
    if isinstance(written, str) and result.content == parsed(written):
        result.content = written
    return result


def call_id_of(span: Span) -> str | None:
    stated = find(span, "callId")
    return to_text(stated) if stated else text_at(metadata(span), "lc_tool_call_id")


def documents_of(span: Span) -> list[Any] | None:
    """None where they were not recorded."""
    documents = parsed(find(span, "documents")) or output_of(span)
    if isinstance(documents, dict):
        documents = documents.get("documents")
    if not isinstance(documents, list):
        return None
    return [_with_id(document) if isinstance(document, dict) else document for document in documents]


def _with_id(document: Json) -> Json:
    """OpenLLMetry drops a document's id, and LangChain's loaders keep the file's name as its `source`."""
    about = parsed(document.get("metadata"))
    if not isinstance(about, dict):
        return document
    document = document | {"metadata": about}
    if document.get("id") is None and (source := text_at(about, "id", "source")):
        document["id"] = source
    return document


def messages_of(span: Span, side: Literal["prompt", "completion"]) -> list[Message]:
    """What a model or an agent was sent, or what it said."""
    written = parsed(find(span, side)) or _messages_in_events(span, side)
    role = "user" if side == "prompt" else "assistant"
    if isinstance(written, str):
        written = {"content": written}
    messages = []
    for item in written if isinstance(written, list) else [written]:
        if message := read_message(item, role):
            messages.append(message)
    return messages


def _messages_in_events(span: Span, side: Literal["prompt", "completion"]) -> Any:
    """The GenAI conventions once had an event for each message. pydantic-ai then listed those in an attribute."""
    events = list(span.events)
    if isinstance(listed := parsed(span.attributes.get("events")), list):
        events += [(str(event.get("event.name")), event) for event in listed if isinstance(event, dict)]
    messages = []
    for name, fields in events:
        if key := next((key for key in _ATTRIBUTES[side] if key in fields), None):
            return parsed(fields[key])
        body = parsed(fields.get("gen_ai.event.content"))
        body = body if isinstance(body, dict) else fields
        if side == "completion" and name == _CHOICE_EVENT:
            said = parsed(body.get("message"))
            messages.append(said if isinstance(said, dict) else {"content": said})
        elif side == "prompt" and (match := _MESSAGE_EVENT.fullmatch(name)):
            messages.append({"role": match[1], "tool_call_id": body.get("id")} | body)
    return messages


def parsed(value: Any, *, scalars: bool = False) -> Any:
    """An attribute holds a structure as its JSON. Other text stays text, and so do numbers unless `scalars`."""
    if isinstance(value, str) and (scalars or value.startswith(("{", "[", '"'))):
        with suppress(ValueError):
            return decode(value)
    return value


def as_arguments(value: Any) -> Any:
    """LangChain hands its callbacks a tool's arguments as Python prints them."""
    value = parsed(value)
    if isinstance(value, str) and value.startswith("{'"):
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            with warnings.catch_warnings(action="ignore"):
                literal = ast.literal_eval(value)
            return plain(literal)
    return value


def _unwrapped(value: Any) -> Any:
    if not isinstance(value, dict) or "kwargs" not in value:
        return value
    if value.keys() == {"args", "kwargs"}:
        # Arguments that were passed by position have no names.
        positional = value["args"]
        if isinstance(positional, list) and len(positional) == 1 and not value["kwargs"]:
            return positional[0]
        return positional or value["kwargs"]
    if value.keys() <= _WRAPPING:
        return next((value[key] for key in _WRAPPED if value.get(key) is not None), None)
    return value


def _gathered(attributes: Json, prefix: str) -> list[Any] | None:
    """The list that is spread over the attributes `PREFIX0.role`, `PREFIX0.content`, `PREFIX1.role` and so on."""
    tree: Json = {}
    for name, value in attributes.items():
        if not name.startswith(prefix) or value == _REDACTED:
            continue
        keys = [_RENAMED.get(key, key) for key in name[len(prefix) :].split(".", 8) if key not in _ITEM_KEYS]
        holder = tree
        for key in keys[:-1]:
            if not isinstance(holder.get(key), dict):
                holder[key] = {}
            holder = holder[key]
        if keys:
            holder.setdefault(keys[-1], value)
    gathered = _with_lists(tree)
    return gathered if isinstance(gathered, list) else None


def _with_lists(tree: Any) -> Any:
    if not isinstance(tree, dict) or not tree:
        return tree
    if all(key.isdecimal() for key in tree):
        return [_with_lists(tree[key]) for key in sorted(tree, key=lambda key: (len(key), key))]
    return {key: _with_lists(value) for key, value in tree.items()}
