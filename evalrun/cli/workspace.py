"""What a command works in: its streams, settings, plugins and store."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from functools import cached_property
from pathlib import Path
from typing import TextIO

from evalrun.analysis.analyse import analyse
from evalrun.base.errors import UsageError
from evalrun.catalog import build_registry
from evalrun.cli.flags import DEFAULT_STORE, DEFAULT_SUITES
from evalrun.contracts.registry import Registry
from evalrun.loading.settings import Settings, load_settings
from evalrun.loading.suites import examples_folder, find_suites, load_suites
from evalrun.records.outcomes import Baseline
from evalrun.records.suite import Suite
from evalrun.report.terminal.screen import Screen
from evalrun.runtime import offload
from evalrun.store.baselines import baseline_of, read_baseline
from evalrun.store.files import read_results
from evalrun.store.store import Store, StoredRun


class Workspace:
    def __init__(self, stdout: TextIO, config: Path | None, store: Path, stack: ExitStack) -> None:
        self.stdout = stdout
        self.out = Screen(stdout)
        self.err = Screen(sys.stderr)
        self._config = config
        self._store = store
        self._stack = stack
        self._started_in = Path.cwd()

    def path(self, name: str | Path) -> Path:
        """A path from the command line. Users' code may have changed the working folder since."""
        return Path(name) if Path.cwd() == self._started_in else self._started_in / name

    @cached_property
    def settings(self) -> Settings:
        return load_settings(self._config, self.err.note)

    @cached_property
    def registry(self) -> Registry:
        return build_registry(self.settings)

    @cached_property
    def history(self) -> Store:
        """The store, for reading: where there is none, none is made."""
        return self._closed_later(Store(self.path(self._store), create=False))

    @cached_property
    def store(self) -> Store:
        return self._closed_later(Store(self.path(self._store)))

    def _closed_later(self, store: Store) -> Store:
        self._stack.callback(store.close)
        return store

    def suite_files(self, suites_dir: Path | None, examples: bool, wanted: Sequence[str] | None) -> list[Path]:
        if examples and suites_dir:
            raise UsageError("--examples and --suites-dir both say where the suites are. Pass one.")
        return find_suites(examples_folder() if examples else suites_dir or DEFAULT_SUITES, wanted or ())

    def load(self, files: Sequence[Path], target: str | None) -> list[Suite]:
        if target:
            self.settings.target_name(target, place="--target")
        return load_suites(files, self.registry, self.settings, target)

    def open_run(self, name: str) -> StoredRun:
        """RUN: a run id, a unique prefix, `latest`, or a results file."""
        return read_results(self.path(name)) if self._is_file(name) else self.history.find(name)

    def open_baseline(self, name: str) -> Baseline:
        """A RUN, or a baseline file."""
        if self._is_file(name):
            return read_baseline(self.path(name), name)
        stored = self.history.find(name)
        return baseline_of(stored, f"run {stored.run.run_id}")

    def _is_file(self, name: str) -> bool:
        return name != "latest" and os.path.isfile(self.path(name))  # noqa: PTH113 - it takes any name

    def analysed_run(self, name: str) -> StoredRun:
        """A run that was killed, or is still going, is analysed as far as it got."""
        stored = self.open_run(name)
        if stored.run.exit_code is None:
            stored.run.stopped = f"the run did not finish; continue it with --resume {stored.run.run_id}"
            analyse(stored, self.registry)
        return stored


@contextmanager
def open_workspace(config: Path | None = None, store: Path = DEFAULT_STORE) -> Iterator[Workspace]:
    with ExitStack() as stack:
        try:
            yield Workspace(stack.enter_context(_reserved_stdout()), config, store, stack)
        except SystemExit as error:
            raise RuntimeError("a plugin called sys.exit(), which is no verdict") from error


@contextmanager
def _reserved_stdout() -> Iterator[TextIO]:
    """Standard output for results alone: what users' code or its subprocesses print goes to standard error."""
    sys.stdout.flush()
    reserved = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors="backslashreplace", newline="")
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield reserved
    finally:
        sys.stdout.flush()
        # A call that was given up on may print at any time, so then the detour stays.
        if not offload.left_calls_running():
            os.dup2(reserved.fileno(), 1)
        with suppress(OSError):
            reserved.close()
