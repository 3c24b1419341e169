"""Reads a target's reply: its fields, how it ended, what it cost, and whatever else it holds."""

from contextlib import suppress
from typing import Any

from evalrun.base.errors import RetryableError, TrialError
from evalrun.base.jsonio import Json, to_text
from evalrun.base.text import excerpt
from evalrun.contracts.outputs import Step
from evalrun.contracts.requests import RequestKind
from evalrun.contracts.target import TargetContext
from evalrun.replies import shapes
from evalrun.replies.endings import Ending, find_ending, find_error, holds_something, reported_error
from evalrun.replies.extra import UnreadFields, keep_extra
from evalrun.replies.messages import text_at, unwrapped
from evalrun.replies.objects import UNREADABLE
from evalrun.replies.passages import read_passages
from evalrun.replies.paths import ReplyPath
from evalrun.replies.protocols import read_whole
from evalrun.replies.specs import ReplySpec
from evalrun.replies.steps import looks_like_steps, model_step, read_steps
from evalrun.replies.transcript import Transcript
from evalrun.replies.usage import read_usage
from evalrun.runtime.log import TrialLog

FIELDS: dict[RequestKind, tuple[str, ...]] = {
    "question": ("answer", "context", "intents"),
    "decision": ("answers",),
    "prompt": ("reply",),
}
"""What each kind of request asks for. The first is the main field."""

_WRAPPER_KEYS = ("data", "result", "response", "output", "body")


class ReplyReader:
    def __init__(self, spec: ReplySpec, context: TargetContext) -> None:
        self.spec = spec
        self.kind = context.request_kind
        self.main_field = FIELDS[self.kind][0]
        self._services, self._place = context.services, context.place
        self._pricing = spec.pricing.to_pricing() if spec.pricing else None

        def written(key: str, path: str | None) -> ReplyPath | None:
            return ReplyPath(path, f"{context.place}.{key}") if path else None

        self.paths: dict[str, ReplyPath] = {}
        for field in (*FIELDS[self.kind], "usage", "model"):
            if path := written(field, getattr(spec, field)):
                self.paths[field] = path
            elif spec.uses_our_names or field == self.main_field:
                self.paths[field] = ReplyPath(field)
        if spec.uses_our_names and self.kind == "question" and not spec.context:
            self.paths["passages"] = ReplyPath("passages")
        self.main_path = self.paths[self.main_field]
        self.has_main_path = getattr(spec, self.main_field) not in (None, "@")
        self._expected = [
            field
            for field in FIELDS[self.kind]
            if getattr(spec, field) or (field == self.main_field and not spec.uses_our_names)
        ]
        self.end_path = written("stream.end", spec.stream.end if spec.stream else None)
        self._document_id = written("documentId", spec.document_id)
        self._error_path = written("error", spec.error)
        self._finish_path = written("finish", spec.finish)
        self._session_path = written("session", spec.session)
        read = [path.steps for path in self.paths.values() if path.steps]
        for field in ("steps", "agent") if self.kind == "question" else ():
            # Under its own name it may mean something else, so it stays in `extra` too.
            path = written(field, getattr(spec, field))
            self.paths[field] = path or ReplyPath(field)
            if path:
                self._expected.append(field)
                read += [path.steps] if path.steps else []
        self._unread = UnreadFields([("error",), *read])

    def read(self, reply: Any, log: TrialLog) -> Json:
        """What `Target.respond` returns, from a whole reply of plain data. Raises TrialError."""
        if isinstance(reply, str) and not self.has_main_path:
            return {self.main_field: reply}
        as_sent = reply
        if not self.has_main_path:
            reply = shapes.under_our_names(reply, self.spec, self.kind)
        found, extra = self.find(reply, log), self.unread(reply)
        answer = found.get(self.main_field)
        if self.spec.steps and "steps" not in found and (listed := self.paths["steps"].find(as_sent)) is not None:
            # What would have been taken for the answer was named as the steps.
            found["steps"] = listed
            if listed is answer:
                answer = None
                del found["answer"]
        holds_answer = self.kind == "question" and isinstance(answer, dict | list)
        protocol = None if self.kind == "decision" else read_whole(answer if holds_answer else reply)
        transcript = protocol.transcript if protocol else Transcript()
        transcript.keep_last_turn()
        # First, since a reply that is of no use was paid for too.
        usage = found.pop("usage", None)
        self.account(found, [] if usage is None else [usage], transcript, log)
        try:
            self.raise_reported_error(reply)
            self.raise_unless_whole(self.ending(reply, answer), reply)
            self.raise_unless_whole(None if self._finish_path else transcript.ending(), reply)
            if protocol and not (answer is None and (self.has_main_path or self.spec.steps)):
                self._take_answer(found, answer, transcript, reply, is_held=holds_answer)
        except TrialError as error:
            if found.get("steps"):
                error.output = (error.output or {}) | {"steps": found["steps"]}
            raise
        if found.keys() <= {"agent", "unreported"}:
            raise self._nothing_found(reply)
        if protocol and answer is None and self.main_field in found and "context" not in found:
            extra = {key: value for key, value in extra.items() if key not in protocol.keys}
        return self.completed(found, extra)

    def _take_answer(self, found: Json, at_path: Any, transcript: Transcript, reply: Any, *, is_held: bool) -> None:
        """Sets the main field from a reply in a known protocol. `is_held` says that this is what the path found."""
        if transcript.owes_end and at_path is None:
            raise RetryableError("the stream broke off after its first event", {"reply": to_text(reply)})
        if self.kind == "prompt":
            found.setdefault("reply", reply)
        elif at_path is None and found.keys() & {"context", "steps"} and not transcript.has_tools():
            with suppress(TrialError):
                found["answer"] = transcript.answer()
        elif at_path is None or is_held or transcript.was_said_on_the_way(at_path):
            found["answer"] = transcript.answer()

    def note(self, text: str) -> None:
        self._services.hosting.warn_once(f"{self._place}: {text}")

    def find(self, reply: Any, log: TrialLog) -> Json:
        """What the paths find in a reply or an event. A session's id goes to the log."""
        found = {}
        for field, path in self.paths.items():
            value = path.find_passages(reply) if field == "context" else path.find(reply)
            if value is not None:
                found[field] = value
        if self._session_path and log.session and (session_id := self._session_path.find(reply)) not in (None, ""):
            log.session.id = session_id
        return found

    def unread(self, reply: Any) -> Json:
        return {} if self.main_path.steps == () else self._unread.of(reply)

    def account(self, found: Json, usages: list[Any], transcript: Transcript, log: TrialLog) -> None:
        """Reads the steps into `found`, and logs the model calls: those of `usages`, or else of the steps."""
        if self.kind == "question":
            self._read_steps(found, transcript, log)
        models, model = self._services.models, found.pop("model", None)
        name = to_text(model) if model else None
        reported = [usage for usage in map(read_usage, usages) if usage]
        calls = [step for step in found.get("steps", ()) if step["kind"] == "model"]
        # A target that names its paths, and none for usage, does not count a lone completion's tokens.
        if not calls and (not self.has_main_path or "usage" in self.paths):
            calls = [step for step in map(model_step, transcript.messages) if step]
        if any("usage" in call for call in calls):
            for call in calls:
                usage = read_usage(call.get("usage"))
                cost = models.price(call["name"] if call["name"] != "model" else name, usage, log, self._pricing)
                if cost is not None:
                    call["usage"]["costUsd"] = cost
                if not reported:
                    log.add_spending(usage, cost)
        only_model = calls[0]["name"] if len({call["name"] for call in calls}) == 1 else None
        for usage in reported:
            log.add_spending(usage, models.price(name or only_model, usage, log, self._pricing))
        if name:
            models.account(name, None, log)

    def _read_steps(self, found: Json, transcript: Transcript, log: TrialLog) -> None:
        """Replaces what the paths `steps` and `agent` found with what it means, if anything."""
        listed, agent = found.pop("steps", None), found.pop("agent", None)
        if agent is None and listed is None and not transcript.messages:
            return
        if self.spec.steps and isinstance(listed, list):
            listed = [{"kind": "tool", "name": item} if isinstance(item, str) else item for item in listed]
        steps: list[Step] | None = None
        try:
            if protocol := read_whole(listed):
                transcript = protocol.transcript
                if log.session and log.session.turn > 1:
                    transcript.keep_last_turn()
                steps = read_steps(transcript.messages, self._document_id)
                if not self.has_main_path and "answer" not in found and (said := transcript.last_words()):
                    found["answer"] = said
            elif looks_like_steps(listed) or (self.spec.steps and listed is not None):
                steps = read_steps(listed if isinstance(listed, list) else [listed], self._document_id)
            else:
                steps = transcript.steps(self._document_id)
        except TrialError as error:
            found["unreported"] = {"steps": str(error)}
        if steps is not None:
            found["steps"] = steps
        if self.spec.agent and isinstance(agent, dict | int):
            agent = text_at(agent, "name", "id") if isinstance(agent, dict) else str(agent)
        if not (isinstance(agent, str) and agent):
            was_handed_over = any(step["kind"] == "handoff" for step in steps or ())
            agent = transcript.agent or (None if was_handed_over else transcript.last_author())
        if agent:
            found["agent"] = agent

    def raise_reported_error(self, reply: Any) -> None:
        error = self._error_path.find(reply) if self._error_path else self._usual_error(reply)
        if error is not None and holds_something(error):
            raise reported_error(error, reply)

    def _usual_error(self, reply: Any) -> Any:
        """At the top of the reply, or in a wrapper such as `data` around its answer."""
        steps = self.main_path.steps or ()
        error = find_error(reply)
        if error is None and len(steps) > 1 and steps[0] in _WRAPPER_KEYS and isinstance(reply, dict):
            return find_error(reply.get(steps[0]))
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

    def raise_unless_whole(self, ending: Ending | None, reply: Any) -> None:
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
        if self._document_id and (listed := "passages" if "passages" in output else "context") in output:
            output[listed] = read_passages(output[listed], self._document_id)
        for field in self._expected:
            if field not in output:
                why = f'nothing at the path "{self.paths[field].written}"'
                output.setdefault("unreported", {}).setdefault(field, why)
        if extra:
            keep_extra(output, extra)
        return output

    def _nothing_found(self, reply: Any) -> TrialError:
        said, field = to_text(reply), self.main_field
        if field in self._expected:
            why = f'the reply has nothing at the path "{self.paths[field].written}"'
        elif self.kind == "question" and isinstance(reply, list):
            why = 'the target returned a bare list (put it under "answer" or "context", or set documentId: "@" for ids)'
        else:
            why = f"the target returned no {field} (give text, or a mapping with {', '.join(FIELDS[self.kind])})"
        return TrialError(f"{why}: {excerpt(said)}", {"reply": said})
