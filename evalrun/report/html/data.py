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
from evalrun.records.trial import Check, Trial
from evalrun.report import wording
from evalrun.report.html.marks import marked
from evalrun.report.html.shorten import script_json, shorten
from evalrun.report.html.view import SuiteView

_LINES_A_BLOCK = 250
_TRIAL_BYTES, _CASE_BYTES = 48_000_000, 12_000_000
_LEAST_SHARE, _MOST_SHARE = 2_000, 60_000
_INDEXED_LENGTH = 200
_NOT_STORED, _OUTRACED = "-", "o"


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
        slots = sum(_cases_run(view, cell) * view.suite.repeats for view in views for cell in view.columns)
        self._trials = _Allowance(_TRIAL_BYTES, slots)
        self._cases = _Allowance(_CASE_BYTES, sum(len(view.cases) for view in views))

    def write(self, view: SuiteView) -> None:
        self._blocks(f"{view.anchor}-case", map(self._case_line, view.cases))
        columns = []
        for number, cell in enumerate(view.columns):
            columns.append(column := _column(view, cell))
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
            "expected": case.expected,
            "about": case.description,
            "history": list(case.history),
            "vars": case.vars,
            "metadata": case.metadata,
        }
        return self._cases.line({"mustPass": case.must_pass}, plain(texts))

    def _trial_lines(self, view: SuiteView, cell: CellSummary, column: Json) -> Iterator[bytes]:
        """A line for every slot of the cell, empty where there is nothing to show. Fills in `column` on the way."""
        layout = view.results.layout
        span = layout.span(cell)
        absent = _OUTRACED if cell.outraced else _NOT_STORED
        statuses: list[str] = []
        for trial in view.results.trials(cell):
            position = layout.position(cell.suite, cell.label, trial.case, trial.repeat)
            if position is None or trial.skip_reason == "outraced":
                continue
            slot = position - span.start
            yield from [b""] * (slot - len(statuses))
            statuses += [absent] * (slot - len(statuses)) + [trial.status[0]]
            if trial.status != "passed":
                column["notes"].append([slot, trial.blame, _note(trial, view.headline)[:_INDEXED_LENGTH]])
            yield b"" if self._trials.crowded and trial.status == "passed" else self._trial_line(view, trial)
        column["statuses"] = "".join(statuses).ljust(len(span), absent)

    def _trial_line(self, view: SuiteView, trial: Trial) -> bytes:
        whole_words = view.suite.options.get("match") != "substring"
        return self._trials.line(_facts(trial, view.specs), _texts(trial, whole_words=whole_words))


def _cases_run(view: SuiteView, cell: CellSummary) -> int:
    return cell.outraced.after_cases if cell.outraced else len(view.cases)


def _column(view: SuiteView, cell: CellSummary) -> Json:
    column: Json = {"label": cell.label, "flaky": view.rows(cell.flaky), "outraced": cell.outraced, "notes": []}
    if compared := view.comparison(cell):
        earlier = [[row, output.before] for output in compared.outputs for row in view.rows([output.case])]
        column |= {"broken": view.rows(compared.broken), "fixed": view.rows(compared.fixed), "earlier": earlier}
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
        "figures": _figures(trial),
        "values": [[spec.label, _value(trial, spec)] for spec in declared],
        "checks": [_check(check) for check in trial.checks],
    }


def _texts(trial: Trial, *, whole_words: bool) -> Json:
    """The part that may be large. `messages` and `details` have an item for each check."""
    return {
        "output": _marked_output(trial, whole_words=whole_words),
        "messages": [_message(check) for check in trial.checks],
        "details": [check.details for check in trial.checks],
        "reason": None if trial.scored else trial.reason or trial.skip_reason,
        "ran": {key: value for key, value in trial.ran.items() if value},
        "trace": trial.trace,
    }


def _marked_output(trial: Trial, *, whole_words: bool) -> Json:
    output = {
        field: marked(value, [check for check in trial.checks if check.field == field], whole_words=whole_words)
        for field, value in (trial.output or {}).items()
    }
    if trial.output and _context_repeats_passages(trial.output):
        # The checks read `context`, and the page shows only `passages`.
        context = iter(output.pop("context"))
        output["passages"] = [
            passage if passage["text"] is None else passage | {"text": next(context)} for passage in output["passages"]
        ]
    return output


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
    return [check.oracle, check.category, check.passed, check.advisory]


def _figures(trial: Trial) -> list[str]:
    figures = [] if trial.score is None else [f"score {trial.score:.3g}"]
    if trial.duration_ms is not None:
        figures.append(show_value(trial.duration_ms, "ms"))
    if trial.first_token_ms is not None:
        figures.append(f"first token after {show_value(trial.first_token_ms, 'ms')}")
    if trial.usage:
        figures.append(f"{trial.usage.input_tokens:,} tokens in, {trial.usage.output_tokens:,} out")
    if trial.cost_usd is not None:
        figures.append(show_value(trial.cost_usd, "usd"))
    if trial.judge and trial.judge.cost_usd is not None:
        figures.append(f"judge {show_value(trial.judge.cost_usd, 'usd')}")
    return figures + [mark for mark, holds in (("cached", trial.cached), ("reused", trial.reused)) if holds]
