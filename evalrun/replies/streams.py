"""Joins the events of a streamed reply, be they a server's or a generator's."""

from typing import Any

from evalrun.base.errors import RetryableError, TrialError
from evalrun.base.jsonio import Json, encode, to_text
from evalrun.base.limits import MAX_REPLY_BYTES
from evalrun.base.text import excerpt
from evalrun.replies import protocols
from evalrun.replies.endings import Ending, reported_error
from evalrun.replies.messages import final_answer, speaker
from evalrun.replies.reader import ReplyReader
from evalrun.runtime.log import TrialLog

_EVENTS_QUOTED = 3


class StreamedReply:
    """`add` each event as it comes, then take `output`. Both raise TrialError."""

    def __init__(self, reader: ReplyReader, log: TrialLog) -> None:
        self._reader, self._log = reader, log
        self._keeps_last = bool(reader.spec.stream and reader.spec.stream.join == "last")
        self._pieces: list[str] = []
        self._found: Json = {}
        self._extra: Json = {}
        self._first_events: list[Any] = []
        self._size = 0
        self._ending: Ending | None = None
        self._awaits_end = reader.end_path is not None
        self.ended = False
        """Whether the stream has said that it is complete."""

    @property
    def has_begun(self) -> bool:
        """Whether a piece of the answer has come."""
        return bool(self._pieces)

    def add(self, event: Any, at_s: float | None = None) -> None:
        """Text is a piece of the answer. `at_s` is the trial's clock when the event came, if that was earlier."""
        if len(self._first_events) < _EVENTS_QUOTED:
            self._first_events.append(event)
        if isinstance(event, str):
            self._add_piece(event, at_s)
            return
        try:
            self._add_object(event, at_s)
        except TrialError as error:
            raise self.failure(error) from None

    def _add_object(self, event: Any, at_s: float | None) -> None:
        reader = self._reader
        found = reader.find(event)
        piece = found.pop(reader.main_field, None)
        self._remember(found)
        if (error := protocols.error_in(event)) is not None:
            raise reported_error(error, event)
        reader.raise_reported_error(event)
        self._ending = _worse(self._ending, reader.ending(event))
        if reader.end_path:
            self.ended |= bool(reader.end_path.find(event))
        else:
            self._awaits_end |= protocols.promises_end(event)
            self.ended |= self._ending is not None or protocols.is_end(event)

        if piece is None and not reader.has_main_path:
            piece = protocols.usual_piece(event)
        elif piece is None:
            piece = protocols.ai_sdk_piece(event)
        if piece is None or piece is False:
            self._extra |= protocols.without_framing(reader.leftovers(event))
        elif not protocols.is_aside_event(event):
            self._add_piece(piece, at_s)
            if self.ended or self._keeps_last:
                self._extra |= protocols.without_framing(reader.leftovers(event))

    def _remember(self, found: Json) -> None:
        for field, value in found.items():
            before = self._found.get(field)
            if field == "usage" and isinstance(before, dict) and isinstance(value, dict):
                # Anthropic counts the prompt in its first event, and the answer in its last.
                self._found[field] = before | {key: count for key, count in value.items() if count}
            elif value is not False and (value or before is None):
                self._found[field] = value

    def _add_piece(self, piece: Any, at_s: float | None) -> None:
        if not isinstance(piece, str) and self._reader.kind != "question":
            piece = to_text(piece)
        elif not isinstance(piece, str):
            last = piece[-1] if isinstance(piece, list) and piece else piece
            if speaker(last) not in (None, "assistant") or (isinstance(last, dict) and last.get("tool_calls")):
                return
            piece = final_answer(piece)
        if not piece:
            return
        if not self._pieces:
            self._note_first_token(at_s)
        if self._keeps_last:
            self._pieces.clear()
            self._size = 0
        self._pieces.append(piece)
        self._size += len(piece)
        if self._size > MAX_REPLY_BYTES:
            raise TrialError(f"the reply is over the limit of {MAX_REPLY_BYTES >> 20} MB")

    def _note_first_token(self, at_s: float | None) -> None:
        if at_s is None:
            self._log.note_first_token()
        else:
            self._log.first_token_ms = round(at_s * 1000, 3)

    def failure(self, error: TrialError) -> TrialError:
        """The error to end the trial with: it keeps the answer so far, and forbids a retry once there is one."""
        self._settle()
        if not self._pieces:
            return error
        return TrialError(str(error), {"reply": "".join(self._pieces)})

    def _settle(self) -> None:
        self._reader.account(self._found, self._log)
        self._found.pop("usage", None)
        self._found.pop("model", None)

    def output(self) -> Json:
        """What `Target.respond` returns."""
        self._settle()
        text = "".join(self._pieces)
        if self._ending and self._ending.finish != "stop":
            raise self.failure(self._ending.error(text))
        if self._awaits_end and not self.ended:
            why = f"the stream broke off before its last event, after {len(text):,} characters of the answer"
            raise self.failure(RetryableError(why))
        if not text:
            path = self._reader.paths[self._reader.main_field].written
            began = encode(self._first_events).decode()
            raise TrialError(
                f'the stream has no piece of {self._reader.main_field} at the path "{path}". '
                f'Set "{self._reader.main_field}" to the path in each event. It began: {excerpt(began, 300)}',
                {"reply": began},
            )
        return self._reader.output({self._reader.main_field: text} | self._found, self._extra)


def _worse(before: Ending | None, now: Ending | None) -> Ending | None:
    """An agent's stream ends several steps, and one that was cut off spoils the whole."""
    return before if before and before.finish != "stop" else now or before
