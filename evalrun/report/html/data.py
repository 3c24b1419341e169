"""Cases and trials as inert script elements, which data.js reads.

A suite has a small index, parsed at once for the grid, and blocks with a line of JSON for each case and trial,
parsed when one is opened.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

from evalrun.base.jsonio import Json, plain
from evalrun.records.run import CellSummary
from evalrun.records.suite import Case
from evalrun.records.trial import Trial
from evalrun.report import wording
from evalrun.report.html import trials
from evalrun.report.html.blame import meaning_of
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
            "blame": {stage: meaning_of(stage) for cell in view.columns for stage in cell.blame},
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
                column["notes"].append([slot, trial.blame, trials.note(trial, view.headline)[:_INDEXED_LENGTH]])
            yield b"" if self._trials.crowded and trial.status == "passed" else self._trial_line(view, trial)
        column["statuses"] = "".join(statuses).ljust(len(span), absent)

    def _trial_line(self, view: SuiteView, trial: Trial) -> bytes:
        whole_words = view.suite.options.get("match") != "substring"
        return self._trials.line(trials.facts(trial, view.specs), trials.texts(trial, whole_words=whole_words))


def _cases_run(view: SuiteView, cell: CellSummary) -> int:
    return cell.outraced.after_cases if cell.outraced else len(view.cases)


def _column(view: SuiteView, cell: CellSummary) -> Json:
    column: Json = {"label": cell.label, "flaky": view.rows(cell.flaky), "outraced": cell.outraced, "notes": []}
    if compared := view.comparison(cell):
        earlier = [[row, output.before] for output in compared.outputs for row in view.rows([output.case])]
        column |= {"broken": view.rows(compared.broken), "fixed": view.rows(compared.fixed), "earlier": earlier}
    return column
