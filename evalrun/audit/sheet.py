"""The labels file: a row a trial, read as people and spreadsheets save it."""

import csv
import io
import re
import sys
import tempfile
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from html import escape
from pathlib import Path
from typing import TextIO

from evalrun.base.errors import UsageError
from evalrun.base.jsonio import to_text
from evalrun.base.text import bare_key, excerpt
from evalrun.loading.columns import ColumnMapper
from evalrun.loading.decoding import Warn
from evalrun.loading.documents import read_records
from evalrun.report.csv import as_cell
from evalrun.report.destinations import writing
from evalrun.report.wording import visible

COLUMNS = ("suite", "cell", "case", "repeat", "input", "expected", "answer", "label")
ANNOTATOR = "annotator"
# A spreadsheet saves TRUE and FALSE in the language of its menus.
_RIGHT = ("yes", "y", "true", "1", "pass", "passed", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar")
_WRONG = ("no", "n", "false", "0", "fail", "failed", "falsch", "faux", "falso", "onwaar")
_LONGEST_CELL = 32_000
_XML_BYTES_A_CELL = 100
# Less than a cell holds, so that it does not matter where a long text was cut.
_COMPARED = 30_000
_NUMBER = re.compile(r"[-+]?(?:\d{1,30}(?:\.\d{0,30})?|\.\d{1,30})(?:e[-+]?\d{1,3})?", re.IGNORECASE | re.ASCII)
_AUTOCORRECTED = str.maketrans("‘’“”–—", "''\"\"--")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE_PART = re.compile(rf"\d{{1,4}}|(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}", re.IGNORECASE | re.ASCII)
_DATE_SEPARATORS = re.compile(r"[-/., ]+")


@dataclass
class Row:
    cells: dict[str, str]
    """By column, with the user's own columns too. Empty ones are left out."""
    place: str = ""
    label: bool | None = None

    def set_label(self, label: bool | None) -> None:
        self.label = label
        self.cells["label"] = {True: "yes", False: "no", None: ""}[label]

    @property
    def annotator(self) -> str:
        """Empty where the file names none."""
        names = [text for column, text in self.cells.items() if bare_key(column) == ANNOTATOR]
        return person(names[0]) if names else ""

    @property
    def holds_work(self) -> bool:
        """Whether a person wrote in it."""
        return self.label is not None or any(column not in (*COLUMNS, ANNOTATOR) for column in self.cells)


def person(name: str) -> str:
    """The form in which annotators' names are compared."""
    return canonical(name).casefold()


def read_sheet(path: Path, warn: Warn) -> list[Row]:
    """Raises UsageError."""
    problems: list[str] = []
    rows = []
    for place, record in read_records(path, ColumnMapper(COLUMNS, required=("case", "label")), problems, warn):
        if not isinstance(record, dict):
            problems.append(f'{place}: must be an object with "case" and "label".')
            continue
        cells = {column: to_text(value) for column, value in record.items() if value not in (None, "")}
        word = canonical(cells.get("label", "").replace(",", ".")).lower()
        if word and word not in (*_RIGHT, *_WRONG):
            problems.append(
                f'{place}: the label "{excerpt(cells["label"], 40)}" is unknown. '
                "Write yes or no (or true/false, 1/0, pass/fail), or leave it empty."
            )
        rows.append(Row(cells, place, word in _RIGHT if word else None))
    if problems:
        raise UsageError(*problems)
    return rows


def write_sheet(rows: Sequence[Row], name: str, standard_output: TextIO = sys.stdout) -> None:
    """Replaces the file whole, or not at all. Raises StorageError."""
    columns = list(dict.fromkeys([*COLUMNS, *(column for row in rows for column in row.cells)]))
    table = [columns, *([_unix_lines(row.cells.get(column, "")) for column in columns] for row in rows)]
    ending = Path(name).suffix.lower()
    with writing(name, standard_output) as stream:
        if ending == ".xlsx":
            stream.buffer.write(_workbook(table))
            return
        delimiter = "\t" if ending == ".tsv" else ","
        csv.writer(stream, delimiter=delimiter).writerow(map(as_cell, columns))
        # Quoting all text keeps it in one cell where a spreadsheet splits at semicolons too.
        writer = csv.writer(stream, delimiter=delimiter, quoting=csv.QUOTE_ALL)
        writer.writerows(map(as_cell, line) for line in table[1:])


def _workbook(table: list[list[str]]) -> bytes:
    """Made in memory: a half-written archive would complain again when it is collected."""
    from openpyxl import Workbook
    from openpyxl.styles import Alignment

    book = Workbook()
    sheet = book.worksheets[0]
    wrapped = Alignment(wrap_text=True, vertical="top")
    for number, line in enumerate(table, start=1):
        for column, text in enumerate(line, start=1):
            if text:
                cell = sheet.cell(number, column, visible(text)[:_LONGEST_CELL])
                # As text, so that nothing is taken for a formula, a number or a date.
                cell.data_type, cell.number_format, cell.alignment = "s", "@", wrapped
    for letter in "EFG":
        sheet.column_dimensions[letter].width = 50
    sheet.freeze_panes = "A2"
    _require_temporary_room(table)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def _require_temporary_room(table: list[list[str]]) -> None:
    """openpyxl keeps a sheet in a temporary file, and does not fail cleanly when that disk is full."""
    with tempfile.TemporaryFile() as probe:
        for line in table:
            for text in line:
                probe.write(escape(text).encode("ascii", "xmlcharrefreplace") + bytes(_XML_BYTES_A_CELL))


def _unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def canonical(text: str) -> str:
    """The text without what saving a spreadsheet changes: spacing, quotes, a leading ', and how a number is spelt."""
    shown = visible(_unix_lines(text[: 4 * _COMPARED])).lstrip("' \t\n")[:_COMPARED]
    plain = unicodedata.normalize("NFC", " ".join(shown.split())).translate(_AUTOCORRECTED)
    if _NUMBER.fullmatch(plain):
        return str(Decimal(plain).normalize())
    return plain.lower() if plain.lower() in ("true", "false") else plain


def is_same(saved: str, original: str) -> bool:
    if saved == original:
        return True
    saved, original = canonical(saved), canonical(original)
    return saved == original or _lost_characters(saved, original) or _respelt_date(saved, original)


def _lost_characters(saved: str, original: str) -> bool:
    """An old code page has "?" for each character that it lacks."""
    if "?" not in saved or len(saved) != len(original):
        return False
    return all(now == was or (now == "?" and not was.isascii()) for now, was in zip(saved, original, strict=True))


def _respelt_date(saved: str, original: str) -> bool:
    """Such as 18-May-18 for May 18, 2018. Two dates of one form are two dates."""
    parts = _date_parts(saved)
    if not parts or parts != _date_parts(original):
        return False
    return _DATE_PART.sub("#", saved) != _DATE_PART.sub("#", original) and " " not in saved


def _date_parts(text: str) -> list[int] | None:
    words = _DATE_SEPARATORS.split(text.lower(), maxsplit=3)
    if len(words) not in (2, 3) or _NUMBER.fullmatch(text) or not all(map(_DATE_PART.fullmatch, words)):
        return None
    return sorted(int(word) % 100 if word.isdigit() else _MONTHS.index(word[:3]) + 1 for word in words)
