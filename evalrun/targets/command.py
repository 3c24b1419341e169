"""A program in any language, run once for each request: JSON on standard input, the reply on standard output."""

import asyncio
import contextlib
import json
import os
import re
import shutil
import threading
from collections.abc import Iterator
from pathlib import Path

from pydantic import Field

from evalrun.base.errors import TrialError, UsageError
from evalrun.base.jsonio import Json, encode
from evalrun.base.limits import MAX_REPLY_BYTES
from evalrun.base.schema import Free, Text
from evalrun.base.secrets import redact_diagnostic
from evalrun.contracts.http import Response
from evalrun.contracts.requests import Request
from evalrun.contracts.target import Readiness, TargetContext
from evalrun.records.cell_config import CellConfig
from evalrun.replies.incoming import IncomingReply
from evalrun.runtime.child import ProcessGroup, describe_exit, serve_pipe, write_all
from evalrun.runtime.commands import last_words
from evalrun.runtime.imports import file_digest
from evalrun.runtime.log import TrialLog
from evalrun.targets.templates import RequestTemplates
from evalrun.targets.traced import TracedSpec, TracedTarget

# Under this label a body may be text, JSON or a stream, and shows by itself which it is.
_HEADERS = {"content-type": "text/plain; charset=utf-8"}
_OBJECT_LINE = re.compile(r"(?<!```)(?<!```json)\n(\{.*)")
_READ_BYTES = 1 << 16
_ERROR_BYTES_KEPT = 1 << 16
_TRACED_ERROR_LENGTH = 2000
_LAST_OUTPUT_S = 1.0


class CommandSpec(TracedSpec):
    run: list[Text] = Field(min_length=1)
    body: Free = None


class CommandTarget(TracedTarget):
    """A program that reads a request as JSON and prints its reply."""

    name = "command"
    spec_model = CommandSpec

    def __init__(self, spec: CommandSpec, context: TargetContext) -> None:
        super().__init__(spec, context)
        services, place = context.services, f"{context.place}.run"
        if "{{" in spec.run[0]:
            raise UsageError(f"{place}: a suite must not choose the program. Define a target for each program.")
        self._templates = RequestTemplates(context, spec.body)
        self._words = [
            self._templates.text(word, lambda name: services.variables.get(name, place)) for word in spec.run
        ]
        self._environment = {**spec.exporter_environment(services.dotenv), **os.environ}
        program = self._words[0]({})
        # A program with a path may be one that the cell's set-up is still to build.
        if not Path(program).parent.parts and not program.startswith(".") and not shutil.which(program):
            raise UsageError(
                f'{place}: there is no program "{program}" on the PATH. For a file here, write ./{program}'
            )

    def check(self, cell: CellConfig) -> Readiness:
        """The files that the command names are part of what it is."""
        paths = [self.context.services.folder / render({**cell, "cell": cell}) for render in self._words]
        files = filter(os.path.isfile, paths)  # Unlike Path.is_file, it takes any text.
        return self._templates.readiness(cell, list(map(file_digest, files)))

    async def respond(self, request: Request, log: TrialLog) -> Json:
        values = self._templates.values(request)
        words = [render(values) for render in self._words]
        body = self._templates.body(values, log)
        traced = {"stage": "command", "run": self.spec.run, "request": self._templates.traced(body, values, log)}
        log.trace.append(traced)
        environment = self._environment
        if traceparent := self.begin_trace(log):
            environment = environment | {"TRACEPARENT": traceparent}
        try:
            group = ProcessGroup(words, environment=environment, folder=self.context.services.folder)
        except (OSError, ValueError) as error:
            raise TrialError(f'cannot run "{words[0]}": {getattr(error, "strerror", error)}') from None
        running = _Running(group, (body.encode() if isinstance(body, str) else encode(body)) + b"\n")
        try:
            return await self._read(running, log)
        finally:
            group.kill()
            if said := running.error_output.strip():
                traced["stderr"] = said[-_TRACED_ERROR_LENGTH:]

    async def _read(self, running: "_Running", log: TrialLog) -> Json:
        reply = IncomingReply(self._reader, log)
        listener = reply.begin(_HEADERS)
        printed = bytearray()
        unreadable: TrialError | None = None
        while chunk := await running.output.get():
            printed += chunk
            if len(printed) > MAX_REPLY_BYTES:
                raise TrialError(f"the reply is over the limit of {MAX_REPLY_BYTES >> 20} MB")
            try:
                if listener and not unreadable and listener.feed(chunk):
                    listener = None
            except TrialError as error:
                unreadable = error  # The exit code, which is still to come, may say more.
        program = self.spec.run[0]
        if running.exit_code:
            how = f"{program} ended with {describe_exit(running.exit_code)}{last_words(running.error_output)}"
            raise TrialError(how, {"reply": printed.decode(errors="replace")} if printed else None)
        if unreadable:
            raise unreadable
        if not printed.strip():
            raise TrialError(f"{program} printed no reply{last_words(running.error_output)}")
        reply.finish(Response(200, _HEADERS, bytes(printed.rstrip(b"\r\n"))))
        self._refuse_logs_around_json(reply.output, printed)
        return reply.output

    def _refuse_logs_around_json(self, output: Json, printed: bytearray) -> None:
        """Read as plain text, a log line and a JSON reply would together be scored as the answer."""
        field = self._reader.main_field
        text = printed.decode(errors="replace").rstrip("\r\n")
        if output.get(field) == text and any(field in document for document in _objects_among_lines(text)):
            why = f"{self.spec.run[0]} printed other lines around its JSON. Print logs to standard error."
            raise TrialError(why, {"reply": text})


def _objects_among_lines(text: str) -> Iterator[Json]:
    """The JSON objects that begin a later line, but for those in a code fence. Only the first may span lines."""
    candidates = [match[1] for match in _OBJECT_LINE.finditer(text)]
    if first := _OBJECT_LINE.search(text):
        candidates.append(text[first.start(1) :])
    for candidate in candidates:
        with contextlib.suppress(ValueError, RecursionError):
            yield json.JSONDecoder().raw_decode(candidate)[0]


class _Running:
    """Serves a command's pipes on threads. The loop's own subprocesses get sockets, which /dev/stdin cannot open."""

    def __init__(self, group: ProcessGroup, request: bytes) -> None:
        self.output: asyncio.Queue[bytes] = asyncio.Queue()
        """What it prints, and then b"" once it has ended and `exit_code` is set."""
        self.exit_code = 0
        self._group, self._request = group, request
        self._loop = asyncio.get_running_loop()
        self._errors = b""
        serve_pipe(self._write, group.process.stdin)
        readers = (
            serve_pipe(self._read_output, group.process.stdout),
            serve_pipe(self._read_errors, group.process.stderr),
        )
        threading.Thread(target=self._wait, args=readers, daemon=True, name="evalrun-command").start()

    @property
    def error_output(self) -> str:
        """The end of its standard error."""
        return redact_diagnostic(self._errors.decode(errors="replace"))

    def _write(self, pipe: int) -> None:
        with contextlib.suppress(OSError):  # It need not read its input.
            write_all(pipe, self._request)

    def _read_output(self, pipe: int) -> None:
        size = 0
        while size <= MAX_REPLY_BYTES and (chunk := os.read(pipe, _READ_BYTES)):
            size += len(chunk)
            self._post(chunk)

    def _read_errors(self, pipe: int) -> None:
        while chunk := os.read(pipe, _READ_BYTES):
            self._errors = (self._errors + chunk)[-_ERROR_BYTES_KEPT:]

    def _wait(self, *readers: threading.Thread) -> None:
        self.exit_code = self._group.process.wait()
        self._group.kill()
        for reader in readers:
            # A process that left the group may hold the pipe open for ever.
            reader.join(_LAST_OUTPUT_S)
        self._post(b"")

    def _post(self, chunk: bytes) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self.output.put_nowait, chunk)
