"""Cases and trials as inert script elements, which data.js reads.

A suite has a small index, parsed at once for the grid, and blocks with a line of JSON for each case and trial,
parsed when one is opened.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

from evalrun.base.jsonio import Json, plain
from evalrun.records.metrics import show_value
from evalrun.records.run import CellSummary
from evalrun.records.suite import Case
from evalrun.records.trial import Check, Trial
from evalrun.report import wording
from evalrun.report.html.shorten import script_json, shorten
from evalrun.report.html.view import SuiteView

_LINES_A_BLOCK = 250
_TRIAL_BYTES, _CASE_BYTES = 48_000_000, 12_000_000
_LEAST_SHARE, _MOST_SHARE = 2_000, 60_000
_INDEXED_LENGTH = 200
_NOT_STORED = "-"


class _Allowance:
    """Shares a number of bytes among records, so that a browser can open the page of any run."""

    def __init__(self, total: int, records: int) -> None:
        self._share = min(max(total // max(records, 1), _LEAST_SHARE), _MOST_SHARE)
        self.crowded = records * _LEAST_SHARE > total
        # Shortening is approximate, and its excess must not cost the last records their place.
        self._left = total * 3 // 2

    def line(self, fixed: Json, texts: Json, terms: Sequence[str] = ()) -> bytes:
        """Only `texts` is shortened. The line is empty once all is spent."""
        if self._left <= 0:
            return b""
        line = script_json(fixed | texts)
        if len(line) > self._share:
            room = self._share - len(script_json(fixed))
            line = script_json(fixed | shorten(texts, len(line), max(room, self._share // 2), terms))
        self._left -= len(line)
        return line


class DataWriter:
    def __init__(self, views: Sequence[SuiteView], stream: TextIO) -> None:
        self._stream = stream
        trials = sum(len(view.cases) * len(view.columns) * view.suite.repeats for view in views)
        self._trials = _Allowance(_TRIAL_BYTES, trials)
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
            "wholeWords": view.suite.options.get("match") != "substring",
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
        texts = {"input": case.input, "expected": case.expected, "about": case.description, "metadata": case.metadata}
        return self._cases.line({"mustPass": case.must_pass}, plain(texts))

    def _trial_lines(self, view: SuiteView, cell: CellSummary, column: Json) -> Iterator[bytes]:
        """A line for every slot of the cell, empty where there is nothing to show. Fills in `column` on the way."""
        layout = view.results.layout
        span = layout.span(cell)
        statuses: list[str] = []
        for trial in view.results.trials(cell):
            if (position := layout.position(cell.suite, cell.label, trial.case, trial.repeat)) is None:
                continue
            slot = position - span.start
            yield from [b""] * (slot - len(statuses))
            statuses += [_NOT_STORED] * (slot - len(statuses)) + [trial.status[0]]
            if trial.status != "passed":
                column["faults"].append([slot, trial.blame, (trial.reason or "")[:_INDEXED_LENGTH]])
            yield b"" if self._trials.crowded and trial.status == "passed" else self._trial_line(trial)
        column["statuses"] = "".join(statuses).ljust(len(span), _NOT_STORED)

    def _trial_line(self, trial: Trial) -> bytes:
        fixed = {"figures": _figures(trial), "checks": [_check(check) for check in trial.checks]}
        texts = {
            "output": trial.output,
            "messages": [check.message for check in trial.checks],
            "reason": None if trial.scored else trial.reason or trial.skip_reason,
            "ran": {key: value for key, value in trial.ran.items() if value},
            "trace": trial.trace,
        }
        # Those of failed checks come first, as a shortened text has room for only a few.
        terms = [term for check in sorted(trial.checks, key=lambda check: check.passed) for term in check.found]
        return self._trials.line(fixed, texts, terms)


def _column(view: SuiteView, cell: CellSummary) -> Json:
    compared = view.comparison(cell)
    return {
        "label": cell.label,
        "flaky": view.rows(cell.flaky),
        "broken": view.rows(compared.broken if compared else ()),
        "fixed": view.rows(compared.fixed if compared else ()),
        "faults": [],
    }


def _check(check: Check) -> list[object]:
    return [check.oracle, check.category, check.passed, check.advisory, check.field, check.found, check.unwanted]


def _figures(trial: Trial) -> list[str]:
    figures = [] if trial.score is None else [f"score {trial.score:.3g}"]
    if trial.blame:
        figures.append(f"blame {trial.blame}")
    if trial.duration_ms is not None:
        figures.append(show_value(trial.duration_ms, "ms"))
    if trial.usage:
        figures.append(f"{trial.usage.input_tokens:,} tokens in, {trial.usage.output_tokens:,} out")
    if trial.cost_usd is not None:
        figures.append(show_value(trial.cost_usd, "usd"))
    if trial.judge and trial.judge.cost_usd is not None:
        figures.append(f"judge {show_value(trial.judge.cost_usd, 'usd')}")
    return figures + [mark for mark, holds in (("cached", trial.cached), ("reused", trial.reused)) if holds]
