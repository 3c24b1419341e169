"""Lists the files of a corpus, without opening any."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Literal

from evalrun.base.errors import UsageError, listing
from evalrun.base.jsonio import well_formed
from evalrun.base.limits import MAX_DOCUMENTS
from evalrun.base.text import plural
from evalrun.loading.decoding import Warn, files_read, not_found, shown
from evalrun.records.corpus import Corpus

Kind = Literal["text", "html", "pdf", "office", "lines"]
Confine = Callable[[Path], object]
"""Raises UsageError for a path that may not be read."""

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("", ".txt", ".text", ".nl", ".md", ".markdown", ".mdx", ".rst", ".adoc"), "text"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    **dict.fromkeys((".jsonl", ".ndjson"), "lines"),
    **dict.fromkeys((".docx", ".xlsx", ".xlsm", ".pptx"), "office"),
    ".pdf": "pdf",
}
_KINDS_IN_WORDS = "text, Markdown, HTML, PDF, Word, Excel, PowerPoint or JSON Lines"
_WILDCARD = re.compile(r"[*?\[]")
_SYSTEM_FILE = re.compile(r"\.|~\$|(?:__MACOSX|Thumbs\.db|desktop\.ini)$", re.IGNORECASE)


def kind_of(path: Path) -> Kind | None:
    return _KINDS.get(path.suffix.lower())


def list_corpus(path: Path, warn: Warn, confine: Confine = lambda path: None) -> Corpus:
    """`path` is a folder, a glob or a file. Raises UsageError."""
    name = shown(path)
    files: dict[str, str] = {}
    other_kinds = []
    real_folder = cache(Path.resolve)
    try:
        for inner_path, file in _files(path, confine):
            if kind_of(file):
                # macOS stores accents apart from their letters, and nobody types them so.
                files[unicodedata.normalize("NFC", well_formed(inner_path))] = str(file.absolute())
                files_read.add(file.resolve() if file.is_symlink() else real_folder(file.parent) / file.name)
            else:
                other_kinds.append(inner_path)
            if len(files) + len(other_kinds) > MAX_DOCUMENTS:
                raise UsageError(f"{name}: is over the limit of {MAX_DOCUMENTS:,} files. Name a part of it.")
    except OSError as error:
        raise UsageError(f"{error.filename}: cannot be read ({error.strerror}). Check its permissions.") from None
    if not files:
        found = f" Found only: {listing(other_kinds, 5)}." if other_kinds else ""
        raise UsageError(f"{name}: holds no file of {_KINDS_IN_WORDS}.{found} Add one, or correct the name.")
    if other_kinds:
        warn(
            f"{name}: left out {plural(len(other_kinds), 'file')} of another kind than {_KINDS_IN_WORDS}: "
            f"{listing(other_kinds)}. Convert any that is a document."
        )
    return Corpus(name, dict(sorted(files.items())))


def _files(path: Path, confine: Confine) -> Iterator[tuple[str, Path]]:
    root = path
    pattern: list[str] = []
    while not os.path.lexists(root) and _WILDCARD.search(str(root)):
        pattern.insert(0, root.name)
        root = root.parent
    confine(root)
    if root.is_dir():
        for parts, file in _Walk(confine).matching(root, pattern or ["**"]):
            yield "/".join(parts), file
    elif root.exists() and not pattern:
        yield root.name, root
    else:
        raise not_found(root, "folder or file")


class _Walk:
    """Not `glob`, which passes over a folder that it cannot read, and follows links wherever they lead."""

    def __init__(self, confine: Confine) -> None:
        self._confine = confine
        self._visited: set[tuple[Path, tuple[str, ...]]] = set()

    def matching(self, root: Path, pattern: list[str]) -> Iterator[tuple[list[str], Path]]:
        # Folders behind links wait until last, so that a file with two paths is known by its real one.
        folders: list[tuple[list[str], Path, list[str]]] = [([], root, pattern)]
        linked: list[tuple[list[str], Path, list[str]]] = []
        while folders or linked:
            parts, folder, wanted = (folders or linked).pop()
            if not self._is_new(folder, wanted):
                continue
            if wanted[0] == "**" and len(wanted) > 1:
                folders.append((parts, folder, wanted[1:]))
            for entry in self._entries(folder, wanted[0]):
                rest = wanted if wanted[0] == "**" else wanted[1:]
                if entry.is_dir() and rest:
                    waiting = linked if entry.is_symlink() else folders
                    waiting.append(([*parts, entry.name], self._path_of(entry), rest))
                elif not entry.is_dir() and len(wanted) == 1:
                    yield [*parts, entry.name], self._path_of(entry)

    def _is_new(self, folder: Path, wanted: list[str]) -> bool:
        visit = (folder.resolve(), tuple(wanted))
        is_new = visit not in self._visited
        self._visited.add(visit)
        return is_new

    def _entries(self, folder: Path, wanted: str) -> list[os.DirEntry[str]]:
        with os.scandir(folder) as entries:
            kept = [entry for entry in entries if not _SYSTEM_FILE.match(entry.name)]
        matching = [entry for entry in kept if fnmatchcase(entry.name.lower(), wanted.lower())]
        return sorted(matching, key=lambda entry: entry.name)

    def _path_of(self, entry: os.DirEntry[str]) -> Path:
        if entry.is_symlink():
            self._confine(Path(entry.path))
        return Path(entry.path)
