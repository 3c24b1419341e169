"""Makes questions from the rows of a test set, once its columns are known."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from evalrun.base.jsonio import Json, digest
from evalrun.base.patterns import pattern
from evalrun.base.schema import as_text
from evalrun.base.text import bare_key, excerpt, plural
from evalrun.drivers.question_answering.expected import STEP_KEYS
from evalrun.loading import cell_values as cells
from evalrun.loading.columns import Rows
from evalrun.loading.decoding import Warn

TERM_KEYS = ("contextMustMention", "contextMustNotMention", "answerMustMention", "answerMustNotContain")
FIRST_CHECKS = ("intentMustMention", *TERM_KEYS, "rubric")
"""The checks that the first release had."""
EXPECTED_KEYS = (*FIRST_CHECKS, "answer", "documents", "evidence", "unanswerable", *STEP_KEYS)

_SPREADSHEET_ERRORS = ("#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#ERROR!")
_LOOKS_LIKE_SEVERAL = pattern(r"[,;，、]\s*[^\W\d]|[,;]\s|^\[[\d.]+\s+[\d.]")
_SAYS_UNANSWERABLE = pattern(
    r"(un|not)answerable|noanswer|notfound|outof(scope|domain|corpus)|negative|refus(e|al)|abstain|decline"
)
_READERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys((*TERM_KEYS, "intentMustMention"), cells.read_terms),
    **dict.fromkeys(("mustPass", "unanswerable", "answerable"), cells.read_flag),
    "answer": cells.read_references,
    "documents": cells.read_documents,
    "evidence": cells.read_quotes,
    "tools": cells.read_tools,
    "forbiddenTools": cells.read_names,
    "tags": cells.read_tags,
    "history": cells.read_history,
    "vars": cells.structure,
    "metadata": cells.structure,
}


class RowReader:
    """Makes a question's record of a row, and gathers what to note about all the rows."""

    def __init__(self, warn: Warn) -> None:
        self._readers = dict(_READERS)
        self.unwraps_input = False
        """Whether an input that spells an object or a conversation is taken apart."""
        self._warn = warn
        self._doubtful_terms: list[str] = []

    def read_as_keywords(self, keys: Sequence[str]) -> None:
        """Lets commas part the terms of these keys, whose columns were not written for evalrun."""
        for key in set(keys).intersection(TERM_KEYS):
            self._readers[key] = cells.read_keywords

    def to_record(self, row: Mapping[str, Any], others: Mapping[str, Any]) -> Json:
        record: Json = {}
        expected: Json = {}
        metadata = {column: cell for column, cell in others.items() if cells.is_filled(cell)}
        parts: dict[str, Json] = {"expected": expected, "vars": {}, "metadata": metadata}
        for key, cell in row.items():
            if not cells.is_filled(cell):
                continue
            if key == "input" and self.unwraps_input:
                record = _asked(cell, metadata) | record
                continue
            value = self._value(key, cell)
            if key == "intentMustMention":
                expected["intents"] = [{key: value}] if value else None
            elif key in EXPECTED_KEYS:
                expected[key] = value
            elif key == "behaviour":
                expected.setdefault("unanswerable", _says_unanswerable(cell))
            elif key == "answerable":
                expected["unanswerable"] = not value if isinstance(value, bool) else value
            elif key.startswith("vars."):
                parts["vars"][key.removeprefix("vars.")] = value
            elif key in parts and isinstance(value, dict):
                parts[key].update(value)
            elif key == "metadata" and value != []:
                metadata[key] = value
            elif key not in parts or value != []:
                record[key] = value
        if "input" not in record and "turns" in metadata:
            record["turns"] = metadata.pop("turns")
        _drop_what_does_not_count(row, expected, metadata)
        return {key: part for key, part in parts.items() if part} | record

    def _value(self, key: str, cell: Any) -> Any:
        if key in ("answer", "documents", "evidence") and cell in _SPREADSHEET_ERRORS:
            raise ValueError(f"the cell for {key} holds the error {cell}. Correct it.")
        reader = cells.structure if key.startswith("vars.") else self._readers.get(key)
        try:
            value = reader(cell) if reader else cell
        except ValueError as error:
            raise ValueError(f"the cell for {key} {error}") from None
        is_forbidden = key in ("contextMustNotMention", "answerMustNotContain")
        if is_forbidden and isinstance(cell, str) and (not cell.startswith("[") or value == [cell]):
            # As one term, several would forbid nothing.
            self._doubtful_terms += filter(_LOOKS_LIKE_SEVERAL.search, map(str, cells.flattened(value)))
        return value

    def decline_where_marked(self, records: Sequence[tuple[str, Any]]) -> None:
        """Makes each row unanswerable that expects nothing, and is of a type such as `no_answer`."""
        marked = []
        for place, record in records:
            if isinstance(record, dict) and _is_marked_unanswerable(record):
                record["expected"] = {"unanswerable": True}
                marked.append(place)
        if marked:
            self._warn(f"{marked[0]}: is read as unanswerable, as it is marked ({plural(len(marked), 'such row')}).")

    def note_doubtful_terms(self, place: str) -> None:
        if self._doubtful_terms:
            self._warn(
                f'{place}: "{excerpt(self._doubtful_terms[0], 60)}" is one forbidden term, since a comma or '
                f"semicolon parts none ({plural(len(self._doubtful_terms), 'such term')}). "
                'Part terms with &&, or write ["…"] for one that is meant.'
            )


def _asked(cell: Any, metadata: Json) -> Json:
    """The input and the history. A cell that holds more than these is also put into `metadata`."""
    if cells.is_plain_text(cell):
        return {"input": cell}
    exchange = cells.read_input(cell)
    if exchange.reply or exchange.has_tool_traffic or (isinstance(cell, dict) and len(cell) > 1):
        metadata.setdefault("input", cell)
    if exchange.history:
        return {"input": exchange.question, "history": exchange.history}
    return {"input": exchange.question}


def _drop_what_does_not_count(row: Mapping[str, Any], expected: Json, metadata: Json) -> None:
    if "grade" in row and cells.read_grade(row["grade"]) == 0:
        expected.pop("evidence", None)  # That of a document which is not relevant.
    if expected.get("unanswerable") is True and "expected" not in row:
        # What stands there, such as "Out of scope", says why there is no answer.
        reason = expected.pop("answer", None)
        if reason:
            metadata.setdefault("reference", reason)


def _is_marked_unanswerable(record: Json) -> bool:
    expected = record.get("expected", {})
    if not isinstance(expected, dict) or any(expected.values()):
        return False
    labels = [*cells.as_list(record.get("tags")), *record.get("metadata", {}).values()]
    return any(map(_says_unanswerable, labels))


def _says_unanswerable(label: Any) -> bool:
    return isinstance(label, str) and bool(_SAYS_UNANSWERABLE.fullmatch(bare_key(label)))


def one_case_a_question(records: Sequence[tuple[str, Any]], problems: list[str], *, is_graded: bool) -> Rows:
    """Joins the rows that each name documents of one question: with grades all of them, else those of one id."""
    joined = []
    first_rows: dict[str, Json] = {}
    for place, record in records:
        grade = record.pop("grade", None) if isinstance(record, dict) else None
        ids = _plain_ids(record) if is_graded or (isinstance(record, dict) and "id" in record) else []
        if not ids:
            joined.append((place, record))
            continue
        if is_graded and grade is None:
            problems.append(f"{place}: has no grade. Give one, above 0 for a relevant document.")
            continue
        grades = dict.fromkeys(ids, cells.read_grade(grade) if is_graded else 1.0)
        asked = [record.get(key) for key in ("input", "history", "vars")]
        first = first_rows.setdefault(digest(asked, None if is_graded else record["id"]), record)
        if first is not record:
            problems += (f"{place}: {problem}" for problem in _join(first, record["expected"], grades))
            continue
        if is_graded:
            record["expected"]["documents"] = grades
        joined.append((place, record))
    return joined


def _plain_ids(record: Any) -> list[str]:
    """Empty unless the record expects a list of documents, with no grades or alternatives."""
    expected = record.get("expected") if isinstance(record, dict) else None
    ids = expected.get("documents") if isinstance(expected, dict) else None
    if not isinstance(ids, list) or any(isinstance(each, list | dict) for each in ids):
        return []
    return [str(as_text(each)) for each in ids]


def _join(first: Json, expected: Json, grades: Json) -> list[str]:
    """Adds a further row to the first of its question, and gives their conflicts."""
    joined = first["expected"]
    if isinstance(joined["documents"], list):
        joined["documents"] = dict.fromkeys(_plain_ids(first), 1.0)
    conflicts = []
    for document, grade in grades.items():
        if joined["documents"].setdefault(document, grade) != grade:
            conflicts.append(f'grade for "{document}"')
    for key, value in expected.items():
        if key == "evidence":
            joined[key] = [*cells.as_list(joined.get(key)), *cells.as_list(value)]
        elif key != "documents" and joined.setdefault(key, value) != value:
            conflicts.append(key)
    return [f"gives another {what} than an earlier row of its question. Keep one." for what in conflicts]
