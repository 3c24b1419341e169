"""A row for each trial."""

import csv
from typing import TextIO

from evalrun.base.jsonio import to_text
from evalrun.records.run import Results
from evalrun.report.format import ReportFormat
from evalrun.report.rows import csv_columns, csv_rows
from evalrun.report.wording import visible

# Spreadsheets hold 32,767 characters a cell.
_LONGEST_CELL = 32_000


class CsvReport(ReportFormat):
    """A row for each trial, safe to open in a spreadsheet."""

    name = "csv"

    def write(self, results: Results, stream: TextIO) -> None:
        columns = csv_columns(results.run)
        csv.writer(stream).writerow(map(as_cell, columns))
        # Quoting all text keeps it in one cell where a spreadsheet splits at semicolons too.
        writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
        for row in csv_rows(results):
            writer.writerow(as_cell(row.get(column)) for column in columns)


def as_cell(value: object) -> object:
    if value is None or type(value) in (int, float):
        return value
    text = to_text(value)
    text = visible(text[: _LONGEST_CELL + 1])
    text = text if len(text) <= _LONGEST_CELL else text[:_LONGEST_CELL] + "…"
    is_formula = text.lstrip().startswith(("=", "+", "-", "@", "＝", "＋", "－", "＠")) or text.startswith("\t")
    return f"'{text}" if is_formula else text
