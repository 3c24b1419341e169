"""Reads an Excel workbook's cells as the sheet shows them."""

import io
import warnings
import zipfile
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from evalrun.base.errors import UsageError, listing
from evalrun.base.limits import MAX_UNPACKED_BYTES, MAX_WORKBOOK_CELLS
from evalrun.base.text import excerpt, plural
from evalrun.loading.cell_formats import cell_text
from evalrun.loading.columns import ColumnMapper, Rows
from evalrun.loading.decoding import Warn, read_bytes, shown, unpacks_too_large
from evalrun.loading.tables import Row, find_header, read_rows

_KINDS = {".xlsx": "Excel workbook", ".docx": "Word document", ".pptx": "PowerPoint presentation"}
_NOT_CALCULATED = "is a formula with no stored value. Open the workbook in a spreadsheet program, and save it."


class Sheet(msgspec.Struct):
    title: str
    rows: list[Row]
    hidden_rows: list[int]


class _Allowance:
    """A small file can stand for very many cells, by gaps, merged ranges or one long text used in every row."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._cells = 0
        self._characters = 0

    def take(self, cells: int, characters: int) -> None:
        self._cells += cells
        self._characters += characters
        if self._cells > MAX_WORKBOOK_CELLS:
            raise UsageError(f"{self._name}: is over the limit of {MAX_WORKBOOK_CELLS:,} cells. Save it as CSV.")
        if self._characters > MAX_UNPACKED_BYTES:
            raise unpacks_too_large(self._name)


@contextmanager
def opened_office_file(path: Path) -> Iterator[bytes]:
    """Its bytes, if they unpack within the limit. What goes wrong in reading them becomes a UsageError."""
    name, data, ending = shown(path), read_bytes(path), path.suffix.lower().replace(".xlsm", ".xlsx")
    kind = _KINDS[ending]
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise UsageError(
            f"{name}: has a password, or is an old {ending[:-1]} file. Save it as {ending}, with no password."
        )
    if not data.startswith(b"PK"):
        raise UsageError(
            f"{name}: is no {kind}. If it is text, give it the ending {'.csv' if ending == '.xlsx' else '.txt'}."
        )
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            # zipfile reads no more of a part than its stated size.
            if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise unpacks_too_large(name)
        yield data
    except UsageError:
        raise
    except Exception as error:  # The libraries let through whatever their zip and XML readers raise.
        reason = excerpt(str(error), 80) or type(error).__name__
        raise UsageError(f"{name}: is damaged, or no {kind} ({reason}). Save it again as {ending}.") from None


def read_workbook(path: Path) -> list[Sheet]:
    """The visible sheets. Raises UsageError."""
    with opened_office_file(path) as data, warnings.catch_warnings(action="ignore"):
        # Counting the cells takes a hundredth of the time that reading them would.
        _Allowance(shown(path)).take(_count_filled_cells(data), 0)
        return _read_sheets(data, _Allowance(shown(path)))


def workbook_as_text(path: Path) -> str:
    return msgspec.json.encode(read_workbook(path)).decode()


def _count_filled_cells(data: bytes) -> int:
    count = 0
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for part in archive.namelist():
            if "worksheets/" in part and part.endswith(".xml"):
                content = archive.read(part)
                count += content.count(b"</c>") + content.count(b"</x:c>")
    return count


def _read_sheets(data: bytes, allowance: _Allowance) -> list[Sheet]:
    import openpyxl

    workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
    return [_read_sheet(sheet, allowance) for sheet in workbook.worksheets if sheet.sheet_state == "visible"]


def _parser(sheet: Any, source: Any) -> Any:
    """openpyxl's own parser: its read-only sheets hide merged cells, and its others build every cell of a range.

    No public name gives both, so pyproject.toml caps its version.
    """
    from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

    class Parser(WorkSheetParser):
        def parse_cell(self, element: Any) -> Any:
            cell: Any = super().parse_cell(element)
            # A formula that gives empty text has the type "str".
            if cell["value"] is None and element.get("t") != "str" and element.find(FORMULA_TAG) is not None:
                cell["data_type"] = "f"
            return cell

    book = sheet.parent
    return Parser(source, sheet._shared_strings, True, book.epoch, book._date_formats, book._timedelta_formats)


def _read_sheet(sheet: Any, allowance: _Allowance) -> Sheet:
    from openpyxl.cell.read_only import ReadOnlyCell

    rows = []
    formats: dict[Any, str] = {}
    with sheet._get_source() as source:
        parser = _parser(sheet, source)
        for number, cells in parser.parse():
            texts, faults = {}, {}
            for cell in cells:
                index, style = cell["column"] - 1, cell["style_id"] or 0
                if cell["data_type"] == "f":
                    faults[index] = _NOT_CALCULATED
                elif cell["data_type"] == "e":
                    faults[index] = f"holds the error {cell['value']}. Correct the cell."
                elif cell["value"] is not None:
                    if style not in formats:
                        formats[style] = ReadOnlyCell(sheet, 1, 1, None, style_id=style).number_format if style else ""
                    texts[index] = cell_text(cell["value"], formats[style])
            if any(texts.values()) or faults:
                width = max([*texts, *faults]) + 1
                allowance.take(width, sum(map(len, texts.values())))
                rows.append(Row(number, [texts.get(index, "") for index in range(width)], faults))
    for merged in parser.merged_cells.mergeCell if parser.merged_cells else ():
        _fill_down(rows, merged, allowance)
    hidden = [int(row) for row, look in parser.row_dimensions.items() if look.get("hidden") in ("1", "true")]
    return Sheet(sheet.title, rows, hidden)


def _fill_down(rows: list[Row], merged: Any, allowance: _Allowance) -> None:
    """A cell merged over several rows, such as a topic, belongs to each. One merged across columns is one cell."""
    first = bisect_left(rows, merged.min_row, key=lambda row: row.number)
    end = bisect_right(rows, merged.max_row, key=lambda row: row.number)
    index = merged.min_col - 1
    if first == end or rows[first].number != merged.min_row or index >= len(rows[first].cells):
        return
    text = rows[first].cells[index]
    for row in rows[first + 1 : end]:
        missing = max(index + 1 - len(row.cells), 0)
        allowance.take(missing + 1, len(text))
        row.cells.extend([""] * missing)
        row.cells[index] = text


def parse_workbook(text: str, name: str, mapper: ColumnMapper, problems: list[str], warn: Warn) -> Rows:
    """The records of the first sheet that has the header."""
    sheets = [sheet for sheet in msgspec.json.decode(text, type=list[Sheet]) if sheet.rows]
    headers = [find_header(sheet.rows, mapper) for sheet in sheets]
    # A page of instructions may name one column, but hardly two in a row.
    enough = min(2, max((header.matches for header in headers), default=0))
    if not enough:
        raise UsageError(f"{name}: {mapper.no_header(headers[0].row.cells if headers else [])}")
    (sheet, header), *others = [pair for pair in zip(sheets, headers, strict=True) if pair[1].matches >= enough]
    if others:
        unread = listing(f'"{other.title}"' for other, _ in others)
        warn(f'{name}: only the sheet "{sheet.title}" is read, and not {unread}. Give each a file of its own.')
    if hidden := {row.number for row in sheet.rows if row.number > header.row.number}.intersection(sheet.hidden_rows):
        warn(f"{name}: hidden rows are read too ({plural(len(hidden), 'row')}). Delete those that should not count.")
    where = f'{name}: sheet "{sheet.title}", row' if len(sheets) > 1 else f"{name}: row"
    return read_rows(sheet.rows, header.row, where, mapper, problems, warn)
