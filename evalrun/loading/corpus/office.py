"""The text of Word, Excel and PowerPoint files, as the Markdown that keeps their headings, lists and tables."""

import io
import re
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from evalrun.base.jsonio import well_formed
from evalrun.loading.decoding import missing_extra, shown
from evalrun.loading.workbook import opened_office_file, read_workbook

_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_WORD_TEXT = {f"{_WORD}tab": " ", f"{_WORD}br": "\n", f"{_WORD}cr": "\n", f"{_WORD}noBreakHyphen": "-"}
# Tracked changes are read as accepted. A fallback repeats a text box for older programs.
_WORD_UNSEEN = ("}del", "}moveFrom", "}pPr", "}Fallback", "}rt")
_HEADING_STYLE = re.compile(r"heading ([1-6])", re.IGNORECASE)


def read_office(path: Path) -> str:
    """Its text alone, since the title among a file's properties is mostly its template's. Raises UsageError."""
    if not path.stat().st_size:
        return ""
    ending = path.suffix.lower()
    if ending in (".xlsx", ".xlsm"):
        sheets = [sheet for sheet in read_workbook(path) if sheet.rows]
        return "\n\n".join(f"# {sheet.title}\n\n{_table(row.cells for row in sheet.rows)}" for sheet in sheets)
    try:
        import docx
        import pptx
    except ImportError:
        raise missing_extra(shown(path), "Word and PowerPoint", "office", "python-docx python-pptx") from None
    with opened_office_file(path) as data, warnings.catch_warnings(action="ignore"):
        if ending == ".docx":
            blocks = list(_word_blocks(docx.Document(io.BytesIO(data))))
        else:
            blocks = list(_slide_blocks(pptx.Presentation(io.BytesIO(data))))
    return well_formed("\n\n".join(filter(str.strip, blocks)))


def _table(rows: Iterable[Iterable[str]]) -> str:
    return "\n".join("| " + " | ".join(" ".join(cell.split()) for cell in row) for row in rows)


def _word_blocks(document: Any) -> Iterator[str]:
    """From the elements, since python-docx's own text leaves out insertions, content controls and text boxes."""
    from docx.oxml import parse_xml

    styles = {style.style_id: style.name or "" for style in document.styles}
    yield from _word_body(document.element.body, styles)
    for relation in document.part.rels.values():
        if relation.reltype.endswith(("/footnotes", "/endnotes")):
            yield from _word_body(parse_xml(relation.target_part.blob), styles)


def _word_body(holder: Any, styles: dict[str, str]) -> Iterator[str]:
    for element in holder.iterchildren("{*}*"):
        if element.tag == f"{_WORD}p":
            if text := "".join(_word_text(element)).strip():
                yield _marker(element, styles) + text
        elif element.tag == f"{_WORD}tbl":
            rows = (_nearest(row, "tc") for row in _nearest(element, "tr"))
            yield _table(("".join(_word_text(cell)) for cell in row) for row in rows)
        elif not element.tag.endswith(_WORD_UNSEEN):
            yield from _word_body(element, styles)


def _nearest(holder: Any, name: str) -> Iterator[Any]:
    """The elements of this name, however they are wrapped, but not those inside them."""
    for element in holder.iterchildren("{*}*"):
        if element.tag == _WORD + name:
            yield element
        else:
            yield from _nearest(element, name)


def _word_text(holder: Any) -> Iterator[str]:
    for element in holder.iterchildren("{*}*"):
        if element.tag.endswith("}t"):
            yield element.text or ""
        elif element.tag in _WORD_TEXT:
            yield _WORD_TEXT[element.tag]
        elif element.tag == f"{_WORD}p":
            yield from ("\n", *_word_text(element), "\n")
        elif not element.tag.endswith(_WORD_UNSEEN):
            yield from _word_text(element)


def _marker(paragraph: Any, styles: dict[str, str]) -> str:
    style = styles.get(paragraph.style, "")
    if heading := _HEADING_STYLE.fullmatch(style):
        return "#" * int(heading[1]) + " "
    if style == "Title":
        return "# "
    is_listed = style.startswith("List") or paragraph.find(f"{_WORD}pPr/{_WORD}numPr") is not None
    return "- " if is_listed else ""


def _slide_blocks(presentation: Any) -> Iterator[str]:
    for slide in presentation.slides:
        title = slide.shapes.title
        if title is not None and title.text.strip():
            yield "# " + " ".join(title.text.split())
        yield from _shape_blocks(shape for shape in slide.shapes if shape != title)
        if slide.has_notes_slide and slide.notes_slide.notes_text_frame is not None:
            yield slide.notes_slide.notes_text_frame.text


def _shape_blocks(shapes: Iterable[Any]) -> Iterator[str]:
    for shape in shapes:
        if hasattr(shape, "shapes"):
            yield from _shape_blocks(shape.shapes)
        elif getattr(shape, "has_table", False):
            yield _table((cell.text for cell in row.cells) for row in shape.table.rows)
        elif shape.has_text_frame:
            # A soft line break is a vertical tab.
            yield from (paragraph.text.replace("\v", " ") for paragraph in shape.text_frame.paragraphs)
