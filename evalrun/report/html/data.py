"""Cases and trials as inert script elements, which data.js reads.

A suite has a small index, parsed at once for the grid, and blocks with a line of JSON for each case and trial,
parsed when one is opened.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TextIO

from evalrun.base.jsonio import Json, plain
from evalrun.records.metrics import MetricSpec, show_value
from evalrun.records.run import CellSummary
from evalrun.records.suite import Case
from evalrun.records.trial import Check, CheckError, Trial
from evalrun.report import failures, steps, wording
from evalrun.report.html.excerpts import marked, marked_reference, script_json, shorten
from evalrun.report.html.view import SuiteView

_LINES_A_BLOCK = 250
_TRIAL_BYTES, _CASE_BYTES = 48_000_000, 12_000_000
_LEAST_SHARE, _MOST_SHARE = 2_000, 60_000
_INDEXED_LENGTH = 200
# The letters of a slot with no trial, in a whole cell and in a partial one. A trial has its status's first.
_NOT_RUN, _STOPPED = "-", "o"


class _Allowance:
    """Shares a number of bytes among records, so that a browser can open the page of any run."""

    def __init__(self, total: int, records: int) -> None:
        self._share = min(max(total // max(records, 1), _LEAST_SHARE), _MOST_SHARE)
        self.crowded = records * _LEAST_SHARE > total
        # Shortening is approximate, and its excess must not cost the last records their place.
        self._left = total * 3 // 2

    def line(self, fixed: Json, texts: Json) -> bytes:
        """Only `texts` is shortened. The line is empty once all is spent."""
        if self._left <= 0:
            return b""
        line = script_json(fixed | texts)
        if len(line) > self._share:
            room = self._share - len(script_json(fixed))
            line = script_json(fixed | shorten(texts, len(line), max(room, self._share // 2)))
        self._left -= len(line)
        return line


class DataWriter:
    def __init__(self, views: Sequence[SuiteView], stream: TextIO) -> None:
        self._stream = stream
        self._trials = _Allowance(_TRIAL_BYTES, sum(map(_trials_run, views)))
        self._cases = _Allowance(_CASE_BYTES, sum(len(view.cases) for view in views))

    def write(self, view: SuiteView) -> None:
        self._blocks(f"{view.anchor}-case", map(self._case_line, view.cases))
        columns = []
        for number, cell in enumerate(view.columns):
            column = _column(view, cell)
            columns.append(column)
            self._blocks(f"{view.anchor}-cell-{number}", self._trial_lines(view, cell, column))
        index = {
            "runId": view.results.run.run_id,
            "id": view.suite.id,
            "repeats": view.suite.repeats,
            "blame": {stage: wording.blame_meaning(stage) for cell in view.columns for stage in cell.blame},
            "linesABlock": _LINES_A_BLOCK,
            "cases": [[case.id, wording.case_text(case, _INDEXED_LENGTH), case.tags] for case in view.cases],
            "cells": columns,
        }
        self._blocks(f"{view.anchor}-index", [script_json(index)])

    def _blocks(self, name: str, lines: Iterable[bytes]) -> None:
        number = -1
        for number, line in enumerate(lines):
            block, place = divmod(number, _LINES_A_BLOCK)
            if not place:
                self._stream.write("</script>\n" if block else "")
                self._stream.write(f'<script type="text/plain" id="{name}-{block}">')
            self._stream.write(line.decode() + "\n")
        self._stream.write("</script>\n" if number >= 0 else "")

    def _case_line(self, case: Case) -> bytes:
        texts = {
            "input": case.input,
            "expected": {} if case.turns else case.expected,
            "about": case.description,
            "history": list(case.history),
            "turns": list(case.turns),
            "vars": case.vars,
            "metadata": case.metadata,
        }
        return self._cases.line({"mustPass": case.must_pass}, plain(texts))

    def _trial_lines(self, view: SuiteView, cell: CellSummary, column: Json) -> Iterator[bytes]:
        """A line for every slot of the cell, empty where there is nothing to show. Fills in `column` on the way."""
        layout = view.results.layout
        span = layout.span(cell)
        absent = _STOPPED if cell.partial else _NOT_RUN
        whole_words = view.suite.options.get("match") != "substring"
        statuses: list[str] = []
        for trial in view.results.trials(cell):
            position = layout.position(cell.suite, cell.label, trial.case, trial.repeat)
            if position is None or (cell.partial and not trial.was_tried):
                continue
            slot = position - span.start
            yield from [b""] * (slot - len(statuses))
            statuses += [absent] * (slot - len(statuses)) + [trial.status[0]]
            if trial.status != "passed":
                column["notes"].append([slot, trial.blame, _note(trial, view.headline)[:_INDEXED_LENGTH]])
            if self._trials.crowded and trial.status == "passed":
                yield b""
            else:
                yield self._trials.line(_facts(trial, view.specs), _texts(trial, whole_words=whole_words))
        column["statuses"] = "".join(statuses).ljust(len(span), absent)


def _trials_run(view: SuiteView) -> int:
    return sum(cell.partial_cases or len(view.cases) for cell in view.columns) * view.suite.repeats


def _column(view: SuiteView, cell: CellSummary) -> Json:
    run = view.results.run
    column: Json = {"label": cell.label, "flaky": view.rows(cell.flaky), "partial": cell.partial, "notes": []}
    if compared := run.comparison_of(cell):
        column["broken"], column["fixed"] = view.rows(compared.broken), view.rows(compared.fixed)
        column["changes"] = [[view.row_of(change.case), change] for change in compared.changes]
    audited_cells = run.audit.cells if run.audit else []
    for audited in audited_cells:
        if (audited.suite, audited.label) == (cell.suite, cell.label):
            column["labels"] = [[view.row_of(one.case), one.repeat, one.label] for one in audited.disagreements]
    return column


def _note(trial: Trial, columns: Sequence[MetricSpec]) -> str:
    """What the grid says beside the status."""
    if trial.status != "measured":
        return trial.reason or ""
    shown = [spec for spec in columns if spec.name in trial.values]
    return " · ".join(f"{spec.label} {_value(trial, spec)}" for spec in shown)


def _value(trial: Trial, spec: MetricSpec) -> str:
    """One trial's count of something needs no decimals."""
    value = trial.values[spec.name]
    return show_value(value, "count" if spec.unit == "number" and value == int(value) else spec.unit)


def _facts(trial: Trial, specs: Mapping[str, MetricSpec]) -> Json:
    """The part that is never shortened."""
    declared = [specs[name] for name in trial.values if name in specs]
    return {
        "figures": wording.trial_figures(trial),
        "values": [[spec.label, _value(trial, spec)] for spec in declared],
        "checks": [*map(_check, trial.checks), *map(_check_error, trial.check_errors)],
    }


def _texts(trial: Trial, *, whole_words: bool) -> Json:
    """The part that may be large. `messages` and `details` have an item for each check."""
    outputs = [_marked_output(*judged, whole_words=whole_words) for judged in steps.outputs_with_checks(trial)]
    is_session = bool(steps.turns_of(trial.output))
    return {
        "output": {} if is_session else outputs[0],
        "turns": outputs if is_session else [],
        "messages": [*map(_message, trial.checks), *(error.message for error in trial.check_errors)],
        "details": [_details(check) for check in trial.checks],
        "reason": None if trial.scored else trial.reason or trial.skip_reason,
        "ran": {key: value for key, value in trial.ran.items() if value},
        "trace": trial.trace,
    }


def _marked_output(output: Json, checks: Sequence[Check], *, whole_words: bool) -> Json:
    shown = {}
    for field, value in steps.without_raw_steps(output).items():
        shown[field] = marked(value, [check for check in checks if check.field == field], whole_words=whole_words)
    if _context_repeats_passages(output):
        # The checks read `context`, and the page shows only `passages`.
        context = iter(shown.pop("context"))
        for passage in shown["passages"]:
            if passage["text"] is not None:
                passage["text"] = next(context)
    if taken := steps.steps_of(output):
        shown["timeLine"] = _time_line(shown.pop("steps"), steps.faults_in(taken, checks))
    return shown


def _time_line(taken: Sequence[Json], faults: steps.Faults) -> list[Json]:
    rows = []
    for place, (step, span) in enumerate(zip(taken, steps.time_line(taken), strict=True)):
        row = {"kind": step["kind"], "name": step["name"], "figures": " · ".join(steps.step_figures(step))}
        if span:
            row["span"] = [round(span.start, 4), round(span.end, 4)]
        if place == faults.first_wrong:
            row["isFirstWrong"] = True
        if place in faults.failed:
            row["hasFailed"] = True
        rows.append(row | {key: step[key] for key in ("error", "arguments", "result") if key in step})
    if faults.first_wrong == len(taken):
        rows.append({"isMissing": True})
    return rows


def _details(check: Check) -> Json | None:
    """Its marked reference, its statements with their verdicts, and the rest as the check gave it."""
    rest = steps.other_details(check)
    details: Json = {}
    if isinstance(rest.get("reference"), str) and failures.statements("parts", rest.get("parts")):
        details["reference"] = marked_reference(rest.pop("reference"), rest.pop("parts"))
    for name in list(rest):
        if found := failures.statements(name, rest[name]):
            details.setdefault("statements", []).extend(statement._asdict() for statement in found)
            del rest[name]
    if rest:
        details["rest"] = rest
    return details or None


def _context_repeats_passages(output: Json) -> bool:
    passages = output.get("passages")
    if not isinstance(passages, list) or not all(isinstance(one, dict) and "text" in one for one in passages):
        return False
    return output.get("context") == [passage["text"] for passage in passages if passage["text"] is not None]


def _message(check: Check) -> str:
    if check.message or not check.found:
        return check.message
    return "found " + ", ".join(f'"{term}"' for term in check.found)


def _check(check: Check) -> list[object]:
    if failures.is_measure(check):
        return [check.oracle, check.category, "measured", False, check.turn]
    status = "passed" if check.passed else "failed"
    return [check.oracle, check.category, status, check.advisory, check.turn]


def _check_error(error: CheckError) -> list[object]:
    return [error.oracle, error.category, "error", False, error.turn]
