"""Any HTTP service, described by a request template and paths into its reply."""

from collections.abc import Callable
from typing import Any, Literal
from urllib.parse import urlencode, urlsplit

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.visitor import TreeInterpreter

from evalrun.core.errors import TrialError, UsageError, nearest, unknown
from evalrun.core.http import Response
from evalrun.core.jsonio import Json, encode, to_text
from evalrun.core.log import TrialLog
from evalrun.core.model_specs import PricingSpec
from evalrun.core.requests import CellConfig, DecisionRequest, PromptRequest, Request, RequestKind
from evalrun.core.schema import Free, Name
from evalrun.core.secrets import SOUNDS_SECRET
from evalrun.core.target import Readiness, TargetContext
from evalrun.core.text import excerpt
from evalrun.targets.reported import FIELDS, take_reply
from evalrun.targets.served import ServedSpec, ServedTarget
from evalrun.targets.templates import Render, Templates, for_header, for_url
from evalrun.transport.urls import protect_header, shown_url

_OWN_VALUES: dict[RequestKind, tuple[str, ...]] = {
    "question": ("input", "story"),
    "decision": ("input", "state", "questions", "point"),
    "prompt": ("input", "messages", "tools", "toolChoice"),
}
_COMMON_VALUES = ("caseId", "repeat", "cell", "label", "params")
_LONGEST_TRACED_STORY = 2000
_search: Callable[[Any, Any], Any] = TreeInterpreter().visit


class HttpSpec(ServedSpec):
    method: Literal["GET", "POST", "PUT", "PATCH"] = "POST"
    body: Free = None
    answer: Name | None = None
    context: Name | None = None
    intents: Name | None = None
    answers: Name | None = None
    reply: Name | None = None
    usage: Name | None = None
    model: Name | None = None
    pricing: PricingSpec | None = None


class HttpTarget(ServedTarget):
    """Any HTTP service that answers in JSON or text."""

    name = "http"
    spec_model = HttpSpec

    def __init__(self, spec: HttpSpec, context: TargetContext) -> None:
        super().__init__(spec, context)
        self._templates = Templates()
        self._compile_request(spec, context)
        self._pricing = spec.pricing.to_pricing() if spec.pricing else None
        self._main_field = FIELDS[context.request_kind][0]
        written = {field: getattr(spec, field) for field in (*FIELDS[context.request_kind], "usage", "model")}
        written[self._main_field] = written[self._main_field] or self._main_field
        self._paths = {field: (path, self._compile_path(field, path)) for field, path in written.items() if path}

    def _compile_request(self, spec: HttpSpec, context: TargetContext) -> None:
        get, place, templates = context.services.variables.get, context.place, self._templates
        if "{{" in urlsplit(self.url).netloc:
            raise UsageError(f"{place}.url: a suite must not choose the host. Define a target for each host.")
        address, mark, query = spec.url.partition("?")
        render_address = templates.text(address, lambda name: get(name, place, secret=False), for_url)
        render_query = templates.text(mark + query, lambda name: for_url(get(name, place)), for_url)
        self._render_url: Render = lambda values: render_address(values) + render_query(values)

        self._headers = {}
        for name, value in spec.headers.items():
            at = f"{place}.headers.{name}"
            expanded = context.services.variables.expand(value, at, secret=True)
            protect_header(name, expanded, at)
            self._headers[name.lower()] = templates.text(value, lambda name: get(name, place), for_header)
            if "{{" not in value:
                self.ready_headers[name.lower()] = expanded

        # With no `body`, a POST carries all that the request holds.
        body = spec.body
        if body is None and spec.method != "GET":
            body = {
                name: f"{{{{{name}}}}}" for name in (*_OWN_VALUES[context.request_kind], "cell", "caseId", "repeat")
            }
        _protect_body(body, context)
        self._render_body = None if body is None else templates.json(body, lambda name: get(name, f"{place}.body"))
        self._traces_story = len(context.data.get("story") or "") <= _LONGEST_TRACED_STORY
        if spec.body is not None and "story" in templates.names and context.data.get("story") is None:
            raise UsageError(f"{place}: sends {{{{story}}}}, and this suite has none. Add story.nl to it.")

    def _compile_path(self, field: str, path: str) -> Any:
        try:
            return jmespath.compile(path).parsed
        except JMESPathError:
            place = f"{self.context.place}.{field}"
            raise UsageError(f'{place}: "{path}" is not JMESPath. Write it like data.items[].text.') from None

    def check(self, cell: CellConfig) -> Readiness:
        known = [*_OWN_VALUES[self.context.request_kind], *_COMMON_VALUES, *self.context.cell_keys]
        for name in sorted(self._templates.names):
            if (root := name.partition(".")[0]) not in known:
                raise UsageError(f"{self.context.place}: {unknown('placeholder', root, known)}")
            # An unset value is sent as null, so a slip of the pen would make all cells alike.
            if name.startswith("params.") and (key := name.split(".")[1]) not in cell["params"]:
                unused = [other for other in cell["params"] if f"params.{other}" not in self._templates.names]
                if match := nearest(key, unused, cutoff=0.8):
                    raise UsageError(
                        f'{self.context.place}: sends {{{{{name}}}}}, but the cell sets "{match}". Spell them alike.'
                    )
        return Readiness(self.url.partition("?")[0])

    async def respond(self, request: Request, log: TrialLog) -> Json:
        values = _values(request)
        url = self._render_url(values)
        headers = {name: render(values) for name, render in self._headers.items()}
        body = self._render_body(values) if self._render_body else None
        content = None
        if body is not None:
            content = _encoded(body, headers.setdefault("content-type", "application/json"))
            if not self._traces_story and self._render_body:
                body = self._render_body(values | {"story": "{{story}}"})
        log.trace.append({"stage": "http", "method": self.spec.method, "url": shown_url(url), "request": body})
        response = await self.endpoint.send(self.spec.method, url, headers, content, log)
        return self._read(response, request.kind, log)

    def _read(self, response: Response, kind: RequestKind, log: TrialLog) -> Json:
        is_text = response.body[:1] not in b"{[" and response.headers.get("content-type", "").startswith("text/plain")
        wants_whole = getattr(self.spec, self._main_field) in (None, "@")
        document = response.text if is_text and wants_whole else response.json()
        if isinstance(document, str) and wants_whole:
            return {self._main_field: document}
        found, unreported = {}, {}
        for field, (path, parsed) in self._paths.items():
            found[field] = _value_at(parsed, document)
            if found[field] is None:
                unreported[field] = f'nothing at the path "{path}"'
        cut_off = _cut_off(document) if kind != "prompt" else None
        if cut_off or found[self._main_field] is None:
            said = to_text(document)
            why = cut_off or f"the reply has {unreported[self._main_field]}"
            raise TrialError(f"{why}: {excerpt(said)}", {"reply": said})
        reply = take_reply(found, kind, self.context.services, log, self._pricing)
        if unreported := {field: why for field, why in unreported.items() if field in FIELDS[kind]}:
            reply["unreported"] = unreported
        return reply


def _values(request: Request) -> Json:
    values = {**request.cell, "cell": request.cell, "caseId": request.case_id, "repeat": request.repeat}
    values.update(input=request.input, story=request.story)
    if isinstance(request, DecisionRequest):
        values.update(state=request.state, questions=request.questions, point=request.point)
    elif isinstance(request, PromptRequest):
        values.update(messages=request.messages, tools=request.tools, toolChoice=request.tool_choice)
    return values


def _protect_body(body: Any, context: TargetContext) -> None:
    """A variable under a key such as "api_key" is a secret, whatever the variable is called."""
    for key, value in body.items() if isinstance(body, dict) else ():
        if isinstance(value, str) and SOUNDS_SECRET.search(key):
            context.services.variables.expand(value, f"{context.place}.body", secret=True)
        _protect_body(value, context)


def _encoded(body: Any, content_type: str) -> bytes:
    if "x-www-form-urlencoded" in content_type and isinstance(body, dict):
        return urlencode({key: to_text(value) for key, value in body.items() if value is not None}).encode()
    return body.encode() if isinstance(body, str) and "json" not in content_type else encode(body)


def _value_at(parsed: Any, document: Any) -> Any:
    try:
        value = _search(parsed, document)
        # `items[].txt` over items that have no `txt` gives [], which must not pass for "nothing retrieved".
        misses_all = value == [] and parsed["type"] == "projection" and _search(parsed["children"][0], document)
    except JMESPathError:
        return None
    return None if misses_all else value


def _cut_off(document: Any) -> str | None:
    """When the service is a chat endpoint, half an answer is not an answer."""
    choices = document.get("choices") if isinstance(document, dict) else None
    if isinstance(choices, list) and choices and isinstance(choices[0], dict):
        finish = choices[0].get("finish_reason")
        if finish in ("length", "content_filter"):
            return f'the reply was cut off (finish_reason "{finish}")'
    return None
