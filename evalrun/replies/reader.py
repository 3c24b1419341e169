"""Reads a target's reply: its fields, how it ended, what it cost, and whatever else it holds."""

from typing import Any

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json, to_text
from evalrun.base.text import excerpt
from evalrun.contracts.requests import RequestKind
from evalrun.contracts.target import TargetContext
from evalrun.records.cost import read_usage
from evalrun.replies import shapes
from evalrun.replies.endings import Ending, find_ending, find_error, holds_something, reported_error
from evalrun.replies.extra import Leftovers, keep_extra
from evalrun.replies.messages import unwrapped
from evalrun.replies.objects import UNREADABLE
from evalrun.replies.passages import read_passages
from evalrun.replies.paths import ReplyPath
from evalrun.replies.specs import ReplySpec
from evalrun.runtime.log import TrialLog

FIELDS: dict[RequestKind, tuple[str, ...]] = {
    "question": ("answer", "context", "intents"),
    "decision": ("answers",),
    "prompt": ("reply",),
}
"""What each kind of request asks for. The first is the main field."""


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
        self._leftovers = Leftovers([("error",), *(path.steps for path in self.paths.values() if path.steps)])

    def read(self, reply: Any, log: TrialLog) -> Json:
        """What `Target.respond` returns, from a whole reply of plain data. Raises TrialError."""
        if isinstance(reply, str) and not self.has_main_path:
            return {self.main_field: reply}
        if not self.has_main_path:
            reply = shapes.under_our_names(reply, self.spec, self.kind)
        found = self.find(reply)
        # First, since a reply that is of no use was paid for too.
        self.account(found, log)
        self.raise_reported_error(reply)
        self.raise_unless_whole(self.ending(reply, found.get(self.main_field)), reply)
        if not found:
            raise self._nothing_found(reply)
        return self.completed(found, self.leftovers(reply))

    def note(self, text: str) -> None:
        self._services.hosting.warn_once(f"{self._place}: {text}")

    def find(self, reply: Any) -> Json:
        found = {}
        for field, path in self.paths.items():
            value = path.find_passages(reply) if field == "context" else path.find(reply)
            if value is not None:
                found[field] = value
        return found

    def leftovers(self, reply: Any) -> Json:
        return {} if self.main_path.steps == () else self._leftovers.of(reply)

    def account(self, found: Json, log: TrialLog) -> None:
        """Takes `model` and `usage` out of what was found, and logs them."""
        model, usage = found.pop("model", None), found.pop("usage", None)
        if model or usage:
            self._services.models.account(to_text(model) if model else None, read_usage(usage), log, self._pricing)

    def raise_reported_error(self, reply: Any) -> None:
        error = self._error_path.find(reply) if self._error_path else find_error(reply)
        if error is not None and holds_something(error):
            raise reported_error(error, reply)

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
        if missed := [field for field in self._expected if field not in output]:
            output["unreported"] = {field: f'nothing at the path "{self.paths[field].written}"' for field in missed}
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
