"""Reads the files of a corpus as documents."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from evalrun.base.errors import UsageError, listing
from evalrun.base.jsonio import to_text, well_formed
from evalrun.base.limits import MAX_CORPUS_CHARACTERS, MAX_DOCUMENT_FILE_BYTES, MAX_DOCUMENTS
from evalrun.base.text import plural
from evalrun.loading.corpus.listing import kind_of, list_corpus
from evalrun.loading.decoding import Warn, read_text, shown
from evalrun.loading.documents import parse_record_lines
from evalrun.records.corpus import Corpus, Document

_MOST_NOTES = 5
_FRONT_MATTER = re.compile(r"(---|\+\+\+) *\n(?=[\w-]+ *[:=])(?P<keys>.{0,10000}?)\n\1 *(?:\n|$)", re.DOTALL)
_TITLE_KEY = re.compile(r"^title *[:=](.+)", re.MULTILINE)
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
_HAS_TEXT = re.compile(r"[^\W_]")


def read_documents(path: Path, warn: Warn) -> list[Document]:
    """Those of a folder, a glob or a file. Raises UsageError."""
    return complete_documents(list_corpus(path, warn), warn)


def complete_documents(corpus: Corpus, warn: Warn) -> list[Document]:
    """Raises UsageError unless every file can be read."""
    documents = readable_documents(corpus, warn)
    if corpus.problems:
        raise UsageError(*corpus.problems)
    return documents


def readable_documents(corpus: Corpus, warn: Warn) -> list[Document]:
    """Reads the files, the first time that it is called, and notes in `corpus.problems` what it cannot."""
    if corpus.documents is None:
        reader = _Reader(corpus.name)
        reader.read_all(corpus.files)
        reader.report(warn)
        corpus.documents, corpus.problems = reader.documents, reader.problems
    return corpus.documents


class _Reader:
    def __init__(self, name: str) -> None:
        self.documents: list[Document] = []
        self.problems: list[str] = []
        self._name = name
        self._places: dict[str, str] = {}
        self._empty: list[str] = []
        self._notes: list[str] = []
        self._unread_office: list[str] = []
        """Beside other documents these are no error, since folders that hold them ran before we read them."""
        self._characters = 0

    def read_all(self, files: dict[str, str]) -> None:
        for inner_path, file in files.items():
            try:
                self._read(inner_path, Path(file))
            except UsageError as error:
                if kind_of(Path(file)) == "office":
                    self._unread_office += error.problems
                else:
                    self.problems += error.problems
            if limit := self._limit_passed():
                self.problems.append(f"{self._name}: is over the limit of {limit}. Name a part of it.")
                return
        if not self.documents:
            self.problems += self._unread_office
            self._unread_office.clear()
        if not self.documents and not self.problems:
            self.problems.append(f"{self._name}: no document holds any text. Add one that does.")

    def report(self, warn: Warn) -> None:
        for note in self._notes[:_MOST_NOTES]:
            warn(note)
        if len(self._notes) > _MOST_NOTES:
            warn(f"{self._name}: {len(self._notes) - _MOST_NOTES:,} more files are not UTF-8 either.")
        if self._unread_office:
            warn(f"{self._name}: left out {plural(len(self._unread_office), 'Office file')}. {self._unread_office[0]}")
        if self._empty:
            scans = " A scanned PDF needs OCR first." if any(".pdf" in name.lower() for name in self._empty) else ""
            count = plural(len(self._empty), "document")
            warn(f"{self._name}: left out {count} with no text: {listing(self._empty)}.{scans}")

    def _limit_passed(self) -> str | None:
        if len(self._places) > MAX_DOCUMENTS:
            return f"{MAX_DOCUMENTS:,} documents"
        return f"{MAX_CORPUS_CHARACTERS:,} characters of text" if self._characters > MAX_CORPUS_CHARACTERS else None

    def _read(self, inner_path: str, path: Path) -> None:
        if kind_of(path) != "lines":
            title, text = _read_file(path, self._notes.append)
            self._add(Document(inner_path, title or re.sub(r"[-_]+", " ", well_formed(path.stem)), text), inner_path)
            return
        known = len(self._places)
        for place, document in _read_lines(path, self.problems, self._notes.append):
            self._add(document, place)
            if self._limit_passed():
                return
        if len(self._places) == known:
            self._empty.append(inner_path)

    def _add(self, document: Document, place: str) -> None:
        if document.id in self._places:
            self.problems.append(
                f'{place}: id "{document.id}" is already used at {self._places[document.id]}. Change one.'
            )
            return
        self._places[document.id] = place
        document.text = _COLOUR_CODE.sub("", document.text)
        if _HAS_TEXT.search(document.text):
            self.documents.append(document)
            self._characters += len(document.text)
        else:
            self._empty.append(document.id)


def _read_file(path: Path, warn: Warn) -> tuple[str, str]:
    """Its title, if it states one, and its text."""
    try:
        if not path.is_file():
            raise UsageError(f"{shown(path)}: is a broken link, or no regular file. Repair it, or move it away.")
        if path.stat().st_size > MAX_DOCUMENT_FILE_BYTES:
            limit = MAX_DOCUMENT_FILE_BYTES >> 20
            raise UsageError(f"{shown(path)}: is over the limit of {limit} MB a document. Split it.")
        if kind_of(path) == "pdf":
            from evalrun.loading.corpus.pdf import read_pdf

            return "", read_pdf(path)
        if kind_of(path) == "office":
            from evalrun.loading.corpus.office import read_office

            return "", read_office(path)
        if kind_of(path) == "html":
            from evalrun.loading.corpus.html import read_html

            return read_html(path, warn)
    except OSError as error:
        raise UsageError(f"{shown(path)}: cannot be read ({error.strerror}). Check its permissions.") from None
    return _without_front_matter(read_text(path, warn))


def _without_front_matter(text: str) -> tuple[str, str]:
    front = _FRONT_MATTER.match(text)
    if front is None:
        return "", text
    title = _TITLE_KEY.search(front["keys"])
    return (title[1].strip(" \"'") if title else ""), text[front.end() :]


def _read_lines(path: Path, problems: list[str], warn: Warn) -> Iterator[tuple[str, Document]]:
    for place, line in parse_record_lines(read_text(path, warn), shown(path), problems):
        if not isinstance(line, dict):
            problems.append(f'{place}: must be an object, such as {{"id": "a", "text": "..."}}.')
            continue
        identifier = line.get("_id", line.get("id"))
        title, text = line.get("title") or "", line.get("text")
        if isinstance(identifier, float) and identifier.is_integer():
            identifier = int(identifier)
        if isinstance(identifier, bool) or not isinstance(identifier, str | int | float) or identifier == "":
            problems.append(f'{place}: has no id. Add "_id" or "id", as text or a number. Found: {listing(line)}.')
        elif "text" not in line or isinstance(text, dict | list):
            problems.append(f'{place}: has no text. Add "text", as a string. Found: {listing(line)}.')
        else:
            body = "" if text is None else to_text(text)
            document_id = unicodedata.normalize("NFC", to_text(identifier))
            yield place, Document(document_id, to_text(title), body if body.strip() else to_text(title))
