import codecs
import io
import json
import sys
import unicodedata

import pytest

from evalrun.base.errors import UsageError
from evalrun.loading.corpus import pdf, reading
from evalrun.loading.corpus.reading import read_documents
from tests.support.project import question

TEXT = "Café prices\n\nA crème brûlée costs €4.\n"


@pytest.fixture
def read(project):
    """Writes files under docs/, and gives the documents by id, and the warnings."""

    def write_and_read(files, name="docs"):
        for path, content in files.items():
            project.write(f"docs/{path}", content)
        warnings = []
        return {one.id: one for one in read_documents(project.root / name, warnings.append)}, " ".join(warnings)

    return write_and_read


def pdf_of(*pages, password=None, padding=0, algorithm="RC4-128"):
    from pypdf import PdfWriter
    from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

    def entries(**values):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in values.items()})

    writer = PdfWriter()
    for text in pages:
        page, stream = writer.add_blank_page(600, 800), DecodedStreamObject()
        font = entries(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
        page[NameObject("/Resources")] = entries(Font=entries(F1=font))
        stream.set_data(f"BT /F1 12 Tf 50 700 Td ({text}) Tj ET".encode() + b" " * padding)
        page.replace_contents(stream.flate_encode())
    if password is not None:
        writer.encrypt(password, "owner", algorithm=algorithm)
    writer.write(saved := io.BytesIO())
    return saved.getvalue()


def test_a_pdf_that_only_restricts_copying_is_read(read):
    assert "Marta" in read({"a.pdf": pdf_of("Marta", password="", algorithm="AES-128")})[0]["a.pdf"].text


def test_an_id_is_the_path_inside_the_folder_glob_or_file(read):
    accented = unicodedata.normalize("NFD", "café.TXT")
    files = dict.fromkeys(["a.md", "x/b.md", "x/y/c.md", f"x/{accented}", ".git/d.md", "x/._b.md"], "Some text.")
    assert list(read(files)[0]) == ["a.md", "x/b.md", "x/café.TXT", "x/y/c.md"]
    assert list(read({}, "docs/**/*.md")[0]) == ["a.md", "x/b.md", "x/y/c.md"]
    assert list(read({}, "docs/*/*.txt")[0]) == ["x/café.TXT"]
    assert list(read({}, "docs/x/*")[0]) == ["b.md", "café.TXT"]
    assert list(read({}, "docs/x/b.md")[0]) == ["b.md"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_text_reads_the_same_however_it_was_saved(read, encoding):
    saved = TEXT.replace("\n", "\r\n")
    documents, _ = read({"a.txt": saved.encode(encoding), "b.html": f"<pre>{saved}</pre>".encode(encoding)})
    assert documents["a.txt"].text == TEXT
    assert documents["b.html"].text.split() == TEXT.split()


@pytest.mark.parametrize(
    ("declared", "saved", "text"),
    [
        ("shift_jis", "cp932", "返金は①五日"),
        ("koi8-r", "koi8_r", "Да"),
        ("iso-8859-1", "cp1252", "€4"),
        ("iso-8859-1", "utf-8", "Café"),
        ("no-such", "cp1252", "Café"),
        ("hex", "cp1252", "Café"),
    ],
)
def test_a_page_is_read_in_the_encoding_that_it_names(read, declared, saved, text):
    assert read({"a.html": f'<meta charset="{declared}"><p>{text}'.encode(saved)})[0]["a.html"].text == text


def test_a_page_keeps_what_a_reader_sees(read):
    page = """<title>The  fees</title><style>p {}</style><nav><a>Home</a></nav><script>var x = "<p>no";</script>
        <h1>Fees &amp; <i>fines</i></h1><h2></h2><p>One<!-- not this -->
        line.<p>Re<b>fund</b>s<br>take days.<ul><li><p>First<li>Second</ul>
        <table><tr><th>Plan<th>Price<tr><td><p>Day</p><td>6</table>End"""
    (document,) = read({"a.html": page})[0].values()
    assert document.title == "The fees"
    assert [line for line in document.text.split("\n") if line] == [
        *("# Fees & fines", "One line.", "Refunds", "take days.", "- First", "- Second"),
        *("| Plan | Price", "| Day | 6", "End"),
    ]


def test_a_terminals_colour_codes_are_no_part_of_a_word(read):
    assert read({"log.txt": "\x1b[1;32mRefunds\x1b[0m take days."})[0]["log.txt"].text == "Refunds take days."


def test_front_matter_gives_the_title_and_is_no_text(read):
    documents, _ = read({"a.md": '---\ntitle: "Fees"\ndraft: false\n---\nBody.', "late-fees.md": "---\nA rule.\n---\n"})
    assert documents["a.md"].title == "Fees"
    assert documents["a.md"].text == "Body."
    assert documents["late-fees.md"].title == "late fees"
    assert documents["late-fees.md"].text == "---\nA rule.\n---\n"


def test_json_lines_have_ids_of_their_own(read):
    lines = [{"_id": "a", "id": "no", "title": "T", "text": "One."}, {"id": 7.0, "title": None, "text": "Two."}]
    saved = codecs.BOM_UTF8 + "\r\n\r\n".join(map(json.dumps, lines)).encode()
    assert [(one.id, one.title, one.text) for one in read({"c.jsonl": saved})[0].values()] == [
        ("a", "T", "One."),
        ("7", "", "Two."),
    ]


def test_a_pdf_is_one_document(read):
    assert read({"a.pdf": pdf_of("Page one.", "Page two.")})[0]["a.pdf"].text == "Page one.\n\nPage two."


def test_what_is_left_out_is_named(read):
    files = {"a.md": "Text.", "empty.txt": " \n", "app.html": "<script>x</script>", "scan.pdf": pdf_of("")}
    documents, warnings = read(files | {"b.odt": b"PK", "c.jsonl": [{"id": "blank", "text": ""}], "d.jsonl": ""})
    assert list(documents) == ["a.md"]
    for name in ("empty.txt", "app.html", "scan.pdf", "b.odt", "blank", "d.jsonl", "OCR"):
        assert name in warnings


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("b.txt", b"a\0b" * 3 + b"text" * 50, "b.txt: line 1: holds a NUL byte"),
        ("b.pdf", b"%PDF-1.7 cut off", "b.pdf: cannot be read as a PDF"),
        ("b.pdf", lambda: pdf_of("Text.", password="x"), "b.pdf: is locked"),
        ("b.jsonl", '{"id": "x", "text": "One."}\n{"id"', "b.jsonl: line 2"),
        ("b.jsonl", [{"text": "One."}], "b.jsonl: line 1: has no id"),
        ("b.jsonl", [{"id": 1, "contents": "One."}], "has no text.*contents"),
        ("b.jsonl", [{"id": "a.md", "text": "One."}], 'id "a.md" is already used'),
    ],
)
def test_an_unreadable_file_is_refused_by_name(read, name, content, message):
    with pytest.raises(UsageError, match=message):
        read({"a.md": "Text.", name: content() if callable(content) else content})


def test_a_pdf_without_the_extra_says_how_to_install_it(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdf", None)
    with pytest.raises(UsageError, match=r"a\.pdf: .*pip install .pypdf"):
        read({"a.pdf": b"%PDF-"})


@pytest.mark.parametrize(
    ("module", "limit", "message"),
    [
        (reading, "MAX_DOCUMENTS", "limit of 1 documents"),
        (reading, "MAX_CORPUS_CHARACTERS", "limit of 1 characters"),
        (reading, "MAX_DOCUMENT_FILE_BYTES", "MB a document"),
        (pdf, "MAX_PDF_PAGES", "has 2 pages, over the limit"),
    ],
)
def test_limits_hold(read, monkeypatch, module, limit, message):
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(UsageError, match=message):
        read({"a.md": "Text.", "b.pdf": pdf_of("One.", "Two.")})


def test_a_small_pdf_that_unpacks_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(pdf, "MAX_PDF_UNPACKED_BYTES", 1 << 20)
    small = pdf_of("One.", "Two.", padding=600_000)
    assert len(small) < 5000
    with pytest.raises(UsageError, match="unpack to over the limit of 1 MB"):
        read({"a.pdf": small})


@pytest.mark.parametrize("documents", ["../../private", "../../priv*/a.md", "folder-link", "file-link", "*/a.md"])
def test_only_the_settings_let_a_suite_read_outside(project, documents):
    secret = project.write("private/a.md", "Marta keeps the north light.")
    project.suite([question()], story=None, documents=documents)
    suite = project.root / "suites/s"
    (suite / "folder-link").symlink_to(secret.parent)
    (suite / "file-link").mkdir()
    (suite / "file-link/a.md").symlink_to(secret)
    refused = project.run("validate")
    assert refused.code == 2
    assert "allowPaths" in refused.text
    project.write("evalrun.yaml", {"allowPaths": ["." if "priv*" in documents else "private"]})
    assert project.run("validate").code == 0


def test_no_report_is_written_over_a_document_that_was_never_opened(project):
    document = project.write("handbook/a.md", "Text.")
    project.suite([question(documents=["a.md"])], story=None, documents="../../handbook")
    project.recorded([{"id": "q1", "context": [{"id": "a.md"}]}], {"allowPaths": ["handbook"]})
    assert project.run("suite", "--markdown", document).code == 2
    assert document.read_text() == "Text."


def test_links_in_a_circle_are_read_once_and_a_broken_one_is_named(read, project):
    read({"x/a.md": "Text."})
    (project.root / "docs/x/up").symlink_to("..")
    (project.root / "docs/again").symlink_to("x")
    assert list(read({})[0]) == ["x/a.md"]
    (project.root / "docs/gone.md").symlink_to("nowhere.md")
    with pytest.raises(UsageError, match=r"gone\.md: is a broken link"):
        read({})
