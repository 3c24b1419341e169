"""Spans as OTLP writes them, in JSON or in protobuf."""

import base64
import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from evalrun.base.jsonio import Json, Record, decode, encode
from evalrun.base.limits import MAX_REPLY_BYTES
from evalrun.base.text import excerpt

_STATUS_ERROR = (2, "STATUS_CODE_ERROR")
# Two bits of a span's flags: that it is known where its parent ran, and that this was in another process.
_PARENT_KNOWN, _PARENT_REMOTE = 0x100, 0x200
_HOLDS_NO_SPANS = re.compile(rb'\s*\{\s*(\}|"resource(Spans|Logs|Metrics)")')


class Span(Record):
    trace_id: str
    id: str
    parent_id: str | None
    name: str
    start_ns: int
    end_ns: int
    attributes: Json
    events: list[tuple[str, Json]]
    error: str | None
    has_local_parent: bool


class DamagedExport(ValueError):
    def __init__(self, why: str, line: int = 1) -> None:
        super().__init__(why)
        self.line = line
        """Within the export, from 1."""


class _Value(Record):
    string_value: str | None = None
    int_value: int | None = None
    double_value: float | None = None
    bool_value: bool | None = None
    array_value: "_Array | None" = None
    kvlist_value: "_Pairs | None" = None


class _Array(Record):
    values: list[_Value] | None = None


class _Pair(Record):
    key: str = ""
    value: _Value | None = None


class _Pairs(Record):
    values: list[_Pair] | None = None


class _Event(Record):
    name: str = ""
    attributes: list[_Pair] | None = None


class _Status(Record):
    code: int | str | None = None
    message: str | None = None


class _JsonSpan(Record):
    trace_id: str
    span_id: str
    parent_span_id: str | None = None
    name: str | None = None
    start_time_unix_nano: int | None = None
    end_time_unix_nano: int | None = None
    attributes: list[_Pair] | None = None
    events: list[_Event] | None = None
    status: _Status | None = None
    flags: int | None = None


class _Scope(Record):
    spans: list[msgspec.Raw] | None = None
    """Each is decoded by itself, so that a large export is in memory only once."""


class _Resource(Record):
    scope_spans: list[_Scope] | None = None
    instrumentation_library_spans: list[_Scope] | None = None
    """Their name before OTLP 1.0."""


class _Export(Record):
    resource_spans: list[_Resource] | None = None
    batches: list[_Resource] | None = None
    """Their name in Grafana Tempo."""


_decode_exports = msgspec.json.Decoder(_Export | list[_Export]).decode
# Not strict, since OTLP writes 64-bit numbers as text.
_decode_span = msgspec.json.Decoder(_JsonSpan, strict=False).decode


def spans_in_json(export: bytes | bytearray) -> Iterator[Span]:
    """Of one export request, or a list of them. Raises DamagedExport."""
    for written in _written_spans(export):
        try:
            yield _from_json(written)
        except (ValueError, RecursionError) as error:
            line = export.count(b"\n", 0, max(export.find(written), 0)) + 1
            raise DamagedExport(f"a span cannot be read ({excerpt(str(error))})", line) from None


def _written_spans(export: bytes | bytearray) -> Iterator[msgspec.Raw]:
    try:
        decoded = _decode_exports(export)
    except msgspec.ValidationError as error:
        raise DamagedExport(f"is no OTLP export ({error})") from None
    except (ValueError, RecursionError) as error:
        if len(export) > MAX_REPLY_BYTES:  # Mending takes many times its size in memory.
            byte = re.search(r"byte (\d+)", str(error))
            line = export.count(b"\n", 0, int(byte[1]) if byte else -1) + 1
            raise DamagedExport(f"is not valid JSON ({error})", line) from None
        yield from _written_spans(_mended(export))
        return
    if decoded == _Export() and not _HOLDS_NO_SPANS.match(export):
        raise DamagedExport('is no OTLP export (it has no "resourceSpans")')
    for request in decoded if isinstance(decoded, list) else [decoded]:
        for resource in request.resource_spans or request.batches or ():
            for scope in resource.scope_spans or resource.instrumentation_library_spans or ():
                yield from scope.spans or ()


def _mended(export: bytes | bytearray) -> bytes:
    """A text that was cut to a length may end in half a character. For real damage, this finds the line."""
    try:
        return encode(decode(bytes(export).rstrip()))
    except json.JSONDecodeError as error:
        raise DamagedExport(f"is not valid JSON ({error.msg.removesuffix(' at')})", error.lineno) from None
    except UnicodeDecodeError as error:
        raise DamagedExport("is not UTF-8", export.count(b"\n", 0, error.start) + 1) from None
    except ValueError as error:
        raise DamagedExport(f"cannot be read ({error})") from None


def _from_json(written: msgspec.Raw) -> Span:
    span = _decode_span(written)
    status = span.status or _Status()
    return Span(
        trace_id=_hex_id(span.trace_id, 16),
        id=_hex_id(span.span_id, 8),
        parent_id=_unless_zero(_hex_id(span.parent_span_id, 8)) if span.parent_span_id else None,
        name=span.name or "",
        start_ns=_time(span.start_time_unix_nano or 0),
        end_ns=_time(span.end_time_unix_nano or 0),
        attributes=_json_attributes(span.attributes),
        events=[(event.name, _json_attributes(event.attributes)) for event in span.events or ()],
        error=(status.message or "") if status.code in _STATUS_ERROR else None,
        has_local_parent=_has_local_parent(span.flags or 0),
    )


def _hex_id(written: str, size: int) -> str:
    """OTLP asks for hex, and protobuf's own JSON writer gives base64."""
    try:
        raw = bytes.fromhex(written) if len(written) == 2 * size else base64.urlsafe_b64decode(written + "==")
    except ValueError:
        raw = b""
    if len(raw) != size:
        raise ValueError(f'the id "{excerpt(written, 40)}" is not {size} bytes in hex or base64')
    return raw.hex()


def _unless_zero(span_id: str) -> str | None:
    return span_id if span_id.strip("0") else None


def _time(nanoseconds: int) -> int:
    if not 0 <= nanoseconds < 2**64:
        raise ValueError(f"{nanoseconds} is no time")
    return nanoseconds


def _has_local_parent(flags: int) -> bool:
    return flags & (_PARENT_KNOWN | _PARENT_REMOTE) == _PARENT_KNOWN


def _json_attributes(pairs: list[_Pair] | None) -> Json:
    return {pair.key: _json_value(pair.value) for pair in pairs or () if pair.value}


def _json_value(value: _Value) -> Any:
    if value.string_value is not None:
        return value.string_value
    if value.int_value is not None:
        return value.int_value if abs(value.int_value) < 2**63 else str(value.int_value)
    if value.array_value:
        return [_json_value(item) for item in value.array_value.values or ()]
    if value.kvlist_value:
        return _json_attributes(value.kvlist_value.values)
    return value.bool_value if value.double_value is None else value.double_value


def spans_in_protobuf(export: bytes) -> Iterator[Span]:
    """Needs the extra `otel`. Raises DamagedExport."""
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    try:
        request = ExportTraceServiceRequest.FromString(export)
    except DecodeError:
        raise DamagedExport("is no OTLP export in protobuf") from None
    for resource in request.resource_spans:
        for scope in resource.scope_spans:
            yield from map(_from_protobuf, scope.spans)


def _from_protobuf(span: Any) -> Span:
    return Span(
        trace_id=span.trace_id.hex(),
        id=span.span_id.hex(),
        parent_id=_unless_zero(span.parent_span_id.hex()),
        name=span.name,
        start_ns=span.start_time_unix_nano,
        end_ns=span.end_time_unix_nano,
        attributes=_protobuf_attributes(span.attributes),
        events=[(event.name, _protobuf_attributes(event.attributes)) for event in span.events],
        error=span.status.message if span.status.code in _STATUS_ERROR else None,
        has_local_parent=_has_local_parent(span.flags),
    )


def _protobuf_attributes(pairs: Any) -> Json:
    return {pair.key: _protobuf_value(pair.value) for pair in pairs}


def _protobuf_value(value: Any) -> Any:
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [_protobuf_value(item) for item in value.array_value.values]
    if kind == "kvlist_value":
        return _protobuf_attributes(value.kvlist_value.values)
    return None if kind in (None, "bytes_value") else getattr(value, kind)
