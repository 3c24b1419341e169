"""How suite, rescore and merge end: analyse, write the reports, print, and exit."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import typer

from evalrun.analysis.analyse import analyse
from evalrun.analysis.comparison import require_overlap
from evalrun.analysis.verdict import decide
from evalrun.base.errors import StorageError, UsageError
from evalrun.cli.flags import RegressionRule
from evalrun.cli.workspace import Workspace
from evalrun.loading.decoding import files_read
from evalrun.records.outcomes import Baseline
from evalrun.records.run import Layout, Results, Run
from evalrun.report.destinations import STANDARD_OUTPUT, check_writable, writing
from evalrun.report.terminal.run import print_run, print_verdict
from evalrun.store.store import StoredRun

# While users' code runs, descriptor 1 is standard error.
_STDOUT_DEVICES = ("/dev/stdout", "/dev/fd/1", "/proc/self/fd/1")


class Reports:
    """The files asked for. Making one checks that each can be written."""

    def __init__(self, workspace: Workspace, formats: Sequence[str] | None, **built_in: str | None) -> None:
        self._workspace = workspace
        self.wanted = [(name, file) for name, file in built_in.items() if file is not None]
        for written in formats or ():
            name, _, file = written.partition("=")
            if not file:
                raise UsageError(f'--format: "{written}" names no file. Write NAME=FILE.')
            self.wanted.append((name, file))
        # The results file goes last, so that its exit code knows how the others went.
        self.wanted.sort(key=lambda report: report[0] == "json")
        self.wanted = [(name, STANDARD_OUTPUT if file in _STDOUT_DEVICES else file) for name, file in self.wanted]
        seen: dict[str | Path, str] = {}
        for name, file in self.wanted:
            workspace.registry.get("report", name)
            check_writable(self._located(file), f"--{name}")
            if workspace.path(file).resolve() in files_read:
                raise UsageError(f"--{name}: {file} is one of this run's inputs. Name another file.")
            if (other := seen.setdefault(file if file == STANDARD_OUTPUT else Path(file).resolve(), name)) != name:
                raise UsageError(f"--{other} and --{name} both write to {file}. Give each its own file.")
        self.screen = workspace.err if STANDARD_OUTPUT in seen else workspace.out
        """Where the tables go: a report on standard output is alone there."""

    def _located(self, file: str) -> str:
        return file if file == STANDARD_OUTPUT or file.endswith("/") else str(self._workspace.path(file))

    def write(self, results: Results, name: str, file: str, *, append: bool = False) -> None:
        with writing(self._located(file), self._workspace.stdout, append=append) as stream:
            self._workspace.registry.get("report", name)().write(results, stream)


def load_baseline(workspace: Workspace, name: str | None, run: Run, layout: Layout) -> Baseline | None:
    if name is None:
        return None
    if name == "latest":
        if (latest := workspace.history.latest(passed=True)) is None:
            raise UsageError("--baseline latest: no stored run exited 0. Run once without it, or name a baseline file.")
        name = latest.run.run_id
    baseline = workspace.open_baseline(name)
    require_overlap(baseline, run, layout)
    return baseline


def conclude(
    workspace: Workspace,
    stored: StoredRun,
    reports: Reports,
    baseline: Baseline | None,
    regression: RegressionRule,
    *,
    no_gate: bool,
    verbose: bool,
    quiet: bool,
) -> NoReturn:
    run = stored.run
    run.no_gate = no_gate
    analyse(stored, workspace.registry, baseline, regression.value)
    stored.save()
    for name, file in reports.wanted:
        try:
            reports.write(stored, name, file)
        except StorageError as error:
            decide(run, f"{error}; the run is stored, and evalrun report {run.run_id} writes it again")
            with suppress(StorageError):
                stored.save()
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            reports.write(stored, "markdown", summary, append=True)
        except StorageError as error:
            workspace.err.note(f"GITHUB_STEP_SUMMARY: {error}")
    if quiet:
        print_verdict(run.verdict, run.exit_code, reports.screen)
    else:
        print_run(stored, reports.screen, verbose=verbose, scorecards=verbose)
    raise typer.Exit(run.exit_code or 0)
