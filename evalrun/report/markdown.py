"""A summary for a pull request or a CI job's page."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TextIO

from evalrun.base.errors import listing
from evalrun.base.text import excerpt
from evalrun.records.audit import Audit
from evalrun.records.comparison import Comparison
from evalrun.records.run import CellSummary, Results, SuiteSummary
from evalrun.report import audit as audit_wording
from evalrun.report import wording
from evalrun.report.format import ReportFormat

_FAILURES_A_CELL = 5
_MOST_SLICE_ROWS = 500
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@&#8203;", "://": ":&#8203;//"}
_SPECIAL = re.compile(r"[&<>@\\`*\[\]|~$#!]|://|(?<![^\W_])_|_(?![^\W_])")


def _text(text: str) -> str:
    """Users' text, on one line, that can become no markup, link or mention."""
    line = " ".join(wording.visible(text).split())
    return _SPECIAL.sub(lambda match: _ENTITIES.get(match[0], f"\\{match[0]}"), line)


def _table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    yield "| " + " | ".join(map(_text, columns)) + " |"
    yield "|" + "---|" * len(columns)
    for row in rows:
        yield "| " + " | ".join(map(_text, row)) + " |"
    yield ""


class MarkdownReport(ReportFormat):
    """A summary for a pull request."""

    name = "markdown"

    def write(self, results: Results, stream: TextIO) -> None:
        run = results.run
        lines = (
            [f"## evalrun: {_text(run.verdict.headline)}", "", f"Verdict: {_text(run.verdict.reason)}", ""]
            if run.verdict
            else []
        )
        if run.comparison:
            lines += _comparison(run.comparison)
        for suite in run.suites:
            lines += _suite(results, suite)
        if run.audit:
            lines += _audit(run.audit)
        revision = f" at {_text(run.git_revision[:10])}" if run.git_revision else ""
        name = f" ({_text(run.name)})" if run.name else ""
        lines.append(f"<sub>Run {_text(run.run_id)}{name}{revision}. Ranges are 95% intervals.</sub>")
        stream.write("\n".join(lines) + "\n")


def _comparison(comparison: Comparison) -> Iterator[str]:
    yield from (f"### Against {_text(comparison.baseline)}", "")
    cells = [(f"{cell.suite} / {cell.label}", cell) for cell in wording.worst_first(comparison)]
    rows = ([name, cell.summary, listing(cell.broken, 10), listing(cell.fixed, 10)] for name, cell in cells)
    yield from _table(["Cell", "Verdict", "Broken", "Fixed"], rows)
    if broken := [
        [name, one.case, excerpt(one.before), excerpt(one.after)]
        for name, cell in cells
        for one in cell.outputs[:_FAILURES_A_CELL]
    ]:
        yield from _table(["Cell", "Broken case", "Before", "After"], broken)
    if moved := [
        [name, *wording.metric_change(metric, change), change.verdict]
        for name, cell in cells
        for metric, change in cell.metrics.items()
        if change.verdict != "same"
    ]:
        yield from _table(["Cell", *wording.CHANGE_COLUMNS, "Verdict"], moved)
    yield from (f"{_text(note)}\n" for note in (*comparison.lost, *comparison.notes))


def _audit(audit: Audit) -> Iterator[str]:
    yield from (f"### {_text(audit_wording.title(audit))}", "")
    yield from _table(audit_wording.COLUMNS, audit_wording.rows(audit))
    yield from (f"- {_text(line)}" for line in (*audit_wording.disagreements(audit), *audit_wording.notes(audit)))
    yield ""


def _suite(results: Results, suite: SuiteSummary) -> Iterator[str]:
    cells = results.run.cells_of(suite)
    yield from (f"### {_text(suite.id + (f': {suite.title}' if suite.title else ''))}", "")
    yield from (_text(wording.describe_suite(results, suite)), "")
    yield from _table(*wording.cells_table(suite, cells))
    remarks = [
        f"Gate: {cell.label}: {gate.message}" for cell in cells for gate in cell.gates if gate.outcome != "passed"
    ]
    remarks += [*wording.findings(suite, cells), *wording.skipped_cells(cells)]
    remarks += [f"Warning: {cell.label}: {warning}" for cell in cells for warning in cell.warnings]
    yield from (f"- {_text(remark)}" for remark in remarks)
    if slices := list(islice(_slices(suite, cells), _MOST_SLICE_ROWS)):
        yield from ("", "<details><summary>By tag, weakest first</summary>", "")
        yield from _table(["Tag", "Cases", "Cell", *wording.column_labels(suite), "Errors"], slices)
        yield "</details>"
    if failures := [row for cell in cells for row in islice(_failures(results, cell), _FAILURES_A_CELL)]:
        total = sum(cell.counts["failed"] + cell.errored for cell in cells)
        yield from ("", f"<details><summary>{len(failures)} of {total} failures and errors</summary>", "")
        yield from _table(["Cell", "Case", "Why", "Got"], failures)
        yield "</details>"
    yield ""


def _slices(suite: SuiteSummary, cells: Sequence[CellSummary]) -> Iterator[list[str]]:
    for tag in wording.weakest_first(suite, cells):
        for cell in cells:
            if part := cell.slices.get(tag):
                label = wording.marked_label(cell)
                yield [tag, str(part.cases), label, *wording.figures(suite, part.metrics), str(part.errors)]


def _failures(results: Results, cell: CellSummary) -> Iterator[list[str]]:
    if cell.counts["failed"] or cell.errored:
        for trial in results.trials(cell):
            if trial.status == "failed" or trial.errored:
                got = next((wording.obtained(trial, check, 160) for check in wording.failed_checks(trial)), None)
                yield [cell.label, trial.case, (trial.reason or "")[:300], got or ""]
