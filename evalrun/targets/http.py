"""Any HTTP service, described by a request template and paths into its reply."""

from typing import Any, Literal
from urllib.parse import urlencode, urlsplit

from evalrun.base.errors import UsageError
from evalrun.base.jsonio import Json, encode, to_text
from evalrun.base.schema import Free
from evalrun.contracts.requests import Request
from evalrun.contracts.target import Readiness, TargetContext
from evalrun.records.cell_config import CellConfig
from evalrun.replies.incoming import IncomingReply
from evalrun.runtime.log import TrialLog
from evalrun.targets.served import ServedSpec, ServedTarget
from evalrun.targets.templates import Render, RequestTemplates, for_header, for_url
from evalrun.targets.traced import TracedSpec, TracedTarget
from evalrun.transport.urls import expanded_headers, shown_url


class HttpSpec(TracedSpec, ServedSpec):
    method: Literal["GET", "POST", "PUT", "PATCH"] = "POST"
    body: Free = None

    uses_our_names = False


class HttpTarget(TracedTarget, ServedTarget):
    """Any HTTP service that answers in JSON, in text or as a stream."""

    name = "http"
    spec_model = HttpSpec

    def __init__(self, spec: HttpSpec, context: TargetContext) -> None:
        super().__init__(spec, context)
        self._templates = RequestTemplates(context, spec.body, has_body=spec.method != "GET")
        self._compile_url_and_headers(spec, context)
        self.calls_from_any_process = spec.traces is None
        self.server_environment = spec.exporter_environment(context.services.dotenv)

    def _compile_url_and_headers(self, spec: HttpSpec, context: TargetContext) -> None:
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

    def check(self, cell: CellConfig) -> Readiness:
        return self._templates.readiness(cell)

    async def respond(self, request: Request, log: TrialLog) -> Json:
        values = self._templates.values(request)
        url = self._render_url(values)
        headers = {name: render(values) for name, render in self._headers.items()}
        if traceparent := self.begin_trace(log):
            headers["traceparent"] = traceparent
        body = self._templates.body(values, log)
        content = None if body is None else _encoded(body, headers.setdefault("content-type", "application/json"))
        traced = self._templates.traced(body, values, log)
        log.trace.append({"stage": "http", "method": self.spec.method, "url": shown_url(url), "request": traced})
        reply = IncomingReply(self._reader, log)
        await self.endpoint_for(request.cell).send(
            self.spec.method,
            url,
            headers,
            content,
            log,
            listen=reply.begin,
            check=reply.finish,
            retries=self.spec.retries,
            may_repeat=self.may_repeat(log),
        )
        return reply.output


def _encoded(body: Any, content_type: str) -> bytes:
    if "x-www-form-urlencoded" in content_type and isinstance(body, dict):
        return urlencode({key: to_text(value) for key, value in body.items() if value is not None}).encode()
    return body.encode() if isinstance(body, str) and "json" not in content_type else encode(body)
