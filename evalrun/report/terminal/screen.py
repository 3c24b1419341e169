"""The one road to the terminal. Text given to it is never read as markup or as escapes."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TextIO

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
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
    **dict.fromkeys(("skipped", "same"), "dim"),
    "figure": "bold",
}
"""The style of each status and verdict."""


class _Console(Console):
    def on_broken_pipe(self) -> None:
        # `evalrun suite | head` must not change the exit code.
        self.quiet = True


class _Column(NamedTuple):
    texts: list[Text]
    """Its heading, and a text for each row."""
    holds_words: bool
    longest_word: int
    width: int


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
        measured = _columns(columns, list(rows), left)
        if one_line:
            whole = _table(measured, _width(measured))
            whole.width = _width(measured)
            self.console.print(whole, crop=False, soft_wrap=True)
            return
        room = self.width - indent
        for number, part in enumerate(_parts(measured[:left], measured[left:], room)):
            if number:
                self.line()
            self.console.print(Padding(_table(_narrowed(part, room), room), (0, 0, 0, indent), expand=False))

    def fits(self, table: TextTable) -> bool:
        return _width(_columns(_headings(table), _rows(table), table.word_columns)) <= self.width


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


def _columns(headings: Sequence[str], rows: Sequence[Row], left: int) -> list[_Column]:
    columns = []
    for number, heading in enumerate(headings):
        entries = [heading, *(row[number] if number < len(row) else "" for row in rows)]
        texts = [entry if isinstance(entry, Text) else styled(entry) for entry in entries]
        content = "\n".join(text.plain for text in texts)
        longest_word = max(map(cell_len, content.split()), default=0)
        width = max([1, *map(cell_len, content.splitlines())])
        columns.append(_Column(texts, number < left, longest_word, width))
    return columns


def _width(columns: Sequence[_Column]) -> int:
    return sum(column.width + _GAP for column in columns) - _GAP


def _parts(labels: list[_Column], figures: list[_Column], width: int) -> list[list[_Column]]:
    """A table goes on below, with its labels again, before a figure is cut in two."""
    room = width + _GAP - sum(column.longest_word + _GAP for column in labels)
    if room < width // 3:
        # Beside labels that take most of the line, each figure would get a part of its own.
        return [labels + figures]
    parts, used = [list(labels)], 0
    for column in figures:
        needed = column.longest_word + _GAP
        if used and used + needed > room:
            parts.append(list(labels))
            used = 0
        parts[-1].append(column)
        used += needed
    return parts


def _narrowed(columns: Sequence[_Column], width: int) -> list[_Column]:
    """Narrows the columns with most to spare, since rich alone would cut a word to keep them even."""
    excess = _width(columns) - width
    spare = [column.width - column.longest_word for column in columns]
    widths = [column.width for column in columns]
    if widths[0] <= _LONGEST_UNWRAPPED_LABEL and sum(spare[1:]) >= excess:
        spare[0] = 0  # The figures wrap before a short label does.
    for _ in range(min(excess, sum(spare))):
        loosest = spare.index(max(spare))
        spare[loosest] -= 1
        widths[loosest] -= 1
    return [column._replace(width=narrowed) for column, narrowed in zip(columns, widths, strict=True)]


def _table(columns: Sequence[_Column], width: int) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1), header_style="bold")
    fits = _width(columns) <= width
    for column in columns:
        table.add_column(
            column.texts[0],
            justify="left" if column.holds_words else "right",
            overflow="fold",
            max_width=column.width,
            # A fixed width spares rich measuring each text again, but it could not then narrow the column.
            width=column.width if fits else None,
        )
    for row in zip(*(column.texts[1:] for column in columns), strict=True):
        table.add_row(*row)
    return table
