"""Messages between evalrun and a process that it started, and that process's end of them. Imports little."""

import io
import marshal
import os
import signal
import sys
import threading
from collections.abc import Iterator
from typing import Any

Message = tuple[Any, ...]
"""A name, then values of built-in types. Marshal takes no others, so reading one never runs users' code."""

LIFELINE_VARIABLE = "EVALRUN_LIFELINE"
READ_BYTES = 1 << 16
GREETING = b"\0evalrun\0"
"""Opens each direction, so that what Python's start-up hooks print is not taken for a message."""

_LENGTH_BYTES = 8


def framed(message: Message) -> bytes:
    body = marshal.dumps(message)
    return len(body).to_bytes(_LENGTH_BYTES) + body


def write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]


def read_batches(descriptor: int) -> Iterator[list[Message]]:
    """All the messages that have come, each time that some have, until the other end closes."""
    received, greeted = bytearray(), False
    while chunk := os.read(descriptor, READ_BYTES):
        received += chunk
        if not greeted:
            if GREETING not in received:
                continue
            received, greeted = received.partition(GREETING)[2], True
        batch = []
        while len(received) >= (end := _LENGTH_BYTES + int.from_bytes(received[:_LENGTH_BYTES])):
            batch.append(marshal.loads(received[_LENGTH_BYTES:end]))
            del received[:end]
        if batch:
            yield batch


class Parent:
    """Made first of all in the child. It takes standard input and output away from users' code."""

    def __init__(self) -> None:
        self._incoming, self._outgoing = os.dup(0), os.dup(1)
        self._sending = threading.Lock()
        self._nowhere = os.open(os.devnull, os.O_RDWR)
        os.dup2(self._nowhere, 0)
        os.dup2(2, 1)
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(line_buffering=True)
        if sys.platform != "win32":
            os.register_at_fork(after_in_child=self._disconnect)
        _hold_lifeline()
        write_all(self._outgoing, GREETING)

    def send(self, *message: object) -> None:
        data = framed(message)
        with self._sending:
            try:
                write_all(self._outgoing, data)
            except OSError:
                _end_process_group()

    def batches(self) -> Iterator[list[Message]]:
        """When the parent has gone, this process ends, with all that it started."""
        try:
            yield from read_batches(self._incoming)
        except OSError:
            _end_process_group()
        _end_process_group()

    def _disconnect(self) -> None:
        """A fork that kept the pipes open would hide this process's death."""
        self._sending = threading.Lock()
        for descriptor in (self._incoming, self._outgoing):
            os.dup2(self._nowhere, descriptor, inheritable=False)


def _hold_lifeline() -> None:
    """Has Linux kill this process group when the parent's end closes, even while no Python code can run."""
    if sys.platform == "linux" and (named := os.environ.pop(LIFELINE_VARIABLE, None)):
        import fcntl

        lifeline = int(named)
        os.set_inheritable(lifeline, False)
        try:
            fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
            fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
        except OSError:
            pass  # Some sandboxes lack it. The end of the messages then has to do.


def _end_process_group() -> None:
    if sys.platform != "win32":
        os.killpg(0, signal.SIGKILL)
    os._exit(1)
