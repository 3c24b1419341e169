"""The one road to the terminal. Text given to it is never read as markup or as escapes."""

from collections.abc import Iterable, Sequence
from typing import TextIO

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from evalrun.base.secrets import redact
from evalrun.report.tables import ERRORS, Entry, TextTable
from evalrun.report.wording import visible

Piece = str | tuple[str, str]
"""Text, or text and its style."""
Row = Sequence[Text | str]
_LONGEST_UNWRAPPED_LABEL = 24
_GAP = 2  # Between two columns.
TONES = {
    **dict.fromkeys(("passed", "better"), "green"),
    **dict.fromkeys(("failed", "worse"), "red"),
    **dict.fromkeys(("unmeasured", "inconclusive", "error", "timeout"), "yellow"),
    **dict.fromkeys(("skipped", "outraced", "same"), "dim"),
    "figure": "bold",
}
"""The style of each status and verdict."""


class _Console(Console):
    def on_broken_pipe(self) -> None:
        # `evalrun suite | head` must not change the exit code.
        self.quiet = True


def styled(*pieces: Piece) -> Text:
    text = Text()
    for piece in pieces:
        content, style = (piece, "") if isinstance(piece, str) else piece
        text.append(visible(content), style)
    return text


class Screen:
    def __init__(self, stream: TextIO, *, plain: bool = False) -> None:
        """`plain` has no colour, whatever the environment asks for."""
        self.console = _Console(
            file=stream,
            color_system=None if plain else "auto",
            force_jupyter=False,
            markup=False,
            highlight=False,
            emoji=False,
        )
        self.width = self.console.width

    def line(self, *pieces: Piece) -> None:
        """Never broken, so that scripts can find it."""
        self.console.print(styled(*pieces), soft_wrap=True)

    def paragraph(self, *pieces: Piece, indent: int = 0, hang: int = 2) -> None:
        """Wrapped at words, with the later lines set in."""
        lines = styled(*pieces).wrap(self.console, max(20, self.width - indent - hang))
        for number, line in enumerate(lines):
            line.rstrip()
            self.console.print(Text(" " * (indent + hang if number else indent)) + line, soft_wrap=True)

    def note(self, message: str) -> None:
        self.line(("note: ", "yellow"), redact(message))

    def draw(self, table: TextTable, *, indent: int = 0, one_line: bool = False) -> None:
        if table.title:
            self.paragraph((table.title, "bold"), indent=indent)
        self.table(_headings(table), _rows(table), left=table.word_columns, indent=indent, one_line=one_line)
        for note in table.notes:
            self.paragraph((note, "dim"), indent=indent)

    def table(
        self, columns: Sequence[str], rows: Iterable[Row], *, left: int = 1, indent: int = 0, one_line: bool = False
    ) -> None:
        """The first `left` columns hold words, and the rest numbers. With `one_line`, no row is wrapped or cut."""
        rows = list(rows)
        table = _table(columns, rows, left)
        if one_line:
            table.width = self._natural_width(table)
            self.console.print(table, width=max(self.width, table.width), crop=False, soft_wrap=True)
            return
        for number, shown in enumerate(self._parts(table, left, self.width - indent)):
            if number:
                self.line()
            part = _table(
                [columns[at] for at in shown], ([row[at] for at in shown if at < len(row)] for row in rows), left
            )
            self._wrap_at_words(part, self.width - indent)
            self.console.print(Padding(part, (0, 0, 0, indent), expand=False))

    def _parts(self, table: Table, left: int, width: int) -> list[list[int]]:
        """The columns of each part, the `left` ones in all. A table goes on below before a figure is cut in two."""
        needs = [self._measure(column)[0] + _GAP for column in table.columns]
        room = width + _GAP - sum(needs[:left])
        parts, used = [list(range(min(left, len(needs))))], 0
        for at in range(left, len(needs)):
            # Under words that take most of the line, each figure would get a part of its own.
            if used and used + needs[at] > room >= width // 3:
                parts.append(list(range(left)))
                used = 0
            parts[-1].append(at)
            used += needs[at]
        return parts

    def _wrap_at_words(self, table: Table, width: int) -> None:
        """Narrows the columns with most to spare, since rich alone would cut a word to keep them even."""
        excess = self._natural_width(table) - width
        if excess <= 0:
            return
        longest_words, widths = map(list, zip(*map(self._measure, table.columns), strict=True))
        spare = [whole - word for whole, word in zip(widths, longest_words, strict=True)]
        if widths[0] <= _LONGEST_UNWRAPPED_LABEL and sum(spare[1:]) >= excess:
            spare[0] = 0  # The figures wrap before a short label does.
        for _ in range(min(excess, sum(spare))):
            loosest = spare.index(max(spare))
            spare[loosest] -= 1
            widths[loosest] -= 1
        for column, narrowed in zip(table.columns, widths, strict=True):
            column.max_width = narrowed

    def _measure(self, column: Column) -> tuple[int, int]:
        """Its longest word, and its longest line."""
        options = self.console.options.update_width(10_000)
        sizes = [self.console.measure(cell, options=options) for cell in (column.header, *column.cells)]
        return max(size.minimum for size in sizes), max(size.maximum for size in sizes)

    def fits(self, table: TextTable) -> bool:
        return self._natural_width(_table(_headings(table), _rows(table), 1)) <= self.width

    def _natural_width(self, table: Table) -> int:
        return self.console.measure(table, options=self.console.options.update_width(10_000)).maximum


def _headings(table: TextTable) -> list[str]:
    """A heading of several words takes two lines, which keeps a table of many figures narrow."""
    headings = []
    for number, column in enumerate(table.columns):
        heading = "Err" if column == ERRORS else column
        headings.append(heading if number < table.word_columns else heading.replace(" ", "\n", 1))
    return headings


def _rows(table: TextTable) -> list[Row]:
    return [[_entry(entry) if isinstance(entry, Entry) else entry for entry in row] for row in table.rows]


def _entry(entry: Entry) -> Text:
    asides = [(f"\n{aside}", "dim") for aside in entry.asides]
    return styled((entry.text, TONES.get(entry.tone, "")), f" {entry.fraction}".rstrip(), *asides)


def _table(columns: Sequence[str], rows: Iterable[Row], left: int) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1), header_style="bold")
    for number, column in enumerate(columns):
        table.add_column(styled(column), justify="left" if number < left else "right", overflow="fold")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else styled(cell) for cell in row))
    return table
