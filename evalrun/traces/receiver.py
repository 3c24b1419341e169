"""Takes OTLP over HTTP on loopback, and keeps the spans of the traces that a run has begun."""

import asyncio
import base64
import logging
import secrets
import socket
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from aiohttp import web
from aiohttp.http import HttpProcessingError

from evalrun.base.limits import MAX_REPLY_BYTES
from evalrun.traces.otlp import DamagedExport, Span, spans_in_json, spans_in_protobuf

_HOST = "127.0.0.1"
_PATH = "/v1/traces"
_JSON, _PROTOBUF = "application/json", "application/x-protobuf"
_MOST_BYTES_A_TRACE = 4 * MAX_REPLY_BYTES
_TOO_LARGE = f"it is over the limit of {MAX_REPLY_BYTES >> 20} MB. Lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE"

# The server would print a traceback for each client that does not speak HTTP/1, such as a gRPC exporter.
_SILENT = logging.Logger("evalrun.traces", logging.CRITICAL + 1)


class OpenTrace:
    """One request's trace, for as long as its spans are awaited."""

    def __init__(self) -> None:
        self.id, self.parent_id = secrets.token_hex(16), secrets.token_hex(8)
        self.spans: dict[str, Span] = {}
        self.bytes = 0
        self.has_lost_spans = False
        """Whether an export that may have held some was refused."""

    @property
    def traceparent(self) -> str:
        """As W3C Trace Context writes it. The last field asks that the trace be sampled."""
        return f"00-{self.id}-{self.parent_id}-01"

    @property
    def is_too_large(self) -> bool:
        return self.bytes > _MOST_BYTES_A_TRACE

    def is_named_in(self, export: bytearray) -> bool:
        raw = bytes.fromhex(self.id)
        return any(spelling in export for spelling in (raw, self.id.encode(), base64.b64encode(raw)))


class Receiver:
    def __init__(self, port: int, warn: Callable[[str], None]) -> None:
        """Raises OSError if the port is taken. It is held only while `listening`."""
        socket.create_server((_HOST, port)).close()
        self.url = f"http://{_HOST}:{port}{_PATH}"
        self.last_export_at = 0.0
        """By the monotonic clock."""
        self.stray_spans = 0
        """Those of traces that the run did not begin, or no longer waits for."""
        self.refusal: str | None = None
        """Why an export was last refused."""
        self._port, self._warn = port, warn
        self._traces: dict[str, OpenTrace] = {}
        self._exported = asyncio.Event()
        self._is_listening = False

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        """Targets may share a port. The first to enter is the last to leave, and serves them all."""
        if self._is_listening:
            yield
            return
        application = web.Application()
        application.router.add_post("/{path:.*}", self._handle)
        runner = web.AppRunner(application, access_log=None, logger=_SILENT, shutdown_timeout=0.1)
        await runner.setup()
        try:
            await web.SockSite(runner, socket.create_server((_HOST, self._port))).start()
            self._is_listening = True
            yield
        finally:
            self._is_listening = False
            await runner.cleanup()

    def begin(self) -> OpenTrace:
        trace = OpenTrace()
        self._traces[trace.id] = trace
        return trace

    def end(self, trace: OpenTrace) -> None:
        self._traces.pop(trace.id, None)

    async def next_export(self, deadline: float) -> None:
        """Returns when one has come, or at the deadline."""
        with suppress(TimeoutError):
            async with asyncio.timeout(deadline - time.monotonic()):
                await self._exported.wait()

    def close(self) -> None:
        self._traces.clear()

    async def _handle(self, request: web.Request) -> web.Response:
        is_json = request.content_type == _JSON
        accepted = web.Response(body=b"{}" if is_json else b"", content_type=_JSON if is_json else _PROTOBUF)
        # One endpoint is often set for all signals.
        if request.path in ("/v1/metrics", "/v1/logs"):
            return accepted
        if request.path != _PATH:
            return self._refuse(404, f"it was not sent to {self.url}")
        if request.content_type not in (_JSON, _PROTOBUF):
            return self._refuse(415, f"its content type is neither {_PROTOBUF} nor {_JSON}")
        export = bytearray()
        try:
            async for chunk in request.content.iter_any():
                export += chunk
                if len(export) > MAX_REPLY_BYTES:
                    return self._refuse(413, _TOO_LARGE, export)
            spans = list(spans_in_json(export) if is_json else spans_in_protobuf(bytes(export)))
        except (web.RequestPayloadError, HttpProcessingError):
            return self._refuse(400, "its body is damaged, or too large when unpacked", export)
        except DamagedExport as error:
            return self._refuse(400, f"its body {error}", export)
        self._keep(spans, len(export))
        return accepted

    def _keep(self, spans: list[Span], size: int) -> None:
        for span in spans:
            if trace := self._traces.get(span.trace_id):
                trace.bytes += size // len(spans)
                if not trace.is_too_large:
                    trace.spans[span.id] = span
            else:
                self.stray_spans += 1
        self.last_export_at = time.monotonic()
        self._exported.set()
        self._exported = asyncio.Event()

    def _refuse(self, status: int, why: str, export: bytearray | None = None) -> web.Response:
        """`export` is as much of it as was read. If that is the system's, the rest may be of any open trace."""
        if export and any(trace.is_named_in(export) for trace in self._traces.values()):
            for trace in self._traces.values():
                trace.has_lost_spans = True
        if self.refusal is None:
            self._warn(f"an export of spans was refused, so steps may be missing: {why}.")
        self.refusal = why
        refusal = web.Response(status=status, text=why)
        refusal.force_close()  # Part of the body may be unread.
        return refusal
