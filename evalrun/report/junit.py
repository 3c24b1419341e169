"""JUnit XML: a test case for each trial and for each gate."""

from collections import Counter
from collections.abc import Sequence
from typing import TextIO
from xml.sax.saxutils import escape, quoteattr

from evalrun.records.run import CellSummary, GateResult, Results
from evalrun.records.suite import Case
from evalrun.records.trial import Trial
from evalrun.report.failures import failed_checks, obtained
from evalrun.report.format import ReportFormat
from evalrun.report.wording import case_text, visible

_ELEMENTS = {"failed": "failure", "error": "error", "timeout": "error", "unmeasured": "error", "skipped": "skipped"}


class JUnitReport(ReportFormat):
    """A test case for each trial and each gate."""

    name = "junit"

    def write(self, results: Results, stream: TextIO) -> None:
        run = results.run
        own_gates = run.verdict.gates if run.verdict else ()
        tallies = [_tally(results, cell) for cell in run.cells]
        own_tally = Counter(_outcome(gate, run.no_gate) for gate in own_gates)
        stream.write('<?xml version="1.0" encoding="UTF-8"?>\n')
        stream.write(f"<testsuites{_attributes(name='evalrun', **_counts(sum(tallies, own_tally)))}>\n")
        for cell, tally in zip(run.cells, tallies, strict=True):
            name = f"{cell.suite} / {cell.label}"
            stream.write(
                f"<testsuite{_attributes(name=name, timestamp=run.started_at.rstrip('Z'), **_counts(tally))}>\n"
            )
            self._write_trials(results, cell, stream)
            _write_gates(f"{cell.suite}.{cell.label}", cell.gates, run.no_gate, stream)
            stream.write("</testsuite>\n")
        if own_gates:
            stream.write(f"<testsuite{_attributes(name='run', **_counts(own_tally))}>\n")
            _write_gates("run", own_gates, run.no_gate, stream)
            stream.write("</testsuite>\n")
        stream.write("</testsuites>\n")

    def _write_trials(self, results: Results, cell: CellSummary, stream: TextIO) -> None:
        cases = {case.id: case for case in results.layout.cases[cell.suite]}
        for trial in results.trials(cell):
            name = f"{trial.case} (repeat {trial.repeat})" if trial.repeat else trial.case
            timing = {} if trial.duration_ms is None else {"time": f"{trial.duration_ms / 1000:.4f}"}
            opening = _attributes(classname=f"{cell.suite}.{cell.label}", name=name, **timing)
            details = _details(trial, cases[trial.case]) if trial.status != "passed" else ""
            stream.write(_test_case(opening, trial.status, f"{trial.case}: {trial.reason}", details))


def _tally(results: Results, cell: CellSummary) -> Counter[str]:
    tally: Counter[str] = Counter(trial.status for trial in results.summaries(cell))
    tally.update(_outcome(gate, results.run.no_gate) for gate in cell.gates)
    return tally


def _outcome(gate: GateResult, no_gate: bool) -> str:
    return "skipped" if no_gate and gate.outcome == "failed" else gate.outcome


def _write_gates(classname: str, gates: Sequence[GateResult], no_gate: bool, stream: TextIO) -> None:
    for gate in gates:
        opening = _attributes(classname=classname, name=f"gate: {gate.name}")
        stream.write(_test_case(opening, _outcome(gate, no_gate), gate.message, gate.message))


def _details(trial: Trial, case: Case) -> str:
    lines = []
    for check in failed_checks(trial):
        turn = f"turn {check.turn}: " if check.turn else ""
        lines.append(f"{turn}{check.category} {check.oracle}: {check.message}")
        if got := obtained(trial, check, 1000):
            lines.append(f"  got: {got}")
    if trial.errored or not lines:
        lines.insert(0, trial.reason or "")
    return "\n".join([f"{trial.case}: {case_text(case, 500)}", *lines])


def _test_case(attributes: str, outcome: str, message: str, details: str) -> str:
    if (element := _ELEMENTS.get(outcome)) is None:
        return f"<testcase{attributes}/>\n"
    inside = f"<{element}{_attributes(message=message)}>{escape(visible(details))}</{element}>"
    return f"<testcase{attributes}>{inside}</testcase>\n"


def _counts(tally: Counter[str]) -> dict[str, object]:
    elements: Counter[str | None] = Counter()
    for outcome, count in tally.items():
        elements[_ELEMENTS.get(outcome)] += count
    return {
        "tests": tally.total(),
        "failures": elements["failure"],
        "errors": elements["error"],
        "skipped": elements["skipped"],
    }


def _attributes(**values: object) -> str:
    return "".join(f" {name}={quoteattr(visible(str(value)))}" for name, value in values.items())
