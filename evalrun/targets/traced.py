"""What the targets that take `traces` share. Without that key, nothing of OpenTelemetry is loaded."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, nullcontext
from typing import TYPE_CHECKING

from pydantic import Field

from evalrun.base.schema import Duration, Model
from evalrun.contracts.target import Target, TargetContext
from evalrun.replies.reader import ReplyReader, ReplySpec
from evalrun.runtime.log import TrialLog

if TYPE_CHECKING:
    from evalrun.targets.live_traces import LiveTraces


class TracesSpec(Model):
    port: int = Field(default=4318, ge=1, le=65535)
    wait: Duration = 10_000
    """For a trial's spans, after its reply. OpenTelemetry's SDKs send a batch every 5 seconds."""


class TracedSpec(ReplySpec):
    traces: TracesSpec | None = None

    def exporter_environment(self, dotenv: Mapping[str, str]) -> dict[str, str]:
        """`dotenv`, and what points a process that evalrun starts at the receiver, unless the user has chosen."""
        if self.traces is None:
            return dict(dotenv)
        defaults = {"OTEL_BSP_SCHEDULE_DELAY": "200"}
        if "OTEL_EXPORTER_OTLP_ENDPOINT" not in {**dotenv, **os.environ}:
            defaults["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"] = f"http://127.0.0.1:{self.traces.port}/v1/traces"
            defaults["OTEL_EXPORTER_OTLP_PROTOCOL"] = "http/protobuf"
        return {**defaults, **dotenv}


class TracedTarget(Target):
    def __init__(self, spec: TracedSpec, context: TargetContext) -> None:
        super().__init__(spec, context)
        self._reader = ReplyReader(spec, context)
        self._traces: LiveTraces | None = None
        # Only a question has steps.
        if spec.traces and context.request_kind == "question":
            from evalrun.targets import live_traces

            self._traces = live_traces.LiveTraces(spec.traces.port, spec.traces.wait, context, self._reader)
            self.receives_traces = True

    @asynccontextmanager
    async def hosted(self) -> AsyncIterator[None]:
        async with self._traces.receiver.listening() if self._traces else nullcontext(), super().hosted():
            yield

    def begin_trace(self, log: TrialLog) -> str | None:
        """The `traceparent` for the next request, if the target has traces."""
        return self._traces.begin(log) if self._traces else None
