"""An HTTP reply as it comes in, be it one document, plain text or a stream."""

import codecs
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json
from evalrun.base.patterns import pattern
from evalrun.contracts.http import Response, charset_of
from evalrun.replies.frames import END, Frame, Framing, JsonLines, ServerSentEvents, decode_pieces, recognise
from evalrun.replies.reader import ReplyReader
from evalrun.replies.streams import StreamedReply, is_list_of_events
from evalrun.runtime.log import TrialLog

_LOOKS_LIKE_JSON = pattern(r'[\s\ufeff]*+(\{|\[\s*+["\[{])')
_ONE_DOCUMENT = pattern(r"application/json\s*(?:;|$)")
_JSON_LINES = pattern(r"ndjson|jsonl|json-?seq|stream\+json|json-?lines")
# A body that shows no framing in this many lines is looked at once more, at its end.
_MOST_LOOKS = 30


class _Arrival(NamedTuple):
    text: str
    at_s: float


class IncomingReply:
    """Listens to each attempt of one request. After `finish`, `output` is what `Target.respond` returns."""

    def __init__(self, reader: ReplyReader, log: TrialLog) -> None:
        self._reader, self._log = reader, log
        self._body: _Body | None = None
        self.output: Json = {}

    def begin(self, headers: Mapping[str, str]) -> "_Body | None":
        is_one_document = "content-length" in headers and _ONE_DOCUMENT.match(headers.get("content-type", ""))
        self._body = None if is_one_document else _Body(headers, self._reader, self._log)
        return self._body

    def finish(self, response: Response) -> None:
        body = self._body
        if body is None and not _is_json(response):
            # A proxy may have gathered a stream, and labelled it as one document.
            body = _Body(response.headers, self._reader, self._log)
            body.feed(response.body)
        if body and (streamed := body.output()) is not None:
            self.output = streamed
            return
        document = response.json() if self._reader.has_main_path else _text_or_json(response)
        if is_list_of_events(document, self._reader):
            stream = StreamedReply(self._reader, self._log)
            for event in decode_pieces(response.text):
                stream.add(event)
            # They came all at once.
            self._log.first_token_ms = None
            self.output = stream.output()
            return
        self.output = self._reader.read(document, self._log)
        if body and isinstance(document, str):
            body.note_first_text()


class _Body:
    """Holds the text back until it shows a framing, and then reads it as a stream."""

    def __init__(self, headers: Mapping[str, str], reader: ReplyReader, log: TrialLog) -> None:
        self._label = headers.get("content-type", "").lower()
        self._has_length = "content-length" in headers
        self._decode = codecs.getincrementaldecoder(charset_of(headers))("replace").decode
        self._log = log
        self._stream = StreamedReply(reader, log)
        self._held: list[_Arrival] = []
        self._looks = 0
        self._framing: Framing | None = None
        self._is_complete = False

    def feed(self, chunk: bytes) -> bool:
        text = self._text(chunk)
        if self._framing:
            self._take(self._framing.feed(text))
        elif text:
            self._held.append(_Arrival(text, self._log.busy_seconds()))
            if self._looks < _MOST_LOOKS and ("\n" in text or "\r" in text):
                self._looks += 1
                self._look(is_whole=False)
        return self._is_complete

    def _text(self, chunk: bytes) -> str:
        try:
            return self._decode(chunk, not chunk)
        except UnicodeError as error:
            raise TrialError(f"the reply is not in the charset that it names ({error})") from None

    def _look(self, *, is_whole: bool) -> None:
        text = "".join(arrival.text for arrival in self._held)
        self._framing = recognise(text, is_whole=is_whole) or self._labelled(text.lstrip(), is_whole)
        if self._framing:
            for arrival in self._held:
                self._take(self._framing.feed(arrival.text), arrival.at_s)
            self._held.clear()

    def _labelled(self, text: str, is_whole: bool) -> Framing | None:
        if _JSON_LINES.search(self._label) and (is_whole or text.startswith(("{", '"'))):
            return JsonLines()
        # What starts like JSON is JSON Lines or one document, which is how errors come under this label.
        is_events = not text.startswith("{") if is_whole else text.startswith((":", "event:", "data:"))
        return ServerSentEvents() if is_events and self._label.startswith("text/event-stream") else None

    def _take(self, frames: Iterable[Frame], at_s: float | None = None) -> None:
        if self._is_complete:
            return
        try:
            for frame in frames:
                if frame is END:
                    self._is_complete = True
                    self._stream.end()
                    return
                self._stream.add_frame(frame, at_s)
        except TrialError as error:
            raise self._stream.failure(error) from None

    def broke_off(self, error: TrialError) -> TrialError:
        text = "".join(arrival.text for arrival in self._held)
        if text.startswith("{"):
            # One line of JSON cannot show that more were to come, but it may hold the first piece.
            with suppress(TrialError):
                self._take(JsonLines().feed(text), self._held[0].at_s)
        elif text.strip() and self._label.startswith("text/plain") and not self._has_length:
            return TrialError(str(error), {"reply": text})
        return self._stream.failure(error)

    def output(self) -> Json | None:
        """None when the body was no stream."""
        self.feed(b"")
        if not self._framing:
            self._look(is_whole=True)
        if not self._framing:
            return None
        self._take(self._framing.close())
        return self._stream.output()

    def note_first_text(self) -> None:
        """Plain text that came bit by bit was streamed too."""
        if len(self._held) > 1 and not self._has_length:
            self._log.first_token_ms = round(self._held[0].at_s * 1000, 3)


def _is_json(response: Response) -> bool:
    try:
        response.json()
    except TrialError:
        return False
    return True


def _text_or_json(response: Response) -> Any:
    """Servers send JSON as text/plain too, and a JSON object must never pass for a plain answer."""
    if response.body[:1] == b"{" or not response.headers.get("content-type", "").lower().startswith("text/plain"):
        return response.json()
    text = response.text
    try:
        document = response.json()
    except TrialError:
        if not text or _LOOKS_LIKE_JSON.match(text):
            raise
        return text
    return document if isinstance(document, dict | list) else text
