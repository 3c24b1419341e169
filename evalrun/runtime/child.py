"""A Python process that evalrun starts and talks to. Neither it nor its own children outlive evalrun."""

import codecs
import contextlib
import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO

from evalrun.base.secrets import redact_diagnostic
from evalrun.runtime.channel import GREETING, LIFELINE_VARIABLE, READ_BYTES, Message, framed, read_batches, write_all

_EXIT_S = 2.0
_LAST_OUTPUT_S = 0.25
_LONGEST_LINE = 1 << 20
# With -P and this, the child starts on the same evalrun, and no file of the project can stand in for a library.
_BOOTSTRAP = """\
import sys
if {root!r} not in sys.path: sys.path.insert(0, {root!r})
from evalrun.runtime.channel import Parent
parent = Parent()
from {module} import serve
serve(parent)
"""


class ChildProcess:
    """Runs `serve(parent)` of a module. The two callbacks are called on a thread, and `on_exit` last."""

    def __init__(
        self,
        module: str,
        on_messages: Callable[["ChildProcess", list[Message]], None],
        on_exit: Callable[["ChildProcess", int], None],
        *,
        environment: Mapping[str, str] = os.environ,
        folder: Path | None = None,
        descriptors: Sequence[int] = (),
    ) -> None:
        self._on_messages, self._on_exit = on_messages, on_exit
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._outbox.put(GREETING)
        self._closed = self._group_killed = False
        self._lifeline: IO[bytes] | None = None
        with contextlib.ExitStack() as handed_over:
            if sys.platform == "linux":
                held, ours = os.pipe()
                handed_over.callback(os.close, held)
                self._lifeline = os.fdopen(ours, "wb")
                environment, descriptors = {**environment, LIFELINE_VARIABLE: str(held)}, [*descriptors, held]
            self._process = subprocess.Popen(
                [sys.executable, "-Pc", _BOOTSTRAP.format(root=str(Path(__file__).parents[2]), module=module)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={"PYTHONIOENCODING": "utf-8:backslashreplace", **environment},
                cwd=folder,
                pass_fds=descriptors,
                # Ctrl-C is for evalrun to handle, and one signal can end all that the child starts.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        _on_thread(self._write, self._process.stdin)
        self._printer = _on_thread(self._print, self._process.stderr)
        self._reader = _on_thread(self._read, self._process.stdout)

    def send(self, *message: object) -> None:
        """Never waits. What is sent while the pipe is being written goes out together."""
        self._outbox.put(framed(message))

    def stop(self) -> None:
        """Gives it a moment to end as a script does, with its exit hooks."""
        self.send("stop")
        try:
            self._reader.join(_EXIT_S)
        finally:
            self.kill()

    def kill(self) -> None:
        self._kill_group()
        self._process.wait()
        # A process that left the group may hold the pipe open for ever.
        self._printer.join(_LAST_OUTPUT_S)
        self._closed = True

    def _kill_group(self) -> None:
        if self._group_killed:
            return  # Its id may be another process's by now.
        self._group_killed = True
        with contextlib.suppress(OSError):
            if sys.platform == "win32":
                self._process.kill()
            else:
                os.killpg(self._process.pid, signal.SIGKILL)
        self._outbox.put(None)
        if self._lifeline:
            self._lifeline.close()

    def _write(self, pipe: int) -> None:
        with contextlib.suppress(OSError):
            while True:
                waiting = [self._outbox.get() for _ in range(self._outbox.qsize() or 1)]
                if None in waiting:
                    return
                write_all(pipe, b"".join(filter(None, waiting)))

    def _read(self, pipe: int) -> None:
        try:
            for batch in read_batches(pipe):
                self._on_messages(self, batch)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_EXIT_S)
        finally:
            self._kill_group()
            self._on_exit(self, self._process.wait())

    def _print(self, pipe: int) -> None:
        """By whole lines, so that a secret is not split between two writes."""
        decode, held = codecs.getincrementaldecoder("utf-8")("replace").decode, ""
        while chunk := os.read(pipe, READ_BYTES):
            held += decode(chunk)
            end = max(held.rfind("\n"), held.rfind("\r")) + 1
            if len(held) > _LONGEST_LINE:
                end = end or held.rfind(" ") + 1 or len(held)
            self._show(held[:end])
            held = held[end:]
        self._show(held and held + "\n")

    def _show(self, text: str) -> None:
        if text and not self._closed:
            with contextlib.suppress(OSError, ValueError, AttributeError):
                sys.stderr.write(redact_diagnostic(text))
                sys.stderr.flush()


def _on_thread(work: Callable[[int], None], pipe: IO[bytes] | None) -> threading.Thread:
    def run() -> None:
        assert pipe
        with pipe:
            work(pipe.fileno())

    thread = threading.Thread(target=run, daemon=True, name="evalrun-child")
    thread.start()
    return thread


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"exit code {code}"
    try:
        return f"signal {signal.Signals(-code).name}"
    except ValueError:
        return f"signal {-code}"
