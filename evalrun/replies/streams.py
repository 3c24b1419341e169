"""Joins the events of a streamed reply, be they a server's or a generator's."""

from itertools import pairwise
from typing import Any

from evalrun.base.errors import RetryableError, TrialError, listing
from evalrun.base.jsonio import Json, to_text
from evalrun.base.limits import MAX_REPLY_BYTES
from evalrun.base.text import excerpt
from evalrun.replies import protocols
from evalrun.replies.endings import Ending, reported_error
from evalrun.replies.messages import final_answer
from evalrun.replies.reader import ReplyReader
from evalrun.runtime.log import TrialLog

_EVENTS_QUOTED = 3
_FEWEST_TO_SHOW_GROWTH = 3


class StreamedReply:
    """`add` each event as it comes, then take `output`. Both raise TrialError."""

    def __init__(self, reader: ReplyReader, log: TrialLog) -> None:
        self._reader, self._log = reader, log
        self._keeps_last = bool(reader.spec.stream and reader.spec.stream.join == "last")
        self._pieces: list[str] = []
        self._size = 0
        self._first_holder: Any = None
        self._last_holder: Any = None
        """The events that held the first piece and the last."""
        self._found: Json = {}
        self._extra: Json = {}
        self._sources: list[Json] = []
        self._first_events: list[Any] = []
        self._step_start = 0
        self._ending: Ending | None = None
        self._awaits_end = reader.end_path is not None
        self._has_ended = False
        self._unnamed_texts = self._unnamed_objects = 0

    @property
    def has_begun(self) -> bool:
        """Whether a piece of the answer has come."""
        return bool(self._pieces)

    def add(self, event: Any, at_s: float | None = None) -> None:
        """Text is a piece of the answer. `at_s` is the trial's clock when the event came, if that was earlier."""
        if len(self._first_events) < _EVENTS_QUOTED:
            self._first_events.append(event)
        try:
            if isinstance(event, str):
                self._add_piece(event, event, at_s)
            else:
                self._add_object(event, at_s)
        except TrialError as error:
            raise self.failure(error) from None

    def add_frame(self, data: Any, name: str, at_s: float | None) -> None:
        """A server's event. Its name becomes the key `event`, and the key of data that is no object."""
        if isinstance(data, dict):
            self._unnamed_objects += not name
            self.add({"event": name} | data if name else data, at_s)
        elif isinstance(data, str) and not self._reader.has_main_path and name in protocols.TEXT_EVENTS:
            self._unnamed_texts += not name
            self.add(data, at_s)
        elif name or isinstance(data, str):
            self.add({"event": name, name or "message": data}, at_s)
        else:
            self.add(data, at_s)

    def end(self) -> None:
        """The stream has said `[DONE]`."""
        self._has_ended |= self._reader.end_path is None

    def _add_object(self, event: Any, at_s: float | None) -> None:
        reader = self._reader
        if protocols.is_source(event):
            self._sources.append(event)
            event = {"sources": self._sources}
        found = reader.find(event)
        piece = protocols.piece_of(event, found.pop(reader.main_field, None), reader)
        self._remember(found)
        if (error := protocols.error_in(event)) is not None:
            raise reported_error(error, event)
        reader.raise_reported_error(event)
        is_last = self._follow(event)
        if piece is None or is_last or self._keeps_last:
            self._extra |= protocols.without_framing(event, reader.leftovers(event))
        if piece is not None:
            self._add_piece(piece, event, at_s)

    def _follow(self, event: Any) -> bool:
        """Notes what the event says about the stream's course, and returns whether it is the closing one."""
        ending = self._reader.ending(event)
        # An agent's stream ends several steps, and one that was cut off spoils the whole.
        if ending and (self._ending is None or self._ending.finish == "stop"):
            self._ending = ending
        if protocols.is_named(event, "start-step"):
            self._step_start = len(self._pieces)
        elif protocols.is_named(event, "reset-step"):
            self._size -= sum(map(len, self._pieces[self._step_start :]))
            del self._pieces[self._step_start :]
        is_last = self._is_closing(event)
        self._has_ended |= is_last
        if self._reader.end_path is None:
            self._awaits_end |= protocols.promises_end(event)
            self._has_ended |= ending is not None and not protocols.is_named(event, "finish-step")
        return is_last

    def _is_closing(self, event: Any) -> bool:
        end_path = self._reader.end_path
        return bool(end_path.find(event)) if end_path else protocols.is_end(event)

    def _remember(self, found: Json) -> None:
        for field, value in found.items():
            before = self._found.get(field)
            if field == "usage" and isinstance(before, dict) and isinstance(value, dict):
                # Anthropic counts the prompt in its first event, and the answer in its last.
                self._found[field] = before | {key: count for key, count in value.items() if count}
            elif value is not False and (value or before is None):
                self._found[field] = value

    def _add_piece(self, piece: Any, event: Any, at_s: float | None) -> None:
        text = final_answer(piece) if self._reader.kind == "question" else to_text(piece)
        if not text:
            return
        if at_s is None:
            self._log.note_first_token()
        elif self._log.first_token_ms is None:
            self._log.first_token_ms = round(at_s * 1000, 3)
        if self._keeps_last:
            self._pieces.clear()
            self._size = 0
        if not self._pieces:
            self._first_holder = event
        self._last_holder = event
        self._pieces.append(text)
        self._size += len(text)
        if self._size > MAX_REPLY_BYTES:
            self._pieces[:] = [excerpt(self._pieces[0])]
            raise TrialError(f"the reply is over the limit of {MAX_REPLY_BYTES >> 20} MB")

    def failure(self, error: TrialError) -> TrialError:
        """The error to end the trial with: it keeps the answer so far, and forbids a retry once there is one."""
        self._reader.account(self._found, self._log)
        return TrialError(str(error), {"reply": "".join(self._pieces)}) if self._pieces else error

    def output(self) -> Json:
        """What `Target.respond` returns."""
        self._reader.account(self._found, self._log)
        text = self._joined()
        if self._ending and self._ending.finish != "stop":
            raise self.failure(self._ending.error(text))
        if self._ending and protocols.is_tool_call(self._ending):
            raise self.failure(TrialError("the stream ends with a tool call. Those are read only from a whole reply."))
        if self._awaits_end and not self._has_ended:
            why = f"the stream broke off before its closing event, after {len(text):,} characters of answer"
            raise self.failure(RetryableError(why))
        # Among many objects, a line of text such as "done" is no answer.
        is_stray_text = 0 < self._unnamed_texts < self._unnamed_objects and self._reader.main_path.written != "@"
        if not text and "context" in self._found and not self._reader.has_main_path:
            # A retriever's stream. A case that checks the answer gets its error from that check.
            output = self._reader.completed(self._found, self._extra)
            output.setdefault("unreported", {})["answer"] = str(self._no_piece())
            return output
        if not text or is_stray_text:
            raise self._no_piece()
        return self._reader.completed({self._reader.main_field: text} | self._found, self._extra)

    def _joined(self) -> str:
        """Many streams close with the whole answer once more, beside its sources. That counts once."""
        if len(self._pieces) < 2:
            return "".join(self._pieces)
        *earlier, last = self._pieces
        so_far = "".join(earlier)
        # Two like pieces may be the "20" and "20" of a year.
        if so_far.strip() == last.strip() and (len(earlier) > 1 or self._last_stands_apart()):
            return last
        if len(self._pieces) >= _FEWEST_TO_SHOW_GROWTH and _each_extends_the_last(self._pieces):
            self._reader.note(
                "each event of the stream repeats the answer so far, and all were joined. Set stream: {join: last}."
            )
        return so_far + last

    def _last_stands_apart(self) -> bool:
        return self._is_closing(self._last_holder) or protocols.is_another_kind(self._last_holder, self._first_holder)

    def _no_piece(self) -> TrialError:
        field, began = self._reader.main_field, to_text(self._first_events)
        # Their keys and not their text, so that all such trials have one cause.
        keys = sorted({key for event in self._first_events if isinstance(event, dict) for key in event})
        seen = f"Its events have the keys {listing(keys)}" if keys else f"The first events: {excerpt(began, 300)}"
        return TrialError(
            f'the stream has no piece of {field} at the path "{self._reader.main_path.written}". '
            f'Set "{field}" to its path in an event. {seen}',
            {"reply": began},
        )


def _each_extends_the_last(pieces: list[str]) -> bool:
    return pieces[0] != pieces[-1] and all(later.startswith(earlier) for earlier, later in pairwise(pieces))
