"""One description of each protocol: its text, tool calls, usage, end and failure, whole or streamed.

Targets, prompt suites and model providers all read these. To add one, subclass `Protocol` and list it at the end.
"""

from collections.abc import Collection
from typing import Any, ClassVar, Self

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json, to_text
from evalrun.base.text import excerpt, strip_reasoning
from evalrun.contracts.chat import ChatReply
from evalrun.replies.endings import reported_error
from evalrun.replies.messages import (
    Call,
    Message,
    Other,
    Part,
    Result,
    Text,
    object_at,
    objects_at,
    read_body,
    read_call,
    read_message,
    read_messages,
    read_parts,
    read_result,
    speaker,
    text_at,
    unwrapped,
)
from evalrun.replies.transcript import Transcript
from evalrun.replies.usage import read_usage


class Protocol:
    """Writes one reply into a transcript. `read` and `follow` raise TrialError for a failure that it reports."""

    telltale_keys: ClassVar[frozenset[str]] = frozenset(("type", "event"))
    """Each of its replies and events has one of these, so that most others are never looked at. Empty for any."""
    events: ClassVar[Collection[str]] = ()
    """The names of its events, where those tell them from all others."""
    keys_read: ClassVar[tuple[str, ...]] = ()
    """The keys of a whole reply that `read` uses up, and that so stay out of `extra`."""
    shows_tools: ClassVar[bool] = False
    """Whether it is an agent's own account, in which any use of a tool would be seen."""

    def __init__(self, transcript: Transcript) -> None:
        self.transcript = transcript
        transcript.shows_tools |= self.shows_tools

    @classmethod
    def of(cls, reply: Json) -> Self:
        """An instance that has read this whole reply."""
        protocol = cls(Transcript())
        protocol.read(reply)
        return protocol

    def chat_reply(self, reply: Any) -> ChatReply:
        """The last model call of the whole reply. Raises TrialError for a call in an unknown shape."""
        spoken = [message for message in self.transcript.messages if message.role == "assistant"]
        if not spoken:
            raise TrialError(f"the reply has no message of the assistant's: {excerpt(to_text(reply))}")
        return chat_reply_of(spoken[-1], refusal=_refusal(reply, spoken[-1]))

    @staticmethod
    def is_reply(reply: Json) -> bool:
        return False

    def read(self, reply: Json) -> None:
        """Reads a whole reply. Where that has the shape of an event, it is a stream of one."""
        self.follow(reply)

    @classmethod
    def is_event(cls, event: Json) -> bool:
        return _name(event) in cls.events

    def follow(self, event: Json) -> None:
        """Reads one event of a stream."""
        raise NotImplementedError


class ChatCompletions(Protocol):
    """OpenAI's, and that of the many servers that copy it."""

    keys_read = ("choices", "usage", "model")
    telltale_keys = frozenset(("choices",))
    _is_closed = False
    """A chunk of nothing but usage is the last of its model call."""

    @staticmethod
    def is_reply(reply: Json) -> bool:
        return isinstance(_first(reply, "choices").get("message"), dict)

    @classmethod
    def is_event(cls, event: Json) -> bool:
        choices = event.get("choices")
        return isinstance(choices, list) and (not choices or isinstance(choices[0], dict))

    def follow(self, event: Json) -> None:
        transcript, choice = self.transcript, _first(event, "choices")
        if choice.get("index"):
            return
        usage = object_at(event, "usage") or object_at(choice, "usage")
        said = object_at(choice, "delta", "message")
        has_content = bool(said.get("content") or said.get("tool_calls") or said.get("function_call"))
        if usage or has_content:
            if self._is_closed:
                transcript.begin(continues=True)
            self._is_closed = not choice
        message = _current_or_next(transcript, text_at(event, "id"), has_content=has_content)
        message.model = text_at(event, "model") or message.model
        if isinstance(choice.get("delta"), dict):
            self._add_delta(choice["delta"])
        elif whole := object_at(choice, "message"):
            transcript.add(read_body(whole))
        transcript.count(usage)
        transcript.finish("finish_reason", choice.get("finish_reason"))
        if choice:
            transcript.owes_end = message.ending is None and "message" not in choice

    def _add_delta(self, delta: Json) -> None:
        transcript = self.transcript
        if delta.get("role") == "tool":
            transcript.add([read_result(delta)])
        elif delta.get("content") == "":
            transcript.say("")
        elif delta.get("content") and ("role" not in delta or speaker(delta) in (None, "assistant")):
            transcript.add(read_parts(delta["content"]))
        legacy = [{"function": delta["function_call"]}] if delta.get("function_call") else []
        for piece in objects_at(delta, "tool_calls") or legacy:
            _stream_call_piece(transcript, piece, object_at(piece, "function") or piece, "arguments")


class Responses(Protocol):
    """OpenAI's Responses API."""

    shows_tools = True
    keys_read = ("output", "output_text", "usage", "model", "status")
    telltale_keys = frozenset(("output", "type", "event"))
    _ITEMS = ("message", "reasoning", "function_call")
    _is_commentary = False

    @staticmethod
    def is_reply(reply: Json) -> bool:
        if not isinstance(reply.get("output"), list):
            return False
        return reply.get("object") == "response" or _first(reply, "output").get("type") in Responses._ITEMS

    def read(self, reply: Json) -> None:
        transcript, message = self.transcript, self.transcript.current
        parts: list[Part] = []
        for item in objects_at(reply, "output"):
            if read := read_message(item, "assistant"):
                parts += read.parts
        # The closing event repeats the output, but relays leave that out.
        if parts and message.parts:
            message.parts = parts
        else:
            transcript.add(parts)
        message.id, message.model = text_at(reply, "id"), text_at(reply, "model") or message.model
        transcript.count(object_at(reply, "usage"))
        was_filtered = object_at(reply, "incomplete_details").get("reason") == "content_filter"
        transcript.finish("status", "content_filter" if was_filtered else reply.get("status"))
        if parts and isinstance(parts[-1], Call):
            transcript.finish("status", "function_call")

    @classmethod
    def is_event(cls, event: Json) -> bool:
        return _name(event).startswith("response.")

    def follow(self, event: Json) -> None:
        transcript, name = self.transcript, _name(event).removeprefix("response.")
        if name == "created":
            transcript.begin(continues=True)
            transcript.owes_end = True
        elif name == "output_text.delta":
            transcript.add([Text(to_text(event.get("delta") or ""), self._is_commentary)])
        elif name == "function_call_arguments.delta":
            transcript.stream_arguments(event.get("output_index"), event.get("delta"))
        elif name in ("output_item.added", "output_item.done"):
            self._follow_item(object_at(event, "item"), event.get("output_index"), is_done=name.endswith("done"))
        elif name in ("completed", "incomplete"):
            self.read({"status": name} | object_at(event, "response"))
            transcript.owes_end = False

    def _follow_item(self, item: Json, index: object, *, is_done: bool) -> None:
        if item.get("type") == "message":
            if self._is_commentary:
                self.transcript.withdraw()
            self._is_commentary = item.get("phase") == "commentary" and not is_done
            return
        message = read_message(item)
        if message is None:
            return
        for part in message.parts:
            if isinstance(part, Call):
                self.transcript.stream_call(index, part)
            elif is_done:
                self.transcript.add([part])


class AnthropicMessages(Protocol):
    keys_read = ("content", "usage", "model", "id", "type", "role", "stop_reason", "stop_sequence")
    events = ("message_start", "content_block_start", "content_block_delta", "message_delta", "message_stop")
    telltale_keys = frozenset(("stop_reason", "type", "event"))

    @staticmethod
    def is_reply(reply: Json) -> bool:
        return isinstance(reply.get("content"), list) and "stop_reason" in reply

    def read(self, reply: Json) -> None:
        self.transcript.begin(text_at(reply, "id"), text_at(reply, "model"), continues=True)
        self.transcript.add(read_parts(reply.get("content")))
        self.transcript.count(object_at(reply, "usage"))
        self.transcript.finish("stop_reason", reply.get("stop_reason"))

    def follow(self, event: Json) -> None:
        transcript, name, delta = self.transcript, _name(event), object_at(event, "delta")
        if name == "message_start":
            self.read(object_at(event, "message"))
            transcript.owes_end = True
        elif name == "content_block_start":
            _stream_parts(transcript, event.get("index"), read_parts(event.get("content_block")))
        elif name == "content_block_delta":
            transcript.say(delta.get("text"))
            transcript.stream_arguments(event.get("index"), delta.get("partial_json"))
        elif name == "message_delta":
            transcript.count(object_at(event, "usage"))
            transcript.finish("stop_reason", delta.get("stop_reason"))
        else:
            transcript.owes_end = False


class Gemini(Protocol):
    """Its SDK writes the same keys in snake_case."""

    keys_read = ("candidates", "usageMetadata", "usage_metadata", "modelVersion", "model_version")
    telltale_keys = frozenset(("candidates", "usageMetadata", "promptFeedback", "prompt_feedback"))

    @staticmethod
    def is_reply(reply: Json) -> bool:
        candidate = _first(reply, "candidates")
        if isinstance(candidate.get("content"), dict) or candidate.keys() & {"finishReason", "finish_reason"}:
            return True
        return bool(object_at(reply, "usageMetadata", "promptFeedback", "prompt_feedback"))

    def read(self, reply: Json) -> None:
        # Its SDK can run the tools itself, and then keeps that part of the run apart.
        self.transcript.messages += read_messages(reply.get("automatic_function_calling_history")) or []
        self.follow(reply)

    @classmethod
    def is_event(cls, event: Json) -> bool:
        return cls.is_reply(event)

    def follow(self, event: Json) -> None:
        transcript, candidate = self.transcript, _first(event, "candidates")
        parts = read_parts(object_at(candidate, "content").get("parts"))
        message = _current_or_next(transcript, text_at(event, "responseId", "response_id"), has_content=bool(parts))
        message.model = text_at(event, "modelVersion", "model_version") or message.model
        transcript.add(parts)
        transcript.count(object_at(event, "usageMetadata", "usage_metadata"))
        blocked = text_at(object_at(event, "promptFeedback", "prompt_feedback"), "blockReason", "block_reason")
        transcript.finish("blockReason", blocked)
        reason = text_at(candidate, "finishReason", "finish_reason")
        transcript.finish("finishReason", reason)
        if reason and message.calls and not message.results:
            # It says "STOP" for a call too.
            transcript.finish("finishReason", "function_call")
        transcript.owes_end = message.ending is None


class Ollama(Protocol):
    keys_read = ("message", "response", "model", "done", "done_reason", "prompt_eval_count", "eval_count", "context")
    telltale_keys = frozenset(("done",))

    @staticmethod
    def is_reply(reply: Json) -> bool:
        has_text = isinstance(reply.get("response"), str) or speaker(reply.get("message"))
        return isinstance(reply.get("done"), bool) and bool(has_text)

    @classmethod
    def is_event(cls, event: Json) -> bool:
        return cls.is_reply(event)

    def follow(self, event: Json) -> None:
        transcript = self.transcript
        if transcript.messages and transcript.current.ending:
            transcript.begin(continues=True)
        transcript.current.model = text_at(event, "model")
        message = read_message(event.get("message"))
        if message is None:
            transcript.say(event.get("response"))
        elif message.role in ("assistant", "tool"):
            transcript.add(message.parts)
        transcript.count({key: event[key] for key in ("prompt_eval_count", "eval_count") if event.get(key)})
        if event["done"]:
            transcript.finish("done_reason", event.get("done_reason") or "stop")
            if transcript.current.calls and not transcript.current.results:
                transcript.finish("done_reason", "tool_calls")
        transcript.owes_end = not event["done"]


class BedrockConverse(Protocol):
    keys_read = ("output", "usage", "stopReason")
    events = frozenset(("messageStart", "contentBlockStart", "contentBlockDelta", "messageStop"))
    _FAILURES = tuple(
        f"{cause}Exception"
        for cause in ("internalServer", "modelStreamError", "validation", "throttling", "serviceUnavailable")
    )
    telltale_keys = frozenset(("stopReason", "event", "metadata", *events, *_FAILURES))

    @staticmethod
    def is_reply(reply: Json) -> bool:
        return "stopReason" in reply and bool(speaker(object_at(reply, "output").get("message")))

    def read(self, reply: Json) -> None:
        self.transcript.add(read_parts(reply["output"]["message"].get("content")))
        self.transcript.count(object_at(reply, "usage"))
        self.transcript.finish("stopReason", reply["stopReason"])

    @classmethod
    def is_event(cls, event: Json) -> bool:
        """An event is under its name as a key. Relayed as a server-sent event, it has that name instead."""
        if not event.keys().isdisjoint(cls._FAILURES):
            return True
        if event.keys() == {"metadata"} or event.get("event") == "metadata":
            return "inputTokens" in object_at(object_at(event, "metadata") or event, "usage")
        return not cls.events.isdisjoint((*event, to_text(event.get("event"))))

    def follow(self, event: Json) -> None:
        transcript = self.transcript
        name = text_at(event, "event") or next(iter(self.events & event.keys()), next(iter(event)))
        body = object_at(event, name) or event
        index = body.get("contentBlockIndex")
        if name == "messageStart":
            transcript.begin(continues=True)
            transcript.owes_end = True
        elif name == "contentBlockStart":
            _stream_parts(transcript, index, read_parts(body.get("start")))
        elif name == "contentBlockDelta":
            transcript.say(object_at(body, "delta").get("text"))
            transcript.stream_arguments(index, object_at(body.get("delta"), "toolUse").get("input"))
        elif name == "messageStop":
            transcript.finish("stopReason", body.get("stopReason"))
            transcript.owes_end = False
        elif name == "metadata":
            transcript.count(object_at(body, "usage"))
        else:
            raise reported_error(event, event)


class Cohere(Protocol):
    """Its chat API, version 2."""

    keys_read = ("message", "usage", "id", "finish_reason")
    events = ("message-start", "content-delta", "message-end")
    telltale_keys = frozenset(("finish_reason", "type", "event"))

    @staticmethod
    def is_reply(reply: Json) -> bool:
        return "finish_reason" in reply and speaker(reply.get("message")) == "assistant"

    def read(self, reply: Json) -> None:
        if message := read_message(reply.get("message")):
            self.transcript.add(message.parts)
        self.transcript.count(object_at(reply.get("usage"), "billed_units") or object_at(reply, "usage"))
        self.transcript.finish("finish_reason", reply.get("finish_reason"))

    @classmethod
    def is_event(cls, event: Json) -> bool:
        return _name(event) in cls.events or "tool_calls" in object_at(event.get("delta"), "message")

    def follow(self, event: Json) -> None:
        transcript, name, delta = self.transcript, _name(event), object_at(event, "delta")
        message = object_at(delta, "message")
        if name == "message-start":
            transcript.begin(continues=True)
            transcript.owes_end = True
        elif name == "message-end":
            self.read(delta)
            transcript.owes_end = False
        elif piece := object_at(message, "tool_calls"):
            function = object_at(piece, "function")
            _stream_call_piece(transcript, piece | {"index": event.get("index")}, function, "arguments")
        else:
            transcript.say(object_at(message, "content").get("text"))


class AiSdk(Protocol):
    """Vercel's. `frames` turns the lines of its older data stream into these events."""

    shows_tools = True
    _CALLS = ("tool-input-start", "tool-input-available", "tool-input-error", "tool-call", "tool-call-start")
    _RESULTS = ("tool-output-available", "tool-output-error", "tool-output-denied", "tool-result", "tool-error")
    _OPENINGS = ("start-step", "text-start")
    events = frozenset((*_CALLS, *_RESULTS, *_OPENINGS, "text-delta", "reset-step", "finish-step"))

    def follow(self, event: Json) -> None:
        transcript, name = self.transcript, _name(event)
        tool = object_at(event, "tool") or event
        if name in self._OPENINGS:
            # Its closing event is "finish", which closes any stream.
            transcript.owes_end = True
        if name == "start-step":
            transcript.begin(continues=True)
        elif name == "reset-step":
            transcript.current.parts.clear()
            transcript.restarts += 1
        elif name == "text-delta":
            transcript.say(text_at(event, "delta", "textDelta", "text") or "")
        elif name == "finish-step":
            transcript.count(object_at(event, "usage"))
            transcript.finish("finishReason", event.get("finishReason"))
        elif name in self._CALLS:
            transcript.stream_call(text_at(tool, "toolCallId"), read_call(tool))
        if (name in self._RESULTS or name == "tool-input-error") and not tool.get("preliminary"):
            transcript.add([read_result(tool | {"status": name.rpartition("-")[2]})])


class AgUi(Protocol):
    shows_tools = True
    _PREFIXES = ("run_started", "text_message_", "tool_call_")
    telltale_keys = frozenset(("type",))

    @classmethod
    def is_event(cls, event: Json) -> bool:
        kind = event.get("type")
        return isinstance(kind, str) and kind.isupper() and kind.lower().startswith(cls._PREFIXES)

    def follow(self, event: Json) -> None:
        transcript, name, call_id = self.transcript, _name(event), text_at(event, "toolCallId")
        if name == "run_started":
            # Its closing event is "RUN_FINISHED", which closes any stream.
            transcript.owes_end = True
        elif name == "text_message_start":
            transcript.begin(continues=True)
        elif name in ("text_message_content", "text_message_chunk"):
            transcript.say(event.get("delta"))
        elif name == "tool_call_result":
            transcript.add([read_result(event)])
        elif name in ("tool_call_start", "tool_call_args", "tool_call_chunk"):
            if tool := text_at(event, "toolCallName"):
                transcript.stream_call(call_id, Call(call_id, tool, {}, event))
            transcript.stream_arguments(call_id, event.get("delta"))


class Dify(Protocol):
    keys_read = ("event", "task_id")
    _WORKFLOW_EVENTS = ("workflow_started", "text_chunk", "workflow_finished")
    events = ("message", "agent_message", "agent_thought", "message_end", *_WORKFLOW_EVENTS)
    telltale_keys = frozenset(("event",))

    def __init__(self, transcript: Transcript) -> None:
        super().__init__(transcript)
        self._owed: set[str] = set()
        """A workflow may fail after its message has ended, so each has a closing event of its own."""

    @staticmethod
    def is_reply(reply: Json) -> bool:
        return "task_id" in reply and reply.get("event") == "message"

    def read(self, reply: Json) -> None:
        self.transcript.say(reply.get("answer"))
        self.transcript.count(object_at(reply.get("metadata"), "usage"))

    @classmethod
    def is_event(cls, event: Json) -> bool:
        return _name(event) == "message_replace" or ("task_id" in event and _name(event) in cls.events)

    def follow(self, event: Json) -> None:
        transcript, name, data = self.transcript, _name(event), object_at(event, "data")
        if name == "workflow_started":
            self._owed.add("workflow_finished")
        elif name in ("message", "agent_message"):
            self._owed.add("message_end")
        elif name == "workflow_finished" and data.get("status") in ("failed", "stopped"):
            raise reported_error(data.get("error") or f'status "{data["status"]}"', event)
        elif name == "message_replace":
            transcript.withdraw()
        elif name == "agent_thought" and event.get("tool"):
            self._follow_thought(event)
        elif name == "text_chunk":
            transcript.say(data.get("text"))
        self.read(event)
        self._owed.discard(name)
        transcript.owes_end = bool(self._owed)

    def _follow_thought(self, event: Json) -> None:
        """It comes once with the calls, and again with their results. Both are JSON text, by the tool's name."""
        inputs = read_call({"arguments": event.get("tool_input")}).arguments
        outputs = read_call({"arguments": event.get("observation")}).arguments
        for tool in to_text(event["tool"]).split(";"):
            call_id = f"{event.get('id')} {tool}"
            self.transcript.stream_call(call_id, Call(call_id, tool, object_at(inputs, tool) or inputs, event))
            if outputs:
                observed = outputs.get(tool, outputs) if isinstance(outputs, dict) else outputs
                self.transcript.add([Result(call_id, tool, observed)])


class AgentsSdk(Protocol):
    """The OpenAI Agents SDK's result, and the events of its streamed run."""

    shows_tools = True
    keys_read = ("final_output", "new_items", "raw_responses", "last_agent", "context_wrapper", "input")
    events = ("raw_response_event", "run_item_stream_event", "agent_updated_stream_event")
    telltale_keys = frozenset(("new_items", "type"))

    def __init__(self, transcript: Transcript) -> None:
        super().__init__(transcript)
        self._responses = Responses(transcript)

    @staticmethod
    def is_reply(reply: Json) -> bool:
        return "final_output" in reply and "new_items" in reply

    def read(self, reply: Json) -> None:
        transcript, responses = self.transcript, objects_at(reply, "raw_responses")
        for item in objects_at(reply, "new_items"):
            raw = object_at(item, "raw_item")
            if responses and raw in objects_at(responses[0], "output"):
                model = text_at(object_at(raw, "provider_data"), "model") or text_at(object_at(item, "agent"), "model")
                transcript.begin(model=model).usage = object_at(responses.pop(0), "usage")
            if message := read_message(item):
                transcript.messages.append(message)
        for response in responses:
            transcript.begin().usage = object_at(response, "usage")
        transcript.agent = text_at(object_at(reply, "last_agent"), "name")
        if reply["final_output"] is not None:
            transcript.final_output = to_text(reply["final_output"])

    def follow(self, event: Json) -> None:
        if data := object_at(event, "data"):
            self._responses.follow(data)
        elif agent := object_at(event, "new_agent"):
            self.transcript.agent = text_at(agent, "name")
        elif (message := read_message(event.get("item"))) and message.role == "tool":
            self.transcript.add_message(message)


class PydanticAi(Protocol):
    """Its run's result, to which `objects` adds the new messages, and the events of its streamed run."""

    shows_tools = True
    keys_read = ("output", "new_messages")
    telltale_keys = frozenset(("new_messages", "event_kind"))

    @staticmethod
    def is_reply(reply: Json) -> bool:
        return "output" in reply and read_messages(reply.get("new_messages")) is not None

    def read(self, reply: Json) -> None:
        if messages := read_messages(reply.get("new_messages")):
            self.transcript.messages = messages
        if reply.get("output") is not None:
            self.transcript.final_output = to_text(reply["output"])

    @classmethod
    def is_event(cls, event: Json) -> bool:
        return "event_kind" in event

    def follow(self, event: Json) -> None:
        transcript, name, delta = self.transcript, event["event_kind"], object_at(event, "delta")
        if name == "part_start":
            if event.get("index") == 0:
                transcript.begin()
            _stream_parts(transcript, event.get("index"), read_parts(event.get("part")))
            transcript.owes_end = True
        elif name == "part_delta" and delta.get("part_delta_kind") == "text":
            transcript.say(delta.get("content_delta"))
        elif name == "part_end":
            for part in read_parts(event.get("part")):
                if isinstance(part, Call):
                    transcript.stream_call(event.get("index"), part)
            transcript.owes_end = bool(event.get("next_part_kind"))
        elif name == "function_tool_result":
            transcript.add(read_parts(object_at(event, "part", "result")))
        elif name == "agent_run_result":
            self.read(object_at(event, "result"))
            transcript.owes_end = False


class LangChainEvents(Protocol):
    """The events of `astream_events`."""

    shows_tools = True
    telltale_keys = frozenset(("run_id",))

    def __init__(self, transcript: Transcript) -> None:
        super().__init__(transcript)
        self._root: str | None = None

    @classmethod
    def is_event(cls, event: Json) -> bool:
        return "run_id" in event and _name(event).startswith("on_")

    def follow(self, event: Json) -> None:
        transcript, name, data = self.transcript, _name(event), object_at(event, "data")
        run, tool = text_at(event, "run_id"), text_at(event, "name") or ""
        if name == "on_chain_start" and self._root is None and not event.get("parent_ids"):
            self._root, transcript.owes_end = run, True
        elif name == "on_chain_end" and run == self._root:
            transcript.owes_end = False
        elif name == "on_chat_model_start":
            transcript.begin()
        elif name in ("on_chat_model_stream", "on_chat_model_end"):
            self._follow_model(data)
        elif name in ("on_tool_start", "on_retriever_start"):
            transcript.add([Call(run, tool, data.get("input") or {}, event)])
        elif name == "on_retriever_end":
            transcript.add([Result(run, tool, None, passages=data.get("output") or [])])
        elif name in ("on_tool_end", "on_tool_error"):
            output = unwrapped(object_at(data, "output"))
            result = read_result(output if speaker(output) else data)
            result.id = run
            transcript.add([result])

    def _follow_model(self, data: Json) -> None:
        """The model's tool calls are left out, since each has events of its own when it runs."""
        read = read_message(data.get("chunk") or data.get("output"))
        if read is None:
            return
        message = self.transcript.current
        if "chunk" in data or not message.text:
            self.transcript.say(read.text)
        self.transcript.count(read.usage or {})
        message.model, message.ending = read.model or message.model, read.ending or message.ending
        if "output" in data and read.calls:
            self.transcript.withdraw()
        elif "output" in data:
            self.transcript.end_call()


class LangChain(Protocol):
    """Chunks of messages, and LangGraph's modes `messages`, `updates` and `values`, in process or from a server."""

    telltale_keys = frozenset()
    _MODES = ("messages", "messages-tuple", "messages/partial", "messages/complete", "updates", "values")

    def __init__(self, transcript: Transcript) -> None:
        super().__init__(transcript)
        self._place: object = None
        self._has_ended = False

    @classmethod
    def is_event(cls, event: Json) -> bool:
        # A graph's update is under the name of its node, which may be any.
        may_hold_one = "type" in event or any(isinstance(value, dict | list) for value in event.values())
        return may_hold_one and bool(cls._messages_in(event))

    @staticmethod
    def _messages_in(event: Json) -> list[Json]:
        """The messages in an event, each with `place`: the step of the graph that it comes from, if known."""
        mode = _name(event).partition("|")[0]
        payload: Any = event
        if mode in LangChain._MODES:
            payload = event.get("data", event.get(to_text(event.get("event")), event))
        if isinstance(payload, list):
            if len(payload) == 2 and isinstance(about := payload[1], dict) and not speaker(about):
                place = [about.get(key) for key in ("langgraph_node", "langgraph_step", "langgraph_checkpoint_ns")]
                return [unwrapped(payload[0]) | {"place": place}] if isinstance(payload[0], dict) else []
            messages = _graph_messages({"messages": payload})
            # These chunks hold all of their message so far.
            return [message | {"type": "ai"} for message in messages] if mode == "messages/partial" else messages
        if not isinstance(payload, dict):
            return []
        fields = unwrapped(payload)
        if speaker(fields) and "role" not in fields and "content" in fields:
            return [fields]
        return _graph_messages(fields) or [message for state in fields.values() for message in _graph_messages(state)]

    def follow(self, event: Json) -> None:
        transcript = self.transcript
        messages = self._messages_in(event)
        for fields in messages:
            message = read_message(fields)
            if message is None:
                continue
            transcript.shows_tools |= "place" in fields and message.role == "assistant"
            if str(fields.get("type")).endswith("Chunk") and message.role == "assistant":
                self._add_chunk(fields, message)
                if "event" in event and "chunk_position" in fields:
                    transcript.owes_end = not self._has_ended
            elif "place" in fields or message.role != "assistant":
                transcript.add_message(message, is_news=fields is messages[-1])
                self._has_ended, self._place = True, None
            else:
                self._add_chunk(fields, message)
        if _name(event) == "data":
            # LangServe's name for a chunk. Its stream closes with "end".
            transcript.owes_end = True

    def _add_chunk(self, fields: Json, chunk: Message) -> None:
        transcript, place = self.transcript, fields.get("place")
        texts: list[Part] = [part for part in chunk.parts if isinstance(part, Text) and part.text]
        pieces = objects_at(fields, "tool_call_chunks")
        if place != self._place or (self._has_ended and (texts or chunk.calls)):
            # Only a graph's last message is its answer, while a chain's chunks are all one text.
            transcript.begin(chunk.id, continues=place is None)
            self._place, self._has_ended = place, False
        transcript.add(texts if pieces else [*texts, *chunk.calls])
        for piece in pieces:
            _stream_call_piece(transcript, piece, piece, "args")
        message = transcript.current
        message.id, message.author = message.id or chunk.id, chunk.author or message.author
        message.model, message.ending = chunk.model or message.model, chunk.ending or message.ending
        if chunk.usage:
            transcript.count(_added(message.usage or {}, chunk.usage))
        self._has_ended |= chunk.ending is not None or fields.get("chunk_position") == "last"
        if self._has_ended:
            transcript.end_call()


class Conversation(Protocol):
    """A list of anyone's messages, as an agent returns it, or one message. As events, they are pieces of one."""

    keys_read = ("messages", "output", "value", "values")
    """The list is under the first. LangServe and LangGraph put the state that holds it under one of the others."""
    _MARKS = ("meta", "additional_kwargs", "response_metadata", "tool_calls", "toolCalls", "function_call")
    _WRAPPINGS = ("lc", "__data__", "init_parameters")
    telltale_keys = frozenset((*keys_read, *_MARKS, *_WRAPPINGS, "role", "_role", "type", "kind"))

    @staticmethod
    def is_reply(reply: Json) -> bool:
        return bool(Conversation._messages_in(reply) or ("answer" not in reply and read_message(reply)))

    @staticmethod
    def _messages_in(reply: Json) -> list[Message] | None:
        state = reply if "messages" in reply else object_at(reply, *Conversation.keys_read)
        return read_messages(state.get("messages"))

    def read(self, reply: Json) -> None:
        transcript = self.transcript
        if messages := Conversation._messages_in(reply):
            transcript.messages = messages
            transcript.shows_tools = messages[-1].role != "user"
        elif message := read_message(reply):
            transcript.messages = [message]
            # The AI SDK's message holds a whole run.
            transcript.shows_tools = _first(reply, "parts").get("type") == "step-start"

    @classmethod
    def is_event(cls, event: Json) -> bool:
        is_message = speaker(event) or {"content", "meta"} <= event.keys()
        return bool(is_message and read_message(event, "assistant")) or {"additional_kwargs", "delta"} <= event.keys()

    def follow(self, event: Json) -> None:
        message = read_message(event, "assistant")
        if "additional_kwargs" in event and "delta" in event:
            # LlamaIndex's chunks hold the whole text so far as well.
            self.transcript.say(event["delta"])
        elif message and message.role in ("assistant", "tool"):
            self.transcript.add(message.parts)


class OwnToolEvents(Protocol):
    """The events that services make up for their tools, such as {"type": "tool_call", "name": …, "args": …}."""

    _CALLS = ("tool_call", "tool_use", "tool_start", "tool_call_start", "tool_called", "function_call")
    _RESULTS = ("tool_result", "tool_end", "tool_output", "tool_call_result", "tool_response", "function_call_output")

    @classmethod
    def is_event(cls, event: Json) -> bool:
        name = _name(event).replace("-", "_")
        if name == "tool_error":
            return bool(text_at(event, "name", "tool", "id", "tool_call_id"))
        return name in cls._CALLS or name in cls._RESULTS

    def follow(self, event: Json) -> None:
        name = _name(event).replace("-", "_")
        fields = event if "name" in event else object_at(event, "data", "tool", name) or event
        if name not in self._CALLS:
            self.transcript.add([read_result(fields | {"type": name})])
            return
        call = read_call(fields)
        if call.id:
            self.transcript.stream_call(call.id, call)
        else:
            self.transcript.add([call])


PROTOCOLS: tuple[type[Protocol], ...] = (
    *(ChatCompletions, Responses, AnthropicMessages, Gemini, Ollama, BedrockConverse, Cohere),
    *(AiSdk, AgUi, Dify, AgentsSdk, PydanticAi, LangChainEvents, LangChain, Conversation, OwnToolEvents),
)
"""In the order in which they are tried."""
_TELLTALE_KEYS = frozenset(key for protocol in PROTOCOLS for key in protocol.telltale_keys)


def read_whole(reply: Any) -> Protocol | None:
    """The protocol of a whole reply, with its transcript. None for a reply in none of them."""
    fields = {"messages": reply} if isinstance(reply, list) else reply
    if not isinstance(fields, dict) or _TELLTALE_KEYS.isdisjoint(fields):
        return None
    for protocol in PROTOCOLS:
        if not protocol.telltale_keys.isdisjoint(fields) and protocol.is_reply(fields):
            return protocol.of(fields)
    return None


def says_only(reply: Any, text: str) -> bool:
    """Whether it is a finished chat completion with this text and no call, the commonest reply of all."""
    choice = _first(reply, "choices") if isinstance(reply, dict) else {}
    message = object_at(choice, "message")
    has_call = message.get("tool_calls") or message.get("function_call")
    return choice.get("finish_reason") == "stop" and message.get("content") is text and not has_call


def protocol_of_event(event: Json) -> type[Protocol] | None:
    for protocol in PROTOCOLS:
        may_be_its = not protocol.telltale_keys or not protocol.telltale_keys.isdisjoint(event)
        if may_be_its and protocol.is_event(event):
            return protocol
    return None


def read_chat_reply(reply: Any) -> ChatReply | None:
    """What a model said, and the tools that it chose. None for a reply in no known protocol. Raises TrialError."""
    protocol = read_whole(reply)
    return protocol.chat_reply(reply) if protocol else None


def chat_reply_of(message: Message, refusal: str | None = None) -> ChatReply:
    # A call that has its result was run by the vendor, and is not the caller's to run.
    answered = {result.id for result in message.results}
    calls = tuple(call.as_tool_call() for call in message.calls if call.id not in answered)
    said = "".join(part.text for part in message.parts if isinstance(part, Text) and not part.is_commentary)
    return ChatReply(
        # Commentary is no answer, but it is what the model says beside its tool calls.
        text=strip_reasoning(message.text if calls and not said else said),
        tool_calls=calls,
        finish=message.ending.finish if message.ending else "stop",
        refusal=refusal,
        id=message.id,
        model=message.model,
        usage=read_usage(message.usage),
    )


def _refusal(reply: Any, message: Message) -> str | None:
    holders = [part.written for part in message.parts if isinstance(part, Other)]
    holders += [reply, _first(reply, "choices").get("message")] if isinstance(reply, dict) else []
    return "".join(to_text(holder.get("refusal") or "") for holder in holders if isinstance(holder, dict)) or None


def _name(event: Json) -> str:
    name = event.get("type") or event.get("event")
    return name.lower() if isinstance(name, str) else ""


def _first(holder: Json, key: str) -> Json:
    listed = holder.get(key)
    return listed[0] if isinstance(listed, list) and listed and isinstance(listed[0], dict) else {}


def _current_or_next(transcript: Transcript, reply_id: str | None, *, has_content: bool) -> Message:
    """The message that an event belongs to. An agent relays one model call after another, with no event between."""
    message = transcript.current
    is_another = reply_id is not None and message.id not in (None, reply_id)
    if message.ending and has_content and (is_another or message.calls):
        message = transcript.begin(continues=True)
    message.id = message.id or reply_id
    return message


def _stream_parts(transcript: Transcript, key: object, parts: list[Part]) -> None:
    for part in parts:
        if isinstance(part, Call):
            transcript.stream_call(key, part)
        elif not isinstance(part, Other):
            transcript.add([part])


def _stream_call_piece(transcript: Transcript, piece: Json, function: Json, arguments_key: str) -> None:
    """The first piece of a call has its id and name. All have its index, and some of its arguments' text."""
    key, arguments = piece.get("index"), function.get(arguments_key)
    whole = arguments if isinstance(arguments, dict) else {}
    transcript.stream_call(key, Call(text_at(piece, "id"), text_at(function, "name") or "", whole, piece))
    transcript.stream_arguments(key, arguments)


def _graph_messages(state: Any) -> list[Json]:
    listed = state.get("messages") if isinstance(state, dict) else None
    listed = [listed] if isinstance(listed, dict) else listed
    if not isinstance(listed, list) or read_messages(listed) is None:
        return []
    return [unwrapped(item) | {"place": None} for item in listed if isinstance(item, dict)]


def _added(usage: Json, more: Json) -> Json:
    """LangChain's chunks each count their own tokens."""
    total = dict(usage)
    for key, count in more.items():
        before = total.get(key)
        total[key] = before + count if type(before) is int and type(count) is int else count
    return total
