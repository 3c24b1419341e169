"""Keeps secrets out of what users' code prints while it shares the command's process."""

from typing import Any, TextIO

from evalrun.base.secrets import redact


class MaskedStream:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(redact(text) if isinstance(text, str) else text)
        return len(text)

    def close(self) -> None:
        """The stream is evalrun's too, so users' code does not get to close it."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
