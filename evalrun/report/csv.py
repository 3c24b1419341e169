"""A row for each trial."""

import csv
from typing import TextIO

from evalrun.analysis.values import stage_rates, trial_values
from evalrun.base.jsonio import to_text
from evalrun.records.run import Results
from evalrun.records.trial import Trial
from evalrun.report.format import ReportFormat
from evalrun.report.rows import column_for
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
        declared = (spec.name for suite in results.run.suites for spec in suite.metrics if spec.per_case)
        metrics = [name for name in dict.fromkeys(declared) if name != "score"]
        names = [*_COLUMNS, "firstTokenMs", "tags"]
        names += [column_for(name, names) for name in metrics]
        csv.writer(stream).writerow(map(as_cell, names))
        for suite in results.run.suites:
            cases, stages = {case.id: case for case in results.layout.cases[suite.id]}, stage_rates(suite.metrics)
            for cell in results.run.cells_of(suite):
                for trial in results.trials(cell):
                    case, values = cases[trial.case], trial_values(trial, stages)
                    added = [trial.first_token_ms, ", ".join(case.tags) or None, *map(values.get, metrics)]
                    writer.writerow(map(as_cell, [*_row(trial, case.headline or case.input), *added]))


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
