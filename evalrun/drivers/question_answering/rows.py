"""Makes a question from a row whose columns are known. A cell is text, or in JSON may be a value already."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from evalrun.base.jsonio import Json
from evalrun.loading.list_cells import parse_list, parse_literal, split_names

TERM_KEYS = ("contextMustMention", "contextMustNotMention", "answerMustMention", "answerMustNotContain")
_FORBIDDING = ("contextMustNotMention", "answerMustNotContain")
_UNDER_EXPECTED = (*TERM_KEYS, "rubric", "answer", "documents", "unanswerable")
_SPREADSHEET_ERRORS = ("#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#ERROR!")
_DATE_AT_MIDNIGHT = re.compile(r"(?P<date>\d{4}-\d\d-\d\d) 00:00:00")
_LOOKS_LIKE_SEVERAL = re.compile(r"[,;，、]\s*[^\W\d]|[,;]\s|^\[[\d.]+\s+[\d.]")


class RowReader:
    def __init__(self) -> None:
        self.doubtful_terms: list[str] = []
        """Forbidden terms that look like several. As one, they would forbid nothing."""

    def to_record(self, row: Mapping[str, Any], others: Mapping[str, Any]) -> Json:
        record: Json = {}
        parts: dict[str, Json] = {"expected": {}, "vars": {}, "metadata": dict(others)}
        for key, cell in row.items():
            value = self._value(key, cell) if isinstance(cell, str) else cell
            if key == "intentMustMention":
                parts["expected"]["intents"] = [{key: value}] if value else None
            elif key in _UNDER_EXPECTED:
                parts["expected"][key] = value
            elif key.startswith("vars."):
                parts["vars"][key.removeprefix("vars.")] = value
            elif key in parts and isinstance(value, dict):
                parts[key] |= value
            elif key not in parts or value != []:
                record[key] = value
        return {key: part for key, part in parts.items() if part} | record

    def _value(self, key: str, cell: str) -> Any:
        if key in ("answer", "documents") and cell in _SPREADSHEET_ERRORS:
            raise ValueError(f"the cell for {key} holds the error {cell}. Correct it.")
        if key.startswith("vars."):
            return _variable(cell)
        try:
            value = _READERS[key](cell) if key in _READERS else cell
        except ValueError as error:
            raise ValueError(f"the cell for {key} {error}") from None
        if key in _FORBIDDING and (not cell.startswith("[") or value == [cell]):
            wordings = [wording for term in value for wording in (term if isinstance(term, list) else [term])]
            self.doubtful_terms += filter(_LOOKS_LIKE_SEVERAL.search, map(str, wordings))
        return value


def _is_numbers(items: list[Any]) -> bool:
    return bool(items) and not any(isinstance(item, str | list) for item in items)


def _whole_list(cell: str) -> list[Any] | None:
    """Wording may start like a list by chance, so only a damaged list that fills its cell is refused."""
    try:
        return None if cell.startswith("{}") else parse_list(cell)
    except ValueError:
        if cell.endswith("]") and "&&" not in cell and "|" not in cell:
            raise
        return None


def _terms(cell: str) -> list[Any]:
    listed = _whole_list(cell)
    # "[1]" is a citation marker, and "[1, 2]" with its space a list as pandas writes it.
    if listed is not None and (not _is_numbers(listed) or (", " in cell and cell.startswith("["))):
        return listed
    terms = [term for line in cell.split("\n") if line.strip() for term in line.split("&&")]
    return [[wording.strip() for wording in term.split("|")] if "|" in term else term.strip() for term in terms]


def _references(cell: str) -> Any:
    """Several numbers in brackets are one answer, such as a sorted list: any one of them would not do."""
    if midnight := _DATE_AT_MIDNIGHT.fullmatch(cell):  # As pandas writes a workbook's date.
        return midnight["date"]
    listed = _whole_list(cell)
    if listed is None or any(isinstance(item, list | dict) for item in listed):
        return cell
    return cell if len(listed) > 1 and _is_numbers(listed) else listed


def _documents(cell: str) -> Any:
    graded = parse_literal(cell)
    return graded if isinstance(graded, dict) else split_names(cell)


def _tags(cell: str) -> list[Any]:
    with suppress(ValueError):
        if (listed := parse_list(cell)) is not None and not _is_numbers(listed):
            return listed
    return [tag.strip() for tag in re.split(r"&&|[\n,;|]", cell) if tag.strip()]


def _structure(cell: str) -> Any:
    value = parse_literal(cell)
    return cell if value is None else value


def _variable(cell: str) -> Any:
    """A list or a mapping, such as a filter, is passed as one. All else stays text."""
    with suppress(ValueError):
        return {} if cell == "{}" else _structure(cell)
    return cell


def _flag(cell: str) -> str:
    """pandas writes a column of 1 and 0 with a gap as 1.0 and 0.0."""
    return cell.removesuffix(".0")


_READERS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys((*TERM_KEYS, "intentMustMention"), _terms),
    "answer": _references,
    "documents": _documents,
    "tags": _tags,
    "history": _structure,
    "vars": _structure,
    "mustPass": _flag,
    "unanswerable": _flag,
}
