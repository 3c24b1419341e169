"""Processes that evalrun starts and that never outlive it, and both ends of the channel to a Python one."""

import codecs
import contextlib
import io
import marshal
import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from evalrun.base.errors import TrialError
from evalrun.base.secrets import redact_diagnostic
from evalrun.runtime.channel import Channel, Handlers, Message

if TYPE_CHECKING:
    import asyncio

_EXIT_S = 2.0
_LAST_OUTPUT_S = 0.25
_LONGEST_LINE = 1 << 20
_READ_BYTES = 1 << 16
_LENGTH_BYTES = 8
# It opens each direction, so that what Python's start-up hooks print is not taken for a message.
_GREETING = b"\0evalrun\0"
# With -P and this, the child starts on the same evalrun, and no file of the project can stand in for a library.
_BOOTSTRAP = """\
import sys
if {root!r} not in sys.path: sys.path.insert(0, {root!r})
from evalrun.runtime.child import Parent
parent = Parent()
from {module} import serve
serve(parent)
"""


class ProcessEnded(TrialError):
    """What a request raises when the process ends before it replies."""

    def __init__(self, exit_code: int) -> None:
        super().__init__(f"its process ended, with {describe_exit(exit_code)}")
        self.exit_code = exit_code


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"exit code {code}"
    try:
        return f"signal {signal.Signals(-code).name}"
    except ValueError:
        return f"signal {-code}"


class ProcessGroup:
    """A command, run with no shell and with its three streams piped, and all that it starts. Raises OSError."""

    def __init__(
        self,
        words: Sequence[str],
        *,
        environment: Mapping[str, str] = os.environ,
        folder: Path | None = None,
        descriptors: Sequence[int] = (),
    ) -> None:
        self._killed = False
        self._lifeline: IO[bytes] | None = None
        with contextlib.ExitStack() as on_failure, contextlib.ExitStack() as handed_over:
            if sys.platform == "linux":
                theirs, ours = os.pipe()
                handed_over.callback(os.close, theirs)
                self._lifeline = on_failure.enter_context(os.fdopen(ours, "wb"))
                descriptors = [*descriptors, theirs]
            self.process = subprocess.Popen(
                words,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=environment,
                cwd=folder,
                pass_fds=descriptors,
                # Ctrl-C is for evalrun to handle, and one signal can end all that the command starts.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
            if self._lifeline:
                _kill_when_closed(theirs, self.process.pid)
            on_failure.pop_all()

    def kill(self) -> None:
        if self._killed:
            return  # Its id may be another process's by now.
        self._killed = True
        with contextlib.suppress(OSError):
            if sys.platform == "win32":
                self.process.kill()
            else:
                os.killpg(self.process.pid, signal.SIGKILL)
        if self._lifeline:
            self._lifeline.close()


class ChildProcess(Channel):
    """Runs `serve(parent)` of a module. Handlers and replies run on `loop`, or else on a thread."""

    def __init__(
        self,
        module: str,
        handlers: Handlers,
        *,
        loop: "asyncio.AbstractEventLoop | None" = None,
        environment: Mapping[str, str] = os.environ,
        folder: Path | None = None,
        descriptors: Sequence[int] = (),
    ) -> None:
        super().__init__(self._queue, handlers)
        self.exit_code: Future[int] = Future()
        """Set on a thread, after the last message."""
        self._loop = loop
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._outbox.put(_GREETING)
        self._muted = False
        self._group = ProcessGroup(
            [sys.executable, "-Pc", _BOOTSTRAP.format(root=str(Path(__file__).parents[2]), module=module)],
            environment={"PYTHONIOENCODING": "utf-8:backslashreplace", **environment},
            folder=folder,
            descriptors=descriptors,
        )
        self._process = self._group.process
        serve_pipe(self._write, self._process.stdin)
        self._printer = serve_pipe(self._print, self._process.stderr)
        self._reader = serve_pipe(self._read, self._process.stdout)

    def stop(self) -> None:
        """Gives it a moment to end as a script does, with its exit hooks. It must handle "stop"."""
        self.notify("stop")
        try:
            self._reader.join(_EXIT_S)
        finally:
            self.kill()

    def kill(self) -> None:
        self._kill_group()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_S)
        # A process that left the group may hold the pipe open for ever.
        self._printer.join(_LAST_OUTPUT_S)
        self._muted = True

    def _kill_group(self) -> None:
        self._group.kill()
        self._outbox.put(None)

    def _queue(self, message: Message) -> None:
        """Never waits. What is sent while the pipe is being written goes out together."""
        self._outbox.put(_framed(message))

    def _write(self, pipe: int) -> None:
        with contextlib.suppress(OSError):
            while True:
                waiting = [self._outbox.get() for _ in range(self._outbox.qsize() or 1)]
                if None in waiting:
                    return
                write_all(pipe, b"".join(filter(None, waiting)))

    def _read(self, pipe: int) -> None:
        try:
            for batch in _read_batches(pipe):
                _run_on(self._loop, self.receive, batch)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_EXIT_S)
        finally:
            self._kill_group()
            exit_code = self._process.wait()
            _run_on(self._loop, self.close, ProcessEnded(exit_code))
            self.exit_code.set_result(exit_code)

    def _print(self, pipe: int) -> None:
        """By whole lines, so that a secret is not split between two writes."""
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        held = ""
        while chunk := os.read(pipe, _READ_BYTES):
            held += decoder.decode(chunk)
            end = max(held.rfind("\n"), held.rfind("\r")) + 1
            if not end and len(held) > _LONGEST_LINE:
                end = held.rfind(" ") + 1 or len(held)
            self._show(held[:end])
            held = held[end:]
        if held:
            self._show(held + "\n")

    def _show(self, text: str) -> None:
        if text and not self._muted:
            with contextlib.suppress(OSError, ValueError, AttributeError):
                sys.stderr.write(redact_diagnostic(text))
                sys.stderr.flush()


class Parent(Channel):
    """The child's end, made first of all. It takes standard input and output away from users' code."""

    def __init__(self) -> None:
        super().__init__(self._write)
        self._incoming, self._outgoing = os.dup(0), os.dup(1)
        self._writing = threading.Lock()
        self._nowhere = os.open(os.devnull, os.O_RDWR)
        os.dup2(self._nowhere, 0)
        os.dup2(2, 1)
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(line_buffering=True)
        if sys.platform != "win32":
            os.register_at_fork(after_in_child=self._disconnect)
        write_all(self._outgoing, _GREETING)

    def listen(self, handlers: Handlers, loop: "asyncio.AbstractEventLoop | None" = None) -> None:
        """Returns at once. Handlers and replies run on `loop`, or else on a thread."""
        self.handlers = handlers
        threading.Thread(target=self._read, args=[loop], daemon=True, name="evalrun-listen").start()

    def _read(self, loop: "asyncio.AbstractEventLoop | None") -> None:
        """When the parent has gone, this process ends, with all that it started."""
        try:
            for batch in _read_batches(self._incoming):
                _run_on(loop, self.receive, batch)
        finally:
            _end_process_group()

    def _write(self, message: Message) -> None:
        data = _framed(message)
        with self._writing:
            try:
                write_all(self._outgoing, data)
            except OSError:
                _end_process_group()

    def _disconnect(self) -> None:
        """A fork that kept the pipes open would hide this process's death."""
        self._writing = threading.Lock()
        for descriptor in (self._incoming, self._outgoing):
            os.dup2(self._nowhere, descriptor, inheritable=False)


def _kill_when_closed(pipe: int, group: int) -> None:
    """Has Linux kill the group when the pipe's other end closes, even while none of its code can run."""
    if sys.platform == "linux":
        import fcntl

        with contextlib.suppress(OSError):  # Some sandboxes lack it.
            fcntl.fcntl(pipe, fcntl.F_SETOWN, -group)
            fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)


def _end_process_group() -> None:
    if sys.platform != "win32":
        os.killpg(0, signal.SIGKILL)
    os._exit(1)


def _framed(message: Message) -> bytes:
    """Marshal takes only built-in types, so reading a message never runs users' code."""
    body = marshal.dumps(message)
    return len(body).to_bytes(_LENGTH_BYTES) + body


def write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]


def _read_batches(descriptor: int) -> Iterator[list[Message]]:
    """All the messages that have come, each time that some have, until the other end closes."""
    received, greeted = bytearray(), False
    while chunk := os.read(descriptor, _READ_BYTES):
        received += chunk
        if not greeted:
            if _GREETING not in received:
                continue
            received, greeted = received.partition(_GREETING)[2], True
        batch = []
        while True:
            end = _LENGTH_BYTES + int.from_bytes(received[:_LENGTH_BYTES])
            if len(received) < end:
                break
            batch.append(marshal.loads(received[_LENGTH_BYTES:end]))
            del received[:end]
        if batch:
            yield batch


def _run_on(loop: "asyncio.AbstractEventLoop | None", handler: Callable[[Any], None], news: object) -> None:
    if loop is None:
        handler(news)
        return
    with contextlib.suppress(RuntimeError):  # The loop has closed.
        loop.call_soon_threadsafe(handler, news)


def serve_pipe(work: Callable[[int], None], pipe: IO[bytes] | None) -> threading.Thread:
    """Hands the pipe's descriptor to `work` on a thread, and closes the pipe afterwards."""

    def run() -> None:
        assert pipe
        with pipe:
            work(pipe.fileno())

    thread = threading.Thread(target=run, daemon=True, name="evalrun-child")
    thread.start()
    return thread
