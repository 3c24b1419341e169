"""The trials that labels can speak of, what evalrun said of each, and which of them a row of labels names."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from evalrun.audit.sheet import Row, canonical, is_same
from evalrun.base.errors import UsageError, listing, unknown
from evalrun.base.jsonio import to_text
from evalrun.base.text import excerpt
from evalrun.records.run import Results
from evalrun.records.suite import Cell
from evalrun.records.trial import CheckSummary, Output

BLANK = "(blank)"
"""Stands for an empty answer, since an empty cell is an answer that the file does not give."""
# These keys of a decision's output would give away a verdict or the cell, or change with every run.
_NOT_THE_ANSWER = ("arguments", "model", "latencyMs", "late", "calibrated", "sampling", "implied", "offered", "extra")
# Looking for the nearest name takes long among many cases, and the wrong file would ask for it on every row.
_MOST_PROBLEMS = 20


class TrialId(NamedTuple):
    """Names one trial."""

    suite: str
    cell: str
    case: str
    repeat: int


class AnswerChecks(NamedTuple):
    checks: Sequence[CheckSummary]
    """The checks of the answer that are not advisory."""

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)


@dataclass
class CellAnswers:
    """The trials of one cell that have an answer to label."""

    judged: dict[TrialId, AnswerChecks] = field(default_factory=dict)
    without_verdict: dict[TrialId, Mapping[str, float]] = field(default_factory=dict)
    """With their values, by metric."""

    def __contains__(self, trial_id: TrialId) -> bool:
        return trial_id in self.judged or trial_id in self.without_verdict


def _answers_of(results: Results, cell: Cell) -> CellAnswers:
    """A question's verdict is its answer's, as in the answer pass rate. Any other trial's is its status."""
    suite = next(suite for suite in results.run.suites if suite.id == cell.suite)
    is_question = any(spec.name == "answerPassRate" for spec in suite.metrics)
    answers = CellAnswers()
    for trial in results.summaries(cell):
        trial_id = TrialId(trial.suite, trial.cell, trial.case, trial.repeat)
        binding = [check for check in trial.checks if not check.advisory]
        checks = [check for check in binding if check.category == "ANS" or not is_question]
        was_answered = trial.scored or trial.skip_reason == "advisory" or trial.failed_stage == "score"
        if trial.checked and checks:
            answers.judged[trial_id] = AnswerChecks(checks)
        elif was_answered and (not is_question or _output_at(results, trial_id).get("answer") is not None):
            answers.without_verdict[trial_id] = trial.values
    return answers


def _output_at(results: Results, trial_id: TrialId) -> Output:
    trial = results.trial(*trial_id)
    return (trial and trial.output) or {}


def answer_at(results: Results, trial_id: TrialId) -> str:
    output = _output_at(results, trial_id)
    cases = results.layout.cases[trial_id.suite]
    if "turns" in output and any(case.id == trial_id.case and case.turns for case in cases):
        # A session's label is for the whole conversation, and is out of date when any of it changes.
        return "\n".join(f"user: {turn['input']}\nassistant: {_answer_in(turn)}" for turn in output["turns"])
    return _answer_in(output)


def _answer_in(output: Output) -> str:
    decided = {key: value for key, value in output.items() if key not in _NOT_THE_ANSWER}
    return to_text(output.get("answer", decided)).strip() or BLANK


class Match(NamedTuple):
    row: Row
    trial_id: TrialId
    is_current: bool
    """False when the answer has changed since, or the trial has none."""


class _Names:
    """The suites of a run, or the cells or cases of a suite."""

    def __init__(self, column: str, names: Iterable[str]) -> None:
        self._column = column
        self._names = dict.fromkeys(names)
        self._by_canonical: dict[str, list[str]] = defaultdict(list)
        for name in self._names:
            self._by_canonical[canonical(name).casefold()].append(name)

    def named_in(self, row: Row) -> str:
        """Raises ValueError."""
        written = row.cells.get(self._column)
        if written is None and len(self._names) == 1:
            return next(iter(self._names))
        if written is None:
            raise ValueError(f'"{self._column}" is missing. Give one of {listing(self._names, 8)}.')
        for spelling in (written, written.removeprefix("'")):
            if spelling in self._names:
                return spelling
        alike = self._by_canonical.get(canonical(written).casefold(), [])
        if len(alike) > 1:
            raise ValueError(f'the {self._column} "{written}" could be {listing(alike)}. Write it as the suite does.')
        if not alike:
            raise ValueError(unknown(self._column, excerpt(written, 80), self._names, most=8))
        return alike[0]


class RunIndex:
    def __init__(self, results: Results) -> None:
        self.results = results
        run = results.run
        self.answers = {(cell.suite, cell.label): _answers_of(results, cell) for cell in run.cells}
        """By suite and cell."""
        self._suites = _Names("suite", (suite.id for suite in run.suites))
        self._cells = {suite.id: _Names("cell", (cell.label for cell in run.cells_of(suite))) for suite in run.suites}
        self._cases = {name: _Names("case", (one.id for one in cases)) for name, cases in results.layout.cases.items()}
        self._repeats = {suite.id: suite.repeats for suite in run.suites}

    def match(self, rows: Sequence[Row]) -> list[Match]:
        """A row with no label may name anything, and is then left out. Raises UsageError."""
        matches, problems = [], []
        for row in rows:
            try:
                trial_id = self._trial_named_in(row)
            except ValueError as error:
                if row.label is not None:
                    problems.append(f"{row.place}: {error}")
            else:
                matches.append(Match(row, trial_id, self._is_current(row, trial_id)))
            if len(problems) >= _MOST_PROBLEMS:
                raise UsageError(*problems, f"…and perhaps more. Are these the labels of {self.results.run.run_id}?")
        problems += _contradictions(matches)
        if problems:
            raise UsageError(*problems)
        return matches

    def _trial_named_in(self, row: Row) -> TrialId:
        suite = self._suites.named_in(row)
        cell, case = self._cells[suite].named_in(row), self._cases[suite].named_in(row)
        if "repeat" not in row.cells and self._repeats[suite] > 1:
            raise ValueError('"repeat" is missing, and the run has several. Give it, counting from 0.')
        written, repeats = row.cells.get("repeat", "0"), self._repeats[suite]
        try:
            repeat = float(written.replace(",", "."))
        except ValueError:
            repeat = math.nan
        if not (repeat.is_integer() and 0 <= repeat < repeats):
            raise ValueError(f'the run has no repeat "{excerpt(written, 40)}". They go from 0 to {repeats - 1}.')
        return TrialId(suite, cell, case, int(repeat))

    def _is_current(self, row: Row, trial_id: TrialId) -> bool:
        if trial_id not in self.answers[trial_id.suite, trial_id.cell]:
            return False
        return "answer" not in row.cells or is_same(row.cells["answer"], answer_at(self.results, trial_id))


def _contradictions(matches: Iterable[Match]) -> list[str]:
    """The problems of answers to which one person gave both labels."""
    first: dict[tuple[TrialId, str | None, str], Row] = {}
    problems = []
    for row, trial_id, is_current in matches:
        if row.label is None:
            continue
        answer = None if is_current else row.cells.get("answer")
        earlier = first.setdefault((trial_id, answer, row.annotator), row)
        if earlier.label != row.label:
            problems.append(
                f'{row.place}: labels the case {trial_id.case} "{row.cells["label"]}", but '
                f'{earlier.place.rpartition(": ")[2]} labels the same answer "{earlier.cells["label"]}". '
                'Keep one, or say who gave each in a column "annotator".'
            )
    return problems
