"""Parses CSV and TSV, with any delimiter."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from evalrun.base.errors import UsageError
from evalrun.base.jsonio import Json
from evalrun.base.limits import MAX_FILE_BYTES
from evalrun.contracts.driver import Columns
from evalrun.loading.decoding import Warn
from evalrun.loading.table_text import Row, find_header, read_rows, rules_of, too_many_rows

_DELIMITERS = ",;\t|"
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


def _split(text: str, delimiter: str, strict: bool) -> Iterator[Row]:
    """Each row is numbered by the line on which it starts."""
    csv.field_size_limit(MAX_FILE_BYTES)
    reader = csv.reader(_lines(text), delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            yield Row(line, [cell.strip() for cell in cells])
            line = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(f"line {line}: a quote is unclosed or out of place ({error})") from None


def _lines(text: str) -> Iterator[str]:
    """StringIO would hold four bytes a character."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + 65_536) + 1 or len(text)
        yield from _LINE.findall(text, start, end)
        start = end


def _count_rows(text: str, delimiter: str, header: Row) -> int:
    rows = csv.reader(islice(_lines(text), header.number, None), delimiter=delimiter, skipinitialspace=True)
    return sum(map(any, rows))


def _fitting(rows: Iterable[Row], header: Row, name: str, delimiter: str, problems: list[str]) -> Iterator[Row]:
    width = len(header.cells)
    for row in rows:
        if row.number > header.number and any(row.cells[width:]):
            problems.append(
                f"{name}: line {row.number}: has {len(row.cells)} cells under {width} columns. "
                f"Put double quotes around a cell that holds {delimiter!r}."
            )
        else:
            yield row


def parse_csv(text: str, name: str, columns: Columns, problems: list[str], warn: Warn) -> Iterator[tuple[str, Json]]:
    headers = {delimiter: find_header(_split(text, delimiter, strict=False), columns) for delimiter in _DELIMITERS}
    delimiter = max(headers, key=lambda each: (headers[each].matches, -headers[each].row.number))
    matches, header = headers[delimiter]
    if not matches:
        widest = max((found.row.cells for found in headers.values()), key=len)
        raise UsageError(f"{name}: {rules_of(columns).no_header(widest)}")
    limit = rules_of(columns).most_rows
    if limit and text.count("\n") > limit and _count_rows(text, delimiter, header) > limit:
        raise too_many_rows(name, limit)
    try:
        rows = _fitting(_split(text, delimiter, strict=True), header, name, delimiter, problems)
        yield from read_rows(rows, header, f"{name}: line", columns, problems, warn)
    except csv.Error as error:
        raise UsageError(f'{name}: {error}. Quote the whole cell, and write a quote inside it as "".') from None
