"""Joins the events of a streamed reply, be they a server's or a generator's."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from evalrun.base.errors import RetryableError, TrialError, listing
from evalrun.base.jsonio import Json, map_text, plain, to_text, well_formed
from evalrun.base.text import excerpt
from evalrun.contracts.outputs import StepKind
from evalrun.replies.answers import final_answer
from evalrun.replies.endings import Ending, holds_something, reported_error
from evalrun.replies.frames import END, Frame, Framing, recognise
from evalrun.replies.messages import is_aside, is_thought, objects_at, speaker, text_of
from evalrun.replies.protocols import AiSdk, Protocol, chat_reply_of, protocol_of_event
from evalrun.replies.reader import ReplyReader, with_steps
from evalrun.replies.steps import stated_kind
from evalrun.replies.transcript import Transcript
from evalrun.replies.usage import add_report
from evalrun.runtime.log import TrialLog

_EVENTS_QUOTED = 3
_FEWEST_TO_SHOW_GROWTH = 3

# What the names of events mean in any stream, in a known protocol or not.
_NAME_KEYS = ("event", "type")
_TEXT_NAMES = {"", "token", "delta", "chunk", "data", "text", "content", "answer"}
_ERROR_NAME = re.compile(r".*(?:error|exception)|abort|(?:(?:.*run|response|stream|workflow|.*chat)[._-]?)?failed")
_CLOSING_NAMES = {"message_stop", "response.completed", "finish", "run_finished", "message_end", "end", "done"}
_SOURCE_TYPES = ("source", "source-url", "source-document")
_FRAMING = {*_NAME_KEYS, "done", "done_reason", "finishReason", "finish_reason", "index", "isContinued", "id", "delta"}

Yielded = Sequence[tuple[float, Any]]
"""Each value, after the trial's clock when it came."""


@dataclass(slots=True)
class _Piece:
    text: str
    event: Any
    as_sent: str | None = None
    """For data such as `"Hi"` or `{}`, which reads as JSON, but would be text in a stream of plain text."""


class _Pieces:
    """The pieces of the answer that are bare text, or that the target's own path finds."""

    def __init__(self, *, keeps_last: bool) -> None:
        self.keeps_last = keeps_last
        self.has_any = False
        """Whether a piece has come, be it an empty one."""
        self.plain_frames = 0
        self.quoted_frames = 0
        """How many of a server's events were text as it is, and how many a JSON string."""
        self._pieces: list[_Piece] = []
        self._held_json: str | None = None
        """An event that is text or not, as the next piece will show."""
        self._is_after_result = False
        self._spoken_at: int | None = None
        """Where among the pieces a protocol's own text began."""
        self._first_spoken: Any = None
        self._last_spoken: Any = None
        """The events that held the first and the last of that text."""

    def add(self, piece: _Piece) -> None:
        self._held_json = None
        self.has_any |= bool(piece.text) or piece.as_sent in (None, '""')
        if piece.text and (self._is_after_result or self.keeps_last):
            self.drop()
        if piece.text or piece.as_sent:
            self._pieces.append(piece)

    def hold_json(self, as_sent: str) -> None:
        """Among events of plain text, JSON is text too where it stands as a word does: with a gap on either side."""
        before = self._pieces[-1].text[-1:] if self._pieces else ""
        self._held_json = as_sent if before.isspace() or (before and as_sent[0].isspace()) else None

    def note_plain_frame(self, text: str) -> None:
        self.plain_frames += 1
        held = self._held_json
        if held and self._pieces and text and (held[-1].isspace() or not text[0].isalnum()):
            self._pieces.append(_Piece(held, held))

    def note_spoken(self, event: Any) -> None:
        """A protocol has read text from this event."""
        if self._is_after_result:
            self.drop()
        if self._spoken_at is None:
            self._spoken_at, self._first_spoken = len(self._pieces), event
        self._last_spoken = event

    def note_result(self) -> None:
        """Only more text shows that a tool's result came before the answer. Some services send theirs after it."""
        self._is_after_result = True

    def drop(self) -> None:
        self._pieces.clear()
        self._spoken_at, self._is_after_result = None, False

    def text(self) -> str:
        return "".join(piece.text for piece in self._pieces)

    def of_the_answer(self, transcript: Transcript) -> list[_Piece]:
        """The answer's pieces: these, or else the transcript's. Raises TrialError where it ends with none."""
        pieces = self._as_meant()
        is_bare_text = all(isinstance(piece.event, str) for piece in pieces)
        if not pieces and (transcript.has_tools() or transcript.pieces or transcript.final_output):
            pieces = self._spoken(transcript)
        elif self._spoken_at is not None and is_bare_text and not transcript.shows_tools:
            # A generator may yield words of its own around a model's chunks.
            pieces[self._spoken_at : self._spoken_at] = self._spoken(transcript)
        return pieces[-1:] if self.keeps_last else pieces

    def _as_meant(self) -> list[_Piece]:
        """Where most events are plain text, so are those that happen to read as JSON."""
        is_plain_text = self.plain_frames >= max(self.quoted_frames, 1)
        pieces = []
        for piece in self._pieces:
            if is_plain_text and piece.as_sent:
                pieces.append(_Piece(piece.as_sent, piece.event))
            elif piece.text:
                pieces.append(piece)
        return pieces

    def _spoken(self, transcript: Transcript) -> list[_Piece]:
        pieces = [_Piece(text, self._first_spoken) for text in transcript.answer_pieces() if text]
        if pieces:
            pieces[-1].event = self._last_spoken
        return pieces


class StreamedReply:
    """`add` each event as it comes, then take `output`. Both raise TrialError.

    The events of a known protocol make a transcript. Beside it are the pieces that the target's own path finds.
    """

    def __init__(self, reader: ReplyReader, log: TrialLog) -> None:
        self._reader, self._log = reader, log
        self._transcript = Transcript()
        self._protocols: dict[type[Protocol], Protocol] = {}
        self._pieces = _Pieces(keeps_last=bool(reader.spec.stream and reader.spec.stream.join == "last"))
        self._found: Json = {}
        self._usages: list[Json] = []
        self._extra: Json = {}
        self._sources: list[Json] = []
        self._first_events: list[Any] = []
        self._ending: Ending | None = None
        self._has_own_end = False
        self._is_accounted = False
        self._has_run_id = False
        self._unnamed_texts = self._unnamed_objects = 0
        """How many of a server's events with no name were text, and how many an object."""

    def add(self, event: Any, at_s: float | None = None) -> None:
        """Text is a piece of the answer. `at_s` is the trial's clock when the event came, if that was earlier."""
        if len(self._first_events) < _EVENTS_QUOTED:
            self._first_events.append(event)
        try:
            if isinstance(event, str):
                self._add_piece(_Piece(event, event), at_s)
            else:
                self._add_object(event, at_s)
        except TrialError as error:
            raise self.failure(error) from None

    def add_frame(self, frame: Frame, at_s: float | None) -> None:
        """A server's event. Its name becomes the key `event`, and the key of data that is no object."""
        data, name = frame.data, frame.name
        # LangServe opens with the id of its run, sends "data", and closes with "end".
        self._transcript.owes_end |= name == "data" and self._has_run_id
        self._has_run_id |= name == "metadata" and isinstance(data, dict) and "run_id" in data
        may_be_text = not self._reader.has_main_path and name in _TEXT_NAMES
        if may_be_text and frame.as_sent is not None and (isinstance(data, str) or not data):
            self._pieces.quoted_frames += isinstance(data, str)
            self._unnamed_texts += isinstance(data, str) and not name
            self._add_piece(_Piece(data if isinstance(data, str) else "", "", frame.as_sent), at_s)
            return
        if may_be_text and frame.as_sent is not None and self._pieces.plain_frames and self._is_unread(data):
            self._pieces.hold_json(frame.as_sent)
        if may_be_text and isinstance(data, str):
            self._pieces.note_plain_frame(data)
            self._unnamed_texts += not name
            self.add(data, at_s)
        elif isinstance(data, dict):
            self._unnamed_objects += not name
            self.add({"event": name} | data if name else data, at_s)
        elif name or isinstance(data, str):
            self.add({"event": name, name or "message": data}, at_s)
        else:
            self.add(data, at_s)

    def end(self) -> None:
        """The stream has said `[DONE]`."""
        self._transcript.owes_end = False

    def failure(self, error: TrialError) -> TrialError:
        """The error to end the trial with. It keeps what came so far, and forbids a retry once anything has."""
        self._account()
        so_far = self._text_so_far()
        if not so_far and not self._transcript.has_tools():
            return error
        return with_steps(TrialError(str(error), {"reply": so_far}), self._found)

    def output(self) -> Json:
        """What `Target.respond` returns."""
        self._transcript.drop_earlier_turns(self._log)
        try:
            self._raise_unless_whole()
            answer = self._answer()
        except TrialError as error:
            raise self.failure(error) from None
        reader, output = self._reader, self._found
        # Among many objects, a line of text such as "done" is no answer.
        is_stray_text = 0 < self._unnamed_texts < self._unnamed_objects and reader.main_path.written != "@"
        if answer or (self._is_blank() and not is_stray_text):
            output[reader.main_field] = answer
        self._account()
        is_retrievers = "context" in output and not reader.has_main_path
        if (answer and is_stray_text) or not (reader.main_field in output or is_retrievers):
            raise self._no_piece()
        # A character may have come in two halves.
        output = dict(map_text(reader.completed(output, self._extra), well_formed))
        if reader.main_field not in output:
            # A case that checks the answer gets its error from that check.
            output.setdefault("unreported", {})["answer"] = str(self._no_piece())
        return output

    def _is_unread(self, event: Any) -> bool:
        """Whether no protocol knows the event, and no path finds anything in it."""
        return protocol_of_event(_as_object(event)) is None and not self._reader.find(event, self._log)

    def _add_object(self, event: Any, at_s: float | None) -> None:
        reader, transcript = self._reader, self._transcript
        if isinstance(event, dict) and event.get("type") in _SOURCE_TYPES:
            # The AI SDK sends each source as an event of its own.
            self._sources.append(event)
            event = {"sources": self._sources}
        found = reader.find(event, self._log)
        at_path = found.pop(reader.main_field, None)
        # What these counts gain shows what the event's protocol has made of it.
        pieces, usage_reports = transcript.pieces, transcript.usage_reports
        restarts, results = transcript.restarts, transcript.results
        is_known = self._follow(_as_object(event))
        if transcript.usage_reports > usage_reports:
            found.pop("usage", None)
        self._remember(found, event)
        names = _names(event)
        step_kind = _kind_of_step(event)
        is_named_aside = step_kind is not None or any(map(is_aside, names))
        if transcript.restarts > restarts:
            self._pieces.drop()
        elif transcript.results > results or step_kind not in (None, "model"):
            self._pieces.note_result()
        elif not is_named_aside:
            # An agent may get past a tool's error.
            self._raise_reported_error(event, names)
        is_last = self._note_end(event, is_known=is_known)

        piece = None if is_named_aside else self._piece_at_path(event, at_path)
        if piece is not None:
            text = _piece_text(piece) if reader.kind == "question" else to_text(piece)
            self._add_piece(_Piece(text, event), at_s)
        has_spoken = transcript.pieces > pieces
        if has_spoken and self._may_use_transcript():
            self._note_first_token(at_s)
            self._pieces.note_spoken(event)
        holds_text = piece is not None or has_spoken
        if not is_named_aside and (is_last or self._pieces.keeps_last or not holds_text):
            self._keep_unread(event)

    def _keep_unread(self, event: Any) -> None:
        for key, value in self._reader.unread(event).items():
            if key not in _FRAMING and value is not None:
                self._extra[key] = value

    def _follow(self, event: Json) -> bool:
        """Hands the event to its protocol, if it has one."""
        protocol = protocol_of_event(event)
        if protocol is None:
            return False
        if protocol not in self._protocols:
            self._protocols[protocol] = protocol(self._transcript)
        self._protocols[protocol].follow(event)
        return True

    def _raise_reported_error(self, event: Any, names: list[str]) -> None:
        if any(map(_ERROR_NAME.fullmatch, names)):
            raise reported_error(event["error"] if holds_something(event.get("error")) else event, event)
        self._reader.raise_reported_error(event)

    def _note_end(self, event: Any, *, is_known: bool) -> bool:
        """Notes what the event says of the stream's end, and returns whether it is the closing one."""
        ending = self._reader.ending(event)
        # An agent's stream ends several steps, and one that was cut off spoils the whole.
        if ending and (self._ending is None or self._ending.finish == "stop"):
            self._ending = ending
        is_last = self._is_closing(event)
        self._has_own_end |= is_last
        done = event.get("done") if isinstance(event, dict) else None
        if is_known and done is not True and not self._reader.spec.finish:
            # Its protocol knows better.
            return is_last
        if is_last or ending:
            self._transcript.owes_end = False
        elif done is False:
            self._transcript.owes_end = True
        return is_last

    def _is_closing(self, event: Any) -> bool:
        if end_path := self._reader.end_path:
            return bool(end_path.find(event))
        return isinstance(event, dict) and (event.get("done") is True or not _CLOSING_NAMES.isdisjoint(_names(event)))

    def _remember(self, found: Json, event: Any) -> None:
        """Usages and steps add up. Other fields take the last event that has something."""
        if isinstance(usage := found.pop("usage", None), dict) and usage:
            add_report(self._usages, usage)
        steps = found.pop("steps", None)
        if steps is None and _kind_of_step(event):
            steps = event
        if steps is not None:
            self._found["steps"] = _gathered(self._found.get("steps"), steps)
        for field, value in found.items():
            if value is not False and (value or field not in self._found):
                self._found[field] = value

    def _piece_at_path(self, event: Any, piece: Any) -> Any:
        """Others' turns, thoughts and calls of tools are no part of the answer, though its path may fit them."""
        if piece is None or piece is event or piece is False:
            return None
        message = piece[-1] if isinstance(piece, list) and piece else piece
        for holder in (event, *self._reader.main_path.holders(event), message):
            if speaker(holder) not in (None, "assistant") or is_thought(holder):
                return None
        if self._reader.finds_blocks and isinstance(piece, list) and isinstance(message, str):
            return text_of(piece)
        return None if objects_at(message, "tool_calls") else piece

    def _add_piece(self, piece: _Piece, at_s: float | None) -> None:
        if piece.text:
            self._note_first_token(at_s)
        self._pieces.add(piece)

    def _note_first_token(self, at_s: float | None) -> None:
        if at_s is None:
            self._log.note_first_token()
        elif self._log.first_token_ms is None:
            self._log.first_token_ms = round(at_s * 1000, 3)

    def _account(self) -> None:
        if not self._is_accounted:
            self._is_accounted = True
            self._reader.take_steps(self._found, self._transcript, self._log)
            self._reader.account(self._found, self._usages, self._transcript, self._log)

    def _text_so_far(self) -> str:
        spoken = (message.text for message in self._transcript.messages if message.role == "assistant")
        return well_formed(self._pieces.text() or "".join(spoken))

    def _raise_unless_whole(self) -> None:
        reader, transcript = self._reader, self._transcript
        so_far = self._text_so_far()
        for ending in (self._ending, None if reader.spec.finish else transcript.ending()):
            if ending and ending.finish != "stop" and not self._is_scored_in_prompt(ending):
                raise ending.error(so_far)
        is_cut = not self._has_own_end if reader.end_path else transcript.owes_end
        if is_cut:
            raise RetryableError(f"the stream broke off before its closing event, after {len(so_far):,} characters")
        if self._ending and self._ending.is_tool_call and not transcript.has_tools():
            raise TrialError("the reply ends with a tool call, so it has no final answer")

    def _is_scored_in_prompt(self, ending: Ending) -> bool:
        """In a prompt case, a model that was cut off or filtered has failed, and that is no error."""
        is_outcome = self._reader.kind == "prompt" and ending.finish in ("length", "filtered")
        return is_outcome and bool(self._transcript.messages) and self._transcript.current.ending is not None

    def _may_use_transcript(self) -> bool:
        """A target's own path is not second-guessed, but the AI SDK's older lines have no keys for one to name."""
        return not self._reader.has_main_path or AiSdk in self._protocols

    def _answer(self) -> Any:
        """The joined answer, or a prompt case's message. Empty where the stream has none."""
        transcript = self._transcript
        if self._reader.kind == "prompt" and transcript.messages:
            reply = chat_reply_of(transcript.current)
            if reply.tool_calls or reply.finish != "stop":
                return {"content": reply.text, "tool_calls": plain(reply.tool_calls), "finish_reason": reply.finish}
        ending = self._ending or transcript.ending()
        wants_a_tool = ending is not None and ending.is_tool_call and transcript.has_tools()
        if wants_a_tool and transcript.current.calls and not transcript.current.results:
            raise TrialError("the reply ends with a tool call, so it has no final answer")
        pieces = self._pieces.of_the_answer(transcript)
        if not self._pieces.text() and not self._may_use_transcript():
            return ""
        return well_formed(self._joined(pieces))

    def _is_blank(self) -> bool:
        """Whether the answer was sent, and is empty. That is scored, as it is in a whole reply."""
        return self._pieces.has_any or (self._transcript.said_blank and self._may_use_transcript())

    def _joined(self, pieces: list[_Piece]) -> str:
        """Many streams close with the whole answer once more, beside its sources. That counts once."""
        texts = [piece.text for piece in pieces]
        if len(texts) < 2:
            return "".join(texts)
        so_far, last = "".join(texts[:-1]), pieces[-1]
        # Two like pieces may be the "20" and "20" of a year.
        stands_apart = len(texts) > 2 or self._is_closing(last.event) or _is_another_kind(last.event, pieces[0].event)
        if so_far.strip() == last.text.strip() and stands_apart:
            return last.text
        if len(texts) >= _FEWEST_TO_SHOW_GROWTH and _each_extends_the_last(texts):
            self._reader.note(
                "each event of the stream repeats the answer so far, and all were joined. Set stream: {join: last}."
            )
        return so_far + last.text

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


def read_yielded(yielded: Yielded, failure: TrialError | None, reader: ReplyReader, log: TrialLog) -> Json:
    """What `Target.respond` returns for a generator, which raised `failure` in the end. Raises TrialError.

    It yields pieces and events, or the frames that a web framework would send on.
    """
    stream = StreamedReply(reader, log)
    if framing := _framing_of(yielded):
        try:
            for at_s, frame in _frames(yielded, framing):
                if frame is END:
                    stream.end()
                    break
                stream.add_frame(frame, at_s)
        except TrialError as error:
            failure = failure or error
    else:
        for at_s, value in yielded:
            stream.add(to_text(value) if type(value) in (int, float) else value, at_s)
    if failure:
        raise stream.failure(failure)
    return stream.output()


def is_list_of_events(reply: Any, reader: ReplyReader) -> bool:
    """Google's APIs, among others, send a stream as one JSON array. A list of messages or of ranked answers is none."""
    if not isinstance(reply, list) or not reply or reader.main_path.find(reply) is not None:
        return False
    if not all(isinstance(item, dict) for item in reply):
        return False
    if any(speaker(item) or not item.keys().isdisjoint(("score", "confidence", "probability")) for item in reply):
        return False
    is_known = protocol_of_event(reply[0]) is not None
    return is_known or any(reader.main_path.find(item) is not None for item in reply)


def _framing_of(yielded: Yielded) -> Framing | None:
    """Frames come as whole lines. An answer that only looks like them, such as JSON Lines, comes token by token."""
    texts = [value for _, value in yielded]
    if texts and all(isinstance(text, str) for text in texts) and ("\n" in texts[0] or "\r" in texts[0]):
        return recognise("".join(texts), is_whole=True)
    return None


def _frames(yielded: Yielded, framing: Framing) -> Iterator[tuple[float, Frame]]:
    for at_s, text in yielded:
        for frame in framing.feed(text):
            yield at_s, frame
    for frame in framing.close():
        yield at_s, frame


def _as_object(event: Any) -> Json:
    """LangGraph yields tuples: a message with its metadata, after the namespace and the mode where those vary."""
    if not isinstance(event, list) or len(event) < 2:
        return event if isinstance(event, dict) else {}
    if isinstance(event[-2], str):
        return {"event": event[-2], "data": event[-1]}
    return _as_object(event[-1]) if isinstance(event[0], list) else {"event": "messages", "data": event}


def _piece_text(piece: Any) -> str:
    """A list of blocks is a piece of one text, whatever else it holds."""
    if isinstance(piece, str):
        return piece
    is_blocks = isinstance(piece, list) and all(isinstance(block, dict) and not speaker(block) for block in piece)
    return text_of(piece) if is_blocks else final_answer(piece)


def _kind_of_step(event: Any) -> StepKind | None:
    return stated_kind(event) if isinstance(event, dict) and "kind" in event else None


def _names(event: Any) -> list[str]:
    if not isinstance(event, dict):
        return []
    return [event[key].lower() for key in _NAME_KEYS if isinstance(event.get(key), str)]


def _gathered(before: Any, reported: Any) -> Any:
    """An event holds one step, some more of them, or all so far."""
    steps = [reported] if isinstance(reported, dict) else reported
    if not isinstance(before, list) or not isinstance(steps, list):
        return steps
    is_all_so_far = isinstance(reported, list) and steps[: len(before)] == before
    return steps if is_all_so_far else before + steps


def _is_another_kind(event: Any, first: Any) -> bool:
    """Whether it has another name than the first event, or more keys."""
    if isinstance(event, dict) and isinstance(first, dict):
        return _names(event) != _names(first) or not event.keys() <= first.keys()
    return type(event) is not type(first)


def _each_extends_the_last(pieces: list[str]) -> bool:
    return pieces[0] != pieces[-1] and all(later.startswith(earlier) for earlier, later in pairwise(pieces))
