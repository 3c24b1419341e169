"""Any HTTP service, described by a request template and paths into its reply."""

from typing import Any, Literal
from urllib.parse import urlencode, urlsplit

from evalrun.base.errors import TrialError, UsageError, nearest, unknown
from evalrun.base.jsonio import Json, digest, encode, to_text
from evalrun.base.schema import Free
from evalrun.contracts.requests import DecisionRequest, PromptRequest, QuestionRequest, Request, RequestKind
from evalrun.contracts.target import Readiness, TargetContext
from evalrun.records.cell_config import CellConfig
from evalrun.replies.incoming import IncomingReply
from evalrun.replies.reader import ReplyReader
from evalrun.replies.specs import ReplySpec
from evalrun.runtime.log import TrialLog
from evalrun.targets.served import ServedSpec, ServedTarget
from evalrun.targets.templates import Placeholder, Render, Templates, for_header, for_url
from evalrun.transport.urls import expanded_headers, shown_url

_OWN_VALUES: dict[RequestKind, tuple[str, ...]] = {
    "question": ("input", "story", "history", "messages", "vars"),
    "decision": ("input", "state", "questions", "point"),
    "prompt": ("input", "messages", "tools", "toolChoice"),
}
_COMMON_VALUES = ("caseId", "repeat", "cell", "label", "params")
_LONGEST_TRACED_STORY = 2000


class HttpSpec(ReplySpec, ServedSpec):
    method: Literal["GET", "POST", "PUT", "PATCH"] = "POST"
    body: Free = None

    uses_our_names = False


class HttpTarget(ServedTarget):
    """Any HTTP service that answers in JSON, in text or as a stream."""

    name = "http"
    spec_model = HttpSpec

    def __init__(self, spec: HttpSpec, context: TargetContext) -> None:
        super().__init__(spec, context)
        self._templates = Templates()
        self._compile_request(spec, context)
        self._reader = ReplyReader(spec, context)
        self._sent_vars = self._templates.keys_under("vars")

    def _compile_request(self, spec: HttpSpec, context: TargetContext) -> None:
        get, place, templates = context.services.variables.get, context.place, self._templates
        if "{{" in urlsplit(self.url).netloc:
            raise UsageError(f"{place}.url: a suite must not choose the host. Define a target for each host.")
        address, mark, query = spec.url.partition("?")
        render_address = templates.text(address, lambda name: get(name, place, secret=False), for_url)
        render_query = templates.text(mark + query, lambda name: for_url(get(name, place)), for_url)
        self._render_url: Render = lambda values: render_address(values) + render_query(values)

        expanded = expanded_headers(spec.headers, context.services.variables, f"{place}.headers")
        self.ready_headers = {name: value for name, value in expanded.items() if "{{" not in value}
        self._headers = {
            name.lower(): templates.text(value, lambda name: get(name, place), for_header)
            for name, value in spec.headers.items()
        }

        # With no `body`, a POST carries all that the request holds.
        body = spec.body
        if body is None and spec.method != "GET":
            names = (*_OWN_VALUES[context.request_kind], "cell", "caseId", "repeat")
            body = {name: "{{" + name + "}}" for name in names}
        context.services.variables.protect_within(body, f"{place}.body")
        self._render_body = None if body is None else templates.json(body, lambda name: get(name, f"{place}.body"))
        self._traces_story = len(context.data.get("story") or "") <= _LONGEST_TRACED_STORY
        if spec.body is not None and "story" in templates.names and context.data.get("story") is None:
            raise UsageError(f"{place}: sends {{{{story}}}}, and this suite has none. Add story.nl to it.")

    def check(self, cell: CellConfig) -> Readiness:
        known = [*_OWN_VALUES[self.context.request_kind], *_COMMON_VALUES, *self.context.cell_keys]
        for name in sorted(self._templates.names):
            if (root := name.partition(".")[0]) not in known:
                raise UsageError(f"{self.context.place}: {unknown('placeholder', root, known)}")
        if slip := _misspelt("params", self._templates.keys_under("params"), cell["params"], "cell"):
            raise UsageError(f"{self.context.place}: {slip}")
        values = {**cell, "cell": cell}
        return Readiness(sent=digest({name: Placeholder(name).value(values) for name in self._templates.names}))

    async def respond(self, request: Request, log: TrialLog) -> Json:
        values = _values(request)
        if self._sent_vars and (slip := _misspelt("vars", self._sent_vars, values["vars"], "case")):
            raise TrialError(f"the target {slip}")
        url = self._render_url(values)
        headers = {name: render(values) for name, render in self._headers.items()}
        body = self._render_body(values) if self._render_body else None
        content = None
        if body is not None:
            body = self._without_unused(body, request)
            content = _encoded(body, headers.setdefault("content-type", "application/json"))
            if not self._traces_story and self._render_body:
                body = self._without_unused(self._render_body(values | {"story": "{{story}}"}), request)
        log.trace.append({"stage": "http", "method": self.spec.method, "url": shown_url(url), "request": body})
        reply = IncomingReply(self._reader, log)
        await self.endpoint.send(self.spec.method, url, headers, content, log, listen=reply.begin, check=reply.finish)
        return reply.output

    def _without_unused(self, body: Any, request: Request) -> Any:
        """The default body has `history`, `messages` and `vars` only for a case that has them."""
        if self.spec.body is None and isinstance(request, QuestionRequest):
            if not request.history:
                del body["history"], body["messages"]
            if not request.vars:
                del body["vars"]
        return body


def _misspelt(root: str, sent: list[str], given: Json, giver: str) -> str | None:
    """An unset value is sent as null, so a slip of the pen would make all cells alike, or drop a case's filter."""
    unused = [key for key in given if key not in sent]
    for key in sent:
        if key not in given and (match := nearest(key, unused, cutoff=0.8)):
            return f'sends {{{{{root}.{key}}}}}, but the {giver} sets "{match}". Spell them alike.'
    return None


def _values(request: Request) -> Json:
    values = {**request.cell, "cell": request.cell, "caseId": request.case_id, "repeat": request.repeat}
    values.update(input=request.input, story=request.story)
    if isinstance(request, QuestionRequest):
        values.update(history=request.history, messages=request.messages, vars=request.vars)
    elif isinstance(request, DecisionRequest):
        values.update(state=request.state, questions=request.questions, point=request.point)
    elif isinstance(request, PromptRequest):
        values.update(messages=request.messages, tools=request.tools, toolChoice=request.tool_choice)
    return values


def _encoded(body: Any, content_type: str) -> bytes:
    if "x-www-form-urlencoded" in content_type and isinstance(body, dict):
        return urlencode({key: to_text(value) for key, value in body.items() if value is not None}).encode()
    return body.encode() if isinstance(body, str) and "json" not in content_type else encode(body)
