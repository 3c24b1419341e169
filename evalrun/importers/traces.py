"""A case for each trace in a file of OTLP JSON, with what the system did as its recorded output."""

import gzip
import io
import re
import tempfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import IO, NamedTuple

import msgspec

from evalrun.base.errors import StorageError, TrialError, UsageError
from evalrun.base.jsonio import Json
from evalrun.base.limits import MAX_EXPORT_BYTES
from evalrun.base.text import plural
from evalrun.importers.new_suite import NewSuite
from evalrun.importers.source import Source
from evalrun.loading.decoding import read_text, unicode_encoding
from evalrun.traces.otlp import DamagedExport, Span, spans_in_json
from evalrun.traces.reading import CAPTURE_CONTENT, Trace

_START_BYTES = 1 << 16
_GZIP_MARK, _UTF8_MARK = b"\x1f\x8b", b"\xef\xbb\xbf"
_IS_OTLP = re.compile(
    r'\W*"resource(Spans|Logs|Metrics)"|[^\w{]*\{.*(?<!\\)"(scope|instrumentationLibrary)Spans"', re.S
)
_EXPORT_START = re.compile(rb'\s*\{\s*"resource(Spans|Logs|Metrics)"')
_OBJECT_START = re.compile(rb"\s*\{")
# Each case holds its own copy, so a long session would otherwise grow with the square of its length.
_MOST_EARLIER_TURNS = 20
_PARTIAL = "the file holds only a part of this trace. Export the spans that are missing, or remove the case."
_NEXT = 'No case can pass or fail yet. Add "expected" to the cases in questions.jsonl, and then drop --no-gate.'


class TraceSuite(NewSuite):
    """Its cases expect nothing until the user says what they should."""


class _Turn(NamedTuple):
    start_ns: int
    trace_id: str
    place: str
    session: str | None
    question: str
    output: Json


def read_traces(source: Source) -> NewSuite | None:
    if not _is_otlp(source):
        return None
    suite = TraceSuite("OpenTelemetry traces", {"metrics": ["steps", "toolErrorRate"]}, notes=[_NEXT])
    turns = []
    for trace_id, line, trace in _traces(source):
        place = f"{source.name}: line {line}"
        if not trace.is_instrumented:
            suite.lose("a trace with no span of a model, a tool or an agent", place)
        elif question := trace.question:
            turns.append(_Turn(trace.start_ns, trace_id, place, trace.session, question, _output(trace)))
        else:
            suite.lose(f"a trace that does not record what was asked ({CAPTURE_CONTENT})", place)
    _add_cases(suite, sorted(turns, key=lambda turn: turn.start_ns))
    if errors := sum("error" in output for output in suite.outputs.values()):
        suite.notes.append(
            f"A trace that ended in an error or is not whole is an error trial ({plural(errors, 'case')})."
        )
    return suite


def _output(trace: Trace) -> Json:
    output: Json = {"answer": trace.answer, "agent": trace.agent, "latencyMs": trace.latency_ms, "error": trace.error}
    try:
        output["steps"] = trace.steps()
    except TrialError as error:
        output["error"] = trace.error or str(error)
    if not trace.is_whole:
        output["error"] = _PARTIAL
    return {key: value for key, value in output.items() if value is not None}


def _add_cases(suite: NewSuite, turns: list[_Turn]) -> None:
    said: dict[str, list[Json]] = defaultdict(list)
    for turn in turns:
        case: Json = {"id": turn.trace_id, "input": turn.question}
        if turn.session:
            earlier = said[turn.session]
            case |= {"history": earlier[-2 * _MOST_EARLIER_TURNS :], "metadata": {"session": turn.session}}
            if len(earlier) > 2 * _MOST_EARLIER_TURNS:
                suite.lose(f"a history's turns before the last {_MOST_EARLIER_TURNS}", turn.place)
            earlier.append({"role": "user", "content": turn.question})
            if "answer" in turn.output:
                earlier.append({"role": "assistant", "content": turn.output["answer"]})
        suite.add_case(case, turn.place, turn.output)


def _is_otlp(source: Source) -> bool:
    # What cannot be opened is left to the next reader, which says why.
    with suppress(OSError, EOFError, zlib.error):
        if source.path.is_file():
            with _opened(source) as file:
                start = file.read(_START_BYTES)
            return bool(_IS_OTLP.match(start.decode(unicode_encoding(start), "replace")))
    return False


def _opened(source: Source) -> io.BufferedIOBase:
    with source.path.open("rb") as file:
        is_packed = file.read(len(_GZIP_MARK)) == _GZIP_MARK
    return gzip.open(source.path) if is_packed else source.path.open("rb")


def _traces(source: Source) -> Iterator[tuple[str, int, Trace]]:
    """Each with its id and its first line. Spans come in any order, so they wait on disk until all have been read."""
    pack, unpack = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Span).decode
    first_lines: dict[str, int] = {}
    extents: dict[str, list[tuple[int, int]]] = defaultdict(list)

    def span_at(spool: IO[bytes], extent: tuple[int, int]) -> Span:
        spool.seek(extent[0])
        return unpack(spool.read(extent[1]))

    try:
        with tempfile.TemporaryFile() as spool:
            for line, span in _spans(source):
                first_lines.setdefault(span.trace_id, line)
                extents[span.trace_id].append((spool.tell(), spool.write(pack(span))))
            for trace_id, line in first_lines.items():
                yield trace_id, line, Trace(map(partial(span_at, spool), extents.pop(trace_id)))
    except OSError as error:
        raise StorageError(f"the spans cannot be kept in {tempfile.gettempdir()} ({error.strerror}).") from None


def _spans(source: Source) -> Iterator[tuple[int, Span]]:
    for line, export in _exports(source):
        try:
            for span in spans_in_json(export):
                yield line, span
        except DamagedExport as error:
            place = f"{source.name}: line {line + error.line - 1}"
            raise UsageError(f"{place}: {error}. Export the traces again, or remove what is damaged.") from None


def _exports(source: Source) -> Iterator[tuple[int, bytearray]]:
    """Each JSON document with its first line, whether it takes one line or many."""
    export, first_line, was_closed = bytearray(), 1, False
    for number, line in _lines(source):
        # No document has "{" right after "}". The other sign keeps a line that was cut off from spoiling the next.
        starts = _OBJECT_START.match(line) if was_closed else _EXPORT_START.match(line) and _OBJECT_START.match(export)
        if starts:
            yield first_line, export
            export = bytearray()
        if not line.isspace():
            was_closed = line[-80:].rstrip().endswith(b"}")
            first_line = first_line if export else number
        if export or not line.isspace():
            export += line
        if len(export) > MAX_EXPORT_BYTES:
            raise UsageError(
                f"{source.name}: line {first_line}: one export is over the limit of {MAX_EXPORT_BYTES >> 20} MB. "
                "Write smaller ones, a line for each."
            )
    yield first_line, export


def _lines(source: Source) -> Iterator[tuple[int, bytes]]:
    number = 0
    try:
        with _opened(source) as file:
            is_utf8 = unicode_encoding(file.read(_START_BYTES)).startswith("utf-8")
            file.seek(0)
            lines = file if is_utf8 else io.BytesIO(read_text(source.path, source.warn).encode())
            while line := lines.readline(MAX_EXPORT_BYTES + 1):
                number += 1
                yield number, line.removeprefix(_UTF8_MARK)
    except (OSError, EOFError, zlib.error) as error:
        raise UsageError(f"{source.name}: line {number + 1}: cannot be read ({error}). Export it again.") from None
