"""Reads tables as people lay them out, with title rows and empty rows, and CSV with any delimiter."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from evalrun.base.errors import UsageError
from evalrun.base.jsonio import Json
from evalrun.base.limits import MAX_FILE_BYTES
from evalrun.base.text import excerpt, plural
from evalrun.loading.columns import BadCell, ColumnMapper, Rows
from evalrun.loading.decoding import Warn

_MOST_TITLE_ROWS = 30
_DELIMITERS = ",;\t|"
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


class Row(NamedTuple):
    number: int
    cells: list[str]
    faults: Mapping[int, str] = {}
    """By column, why a workbook's cell has no value."""


class HeaderRow(NamedTuple):
    matches: int
    """How many of its names are known."""
    row: Row


def find_header(rows: Iterable[Row], mapper: ColumnMapper) -> HeaderRow:
    """The first of the top rows that looks most like one."""
    top = [row for row in islice(rows, _MOST_TITLE_ROWS) if any(row.cells)]
    best = max(top, key=lambda row: mapper.header_rank(row.cells), default=Row(0, []))
    return HeaderRow(mapper.header_rank(best.cells)[0], best)


def too_many_rows(name: str, limit: int) -> UsageError:
    return UsageError(f"{name}: has more cases than the limit of {limit:,} trials a run. Split it, or use --limit.")


def read_rows(
    rows: Iterable[Row], header: Row, where: str, mapper: ColumnMapper, problems: list[str], warn: Warn
) -> Rows:
    """The place and record of each row under the header. `where` and a row's number make its place."""
    names = [name for name in header.cells if name]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise UsageError(f'{where} {header.number}: column "{twice}" is given twice. Keep one.')
    return mapper.read_table(names, f"{where} {header.number}", _cells_by_column(rows, header, where, warn), problems)


def _cells_by_column(rows: Iterable[Row], header: Row, where: str, warn: Warn) -> Iterator[tuple[str, Json]]:
    names = {index: name for index, name in enumerate(header.cells) if name}
    strays: list[tuple[str, str]] = []
    for row in rows:
        if row.number <= header.number or row.cells == header.cells:
            continue
        place = f"{where} {row.number}"
        cells: Json = {}
        for index, cell in enumerate(row.cells):
            if not cell:
                continue
            if index in names:
                cells[names[index]] = cell
            elif index or not cell.isdigit():  # pandas numbers the rows under no header.
                strays.append((place, cell))
        for index in row.faults.keys() & names.keys():
            cells[names[index]] = BadCell(row.faults[index])
        if cells:
            yield place, cells
    if strays:
        place, cell = strays[0]
        warn(
            f'{place}: "{excerpt(cell, 40)}" stands under no header, and is not read ({plural(len(strays), "cell")} in '
            "all). Name its column, or see whether an unquoted comma has shifted the row."
        )


def parse_csv(text: str, name: str, mapper: ColumnMapper, problems: list[str], warn: Warn) -> Rows:
    if text.startswith("```"):  # Copied from a chat. The opening fence is passed over as a title.
        text = text.rstrip().removesuffix("\n```")
    headers = {delimiter: find_header(_split(text, delimiter, strict=False), mapper) for delimiter in _DELIMITERS}
    delimiter = max(headers, key=lambda each: (headers[each].matches, -headers[each].row.number))
    matches, header = headers[delimiter]
    if not matches:
        widest = max((found.row.cells for found in headers.values()), key=len)
        raise UsageError(f"{name}: {mapper.no_header(widest)}")
    limit = mapper.most_rows
    if limit and text.count("\n") > limit and _count_rows(text, delimiter, header) > limit:
        raise too_many_rows(name, limit)
    try:
        rows = _fitting(_split(text, delimiter, strict=True), header, name, delimiter, problems)
        yield from read_rows(rows, header, f"{name}: line", mapper, problems, warn)
    except csv.Error as error:
        raise UsageError(f'{name}: {error}. Quote the whole cell, and write a quote inside it as "".') from None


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
