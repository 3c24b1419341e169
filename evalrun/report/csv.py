"""A row for each trial."""

import csv
from typing import TextIO

from evalrun.base.jsonio import to_text
from evalrun.records.run import Results
from evalrun.records.trial import Trial
from evalrun.report.format import ReportFormat
from evalrun.report.wording import visible

_COLUMNS = (
    *("suite", "cell", "case", "repeat", "status", "score", "reason", "blame", "input", "answer", "output"),
    *("model", "durationMs", "inputTokens", "outputTokens", "costUsd", "cached", "reused"),
)
# Spreadsheets hold 32,767 characters a cell.
_LONGEST_CELL = 32_000


class CsvReport(ReportFormat):
    """A row for each trial, safe to open in a spreadsheet."""

    name = "csv"

    def write(self, results: Results, stream: TextIO) -> None:
        # Quoting all text keeps it in one cell where a spreadsheet splits at semicolons too.
        writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
        stream.write(",".join(_COLUMNS) + "\r\n")
        for suite in results.run.suites:
            inputs = {case.id: case.headline or case.input for case in results.layout.cases[suite.id]}
            for cell in results.run.cells_of(suite):
                for trial in results.trials(cell):
                    writer.writerow(map(as_cell, _row(trial, inputs[trial.case])))


def _row(trial: Trial, case_input: object) -> list[object]:
    output, usage = dict(trial.output or {}), trial.usage
    answer = output.pop("answer", None)
    return [
        *(trial.suite, trial.cell, trial.case, trial.repeat, trial.status, trial.score, trial.reason, trial.blame),
        *(case_input, answer, output or None, trial.ran.get("model"), trial.duration_ms),
        *(usage and usage.input_tokens, usage and usage.output_tokens, trial.cost_usd, trial.cached, trial.reused),
    ]


def as_cell(value: object) -> object:
    if value is None or type(value) in (int, float):
        return value
    text = to_text(value)
    text = visible(text[: _LONGEST_CELL + 1])
    text = text if len(text) <= _LONGEST_CELL else text[:_LONGEST_CELL] + "…"
    is_formula = text.lstrip().startswith(("=", "+", "-", "@", "＝", "＋", "－", "＠")) or text.startswith("\t")
    return f"'{text}" if is_formula else text
