"""What targets behind HTTP share: an address, headers, a pace, and a server to start and stop."""

import asyncio
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import IO
from urllib.parse import urlsplit

from pydantic import Field

from evalrun.base.errors import TrialError
from evalrun.base.schema import Duration, Name, Text
from evalrun.base.text import excerpt
from evalrun.contracts.model_specs import RequestsPerMinute
from evalrun.contracts.target import Target, TargetContext, TargetSpec
from evalrun.runtime.log import TrialLog
from evalrun.transport.urls import expanded_url, shown_url

_GRACE_S = 5.0
_LOG_BYTES_READ = 64_000
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)?|\(B)?")
_ERROR_LINE = re.compile(r"(?:Caused by: |Exception in thread \S+ )?[\w.]*(?:Error|Exception)(?: \[\w+\])?:")
_MENTIONS_ERROR = re.compile(r"\b(?:error|fatal|panic|critical)\b|ERR!", re.IGNORECASE)


class ServedSpec(TargetSpec):
    url: Name
    headers: dict[str, Text] = {}
    requests_per_minute: RequestsPerMinute | None = None
    retries: int | None = Field(default=None, ge=0)
    start: list[Text] | None = Field(default=None, min_length=1)
    ready_url: Name | None = None
    ready_timeout: Duration = 60_000

    not_identity = {"requests_per_minute", "retries", "ready_url", "ready_timeout"}


class ServedTarget(Target):
    def __init__(self, spec: ServedSpec, context: TargetContext) -> None:
        super().__init__(spec, context)
        variables, place = context.services.variables, context.place
        self.url = expanded_url(spec.url, variables, f"{place}.url")
        self.endpoint = context.services.endpoint(place, spec.requests_per_minute)
        self.ready_url = expanded_url(spec.ready_url, variables, f"{place}.readyUrl") if spec.ready_url else None
        self.ready_headers: dict[str, str] = {}
        self._command = [variables.expand(word, f"{place}.start") for word in spec.start or ()]

    def may_repeat(self, log: TrialLog) -> bool:
        """Whether a request is retried even though the server may have acted on it."""
        return log.may_repeat or self.spec.retries is not None

    @asynccontextmanager
    async def hosted(self) -> AsyncIterator[None]:
        if not self._command:
            if self.spec.ready_url:
                await self._until_ready(None, None)
            yield
            return
        if await self._is_ready():
            # Otherwise the run would measure whatever was left there, and not what `start` starts.
            raise TrialError(f'something already answers at {self._watched()}. Stop it, or remove "start".')
        with tempfile.TemporaryFile() as output:
            try:
                server = subprocess.Popen(
                    self._command,
                    cwd=self.context.services.folder,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )
            except OSError as error:
                raise TrialError(f'cannot start "{self._command[0]}": {error.strerror}') from None
            with _stopping(server):
                await self._until_ready(server, output)
                yield

    def _watched(self) -> str:
        return shown_url(self.ready_url or self.url)

    async def _is_ready(self) -> bool:
        parts = urlsplit(self.url)
        if self.ready_url:
            same_host = urlsplit(self.ready_url)[:2] == parts[:2]
            return await self.endpoint.probe("GET", self.ready_url, self.ready_headers if same_host else {}, 2.0)
        try:
            async with asyncio.timeout(2.0):
                port = parts.port or (443 if parts.scheme == "https" else 80)
                _, writer = await asyncio.open_connection(parts.hostname, port)
        except OSError:
            return False
        writer.close()
        return True

    async def _until_ready(self, server: "subprocess.Popen[bytes] | None", output: IO[bytes] | None) -> None:
        deadline = time.monotonic() + self.spec.ready_timeout / 1000
        while not await self._is_ready():
            if server and server.poll():
                raise TrialError(f"the server exited with code {server.returncode} before it was ready{_tail(output)}")
            if time.monotonic() > deadline:
                raise TrialError(f"{self._watched()} was not ready within readyTimeout{_tail(output)}")
            await asyncio.sleep(0.05)


def _tail(output: IO[bytes] | None) -> str:
    if output is None:
        return ""
    output.seek(max(0, os.fstat(output.fileno()).st_size - _LOG_BYTES_READ))
    return last_words(output.read().decode(errors="replace"))


def last_words(printed: str) -> str:
    """To end a message with: a program's error, and the last that it printed."""
    lines = [line for line in _ESCAPES.sub("", printed).splitlines() if line.strip()]
    # Node, Java and npm print the error first, and a stack or advice after it.
    errors = [number for number, line in enumerate(lines) if _ERROR_LINE.match(line)]
    mentions = [number for number, line in enumerate(lines) if _MENTIONS_ERROR.search(line) and not line[0].isspace()]
    shown = sorted({*(errors[-1:] or mentions[:1]), *range(len(lines))[-3:]})
    return ": " + " | ".join(excerpt(lines[number]) for number in shown) if shown else ""


@contextmanager
def _stopping(server: "subprocess.Popen[bytes]") -> Iterator[None]:
    """Ends the server with all that it started. It blocks, so that a second Ctrl-C cannot skip it."""
    if not hasattr(os, "killpg"):
        try:
            yield
        finally:
            server.kill()
            server.wait()
        return
    # Should this process be killed outright, the pipe closes and the shell ends the server in its stead.
    watch = ["/bin/sh", "-c", 'read _; kill -s TERM -- "-$0"', str(server.pid)]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(watch, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True) as watcher:
        try:
            yield
        finally:
            with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
                os.killpg(server.pid, signal.SIGTERM)
                server.wait(_GRACE_S)
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()
            watcher.kill()
