"""What a Python generator yielded: pieces and events, or the frames that a web framework would send on."""

from collections.abc import Iterator, Sequence
from typing import Any

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json, to_text
from evalrun.replies.frames import END, Frame, Framing, recognise
from evalrun.replies.reader import ReplyReader
from evalrun.replies.streams import StreamedReply
from evalrun.runtime.log import TrialLog

Yielded = Sequence[tuple[float, Any]]
"""Each value, after the trial's clock when it came."""


def read_yielded(yielded: Yielded, failure: TrialError | None, reader: ReplyReader, log: TrialLog) -> Json:
    """What `Target.respond` returns. `failure` is what the generator raised in the end. Raises TrialError."""
    stream = StreamedReply(reader, log)
    if framing := _framing_of(yielded):
        try:
            _add_frames(_frames(yielded, framing), stream)
        except TrialError as error:
            failure = failure or error
    else:
        for at_s, value in yielded:
            stream.add(to_text(value) if type(value) in (int, float) else value, at_s)
    if failure:
        raise stream.failure(failure)
    return stream.output()


def _framing_of(yielded: Yielded) -> Framing | None:
    """Frames come as whole lines. An answer that only looks like them, such as JSON Lines, comes token by token."""
    texts = [value for _, value in yielded]
    if texts and all(isinstance(text, str) for text in texts) and ("\n" in texts[0] or "\r" in texts[0]):
        return recognise("".join(texts), is_whole=True)
    return None


def _frames(yielded: Yielded, framing: Framing) -> Iterator[tuple[float, Frame]]:
    for at_s, text in yielded:
        yield from ((at_s, frame) for frame in framing.feed(text))
    yield from ((at_s, frame) for frame in framing.close())


def _add_frames(frames: Iterator[tuple[float, Frame]], stream: StreamedReply) -> None:
    for at_s, frame in frames:
        if frame is END:
            stream.end()
            return
        stream.add_frame(frame.data, frame.name, at_s)
