"""Cuts the text of a stream into events: server-sent events, JSON Lines, or the AI SDK's older data stream."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from evalrun.base.errors import RetryableError, TrialError
from evalrun.base.jsonio import decode
from evalrun.base.patterns import pattern
from evalrun.base.text import excerpt

_LINE_BREAK = pattern(r"\r\n?|\n")
_FIELD_LINES = r"(?:(?:event|id|retry)?:[^\r\n]*+[\r\n]++)"
# Prose may start with "data:" too, so JSON or the end of an event has to follow.
_SERVER_SENT = pattern(rf"""{_FIELD_LINES}*+data:(?: ?[{{"\[]|[^\r\n]*+(?>\r\n?|\n)(?:[\r\n]|data:))""")
_SERVER_SENT_WITHOUT_DATA = pattern(rf"(?=event:|:[ \w]){_FIELD_LINES}++\Z")
_DATA_STREAM = pattern(r'[0-9a-k]:(?:[\[{]|".*"(?:[\r\n]|\Z))|0:"')
_OBJECT_THEN_MORE = pattern(r"(\{[^\r\n]*+)[\r\n]\s*+\S")
# Python's repr of a dict too: a common slip, whose frames must not pass for text.
_MEANT_AS_JSON = pattern(r"""\[?\s*+\{\s*+["'][^"']*+["']\s*+:""")
_END_MARK = pattern(r"\s*\[(?:DONE|END|EOS)\]\s*")
_ESCAPED_SURROGATE = pattern(r"\\u[dD][89a-fA-F]")
_ERROR_MARK = pattern(r"\s*\[ERROR\]")
_DATA_STREAM_TYPES = {
    "0": ("text-delta", "delta"),
    "2": ("data", "data"),
    "3": ("error", "error"),
    "8": ("annotations", "annotations"),
    "9": ("tool-call", "tool"),
    "a": ("tool-result", "tool"),
    "b": ("tool-call-start", "tool"),
    "c": ("tool-call-delta", "tool"),
    "d": ("finish", None),
    "e": ("finish-step", None),
    "f": ("start-step", None),
    "g": ("reasoning-delta", "delta"),
    "h": ("source", None),
}


@dataclass(frozen=True, slots=True)
class Frame:
    data: Any
    """A JSON value, or text."""
    name: str = ""
    """A server-sent event's own name."""
    as_sent: str | None = None
    """The text of a server-sent event that reads as JSON, which it may not be among events of plain text."""


END = Frame("[DONE]")


class Framing(ABC):
    """Takes a stream's text, cut anywhere. Its methods raise TrialError for a frame that cannot be read."""

    def __init__(self) -> None:
        self._unfinished: list[str] = []
        self._after_return = False

    def feed(self, text: str) -> Iterator[Frame]:
        if not text:
            return
        start = 1 if self._after_return and text[0] == "\n" else 0
        self._after_return = text[-1] == "\r"
        *lines, rest = _LINE_BREAK.split(text[start:])
        if lines:
            lines[0] = "".join([*self._unfinished, lines[0]])
            self._unfinished.clear()
        self._unfinished.append(rest)
        for line in lines:
            if frame := self._take(line):
                yield frame

    def close(self) -> Iterator[Frame]:
        """Servers often leave out the last line break. That is forgiven when the last frame is plainly whole."""
        line = "".join(self._unfinished)
        try:
            frame = self._take_last(line)
        except TrialError:
            raise RetryableError(f"the stream broke off inside an event: {excerpt(line)}") from None
        if frame:
            yield frame

    @abstractmethod
    def _take(self, line: str) -> Frame | None: ...

    def _take_last(self, line: str) -> Frame | None:
        return self._take(line)


class JsonLines(Framing):
    def _take(self, line: str) -> Frame | None:
        line = line.strip("\x1e \t")
        if not line:
            return None
        return END if _END_MARK.fullmatch(line) else Frame(_parsed(line))


class DataStream(Framing):
    """Lines such as `0:"text"`, as the events that the AI SDK's current protocol has for them."""

    def _take(self, line: str) -> Frame | None:
        if not line.strip():
            return None
        code, _, written = line.partition(":")
        value = _parsed(written)
        kind, key = _DATA_STREAM_TYPES.get(code, ("reasoning-other", "data"))
        if key is None and isinstance(value, dict):
            return Frame(value | {"type": kind})
        return Frame({"type": kind, key or "data": value})


class ServerSentEvents(Framing):
    def __init__(self) -> None:
        super().__init__()
        self._name = ""
        self._data: list[str] = []

    def _take(self, line: str) -> Frame | None:
        if not line:
            return self._dispatch()
        field, _, value = line.partition(":")
        if field == "data":
            self._data.append(value.removeprefix(" "))
        elif field == "event":
            self._name = value.strip()
        elif field not in ("", "id", "retry"):
            # The standard skips it, but it is nearly always the rest of a piece that held a line break.
            raise TrialError(f'the stream has a line that is no part of an event (no "data:"): {excerpt(line)}')
        return None

    def _take_last(self, line: str) -> Frame | None:
        if line:
            self._take(line)
        if line and self._data and not _END_MARK.fullmatch(data := "\n".join(self._data)):
            is_closed = data.rstrip().endswith(("}", "]", '"'))
            _parsed(data if is_closed else "")
        return self._dispatch()

    def _dispatch(self) -> Frame | None:
        name, lines = self._name, self._data
        self._name, self._data = "", []
        if not lines and not name:
            return None
        data = "\n".join(lines)
        if _END_MARK.fullmatch(data):
            return END
        if _ERROR_MARK.match(data):
            return Frame(data, "error")
        value = _json_or_text(data)
        return Frame(value, "" if name == "message" else name, None if value is data else data)


def _json_or_text(data: str) -> Any:
    start = data.lstrip()
    if _MEANT_AS_JSON.match(start):
        return _parsed(data)
    # "[1]" is a citation, and "42" is text.
    if start.startswith(("{", '"', '["', "[{", "[]", "[[")):
        with suppress(ValueError):
            return decode_pieces(data)
    return data


def _parsed(text: str) -> Any:
    try:
        return decode_pieces(text)
    except ValueError:
        raise TrialError(f"an event of the stream is not readable JSON: {excerpt(text)}") from None


def decode_pieces(text: str) -> Any:
    """Keeps half a character, whose other half is in the next event. Raises ValueError."""
    value = decode(text)
    return json.loads(text) if _ESCAPED_SURROGATE.search(text) else value


def recognise(beginning: str, *, is_whole: bool) -> Framing | None:
    """The framing that a body's beginning shows, whatever its label. None for any other body, or too little of it."""
    text = beginning.lstrip().removeprefix("\x1e")
    if _SERVER_SENT.match(text) or (is_whole and _SERVER_SENT_WITHOUT_DATA.match(text)):
        return ServerSentEvents()
    if _DATA_STREAM.match(text):
        return DataStream()
    if first_line := _OBJECT_THEN_MORE.match(text):
        with suppress(ValueError):
            decode(first_line[1])
            return JsonLines()
    return None
