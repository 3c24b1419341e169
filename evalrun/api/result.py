"""What `evalrun.run`, `load_run` and `compare` return."""

import io
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Literal, TextIO

from evalrun.base.errors import Exit, UsageError, listing
from evalrun.base.text import excerpt
from evalrun.catalog import built_in_registry
from evalrun.contracts.registry import Registry
from evalrun.records.comparison import CellComparison, Comparison
from evalrun.records.run import CellSummary, SuiteSummary, Verdict
from evalrun.records.trial import Trial
from evalrun.report import notebook
from evalrun.report.destinations import check_writable, writing
from evalrun.report.rows import frame_rows
from evalrun.report.wording import visible
from evalrun.store.store import StoredRun

_FORMATS = {".json": "json", ".xml": "junit", ".md": "markdown", ".csv": "csv", ".html": "html", ".htm": "html"}
_FIRST_FAILURES = 5
_DRY_RUN = Verdict(headline="NOT RUN", reason="this was a dry run, so nothing was called or stored")


class RunResult:
    """A judged run. Its trials stay in the store, and are read as they are needed."""

    def __init__(self, stored: StoredRun, registry: Registry | None, notes: list[str]) -> None:
        self.stored = stored
        self.run_id = stored.run.run_id
        self.name = stored.run.name
        self.exit_code = stored.run.exit_code or 0
        self.verdict = stored.run.verdict or _DRY_RUN
        self.suites: list[SuiteSummary] = stored.run.suites
        self.cells: list[CellSummary] = stored.run.cells
        self.comparison = stored.run.comparison
        self.notes = notes
        """What the command line would have said on standard error."""
        self._registry = registry

    def trials(self) -> Iterator[Trial]:
        for cell in self.cells:
            yield from self.stored.trials(cell)

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each trial, and columns for its tags, its cell's settings and its values."""
        try:
            import pandas
        except ImportError:
            raise UsageError(
                "to_pandas needs pandas, which evalrun does not install. Run: pip install pandas"
            ) from None
        return pandas.DataFrame(list(frame_rows(self.stored)))

    def write(self, path: str | os.PathLike[str], format: str | None = None) -> None:
        """Writes a report. The file's ending tells its format, unless that is named."""
        if not self.stored.run.verdict:
            raise UsageError(f"{path}: a dry run has nothing to report. Run it without dry_run.")
        name = format or _FORMATS.get(Path(path).suffix.lower())
        if name is None:
            raise UsageError(f"{path}: its ending tells no format. Use {listing(_FORMATS)}, or pass format=.")
        report = (self._registry or built_in_registry()).get("report", name)()
        check_writable(os.fspath(path), "write", name)
        with writing(os.fspath(path), sys.stdout) as stream:
            report.write(self.stored, stream)

    def assert_passed(self) -> None:
        """For a test: raises AssertionError, with the verdict and the first failures, unless the gates were met."""
        __tracebackhide__ = True  # pytest then points at the test.
        if self.exit_code == Exit.GOOD and self.stored.run.verdict:
            return
        deciding_first = sorted(self.cells, key=lambda cell: cell.status not in ("failed", "unmeasured"))
        trials = (trial for cell in deciding_first for trial in self.stored.trials(cell))
        failures = islice((trial for trial in trials if trial.status == "failed" or trial.errored), _FIRST_FAILURES)
        raise AssertionError(visible("\n".join([str(self.verdict), *map(_failure_line, failures)])))

    def show(self, *, verbose: bool = False, by: Literal["tag"] | None = None) -> None:
        """Prints what the command line prints."""
        self._print(sys.stdout, verbose=verbose, by_tag=by == "tag")

    def _print(self, stream: TextIO, *, verbose: bool = False, by_tag: bool = False, plain: bool = False) -> None:
        from evalrun.report.terminal.run import print_run
        from evalrun.report.terminal.screen import Screen

        if self.stored.run.verdict:
            print_run(self.stored, Screen(stream, plain=plain), verbose=verbose, scorecards=verbose, by_tag=by_tag)

    def __str__(self) -> str:
        self._print(text := io.StringIO(), plain=True)
        return text.getvalue().rstrip() or str(self.verdict)

    def __repr__(self) -> str:
        return f"<RunResult {self.run_id} {visible(str(self.verdict))}>"

    def _repr_html_(self) -> str | None:
        return notebook.run_html(self.stored, self.notes) if self.stored.run.verdict else None


def _failure_line(trial: Trial) -> str:
    answer = (trial.output or {}).get("answer")
    got = f" (got: {excerpt(answer, 120)})" if isinstance(answer, str) else ""
    return f"  {trial.suite} / {trial.cell} / {trial.case}: {excerpt(trial.reason or trial.status, 300)}{got}"


@dataclass(repr=False)
class ComparisonResult:
    exit_code: int
    verdict: Verdict
    comparison: Comparison

    @property
    def cells(self) -> list[CellComparison]:
        return self.comparison.cells

    @property
    def notes(self) -> list[str]:
        return self.comparison.notes

    def assert_passed(self) -> None:
        __tracebackhide__ = True
        if self.exit_code != Exit.GOOD:
            raise AssertionError(visible(str(self.verdict)))

    def __repr__(self) -> str:
        return f"<ComparisonResult {visible(str(self.verdict))}>"

    def _repr_html_(self) -> str:
        return notebook.comparison_html(self.verdict, self.comparison)
