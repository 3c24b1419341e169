"""A project, with the streams of a command."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Any, NoReturn, TextIO, cast

import typer

from evalrun.api.project import Project, project_scope
from evalrun.api.reports import Reports, destination
from evalrun.base.errors import StorageError, describe
from evalrun.base.jsonio import Json, to_text
from evalrun.base.secrets import redact
from evalrun.base.version import FORMAT_VERSION
from evalrun.report.destinations import STANDARD_OUTPUT, check_writable, writing
from evalrun.report.terminal.run import print_run, print_verdict
from evalrun.report.terminal.screen import Screen
from evalrun.runtime import offload
from evalrun.store.store import StoredRun


class Workspace(Project):
    def __init__(self, stdout: TextIO, config: Path | None, store: Path | None, stack: ExitStack) -> None:
        self.stdout = stdout
        self.out = Screen(stdout)
        self.err = Screen(sys.stderr)
        super().__init__(config, store, self.err.note, stack)
        stack.callback(self.close_stores)

    def screen_beside(self, reports: Reports) -> Screen:
        """Where the tables go: a report on standard output is alone there."""
        return self.err if reports.uses_stdout else self.out

    def exit_with(self, stored: StoredRun, reports: Reports, *, verbose: bool, quiet: bool, by_tag: bool) -> NoReturn:
        """Prints the run, and ends the command with its exit code."""
        if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
            try:
                reports.write(stored, "markdown", summary, append=True)
            except StorageError as error:
                self.note(f"GITHUB_STEP_SUMMARY: {error}")
        if quiet:
            print_verdict(stored.run.verdict, stored.run.exit_code, self.screen_beside(reports))
        else:
            print_run(stored, self.screen_beside(reports), verbose=verbose, scorecards=verbose, by_tag=by_tag)
        raise typer.Exit(stored.run.exit_code or 0)


class Output:
    """Where a flag says to write one document: a file, standard output, or nowhere if the flag is not given."""

    def __init__(self, workspace: Workspace, file: str | None, flag: str, kind: str) -> None:
        """Raises UsageError unless a document of this `kind` may be written there."""
        self.file = None if file is None else destination(file)
        self.is_stdout = self.file == STANDARD_OUTPUT
        self.screen = workspace.err if self.is_stdout else workspace.out
        """For whatever else the command prints."""
        self._stdout = workspace.stdout
        if self.file is not None:
            check_writable(self.file, flag, kind)

    def write(self, text: str) -> None:
        if self.file is not None:
            with writing(self.file, self._stdout) as stream:
                stream.write(text)

    def write_json(self, document: Json) -> None:
        self.write(to_text({"formatVersion": FORMAT_VERSION} | document) + "\n")


@contextmanager
def open_workspace(config: Path | None = None, store: Path | None = None) -> Iterator[Workspace]:
    try:
        with project_scope() as stack:
            yield Workspace(stack.enter_context(_reserved_stdout()), config, store, stack)
    except (EOFError, BrokenPipeError) as error:
        # typer would turn these into exit 1, which reads as a measured failure.
        raise RuntimeError(describe(error)) from error


@contextmanager
def _reserved_stdout() -> Iterator[TextIO]:
    """Standard output for results alone: what users' code or its subprocesses print goes to standard error."""
    sys.stdout.flush()
    reserved = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors="backslashreplace", newline="")
    os.dup2(2, 1)
    try:
        masked = cast(TextIO, _MaskedStream(sys.stderr))
        with redirect_stdout(masked), redirect_stderr(masked):
            yield reserved
    finally:
        sys.stdout.flush()
        # A call that was given up on may print at any time, so then the detour stays.
        if not offload.left_calls_running():
            os.dup2(reserved.fileno(), 1)
        with suppress(OSError):
            reserved.close()


class _MaskedStream:
    """Keeps secrets out of what users' code prints while it shares the command's process."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(redact(text) if isinstance(text, str) else text)
        return len(text)

    def close(self) -> None:
        """The stream is evalrun's too, so users' code does not get to close it."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
