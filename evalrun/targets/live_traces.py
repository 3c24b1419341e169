"""Gives each request a trace of its own, waits for its spans, and adds what they show to its output."""

import time
from importlib.util import find_spec

from evalrun.base.errors import TrialError, UsageError
from evalrun.base.jsonio import Json, encode
from evalrun.base.limits import MAX_REPLY_BYTES
from evalrun.base.text import plural
from evalrun.contracts.outputs import Step
from evalrun.contracts.target import TargetContext
from evalrun.replies.answers import add_steps
from evalrun.replies.reader import ReplyReader
from evalrun.runtime.log import TrialLog
from evalrun.traces.reading import Trace
from evalrun.traces.receiver import OpenTrace, Receiver

# A batch that arrives this long after a reply was made after it, and so holds all that was left.
_EXPORT_LAG_S = 0.5
# What a system did before it failed is worth having, but it may not be running at all.
_WAIT_AFTER_FAILURE_S = 1.0


class LiveTraces:
    def __init__(self, port: int, wait_ms: float, context: TargetContext, reader: ReplyReader) -> None:
        """Raises UsageError."""
        place, services = f"{context.place}.traces", context.services
        if not (find_spec("opentelemetry") and find_spec("opentelemetry.proto")):
            raise UsageError(f"{place}: needs the otel extra. Run: pip install opentelemetry-proto")
        try:
            self.receiver = services.resources.keep(f"spans on {port}", lambda: Receiver(port, services.warn_once))
        except OSError as error:
            raise UsageError(
                f"{place}.port: cannot listen on port {port} ({str(error.strerror).partition(' (')[0]}). "
                "Stop the collector or the run that has it, or choose another and point the exporter there."
            ) from None
        self.wait_s, self.reader = wait_ms / 1000, reader

    def begin(self, log: TrialLog) -> str:
        """Returns the request's `traceparent`."""
        if not isinstance(log.late_report, _TrialSpans):
            log.late_report = _TrialSpans(self, log)
        trace = self.receiver.begin()
        log.late_report.traces.append(trace)
        log.trace.append({"stage": "traces", "outcome": f"trace {trace.id}"})
        return trace.traceparent


class _TrialSpans:
    """The traces of one trial: one for each turn."""

    def __init__(self, source: LiveTraces, log: TrialLog) -> None:
        self.traces: list[OpenTrace] = []
        self._receiver, self._reader, self._wait_s = source.receiver, source.reader, source.wait_s
        self._log = log

    async def add_to(self, outputs: list[Json], *, has_failed: bool) -> None:
        replied_at = time.monotonic()
        deadline = replied_at + (min(self._wait_s, _WAIT_AFTER_FAILURE_S) if has_failed else self._wait_s)
        steps: list[Step] = []
        try:
            for number, (expected, output) in enumerate(zip(self.traces, outputs, strict=False), 1):
                try:
                    trace = await self._awaited(expected, output.get("answer"), replied_at, deadline)
                    steps += self._add(trace, output)
                except TrialError as error:
                    if not has_failed:
                        raise TrialError(f"turn {number}: {error}" if self._log.session else str(error)) from None
        finally:
            for expected in self.traces:
                self._receiver.end(expected)
        # A reply may tell of one agent's model calls, where the spans tell of all.
        self._reader.account_again(steps, self._log)

    async def _awaited(self, expected: OpenTrace, answer: str | None, replied_at: float, deadline: float) -> Trace:
        """Raises TrialError unless the trace is whole by the deadline."""
        trace, spans_read = _read(expected), len(expected.spans)
        while time.monotonic() < deadline and not (expected.is_too_large or expected.has_lost_spans):
            was_flushed = self._receiver.last_export_at > replied_at + _EXPORT_LAG_S
            if trace.is_whole and trace.is_instrumented and (was_flushed or _has_ended(trace, answer)):
                break
            await self._receiver.next_export(deadline)
            if len(expected.spans) > spans_read:
                trace, spans_read = _read(expected), len(expected.spans)
        if fault := self._fault(expected, trace):
            raise TrialError(fault)
        return trace

    def _fault(self, expected: OpenTrace, trace: Trace) -> str | None:
        receiver, waited = self._receiver, f"within {self._wait_s:g} s of the reply"
        came = plural(len(expected.spans), "span")
        refusal = f" An export was refused: {receiver.refusal}." if receiver.refusal else ""
        if expected.is_too_large:
            return "its spans are over the limit on size. Capture less of their content."
        if expected.has_lost_spans:
            return f"some of its spans may be lost, so its steps are not known.{refusal}"
        if not expected.spans and receiver.stray_spans:
            return (
                f"no span of this call came {waited}, though spans of other traces did. Have the system continue the "
                f'trace that "traceparent" names, or raise traces.wait.{refusal}'
            )
        if not expected.spans:
            return (
                f"no span came {waited}. Point the system's OTLP/HTTP exporter at {receiver.url}, "
                f"or raise traces.wait.{refusal}"
            )
        if not trace.is_whole:
            return (
                f"only a part of the trace came {waited}: {came}, and not all their parents. "
                f"Raise traces.wait, and see that the exporter drops and filters no span.{refusal}"
            )
        if not trace.is_instrumented:
            return (
                f"{came} came {waited}, and none is of a model, a tool or an agent. Instrument the framework with "
                f"OpenInference, OpenLLMetry or the GenAI conventions, in the call's own context.{refusal}"
            )
        return None

    def _add(self, trace: Trace, output: Json) -> list[Step]:
        steps = trace.steps(self._reader.document_id)
        if len(encode(steps)) > MAX_REPLY_BYTES:
            raise TrialError(f"its steps are over the limit of {MAX_REPLY_BYTES >> 20} MB. Capture less of them.")
        if agent := trace.agent:
            output.setdefault("agent", agent)
        add_steps(output, steps)
        return steps


def _read(expected: OpenTrace) -> Trace:
    return Trace(expected.spans.values(), expected.parent_id)


def _has_ended(trace: Trace, answer: str | None) -> bool:
    """A whole tree may be one of several: a router's before the agent's, or a failed try before the retry."""
    return not trace.error and (trace.has_request_span or (answer is not None and trace.answer == answer))
