"""Reads a target's reply: its fields, how it ended, what it cost, and whatever else it holds."""

import re
from typing import Any, ClassVar, Literal

from pydantic import Field

from evalrun.base.errors import RetryableError, TrialError, listing
from evalrun.base.jsonio import Json, to_text
from evalrun.base.schema import Model, Name
from evalrun.base.text import excerpt
from evalrun.contracts.model_specs import PricingSpec
from evalrun.contracts.outputs import Step
from evalrun.contracts.requests import RequestKind
from evalrun.contracts.target import TargetContext, TargetSpec
from evalrun.records.cost import Usage
from evalrun.replies.answers import holds_answer
from evalrun.replies.endings import Ending, find_ending, find_error, holds_something, reported_error
from evalrun.replies.extra import UnreadFields, keep_extra
from evalrun.replies.messages import as_list, speaker, text_at, unwrapped
from evalrun.replies.objects import UNREADABLE
from evalrun.replies.passages import has_parallel_lists, read_passages
from evalrun.replies.paths import ReplyPath
from evalrun.replies.protocols import Protocol, read_whole, says_only
from evalrun.replies.steps import UNNAMED_MODEL, looks_like_steps, model_step, read_steps, stated_kind
from evalrun.replies.transcript import Transcript
from evalrun.replies.usage import is_same_total, read_usage
from evalrun.runtime.log import TrialLog

FIELDS: dict[RequestKind, tuple[str, ...]] = {
    "question": ("answer", "context", "intents"),
    "decision": ("answers",),
    "prompt": ("reply",),
}
"""What each kind of request asks for. The first is the main field."""

_AGENT_FIELDS = ("steps", "agent")
_WRAPPERS = ("data", "result", "response", "output", "body", "payload", 0)

# For each framework's result, its own names for our fields. The keys tell one result from another.
_RESULTS = (
    {"response": "answer", "source_nodes": "context"},
    {"result": "answer", "source_documents": "context"},
    {"data": "answer", "documents": "context"},
    {"output": "answer", "intermediate_steps": "steps"},
    {"messages": "answer"},
    {"replies": "answer"},
    {"documents": "context"},
)
_PATH_TO_BLOCKS = re.compile(r"^content$|\.parts$|\b(?:content|parts)\[[^\]]*\]\.text$")
_BESIDE_A_DECISION = ("usage", "model", "error")


class StreamSpec(Model):
    join: Literal["all", "last"] = "all"
    end: Name | None = None


class ReplySpec(TargetSpec):
    """Where a target's reply holds each thing. All but `stream` and `pricing` are JMESPaths."""

    answer: Name | None = None
    context: Name | None = None
    document_id: Name | None = None
    intents: Name | None = None
    steps: Name | None = None
    agent: Name | None = None
    session_path: Name | None = Field(default=None, alias="session")
    answers: Name | None = None
    reply: Name | None = None
    usage: Name | None = None
    model: Name | None = None
    error: Name | None = None
    finish: Name | None = None
    stream: StreamSpec | None = None
    pricing: PricingSpec | None = None

    uses_our_names: ClassVar[bool] = True
    """Whether a field with no path is looked up by its own name. In a service's reply, `context` may be anything."""


class ReplyReader:
    def __init__(self, spec: ReplySpec, context: TargetContext) -> None:
        self.spec = spec
        self.kind = context.request_kind
        self.main_field = FIELDS[self.kind][0]
        self._services, self._place = context.services, context.place
        self._pricing = spec.pricing.to_pricing() if spec.pricing else None

        self.end_path = self._path("stream.end", spec.stream.end if spec.stream else None)
        self.document_id = self._path("documentId", spec.document_id)
        self._error_path = self._path("error", spec.error)
        self._finish_path = self._path("finish", spec.finish)
        self._session_path = self._path("session", spec.session_path)

        is_question = self.kind == "question"
        asked = [*FIELDS[self.kind], *(_AGENT_FIELDS if is_question else ())]
        self.paths: dict[str, ReplyPath] = {}
        for field in (*asked, "usage", "model"):
            if path := self._path(field, getattr(spec, field)):
                self.paths[field] = path
            elif spec.uses_our_names or field in (self.main_field, *_AGENT_FIELDS):
                self.paths[field] = ReplyPath(field)
        if spec.uses_our_names and is_question and not spec.context:
            self.paths["passages"] = ReplyPath("passages")
        self.main_path = self.paths[self.main_field]
        self.has_main_path = getattr(spec, self.main_field) not in (None, "@")
        self.finds_blocks = _PATH_TO_BLOCKS.search(self.main_path.written) is not None
        """Whether the path is to the blocks of a message, or to their texts."""

        self._expected = [field for field in asked if getattr(spec, field)]
        if not spec.uses_our_names and self.main_field not in self._expected:
            self._expected.insert(0, self.main_field)
        # Under their own names they may mean something else, so they stay in `extra` too.
        kept = [field for field in _AGENT_FIELDS if not getattr(spec, field)]
        read = [path.steps for field, path in self.paths.items() if path.steps and field not in kept]
        self._unread = UnreadFields([("error",), *read])

    def _path(self, key: str, written: str | None) -> ReplyPath | None:
        return ReplyPath(written, f"{self._place}.{key}") if written else None

    def read(self, reply: Any, log: TrialLog) -> Json:
        """What `Target.respond` returns, from a whole reply of plain data. Raises TrialError."""
        if isinstance(reply, str) and not self.has_main_path:
            return {self.main_field: reply}
        if not self.has_main_path:
            reply = under_our_names(reply, self.spec, self.kind)
        found, extra = self.find(reply, log), self.unread(reply)
        at_path, listed = found.get(self.main_field), found.get("steps")
        protocol = self._protocol_of(reply, at_path)
        transcript = protocol.transcript if protocol else Transcript()
        transcript.drop_earlier_turns(log)
        # First, since a reply that is of no use was paid for too.
        self.take_steps(found, transcript, log)
        self.account(found, [found.pop("usage")] if "usage" in found else [], transcript, log)
        try:
            self.raise_reported_error(reply)
            self._raise_unless_whole(self.ending(reply, at_path), reply)
            self._raise_unless_whole(None if self._finish_path else transcript.ending(), reply)
            if protocol and at_path is not None:
                self._keep_final_answer(found, transcript)
            elif protocol and self._take_answer(found, transcript, reply):
                extra = {key: value for key, value in extra.items() if key not in protocol.keys_read}
        except TrialError as error:
            raise with_steps(error, found) from None
        lists_steps = listed is not None and "steps" in found
        if found.keys() <= {"steps", "agent", "unreported"} and not lists_steps:
            raise self._nothing_found(reply, found)
        return self.completed(found, extra)

    def _protocol_of(self, reply: Any, at_path: Any) -> Protocol | None:
        """That of the answer, where it is more than text, and else that of the reply around it."""
        if self.kind == "decision":
            return None
        # Its transcript would add nothing, and take a tenth of a large run's time.
        if self.kind == "question" and "usage" not in self.paths and type(at_path) is str and says_only(reply, at_path):
            return None
        if self.kind == "prompt" or not isinstance(at_path, dict | list):
            return read_whole(reply)
        return read_whole(at_path) or (read_whole(reply) if self.finds_blocks else None)

    def _keep_final_answer(self, found: Json, transcript: Transcript) -> None:
        """The path has found messages, or a text that may not be their last."""
        if self.kind != "question":
            return
        if isinstance(found["answer"], dict | list) or transcript.was_said_on_the_way(found["answer"]):
            found["answer"] = transcript.answer()

    def _take_answer(self, found: Json, transcript: Transcript, reply: Any) -> bool:
        """For a reply in a known protocol, in which the path has found nothing. Returns whether it had an answer."""
        if transcript.owes_end:
            raise RetryableError("the stream broke off after its first event", {"reply": to_text(reply)})
        try:
            answer = reply if self.kind == "prompt" else transcript.answer()
        except TrialError:
            # A target that names its steps, or has passages, need not have an answer.
            if self.spec.steps or "context" in found:
                return False
            raise
        if not self.has_main_path:
            found[self.main_field] = answer
        return not self.has_main_path

    def note(self, text: str) -> None:
        self._services.warn_once(f"{self._place}: {text}")

    def find(self, reply: Any, log: TrialLog) -> Json:
        """What the paths find in a reply or an event. A session's id goes to the log."""
        found = {}
        for field, path in self.paths.items():
            value = path.find_passages(reply) if field == "context" else path.find(reply)
            if value is not None:
                found[field] = value
        if self.kind == "question" and not self.spec.steps and (calls := _calls_beside_answer(reply)) is not None:
            found.setdefault("steps", calls)
        if self._session_path and log.session and (session_id := self._session_path.find(reply)) not in (None, ""):
            log.session.id = session_id
        return found

    def unread(self, reply: Any) -> Json:
        return {} if self.main_path.steps == () else self._unread.of(reply)

    def take_steps(self, found: Json, transcript: Transcript, log: TrialLog) -> None:
        """Replaces what the paths `steps` and `agent` found with what it means, or with what the transcript shows."""
        listed, agent = found.pop("steps", None), found.pop("agent", None)
        if self.kind != "question" or (listed is None and agent is None and not transcript.messages):
            return
        is_written_as_steps = isinstance(listed, list) and any(map(stated_kind, listed))
        if listed and not is_written_as_steps and (protocol := read_whole(listed)):
            transcript, listed = protocol.transcript, None
            transcript.shows_tools = True
            transcript.drop_earlier_turns(log)
            if not self.has_main_path and (said := transcript.last_words()):
                found.setdefault("answer", said)
        try:
            if (steps := self._steps_in(listed, transcript)) is not None:
                found["steps"] = steps
        except TrialError as error:
            found["unreported"] = {"steps": str(error)}
        if name := self._agent_name(agent) or transcript.last_agent(found.get("steps", [])):
            found["agent"] = name

    def _steps_in(self, listed: Any, transcript: Transcript) -> list[Step] | None:
        if self.spec.steps and listed is not None:
            # Where the target says that these are its steps, a bare word is a tool's name.
            items = [{"name": item} if isinstance(item, str) else item for item in as_list(listed)]
            return read_steps(items, self.document_id)
        if looks_like_steps(listed):
            return read_steps(listed, self.document_id)
        return transcript.steps(self.document_id)

    def _agent_name(self, reported: Any) -> str | None:
        if self.spec.agent and not isinstance(reported, str):
            return text_at(reported if isinstance(reported, dict) else {"id": reported}, "name", "id")
        return reported if isinstance(reported, str) else None

    def account(self, found: Json, usages: list[Any], transcript: Transcript, log: TrialLog) -> None:
        """Logs what the reply cost: by the `usages` that the target's path found, or else by its model calls."""
        named = found.pop("model", None)
        model = to_text(named) if named else None
        calls = [step for step in found.get("steps", ()) if step["kind"] == "model"]
        if not calls and not self.has_main_path:
            calls = [step for step in map(model_step, transcript.messages) if step]
        elif not calls and not usages and "usage" in self.paths:
            # A target that names its paths is taken at its word, also about which model to price.
            usages = [message.usage for message in transcript.messages]
        spent = self._priced(calls, model, log) if calls else []
        reported = [usage for usage in map(read_usage, usages) if usage]
        # A total has no price where several models share in it, but their calls have.
        if reported and not (spent and is_same_total(reported, [usage for usage, _ in spent])):
            names = {call["name"] for call in calls}
            priced_as = model or (names.pop() if len(names) == 1 else None)
            spent = [(usage, self._price(priced_as, usage, log)) for usage in reported]
        for usage, cost in spent:
            log.add_spending(usage, cost)
        if model:
            self._services.models.account(model, None, log)

    def account_again(self, steps: list[Step], log: TrialLog) -> None:
        """By all of a trial's steps, from another source than its replies. They count if they tell of more."""
        spent = self._priced([step for step in steps if step["kind"] == "model"], log.ran["model"], log)
        tokens = sum(usage.input_tokens for usage, _ in spent if usage)
        known = log.usage.input_tokens if log.usage else 0
        if tokens > known or (tokens == known > 0 and log.cost_usd is None):
            log.forget_spending()
            for usage, cost in spent:
                log.add_spending(usage, cost)

    def _priced(self, calls: list[Step], model: str | None, log: TrialLog) -> list[tuple[Usage | None, float | None]]:
        """Each call's usage and cost, which its step gets too. Nothing where none of them counts its tokens."""
        if not any("usage" in call for call in calls):
            return []
        spent = []
        for call in calls:
            usage = read_usage(call.get("usage"))
            name = model if call["name"] == UNNAMED_MODEL else call["name"]
            cost = self._price(name, usage, log)
            if cost is not None:
                call["usage"]["costUsd"] = cost
            spent.append((usage, cost))
        return spent

    def _price(self, model: str | None, usage: Usage | None, log: TrialLog) -> float | None:
        return self._services.models.price(model, usage, log, self._pricing)

    def raise_reported_error(self, reply: Any) -> None:
        error = self._error_path.find(reply) if self._error_path else self._usual_error(reply)
        if error is not None and holds_something(error):
            raise reported_error(error, reply)

    def _usual_error(self, reply: Any) -> Any:
        """At the top of the reply, or in a wrapper such as `data` around its answer."""
        steps = self.main_path.steps or ()
        error = find_error(reply)
        if error is None and len(steps) > 1 and steps[0] in _WRAPPERS:
            reply = next(self.main_path.holders(reply), {})
            error = find_error(reply)
        if error is not None and "error" not in reply and "choices" not in reply:
            self.note('if "status", "success" or "errors" does not mean that a call failed, set "error" to a path.')
        return error

    def ending(self, reply: Any, answer: Any = None) -> Ending | None:
        """As the reply states it, or else an object on the way to its answer, or the last message."""
        if self._finish_path:
            reason = self._finish_path.find(reply)
            return Ending.given(self._finish_path.written, reason) if reason else None
        if ending := find_ending(reply):
            return ending
        last_message = answer[-1:] if isinstance(answer, list) else []
        for holder in (*self.main_path.holders(reply), *last_message):
            if isinstance(holder, dict) and (ending := find_ending(unwrapped(holder))):
                return ending
        return None

    def _raise_unless_whole(self, ending: Ending | None, reply: Any) -> None:
        # In a prompt case, being cut off or filtered is an outcome that the driver scores.
        scored = ("stop", "length", "filtered") if self.kind == "prompt" else ("stop",)
        if ending is None or ending.finish in scored:
            return
        if ending.finish == "unknown":
            self.note(f'if "{ending.key}" does not say how a reply ended, set "finish" to another path.')
        raise ending.error(to_text(reply))

    def completed(self, output: Json, extra: Json) -> Json:
        """Adds ids, `extra` and `unreported` to the fields that the paths found."""
        for field, value in output.items():
            if isinstance(value, dict) and value.keys() == {UNREADABLE}:
                raise TrialError(f'"{field}" cannot be read: it is {value[UNREADABLE]}. Return text or plain data.')
        if self.document_id and (listed := "passages" if "passages" in output else "context") in output:
            output[listed] = read_passages(output[listed], self.document_id)
        for field in self._expected:
            if field not in output:
                why = f'nothing at the path "{self.paths[field].written}"'
                if extra:
                    why += f"; the reply's unread keys are {excerpt(listing(map(str, extra), 5))}"
                output.setdefault("unreported", {}).setdefault(field, why)
        if extra:
            keep_extra(output, extra)
        return output

    def _nothing_found(self, reply: Any, found: Json) -> TrialError:
        said, field = to_text(reply), self.main_field
        if "unreported" in found:
            why = f"the reply has no {field}, and its steps cannot be read ({found['unreported']['steps']})"
        elif field in self._expected:
            why = f'the reply has nothing at the path "{self.paths[field].written}"'
        elif self.kind == "question" and isinstance(reply, list):
            why = 'the target returned a bare list (put it under "answer" or "context", or set documentId: "@" for ids)'
        else:
            why = f"the target returned no {field} (give text, or a mapping with {', '.join(FIELDS[self.kind])})"
        return TrialError(f"{why}: {excerpt(said)}", {"reply": said})


def with_steps(error: TrialError, found: Json) -> TrialError:
    """What an agent did before it failed is kept with the error."""
    if found.get("steps"):
        error.output = (error.output or {}) | {"steps": found["steps"]}
    return error


def _calls_beside_answer(reply: Any) -> Any:
    """The tools that a service says it has used. In a message, the same key holds those that it wants used."""
    if not isinstance(reply, dict) or not ("tool_calls" in reply or "toolCalls" in reply) or speaker(reply):
        return None
    return reply.get("tool_calls", reply.get("toolCalls"))


def under_our_names(reply: Any, spec: ReplySpec, kind: RequestKind) -> Any:
    """Names the fields of a reply whose shape says what they are. For a target with no path to its main field."""
    if kind == "decision" and spec.answers is None:
        return _named_as_decision(reply)
    if kind == "question" and spec.uses_our_names and spec.answer is None and spec.context is None:
        named = _named_as_answer(reply, lists_ids=spec.document_id == "@")
        # The target's path to its steps is into the reply as it came.
        return reply if spec.steps and named is not reply and read_whole(reply) else named
    return reply


def _named_as_decision(reply: Any) -> Any:
    """A classifier's own reply, such as `{value, confidence}`, is the answer as a whole."""
    if not isinstance(reply, dict):
        return {"answers": reply}
    if isinstance(name := reply.get("answers"), str) and "{" not in name and "confidence" in reply:
        # Read as a name alone, the pick would count as certain.
        reply = {"value" if key == "answers" else key: value for key, value in reply.items()}
    if "answers" in reply or "choices" in reply or reply.keys() <= set(_BESIDE_A_DECISION):
        return reply
    return {key: reply[key] for key in _BESIDE_A_DECISION if key in reply} | {"answers": reply}


def _named_as_answer(reply: Any, *, lists_ids: bool) -> Any:
    if isinstance(reply, list):
        if any(isinstance(item, dict) and speaker(unwrapped(item)) for item in reply):
            return {"answer": reply}
        # A retriever's hits. Bare strings could be hits or sentences of an answer, so they need their name.
        is_unclear = not lists_ids and any(isinstance(item, str) for item in reply)
        return reply if is_unclear else {"context": reply}
    if not isinstance(reply, dict) or "answer" in reply:
        return reply
    fields: Json = unwrapped(reply)
    for names in _RESULTS:
        if names.keys() <= fields.keys() and fields.keys().isdisjoint(names.values()):
            named = {names.get(key, key): value for key, value in fields.items()}
            return named | {"context": fields} if "documents" in names and has_parallel_lists(fields) else named
    return {"answer": fields} if holds_answer(fields) else reply
