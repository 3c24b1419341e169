"""Parses CSV and TSV as spreadsheets save them: any delimiter, title rows, empty rows, loose headers."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator
from itertools import islice

from evalrun.base.errors import UsageError, listing, nearest
from evalrun.base.jsonio import Json
from evalrun.base.limits import MAX_FILE_BYTES
from evalrun.contracts.driver import Columns

_DELIMITERS = ",;\t|"
_MOST_TITLE_ROWS = 30
_LOOKS_MISSPELT = 0.8


def _squashed(header: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", header)).casefold()


def _rows(text: str, delimiter: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row with the line on which it starts."""
    csv.field_size_limit(MAX_FILE_BYTES)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for row in reader:
            yield line, [cell.strip() for cell in row]
            line = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(f"line {line}: a quote is unclosed or out of place ({error})") from None


def _find_header(text: str, name: str, columns: Columns) -> tuple[str, int, list[str]]:
    known = {_squashed(column) for column in columns.known}
    candidates = [
        (sum(_squashed(cell) in known for cell in row), -line, delimiter, row)
        for delimiter in _DELIMITERS
        for line, row in islice(_rows(text, delimiter, strict=False), _MOST_TITLE_ROWS)
    ]
    matches, line, delimiter, row = max(candidates, key=lambda found: found[:2], default=(0, 0, "", []))
    if not matches:
        raise UsageError(f"{name}: has no header row. Start it with the columns {listing(columns.known)}.")
    return delimiter, -line, row


def _column_names(header: list[str], place: str, columns: Columns) -> list[str]:
    known = {_squashed(column): column for column in columns.known}
    names = [known.get(_squashed(cell), cell) for cell in header]
    problems = []
    for index, name in enumerate(names):
        if name and name in names[:index]:
            problems.append(f'{place}: column "{name}" is given twice. Keep one.')
        elif name and name not in columns.known:
            match = nearest(_squashed(name), known, 0.5 if "must" in name.casefold() else _LOOKS_MISSPELT)
            if match:
                problems.append(f'{place}: unknown column "{name}". Did you mean "{known[match]}"?')
    problems += [f'{place}: has no column "{name}". Add it.' for name in columns.required if name not in names]
    if problems:
        raise UsageError(*problems)
    return names


def parse_table(text: str, name: str, columns: Columns, problems: list[str]) -> Iterator[tuple[str, Json]]:
    delimiter, header_line, header = _find_header(text, name, columns)
    names = _column_names(header, f"{name}: line {header_line}", columns)
    try:
        for line, row in _rows(text, delimiter, strict=True):
            if line <= header_line or not any(row) or row == header:
                continue
            if any(row[len(names) :]):
                problems.append(
                    f"{name}: line {line}: has {len(row)} cells under {len(names)} columns. "
                    f"Put double quotes around a cell that holds {delimiter!r}."
                )
                continue
            filled = {column: cell for column, cell in zip(names, row, strict=False) if column and cell}
            own = {column: filled.pop(column) for column in columns.known if column in filled}
            yield f"{name}: line {line}", columns.to_record(own, filled)
    except csv.Error as error:
        raise UsageError(f'{name}: {error}. Quote the whole cell, and write a quote inside it as "".') from None
