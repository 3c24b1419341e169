"""Office files, and the harder PDFs and web pages."""

import sys

import docx
import openpyxl
import pptx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from evalrun.base.errors import UsageError
from evalrun.loading.columns import ColumnMapper
from evalrun.loading.corpus.pdf import with_whole_words
from evalrun.loading.corpus.reading import read_documents
from evalrun.loading.source import FolderSource


def text_of(path):
    (document,) = read_documents(path, print)
    return document.text


def test_a_word_document_keeps_its_headings_lists_and_tables_and_accepts_tracked_changes(tmp_path):
    document = docx.Document()
    document.add_heading("Ferry", 2)
    document.add_paragraph("Dogs ride free.", style="List Bullet")
    for cell, text in zip(document.add_table(1, 2).rows[0].cells, ("Adult", "4 €"), strict=True):
        cell.text = text
    changed = document.add_paragraph("It leaves at ")._p
    changed.append(parse_xml(f"<w:del {nsdecls('w')}><w:r><w:delText>six</w:delText></w:r></w:del>"))
    changed.append(parse_xml(f"<w:ins {nsdecls('w')}><w:r><w:t>seven</w:t></w:r></w:ins>"))
    control = "<w:sdtContent><w:p><w:r><w:t>In a form.</w:t></w:r></w:p></w:sdtContent>"
    changed.addnext(parse_xml(f"<w:sdt {nsdecls('w')}>{control}</w:sdt>"))
    document.save(tmp_path / "a.docx")
    assert text_of(tmp_path).split("\n\n") == [
        *("## Ferry", "- Dogs ride free.", "| Adult | 4 €", "It leaves at seven", "In a form.")
    ]


def test_slides_give_their_titles_groups_tables_and_notes(tmp_path):
    presentation = pptx.Presentation()
    slide = presentation.slides.add_slide(presentation.slide_layouts[5])
    slide.shapes.title.text = "Ferry"
    slide.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "It leaves at seven."
    slide.shapes.add_table(1, 1, 0, 0, 9, 9).table.cell(0, 0).text = "Adult"
    slide.notes_slide.notes_text_frame.text = "Mention dogs."
    presentation.save(tmp_path / "a.pptx")
    assert text_of(tmp_path).split("\n\n") == ["# Ferry", "It leaves at seven.", "| Adult", "Mention dogs."]


def test_a_workbook_gives_its_cells_as_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.title = "Fares"
    book.active.append(["Children", 0.5])
    book.active["B1"].number_format = "0%"
    book.save(tmp_path / "a.xlsx")
    assert text_of(tmp_path) == "# Fares\n\n| Children | 50%"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.docx", b"PK\x03\x04 cut off", "is damaged, or no Word document"),
        ("a.pptx", b"\xd0\xcf\x11\xe0", r"has a password, or is an old \.ppt file"),
        ("a.docx", b"Plain text.", r"give it the ending \.txt"),
    ],
)
def test_an_office_file_that_cannot_be_read_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UsageError, match=f"{name}: .*{message}"):
        text_of(tmp_path)


@pytest.mark.parametrize("name", ["b.docx", "b.pptx", "b.xlsx"])
def test_beside_other_documents_an_unreadable_office_file_is_left_out_with_a_note(tmp_path, name):
    (tmp_path / "a.md").write_text("Marta keeps the light.")
    (tmp_path / name).write_bytes(b"PK")
    notes = []
    assert [document.id for document in read_documents(tmp_path, notes.append)] == ["a.md"]
    assert name in notes[0]


def test_a_suites_own_workbook_of_questions_is_no_document(tmp_path):
    (tmp_path / "a.md").write_text("Marta keeps the light.")
    for name in ("fares.xlsx", "q.xlsx"):
        book = openpyxl.Workbook()
        book.active.append(["question"])
        book.save(tmp_path / name)
    source = FolderSource(tmp_path / "eval.json")
    corpus = source.corpus(".", "documents")
    list(source.records("q.xlsx", "questionsFile", ColumnMapper(["question"])))
    assert list(corpus.files) == ["a.md", "fares.xlsx"]


def test_without_the_office_extra_the_remedy_is_given(tmp_path, monkeypatch):
    (tmp_path / "a.docx").write_bytes(b"PK")
    monkeypatch.setitem(sys.modules, "docx", None)
    with pytest.raises(UsageError, match=r"needs the office extra\. Run: pip install python-docx"):
        text_of(tmp_path)


@pytest.mark.parametrize(
    ("printed", "read"),
    [
        ("Reim-\nbursement", "Reimbursement"),
        ("re-\n  im-\nburse", "reimburse"),
        ("Rück\xad\nerstat\xadtung", "Rückerstattung"),
        ("a follow-up, one follow-\nup", "a follow-up, one follow-up"),
        ("state-of-the-\nart", "state-of-the-art"),
        ("e-\nmail, self-\nservice, Baden-\nWürttemberg", "e-mail, self-service, Baden-Württemberg"),
        ("pre-\nand post-war", "pre- and post-war"),
        ("pages 10-\n12, COVID-\n19", "pages 10-\n12, COVID-\n19"),
        ("the ferry -\nand the pier -\nleaves", "the ferry -\nand the pier -\nleaves"),
    ],
)
def test_a_word_that_is_broken_at_the_end_of_a_line_is_whole(printed, read):
    assert with_whole_words(printed) == read


@pytest.mark.parametrize("opening", ["<a ", '<a b="', "<!--", "<?", "<![if "])
def test_markup_that_never_ends_is_text(tmp_path, opening):
    (tmp_path / "a.html").write_text(f'<!-- x --><p title="a < b">1 < 2</p>{opening * 3}')
    assert text_of(tmp_path) == f"1 < 2\n\n{opening * 3}".strip()
