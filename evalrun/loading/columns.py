"""Decides what each column of a table means. The keys of JSON records are columns too."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from evalrun.base.errors import UsageError, listing, nearest, unknown
from evalrun.base.jsonio import Json
from evalrun.base.text import bare_key, excerpt
from evalrun.contracts.driver import Columns
from evalrun.loading.cell_values import is_filled, structure
from evalrun.loading.column_names import Fits, Names
from evalrun.replies.paths import ReplyPath

Rows = Iterable[tuple[str, Any]]
"""The place of each row, and its cells by column."""

_LOOKS_MISSPELT = 0.8


class BadCell(str):
    """In place of a workbook's cell, why it has no value. That matters only in a column that is read."""


def columns_called(names: Iterable[str], columns: Iterable[str]) -> list[str]:
    wanted = set(map(bare_key, names))
    return [column for column in columns if bare_key(column) in wanted]


class Header:
    """The columns of one file. To take a column is to settle which of our keys it is read as.

    A key gets one column at most, so the first `take_` method that finds one for it decides.
    """

    def __init__(self, columns: Iterable[str], place: str, rows: Sequence[Json], *, is_table: bool) -> None:
        self.columns = list(columns)
        self.place = place
        self.rows = rows
        self.is_table = is_table
        self.free = list(self.columns)
        """The columns that have not been taken."""
        self.keys: dict[str, str] = {}
        """What each column that was taken is read as."""
        self.paths: dict[str, ReplyPath] = {}
        """By key, for the values that lie inside a cell."""
        self.kept: set[str] = set()
        """The columns that are read, and stay among the user's own too."""

    def has(self, key: str) -> bool:
        return key in self.paths or key in self.keys.values()

    def cells(self, column: str) -> list[Any]:
        """The column's cells that hold something."""
        cells = (row[column] for row in self.rows if column in row)
        return [cell for cell in cells if is_filled(cell) and cell not in ([], "[]")]

    def take(self, column: str, key: str, *, keep: bool = False) -> None:
        self.free.remove(column)
        self.keys[column] = key
        if keep:
            self.kept.add(column)

    def take_chosen(self, chosen: Mapping[str, str], *, must_exist: bool = True) -> None:
        """Takes the columns that the user names under `columns`, each by its name or by a path."""
        for key, name in chosen.items():
            matches = [name] if name in self.columns else columns_called([name], self.columns)
            if len(matches) != 1:
                if not self._take_path(key, name) and must_exist:
                    raise UsageError(f"{self.place}: columns.{key}: {unknown('column', name, self.columns)}")
            elif matches[0] in self.keys:
                both = listing([self.keys[matches[0]], key])
                raise UsageError(f'{self.place}: "columns" names "{name}" for {both}. Keep one.')
            else:
                self.take(matches[0], key)
        # A column that a path leads into is spoken for.
        for path in self.paths.values():
            root = _root(path.written)
            if root in self.free and root != "metadata":
                self.free.remove(root)

    def _take_path(self, key: str, written: str) -> bool:
        if "." not in written and "[" not in written:
            return False
        path = ReplyPath(written, f"{self.place}: columns.{key}")
        is_found = any(path.find(_opened(row)) is not None for row in self.rows)
        if is_found:
            self.paths[key] = path
        return is_found

    def take_own(self, keys: Iterable[str]) -> None:
        """Takes the columns that have the name of a key, in any spelling."""
        for key in keys:
            if self.has(key):
                continue
            found = columns_called([key], self.free)
            if len(found) > 1:
                raise UsageError(f'{self.place}: column "{key}" is given twice. Keep one.')
            if found:
                self.take(found[0], key)

    def take_usual(self, key: str, names: Iterable[str]) -> None:
        """Takes the column with one of these names. Of several, all but one must be empty."""
        if self.has(key):
            return
        found = columns_called(names, self.free)
        if len(found) > 1:
            found = [column for column in found if self.cells(column)] or found
        if len(found) > 1:
            raise UsageError(
                f'{self.place}: "{found[0]}" and "{found[1]}" could both be the {key}. '
                f'Say which, with "columns": {{"{key}": "{found[0]}"}}.'
            )
        if found:
            self.take(found[0], key)

    def take_like(self, key: str, pattern: str, fits: Fits, *, keep: bool = True) -> None:
        """Takes the first column whose name matches and whose cells fit."""
        for column in self.called_like(pattern):
            if not self.has(key) and self.fits(column, fits):
                self.take(column, key, keep=keep)

    def called_like(self, pattern: str) -> list[str]:
        return [column for column in self.free if pattern and re.fullmatch(pattern, bare_key(column))]

    def fits(self, column: str, fits: Fits) -> bool:
        cells = [cell for cell in self.cells(column) if not isinstance(cell, BadCell)]
        try:
            return bool(cells) and fits(cells)
        except ValueError:
            return False

    def refuse_misspelt(self, names: Iterable[str], columns: Iterable[str] | None = None) -> None:
        """Of the free columns, or of those given, none may be nearly one of these names."""
        spellings = {bare_key(name): name for name in names}
        problems = []
        for column in self.free if columns is None else columns:
            cutoff = 0.5 if "must" in column.casefold() else _LOOKS_MISSPELT
            if match := nearest(bare_key(column), spellings, cutoff):
                problems.append(f'{self.place}: unknown column "{column}". Did you mean "{spellings[match]}"?')
        if problems:
            raise UsageError(*problems)

    def split(self, row: Json) -> tuple[Json, Json]:
        """The row's cells by our keys, and those of the user's own columns. Raises ValueError."""
        known, others = {}, {}
        for column, cell in row.items():
            key = self.keys.get(column)
            if isinstance(cell, BadCell):
                if key:
                    raise ValueError(f'"{column}" {cell}')
                continue
            if key:
                known[key] = cell
            if not key or column in self.kept:
                others[column] = cell
        if self.paths:
            opened = _opened(row)
            for key, path in self.paths.items():
                if (value := path.find(opened)) is not None:
                    known[key] = value
        return known, others


def _root(path: str) -> str:
    return re.split(r"[.\[]", path)[0]


def _opened(row: Json) -> Json:
    return {column: structure(cell) for column, cell in row.items()}


class ColumnMapper:
    """Reads rows as records under our keys. Other columns keep their names.

    `names` gives each key the names that its column may have. In a plain list, each key is its own only name.
    `chosen` is the user's `columns`.
    """

    most_rows: int | None = None

    def __init__(
        self,
        names: Mapping[str, Names] | Sequence[str],
        *,
        required: Sequence[str] = (),
        chosen: Mapping[str, str] | None = None,
    ) -> None:
        self.names = dict(names) if isinstance(names, Mapping) else {key: Names((key,)) for key in names}
        self.known: Sequence[str] = list(self.names)
        self.required = required
        self.chosen = dict(chosen or {})

    def header_rank(self, cells: Sequence[str]) -> tuple[int, int]:
        """How much a row looks like the header: its number of known names, and to break a tie, of our own names."""
        known = sum(any(self.could_be(cell, key) for key in self.names) for cell in cells if 0 < len(cell) < 200)
        return known, len(columns_called(self.known, cells))

    def could_be(self, column: str, key: str) -> bool:
        name, names = bare_key(column), self.names[key]
        chosen = self.chosen.get(key)
        if chosen and name in (bare_key(chosen), bare_key(_root(chosen))):
            return True
        return name in map(bare_key, names.usual) or bool(name and re.fullmatch(names.likely, name))

    def is_record(self, value: Any) -> bool:
        """Whether a value in a JSON file has a column that every record needs."""
        return isinstance(value, dict) and any(self.could_be(column, key) for column in value for key in self.required)

    def no_header(self, first_row: Sequence[str]) -> str:
        needed = self.required or self.known
        found = [excerpt(name, 30) for name in first_row if name]
        if not found:
            return f"is empty. {self.remedy(needed)}"
        remedy = self.remedy(needed, found[0])
        return f"has no header row with a known name: it starts with {listing(found, 8)}. {remedy}"

    def remedy(self, missing: Sequence[str], first_column: str = "…") -> str:
        """The advice for a file that lacks these columns."""
        return f"Head the columns {listing(missing)}."

    def assign(self, header: Header) -> None:
        """Takes the columns that have a meaning. Raises UsageError."""
        header.take_chosen(self.chosen)
        for key, names in self.names.items():
            header.take_usual(key, names.usual)
        for key, names in self.names.items():
            header.take_like(key, names.likely, names.fits, keep=False)
        self.refuse_unclear(header)

    def refuse_unclear(self, header: Header) -> None:
        """Refuses missing and misspelt columns. `labeler` is a misspelling only where there is no `label`."""
        header.refuse_misspelt(name for key, names in self.names.items() if not header.has(key) for name in names.usual)
        if missing := [key for key in self.required if not header.has(key)]:
            raise UsageError(f'{header.place}: has no column "{missing[0]}". {self.remedy(missing)}')

    def to_record(self, row: Mapping[str, Any], others: Mapping[str, Any]) -> Json:
        """A ValueError is a problem of this row."""
        return {**others, **row}

    def read_table(self, columns: Sequence[str], place: str, rows: Rows, problems: list[str]) -> Rows:
        """Raises UsageError for the header, at `place`. What is wrong with a row joins `problems`."""
        rows = list(rows)
        header = Header(columns, place, [row for _, row in rows], is_table=True)
        return self.read(header, rows, problems)

    def read_objects(self, place: str, rows: Rows, problems: list[str]) -> Rows:
        """As `read_table`, for the values of a JSON file. Those that are no objects pass through."""
        rows = list(rows)
        objects = [row for _, row in rows if isinstance(row, dict)]
        if not objects:
            return rows
        return self.read(self.header_of(objects, place), rows, problems)

    def header_of(self, objects: Sequence[Json], place: str) -> Header:
        """A key that starts with an underscore is a comment, unless it is a usual name."""
        keys = dict.fromkeys(chain.from_iterable(objects))
        usual = {name for names in self.names.values() for name in names.usual if name.lstrip("_") not in keys}
        columns = [key for key in keys if not key.startswith("_") or key in usual]
        return Header(columns, place, objects, is_table=False)

    def read(self, header: Header, rows: Rows, problems: list[str]) -> Rows:
        self.assign(header)
        return self.records(header, rows, problems)

    def records(self, header: Header, rows: Rows, problems: list[str]) -> Iterator[tuple[str, Any]]:
        for place, row in rows:
            try:
                record = self.to_record(*header.split(row)) if isinstance(row, dict) else row
            except ValueError as error:
                problems.append(f"{place}: {error}")
            else:
                if record or not header.is_table:
                    yield place, record


class _DriverColumns(ColumnMapper):
    def __init__(self, columns: Columns) -> None:
        super().__init__(columns.known, required=columns.required)
        self._columns = columns

    def to_record(self, row: Mapping[str, Any], others: Mapping[str, Any]) -> Json:
        return self._columns.to_record(row, others)


def mapper_for(columns: Columns) -> ColumnMapper:
    """A user's driver may describe its table by the contract alone."""
    return columns if isinstance(columns, ColumnMapper) else _DriverColumns(columns)
