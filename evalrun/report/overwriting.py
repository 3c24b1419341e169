"""Which file an output may replace: only one of its own kind, and never an input."""

import mmap
import re
from fnmatch import fnmatch
from pathlib import Path

import msgspec

from evalrun.loading.decoding import files_read
from evalrun.loading.project import DEFAULT_FILES
from evalrun.loading.suites import SUITE_FILES

_KINDS = {
    "json": "a results file",
    "junit": "a JUnit report",
    "markdown": "a Markdown summary",
    "csv": "a table of trials",
    "html": "an HTML report",
    "baseline": "a baseline",
    "calibration": "a calibration",
    "comparison": "a comparison",
    "controls": "a list of controls",
    "audit": "an audit",
    "history": "a history",
    "history page": "a page of history",
    "labels": "a file of labels",
}
"""What evalrun writes. A report's kind is the name of its format."""

# A key that only this kind of JSON file has, beside "formatVersion". The first that matches counts.
_JSON_KEYS = {
    "json": "results",
    "baseline": "kind",
    "calibration": "calibrations",
    "controls": "controls",
    "comparison": "comparison",
    "audit": "labels",
    "history": "series",
}
# How the other kinds begin. The first that matches counts.
_OPENINGS = {
    "labels": re.compile(rb"(?i)[^\n]*\bcase\W+(?:repeat\W+input\W+expected\W+answer\W+)?label\b"),
    "csv": re.compile(rb"suite,cell,case,repeat,status,score,(?![^\n]*\blabel\b)"),
    "markdown": re.compile(rb"## evalrun: "),
    "junit": re.compile(rb'<\?xml[^>]*>\s*<testsuites name="evalrun"'),
    "history page": re.compile("(?s)<!doctype html>.*?<title>History · [^<]*evalrun</title>".encode()),
    "html": re.compile("(?s)<!doctype html>.*? · evalrun</title>".encode()),
}
_OPENING_BYTES = 16_000
_CODE = (".py", ".pyi", ".ipynb", ".js", ".ts", ".sh", ".toml")
_DEFAULT_INPUTS = ("story.nl", "corpus.jsonl", "labels.jsonl", "agents.json")
_DEEPEST_IN_A_SUITE = 6
_DELIMITERS = r"""\s"',{}\[\]:"""
_DOCUMENTS = re.compile(r"""\bdocuments["']?:[ \t]*["']?([^"',}\[\n]+)""")


def reason_to_keep(path: Path, kind: str) -> str | None:
    """What the file is, unless an output of this kind may replace it. `path` is resolved."""
    if path.name.startswith("evalrun.db"):
        return "a database"  # A first run has yet to make it.
    if not path.is_file():
        return None
    if path in files_read:
        return "one of this run's inputs"
    with path.open("rb") as file:
        opening = file.read(_OPENING_BYTES)
    found = _kind_of(path, opening)
    if found and found != kind:
        return f"{_KINDS[found]}, not {_KINDS.get(kind, f'a {kind} report')}"
    # A suite names its calibration, which is meant to be written anew.
    if found not in _JSON_KEYS and (role := _role_in_project(path, opening)):
        return role
    # Nothing tells a plugin's own files, so it may replace any that is not known to be something else.
    if not found and opening.strip() and kind in _KINDS:
        return f"not {_KINDS[kind]} that evalrun wrote"
    return None


def _kind_of(path: Path, opening: bytes) -> str | None:
    if opening.lstrip().startswith(b"{"):
        keys = _top_level_keys(path)
        if "formatVersion" in keys:
            return next((kind for kind, key in _JSON_KEYS.items() if key in keys), None)
        return None
    return next((kind for kind, pattern in _OPENINGS.items() if pattern.match(opening)), None)


def _top_level_keys(path: Path) -> set[str]:
    """In any order, since a formatter may have sorted them. The values are not read: a results file can be large."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        try:
            return set(msgspec.json.decode(content, type=dict[str, msgspec.Raw]))
        except (ValueError, RecursionError):
            return set()


def _role_in_project(path: Path, opening: bytes) -> str | None:
    if opening.startswith(b"SQLite format"):
        return "a database"
    if path.suffix in _CODE:
        return "source code"
    if path.name in (*SUITE_FILES, *DEFAULT_FILES, ".env"):
        return "a suite or settings file"
    if user := _named_by(path):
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
