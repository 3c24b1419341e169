"""The files that a slip of the flag must not replace with a report."""

import re
from fnmatch import fnmatch
from pathlib import Path

from evalrun.loading.decoding import files_read
from evalrun.loading.project import DEFAULT_FILES
from evalrun.loading.suites import SUITE_FILES

_CODE = (".py", ".pyi", ".ipynb", ".js", ".ts", ".sh", ".toml")
_DEFAULT_INPUTS = ("story.nl", "corpus.jsonl", "labels.jsonl", "agents.json")
_LABELS_HEADER = re.compile(rb"(?i)\bcase\W+(?:repeat\W+input\W+expected\W+answer\W+)?label\b")
_DEEPEST_IN_A_SUITE = 6
_DELIMITERS = r"""\s"',{}\[\]:"""
_DOCUMENTS = re.compile(r"""\bdocuments["']?:[ \t]*["']?([^"',}\[\n]+)""")


def precious(path: Path) -> str | None:
    """What the file is, if it is one of those."""
    real = path.resolve()
    if real.name.startswith("evalrun.db"):
        return "a database"  # A first run has yet to make it.
    if not path.is_file():
        return None
    with real.open("rb") as file:
        start = file.read(100)
    if real in files_read:
        return "one of this run's inputs"
    if start.startswith(b"SQLite format"):
        return "a database"
    if _LABELS_HEADER.search(start.partition(b"\n")[0]):
        return "a file of labels"
    if real.suffix in _CODE:
        return "source code"
    if real.name in (*SUITE_FILES, *DEFAULT_FILES, ".env"):
        return "a suite or settings file"
    # A suite names its calibration, which `calibrate` writes anew.
    if b'"formatVersion"' not in start and (user := _named_by(real)):
        return f"an input of {user.name} in {user.parent.name}"
    return None


def _named_by(path: Path) -> Path | None:
    for folder in path.parents[:_DEEPEST_IN_A_SUITE]:
        name = path.relative_to(folder).as_posix()
        for user in (folder / file for file in (*SUITE_FILES, *DEFAULT_FILES)):
            if not user.is_file():
                continue
            text = re.sub(r"(?m)(?:^|\s)#.*", "", user.read_text(errors="replace"))
            if _names(text, name) or (user.name in SUITE_FILES and _is_read_unnamed(text, name)):
                return user
    return None


def _names(text: str, name: str) -> bool:
    return bool(re.search(rf"(?<![^{_DELIMITERS}])(?:\./)?{re.escape(name)}(?![^{_DELIMITERS}])", text))


def _is_read_unnamed(suite_text: str, name: str) -> bool:
    """By default, or as one of the suite's documents."""
    if name in _DEFAULT_INPUTS:
        return True
    documents = (found.strip().removeprefix("./").rstrip("/") for found in _DOCUMENTS.findall(suite_text))
    return any(name.startswith(f"{place}/") or fnmatch(name, place.replace("**/", "*")) for place in documents)
