"""The text of a web page, as the Markdown that keeps its headings, lists and tables."""

import codecs
import re
from collections import Counter
from html.parser import HTMLParser
from pathlib import Path

from evalrun.base.errors import UsageError
from evalrun.loading.decoding import Warn, read_text, shown, unicode_encoding

_CHARSET = re.compile(rb"""<(?:meta|\?xml)[^>]{0,200}?(?:charset|encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE)
# Browsers read these labels as the wider encodings that pages really use.
_WIDER = {"iso8859-1": "cp1252", "ascii": "cp1252", "gb2312": "gb18030", "shift_jis": "cp932", "euc_kr": "cp949"}
_MARKUP = re.compile(
    r"""(?P<section><!--|<!\[CDATA\[)
    | <!\[(?:if|endif)[^<>\]]*+\]>
    | <[/!?]?[a-zA-Z](?:=\s*+"[^"]*+" | =\s*+'[^']*+' | [^<>]){0,2000}+>
    | (?P<stray><)""",
    re.VERBOSE,
)
_UNSEEN = frozenset({"script", "style", "template", "noscript", "svg", "nav", "select", "iframe"})
_HEADINGS = {f"h{level}": "#" * level + " " for level in range(1, 7)}
_LINES = {"li": "- ", "dt": "- ", "tr": "| ", "dd": "", "br": ""}
_BLOCKS = frozenset(
    "address article aside blockquote body caption details div dl fieldset figcaption figure footer form header hr "  # noqa: SIM905
    "main ol p pre section summary table ul".split()
)


def read_html(path: Path, warn: Warn) -> tuple[str, str]:
    """Its title and its text. Raises UsageError."""
    page = _Page()
    try:
        page.feed(_closed(_as_declared(path) or read_text(path, warn)))
        page.close()
    except AssertionError as error:  # The parser's way to refuse a broken declaration.
        raise UsageError(f"{shown(path)}: cannot be read as HTML ({error}). Save it again, or move it away.") from None
    return " ".join(page.title.split()), page.text()


def _closed(html: str) -> str:
    """With each `<` that opens nothing as text. Older parsers search the rest of the page anew for each of them."""
    pieces, start = [], 0
    last_ends = {"<!--": html.rfind("-->"), "<![CDATA[": html.rfind("]]>")}
    for opening in _MARKUP.finditer(html):
        if opening["stray"] or (opening["section"] and opening.start() > last_ends[opening["section"]]):
            pieces += [html[start : opening.start()], "&lt;"]
            start = opening.start() + 1
    return "".join([*pieces, html[start:]])


def _as_declared(path: Path) -> str | None:
    """A page that is not Unicode, in the encoding that it names. Pages saved again as UTF-8 keep a stale name."""
    data = path.read_bytes()
    declared = _CHARSET.search(data[:4096])
    if declared is None or unicode_encoding(data[:2000]) != "utf-8" or _is_utf8(data):
        return None
    try:
        encoding = codecs.lookup(declared[1].decode()).name
        return None if encoding.startswith("utf") else data.decode(_WIDER.get(encoding, encoding))
    except (LookupError, ValueError):
        return None


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


class _Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.title = ""
        self._lines: list[str] = []
        self._pieces: list[str] = []
        self._marker = ""
        """What opens the line, once it has text."""
        self._unseen: list[str] = []
        self._unseen_counts: Counter[str] = Counter()
        self._in_title = self._in_cell = self._preformatted = False

    def text(self) -> str:
        self._end_line()
        return "\n".join(self._lines).strip()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _UNSEEN:
            self._unseen.append(tag)
            self._unseen_counts[tag] += 1
        elif self._unseen:
            return
        elif tag == "title":
            self._in_title = True
        elif tag in ("td", "th"):
            self._pieces.append(" | " if self._in_cell else "")
            self._in_cell = True
        else:
            self._break_at(tag)
            if not self._in_cell:
                self._marker = _HEADINGS.get(tag) or _LINES.get(tag) or self._marker
            self._preformatted |= tag == "pre"

    def handle_endtag(self, tag: str) -> None:
        if self._unseen:
            still_open = self._unseen_counts[tag] - 1
            while self._unseen_counts[tag] > still_open >= 0:
                self._unseen_counts[self._unseen.pop()] -= 1
        elif tag == "title":
            self._in_title = False
        else:
            self._break_at(tag)
            if not self._in_cell and (tag in _HEADINGS or _LINES.get(tag)):
                self._marker = ""
            self._preformatted &= tag != "pre"

    def handle_data(self, data: str) -> None:
        if self._unseen:
            return
        if self._in_title:
            self.title += data
            return
        first, *others = data.split("\n") if self._preformatted else [data]
        self._pieces.append(first)
        for line in others:
            self._end_line()
            self._pieces.append(line)

    def _break_at(self, tag: str) -> None:
        # Headings in a cell mean a table that lays out the page, and holds no data.
        if tag in ("tr", "table") or tag in _HEADINGS:
            self._in_cell = False
        if tag not in _LINES and tag not in _BLOCKS and tag not in _HEADINGS:
            return
        if self._in_cell:
            self._pieces.append(" ")
            return
        self._end_line()
        if tag not in _LINES and self._lines and self._lines[-1]:
            self._lines.append("")

    def _end_line(self) -> None:
        if line := " ".join("".join(self._pieces).split()):
            self._lines.append(self._marker + line)
            self._marker = ""
        self._pieces.clear()
