"""The commands that a target's settings name: a server to start, and a cell's set-up and teardown."""

import asyncio
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from evalrun.base.errors import TrialError, UsageError, unknown
from evalrun.base.jsonio import Json, to_text
from evalrun.base.patterns import pattern
from evalrun.base.secrets import VARIABLE, Variables, redact_diagnostic
from evalrun.base.text import excerpt

_GRACE_S = 5.0
_POLL_S = 0.01
_LOG_BYTES_READ = 64_000
# Other programs' templates, such as Docker's {{.Id}}, are left as they are.
_PLACEHOLDER = pattern(r"\{\{\s*(\w[\w.-]*)\s*\}\}")
_PLACEHOLDER_OR_VARIABLE = pattern(f"{_PLACEHOLDER.pattern}|{VARIABLE.pattern}")
_ESCAPES = pattern(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)?|\(B)?")
_ERROR_LINE = pattern(r"(?:Caused by: |Exception in thread \S+ )?[\w.]*(?:Error|Exception)(?: \[\w+\])?:")
_MENTIONS_ERROR = pattern(r"\b(?:error|fatal|panic|critical)\b|ERR!", re.IGNORECASE)


def has_placeholder(words: Sequence[str]) -> bool:
    return any(map(_PLACEHOLDER.search, words))


def filled_in(words: Sequence[str], cell: Json, variables: Variables, place: str) -> list[str]:
    """In one pass, so that a value stays text within its word. Raises UsageError."""
    if has_placeholder(words[:1]):
        raise UsageError(f"{place}: a suite must not choose the program. Use placeholders in its arguments.")

    def value(found: re.Match[str]) -> str:
        return to_text(_setting(found[1], cell, place)) if found[1] else variables.get(found[2], place)

    return [_PLACEHOLDER_OR_VARIABLE.sub(value, word) for word in words]


def _setting(name: str, cell: Json, place: str) -> Any:
    """One that is not set is refused, since cells would otherwise share a set-up by a slip of the pen."""
    found: Any = {**cell, "cell": cell}
    for key in name.split("."):
        found = found.get(key) if isinstance(found, dict) else None
    if found is None:
        known = [*(f"params.{key}" for key in cell["params"]), *(key for key in cell if key != "params")]
        raise UsageError(f'{place}: for the cell "{cell["label"]}", {unknown("placeholder", name, known)}')
    return found


class RunningCommand:
    def __init__(self, process: "subprocess.Popen[bytes]", program: str, output: IO[bytes]) -> None:
        self.process = process
        self._program = program
        self._output = output

    def printed(self) -> str:
        """To end a message with."""
        self._output.seek(max(0, os.fstat(self._output.fileno()).st_size - _LOG_BYTES_READ))
        return last_words(redact_diagnostic(self._output.read().decode(errors="replace")))

    async def finish(self, limit_s: float) -> None:
        """Raises TrialError unless it ends well and in time. It has ended either way."""
        deadline = time.monotonic() + limit_s
        try:
            while self.process.poll() is None:
                if time.monotonic() > deadline:
                    late = f"{self._program} did not end within the setupTimeout of {limit_s:g} s"
                    raise TrialError(late + self.printed())
                await asyncio.sleep(_POLL_S)
        finally:
            if self.process.returncode is None:
                _end_group(self.process)
        if self.process.returncode:
            raise TrialError(f"{self._program} exited with code {self.process.returncode}{self.printed()}")


@contextmanager
def started(words: Sequence[str], folder: Path, dotenv: Mapping[str, str]) -> Iterator[RunningCommand]:
    """Runs it with no shell. Whatever it starts lives until the block ends. Raises TrialError."""
    with tempfile.TemporaryFile("a+b") as output:
        try:
            process = subprocess.Popen(
                words,
                cwd=folder,
                env={**dotenv, **os.environ},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise TrialError(f'cannot start "{words[0]}": {getattr(error, "strerror", error)}') from None
        with _ended_with_evalrun(process):
            try:
                yield RunningCommand(process, words[0], output)
            finally:
                _end_group(process)


def _end_group(process: "subprocess.Popen[bytes]") -> None:
    """Ends it with all that it started. This blocks, so that a second Ctrl-C cannot skip it."""
    if hasattr(os, "killpg"):
        with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGTERM)
            process.wait(_GRACE_S)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    else:
        process.kill()
    process.wait()


@contextmanager
def _ended_with_evalrun(process: "subprocess.Popen[bytes]") -> Iterator[None]:
    """Should this process be killed outright, a pipe closes and a shell ends the command in its stead."""
    if not hasattr(os, "killpg"):
        yield
        return
    watch = ["/bin/sh", "-c", 'read _; kill -s TERM -- "-$0"', str(process.pid)]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(watch, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True) as watcher:
        try:
            yield
        finally:
            watcher.kill()


def last_words(printed: str) -> str:
    """To end a message with: a program's error, and the last that it printed."""
    lines = [line for line in _ESCAPES.sub("", printed).splitlines() if line.strip()]
    # Node, Java and npm print the error first, and a stack or advice after it.
    errors = [number for number, line in enumerate(lines) if _ERROR_LINE.match(line)]
    mentions = [number for number, line in enumerate(lines) if _MENTIONS_ERROR.search(line) and not line[0].isspace()]
    shown = sorted({*(errors[-1:] or mentions[:1]), *range(len(lines))[-3:]})
    return ": " + " | ".join(excerpt(lines[number]) for number in shown) if shown else ""
