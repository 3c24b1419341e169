"""Turns a table's rows into records, as people lay them out: title rows, empty rows, loose headers."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from evalrun.base.errors import UsageError, listing, nearest
from evalrun.base.jsonio import Json
from evalrun.base.text import excerpt, plural
from evalrun.contracts.driver import Columns
from evalrun.loading.decoding import Warn

_MOST_TITLE_ROWS = 30
_LOOKS_MISSPELT = 0.8


def squashed(header: str) -> str:
    """A column's name without case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", header)).casefold()


class Row(NamedTuple):
    number: int
    cells: list[str]
    faults: Mapping[int, str] = {}
    """By column, why a workbook's cell has no value."""


class TableColumns:
    """The columns that a reader knows. As it stands, a row becomes a record of its filled cells."""

    most_rows: int | None = None

    def __init__(self, known: Sequence[str], required: Sequence[str] = ()) -> None:
        self.known = known
        self.required = required

    def header_names(self) -> Iterable[str]:
        """The names by which the header is told from a title."""
        return self.known

    def no_header(self, first_row: list[str]) -> str:
        return f"has no header row. Start it with the columns {listing(self.known)}."

    def assign(self, header: Sequence[str], place: str) -> dict[str, str]:
        """What each known column in `header` is read as. Raises UsageError."""
        found = named_as(header, self.known, place)
        problems = misspelt([name for name in header if name not in found], self.known, place)
        problems += [
            f'{place}: has no column "{name}". Add it.' for name in self.required if name not in found.values()
        ]
        if problems:
            raise UsageError(*problems)
        return found

    def to_record(self, row: Mapping[str, str], others: Mapping[str, str]) -> Json:
        """A ValueError is a problem of this row."""
        return {**others, **row}


def named_as(header: Sequence[str], known: Iterable[str], place: str) -> dict[str, str]:
    """The columns that have a known name, in any spelling."""
    spellings = {squashed(name): name for name in known}
    found: dict[str, str] = {}
    for written in header:
        if name := spellings.get(squashed(written)):
            if name in found.values():
                raise UsageError(f'{place}: column "{name}" is given twice. Keep one.')
            found[written] = name
    return found


def misspelt(others: Iterable[str], known: Iterable[str], place: str) -> list[str]:
    spellings = {squashed(name): name for name in known}
    return [
        f'{place}: unknown column "{name}". Did you mean "{spellings[match]}"?'
        for name in others
        if (match := nearest(squashed(name), spellings, 0.5 if "must" in name.casefold() else _LOOKS_MISSPELT))
    ]


class Header(NamedTuple):
    matches: int
    row: Row


def find_header(rows: Iterable[Row], columns: Columns) -> Header:
    """The first of the top rows that has the most known names. Our own names settle a tie, as with labels above."""
    known = {squashed(name) for name in rules_of(columns).header_names()}
    candidates = [
        Header(sum(squashed(cell) in known for cell in row.cells), row)
        for row in islice(rows, _MOST_TITLE_ROWS)
        if any(row.cells)
    ]
    own = {squashed(name) for name in columns.known}

    def rank(header: Header) -> tuple[int, int]:
        return header.matches, sum(squashed(cell) in own for cell in header.row.cells)

    return max(candidates, key=rank, default=Header(0, Row(0, [])))


def rules_of(columns: Columns) -> TableColumns:
    return columns if isinstance(columns, TableColumns) else TableColumns(columns.known, columns.required)


def too_many_rows(name: str, limit: int) -> UsageError:
    return UsageError(f"{name}: has more cases than the limit of {limit:,} trials a run. Split it, or use --limit.")


def read_rows(
    rows: Iterable[Row], header: Row, where: str, columns: Columns, problems: list[str], warn: Warn
) -> Iterator[tuple[str, Json]]:
    """The place and record of each row under the header. `where` and a row's number make its place."""
    names = [name for name in header.cells if name]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise UsageError(f'{where} {header.number}: column "{twice}" is given twice. Keep one.')
    meanings = rules_of(columns).assign(names, f"{where} {header.number}")
    own = {index: meanings[name] for index, name in enumerate(header.cells) if name in meanings}
    other = {index: name for index, name in enumerate(header.cells) if name and name not in meanings}
    strays: list[tuple[str, str]] = []
    for row in rows:
        if row.number <= header.number or not (any(row.cells) or row.faults) or row.cells == header.cells:
            continue
        place = f"{where} {row.number}"
        if faults := [f'{place}: "{header.cells[i]}" {fault}' for i, fault in row.faults.items() if i in own]:
            problems += faults
            continue
        known, others = {}, {}
        for index, cell in enumerate(row.cells):
            if not cell:
                continue
            if index in own:
                known[own[index]] = cell
            elif index in other:
                others[other[index]] = cell
            elif index or not cell.isdigit():  # pandas numbers the rows under no header.
                strays.append((place, cell))
        try:
            if known or others:
                yield place, columns.to_record(known, others)
        except ValueError as error:
            problems.append(f"{place}: {error}")
    if strays:
        place, cell = strays[0]
        warn(
            f'{place}: "{excerpt(cell, 40)}" stands under no header, and is not read ({plural(len(strays), "cell")} in '
            "all). Name its column, or see whether an unquoted comma has shifted the row."
        )
