"""`{{placeholders}}` and `${VARIABLES}` in a request, filled in one pass so that no value is expanded again."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import quote

from evalrun.base.errors import TrialError, UsageError, nearest, unknown
from evalrun.base.jsonio import Json, digest, to_text
from evalrun.base.secrets import VARIABLE
from evalrun.contracts.requests import DecisionRequest, PromptRequest, QuestionRequest, Request, RequestKind
from evalrun.contracts.target import Readiness, TargetContext
from evalrun.records.cell_config import CellConfig
from evalrun.runtime.log import TrialLog

_OWN_VALUES: dict[RequestKind, tuple[str, ...]] = {
    "question": ("input", "story", "history", "messages", "vars", "sessionId"),
    "decision": ("input", "state", "questions", "point"),
    "prompt": ("input", "messages", "tools", "toolChoice"),
}
_COMMON_VALUES = ("caseId", "repeat", "cell", "label", "params")
_LONGEST_TRACED_STORY = 2000
_FIELD = re.compile(r"\{\{\s*([\w.-]+)\s*\}\}|" + VARIABLE.pattern)
_PLAIN_HEADER = "".join(chr(code) for code in range(0x20, 0x7F))

Render = Callable[[Json], Any]


class Placeholder(NamedTuple):
    name: str

    def value(self, values: Json) -> Any:
        found: Any = values
        for step in self.name.split("."):
            found = found.get(step) if isinstance(found, dict) else None
        return found

    def text(self, values: Json) -> str:
        value = self.value(values)
        return "" if value is None else to_text(value)


class Templates:
    """Compiles the templates of one request, and notes the placeholders that they use."""

    def __init__(self) -> None:
        self.names: set[str] = set()

    def keys_under(self, root: str) -> list[str]:
        """`topK`, where the root is `params` and a placeholder is `params.topK`."""
        return sorted({name.split(".")[1] for name in self.names if name.startswith(f"{root}.")})

    def _parts(self, template: str, variable: Callable[[str], str]) -> list[str | Placeholder]:
        parts: list[str | Placeholder] = []
        position = 0
        for field in _FIELD.finditer(template):
            parts += [template[position : field.start()], Placeholder(field[1]) if field[1] else variable(field[2])]
            position = field.end()
        self.names.update(part.name for part in parts if isinstance(part, Placeholder))
        return [part for part in (*parts, template[position:]) if part]

    def text(self, template: str, variable: Callable[[str], str], escape: Callable[[str], str] = str) -> Render:
        parts = self._parts(template, variable)
        if all(isinstance(part, str) for part in parts):
            fixed = "".join(map(str, parts))
            return lambda values: fixed

        def render(values: Json) -> str:
            return "".join(part if isinstance(part, str) else escape(part.text(values)) for part in parts)

        return render

    def json(self, template: Any, variable: Callable[[str], str]) -> Render:
        if isinstance(template, dict):
            members = [(key, self.json(item, variable)) for key, item in template.items()]
            return lambda values: {key: render(values) for key, render in members}
        if isinstance(template, list):
            items = [self.json(item, variable) for item in template]
            return lambda values: [render(values) for render in items]
        if not isinstance(template, str):
            return lambda values: template
        parts = self._parts(template, variable)
        if len(parts) == 1 and isinstance(parts[0], Placeholder):
            return parts[0].value
        return self.text(template, variable)


class RequestTemplates(Templates):
    """Those of a target that sends each request out of the process, with a body."""

    def __init__(self, context: TargetContext, body: Any, *, has_body: bool = True) -> None:
        """With no `body` written, the body holds all that the request does."""
        super().__init__()
        self._context = context
        self._is_default = body is None
        if body is None and has_body:
            names = (*_OWN_VALUES[context.request_kind], "cell", "caseId", "repeat")
            body = {name: "{{" + name + "}}" for name in names}
        variables, place = context.services.variables, f"{context.place}.body"
        variables.protect_within(body, place)
        self._render_body = None if body is None else self.json(body, lambda name: variables.get(name, place))
        self._traces_story = len(context.data.get("story") or "") <= _LONGEST_TRACED_STORY

    def readiness(self, cell: CellConfig, identity: Any = None) -> Readiness:
        """Raises UsageError for a placeholder that nothing would fill."""
        context = self._context
        known = [*_OWN_VALUES[context.request_kind], *_COMMON_VALUES, *context.cell_keys]
        roots = sorted({name.partition(".")[0] for name in self.names})
        for root in roots:
            if root not in known:
                raise UsageError(f"{context.place}: {unknown('placeholder', root, known)}")
        if not self._is_default and "story" in self.names and context.data.get("story") is None:
            raise UsageError(f"{context.place}: sends {{{{story}}}}, and this suite has none. Add story.nl to it.")
        if slip := _misspelt("params", self.keys_under("params"), cell["params"], "cell"):
            raise UsageError(f"{context.place}: {slip}")
        values = {**cell, "cell": cell}
        sent = digest({name: Placeholder(name).value(values) for name in self.names})
        return Readiness(identity, sent=sent, placeholders=roots)

    def values(self, request: Request) -> Json:
        """What the placeholders stand for. Raises TrialError."""
        values = {**request.cell, "cell": request.cell, "caseId": request.case_id, "repeat": request.repeat}
        values.update(input=request.input, story=request.story)
        if isinstance(request, QuestionRequest):
            values.update(history=request.history, messages=request.messages, vars=request.vars)
            values["sessionId"] = request.session_id
            if request.vars and (slip := _misspelt("vars", self.keys_under("vars"), request.vars, "case")):
                raise TrialError(f"the target {slip}")
        elif isinstance(request, DecisionRequest):
            values.update(state=request.state, questions=request.questions, point=request.point)
        elif isinstance(request, PromptRequest):
            values.update(messages=request.messages, tools=request.tools, toolChoice=request.tool_choice)
        return values

    def body(self, values: Json, log: TrialLog) -> Any:
        """The default body of a question has `history`, `messages`, `vars` and `sessionId` only where they matter."""
        if self._render_body is None:
            return None
        body = self._render_body(values)
        if self._is_default and self._context.request_kind == "question":
            if not log.session:
                del body["sessionId"]
                if not body["history"]:
                    del body["history"], body["messages"]
            if not body["vars"]:
                del body["vars"]
        return body

    def traced(self, body: Any, values: Json, log: TrialLog) -> Any:
        """The body as a trial's trace keeps it: a long story would be stored with every trial."""
        return body if self._traces_story else self.body(values | {"story": "{{story}}"}, log)


def _misspelt(root: str, sent: list[str], given: Json, giver: str) -> str | None:
    """An unset value is sent as null, so a slip of the pen would make all cells alike, or drop a case's filter."""
    unused = [key for key in given if key not in sent]
    for key in sent:
        if key not in given and (match := nearest(key, unused, cutoff=0.8)):
            return f'sends {{{{{root}.{key}}}}}, but the {giver} sets "{match}". Spell them alike.'
    return None


def for_url(text: str) -> str:
    # A value of ".." must stay a value, and not climb the path.
    return text.replace(".", "%2E") if text in (".", "..") else quote(text, safe="")


def for_header(text: str) -> str:
    """Line breaks and non-ASCII characters are percent-encoded, since a header cannot hold them."""
    return quote(text, safe=_PLAIN_HEADER)
