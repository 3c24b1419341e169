"""Decides what each column of a team's test set means.

Columns are taken in order of sureness: those that `columns` names, our own names, usual names, likely ones, and
vague ones only when nothing else could be checked. A file that an earlier release ran keeps its own columns, so
the first release's names, and then the usual ones, shut out names that came later.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from evalrun.base.errors import UsageError, listing
from evalrun.base.jsonio import Json
from evalrun.base.schema import Model, Name
from evalrun.base.text import bare_key
from evalrun.drivers.question_answering.column_notes import ColumnNotes
from evalrun.drivers.question_answering.expected import STEP_KEYS
from evalrun.drivers.question_answering.rows import (
    EXPECTED_KEYS,
    FIRST_CHECKS,
    TERM_KEYS,
    RowReader,
    one_case_a_question,
)
from evalrun.loading import cell_values as cells
from evalrun.loading import column_names as names
from evalrun.loading.column_names import Names
from evalrun.loading.columns import ColumnMapper, Header, Rows, columns_called
from evalrun.loading.decoding import Warn

_FIRST_COLUMNS = ("id", "input", "tags", *FIRST_CHECKS, "mustPass", "description")
"""All that the first release knew. It kept any other column as metadata."""
_OWN_COLUMNS = (*_FIRST_COLUMNS, "group", "history", "unanswerable", "vars")
_JSON_ONLY = ("metadata", "maxExecutionTimeMs")
_EXPECTATIONS = {*EXPECTED_KEYS, "answerable", "expected"}
_LATER_EXPECTATIONS = {"evidence", *STEP_KEYS}
"""Before 0.3.0, a column such as `expected.tools` was metadata. It stays there too, for users' own scoring to read."""

_NAMES = {
    "id": names.ID,
    "input": names.INPUT,
    "history": names.HISTORY,
    "answer": names.REFERENCE,
    "evidence": names.EVIDENCE,
    "documents": names.DOCUMENTS,
    "unanswerable": names.UNANSWERABLE,
    "answerable": names.ANSWERABLE,
}
# Teams score these in many ways, and few targets report steps, so beside a usual reference they are only pointed out.
_SPARE_NAMES = {
    "tools": names.TOOLS,
    "agent": names.AGENT,
    "answerMustMention": names.KEYWORDS,
    "answerMustNotContain": names.FORBIDDEN_KEYWORDS,
    "forbiddenTools": names.FORBIDDEN_TOOLS,
    "maxSteps": names.MAX_STEPS,
}


class ColumnsSpec(Model):
    """For each of our names, the file's, or a path into its records."""

    id: Name | None = None
    input: Name | None = None
    answer: Name | None = None
    documents: Name | None = None
    grade: Name | None = None
    """Of the row's document, where there is a row for each."""
    evidence: Name | None = None
    unanswerable: Name | None = None
    answerable: Name | None = None
    answer_must_mention: Name | None = None
    answer_must_not_contain: Name | None = None
    rubric: Name | None = None
    tools: Name | None = None
    forbidden_tools: Name | None = None
    agent: Name | None = None
    max_steps: Name | None = None
    tags: Name | None = None
    group: Name | None = None
    history: Name | None = None


class QuestionColumns(ColumnMapper):
    """`has_own_oracles`: they check any case. `has_own_scoring`: the user's code may read any column as metadata."""

    def __init__(
        self,
        chosen: ColumnsSpec | None,
        warn: Warn,
        *,
        needs_checks: bool,
        has_own_oracles: bool = False,
        has_own_scoring: bool = False,
    ) -> None:
        own = {key: replace(_SPARE_NAMES.get(key, Names()), usual=(key,)) for key in _FIRST_COLUMNS}
        named = chosen.as_json() if chosen else {}
        super().__init__(_SPARE_NAMES | own | _NAMES, required=("input",), chosen=named)
        self.known = _FIRST_COLUMNS
        self.is_foreign = False
        """Whether the file was read by more than the first release's rules."""
        self.notes = ColumnNotes(warn)
        self._is_mapped = chosen is not None
        self._needs_checks = needs_checks
        self._has_own_oracles = has_own_oracles
        self._has_own_scoring = has_own_scoring
        self._rows = RowReader(warn)

    def could_be(self, column: str, key: str) -> bool:
        is_bare_answer = key == "answer" and columns_called(names.BARE_ANSWER, [column])
        return bool(is_bare_answer) or super().could_be(column, key)

    def is_record(self, value: Any) -> bool:
        return super().is_record(value) or (isinstance(value, dict) and "turns" in value)

    def remedy(self, missing: Sequence[str], first_column: str = "…") -> str:
        return (
            "Head the columns question and reference, "
            f'or name yours in the suite, as in "columns": {{"input": "{first_column}"}}.'
        )

    def read(self, header: Header, rows: Rows, problems: list[str]) -> Rows:
        if not header.is_table and self._is_in_our_form(header):
            return rows
        if self._has_anothers_expected(header):
            lifted = ((place, _with_expected_as_columns(row)) for place, row in rows)
            return self.read_objects(header.place, lifted, problems)
        records = list(super().read(header, rows, problems))
        self._rows.note_doubtful_terms(header.place)
        if self.is_foreign and self._needs_checks:
            self._rows.decline_where_marked(records)
        if not header.has("documents"):
            return records
        return one_case_a_question(records, problems, is_graded=header.has("grade"))

    def to_record(self, row: Mapping[str, Any], others: Mapping[str, Any]) -> Json:
        return self._rows.to_record(row, others)

    def assign(self, header: Header) -> None:
        if self._ran_in_first_release(header):
            self._take_dotted(header)
            header.take_own(_FIRST_COLUMNS)
            header.refuse_misspelt(_FIRST_COLUMNS)
        else:
            self.is_foreign = self._rows.unwraps_input = True
            self.take_named(header)
            named = set(header.keys)
            self._take_guessed(header)
            self.refuse_unclear(header)
            guessed = {column: key for column, key in header.keys.items() if column not in named}
            self._rows.read_as_keywords([*guessed.values(), *self.chosen])
            self.notes.guessed(header, guessed)
            self.notes.objects_sent_whole(header)
        self.notes.unread(header, _NAMES | _SPARE_NAMES, has_own_scoring=self._has_own_scoring)

    def _ran_in_first_release(self, header: Header) -> bool:
        """Whether it is a table that the first release could run, which keeps the meaning that it had there."""
        if self._is_mapped or not header.is_table:
            return False
        if (_EXPECTATIONS - _LATER_EXPECTATIONS).intersection(_dotted(header.columns).values()):
            return False
        has_checks = self._has_own_oracles or bool(columns_called(FIRST_CHECKS, header.columns))
        return has_checks and all(columns_called([key], header.columns) for key in ("id", "input"))

    def take_named(self, header: Header) -> None:
        """Takes the columns that `columns` names, then those with one of our own names."""
        header.take_chosen(self.chosen)
        self.take_ours(header)

    def take_ours(self, header: Header) -> None:
        self._take_dotted(header)
        if "history" in header.free and not header.is_table and header.fits("history", _are_prose):
            header.free.remove("history")  # That of the case itself, and not of a conversation.
        header.take_own(_OWN_COLUMNS)
        if not header.is_table:
            header.take_own([*_JSON_ONLY, "expected"] if _has_expected_objects(header) else _JSON_ONLY)

    def _take_dotted(self, header: Header) -> None:
        for column, key in _dotted(header.free).items():
            if not header.has(key):
                header.take(column, key, keep=key in _LATER_EXPECTATIONS)

    def _take_guessed(self, header: Header) -> None:
        has_our_checks = self.has_our_checks(header)
        open_names = {key: each for key, each in _NAMES.items() if not (has_our_checks and key in _EXPECTATIONS)}
        if not (has_our_checks or self._has_own_scoring):
            _take_by_content(header)
        for key, each in open_names.items():
            header.take_usual(key, each.usual)
        usual_names_suffice = _checks_something(header) or not self._needs_checks

        header.take_like("input", names.INPUT.likely, names.INPUT.fits, keep=False)
        header.take_like("input", names.INPUT.vague, names.INPUT.fits, keep=False)
        if not self._has_own_scoring:
            for key, each in open_names.items():
                header.take_like(key, each.likely, each.fits)
        if not has_our_checks and "documents" not in self.chosen:
            header.take_usual("answer", names.BARE_ANSWER)
        if not usual_names_suffice:
            self._take_spare(header)
        if header.has("documents") and not self._has_own_scoring and _repeats_questions(header):
            header.take_like("grade", names.GRADE.likely, names.GRADE.fits, keep=False)

    def _take_spare(self, header: Header) -> None:
        self.take_expected_steps(header)
        if not any(map(header.has, _EXPECTATIONS - {"answerable", "unanswerable"})):
            _take_vague(header)
        for key, each in _SPARE_NAMES.items():
            header.take_like(key, each.likely, each.fits)

    def take_expected_steps(self, header: Header) -> None:
        header.take_like("tools", names.TOOLS.likely, names.TOOLS.fits)
        header.take_like("agent", names.AGENT.likely, names.AGENT.fits)

    def has_our_checks(self, header: Header) -> bool:
        """Whether a check goes by our own name. Other tools' names for expectations are then metadata."""
        own_keys = set(header.keys.values()) - self.chosen.keys()
        return not own_keys.isdisjoint([*FIRST_CHECKS, "expected"])

    def refuse_unclear(self, header: Header) -> None:
        must_be_read = [key for key in (*TERM_KEYS, "intentMustMention", "mustPass", "input") if not header.has(key)]
        spare = [column for each in _SPARE_NAMES.values() for column in header.called_like(each.likely)]
        header.refuse_misspelt(must_be_read, [column for column in header.free if column not in spare])
        if not header.has("input"):
            raise UsageError(
                f"{header.place}: has no column for the question, among {listing(header.columns)}. "
                f"Call it question, or {self.notes.how_to_name('input', '…')}."
            )
        if self._needs_checks and not _checks_something(header):
            self.refuse_unchecked(header)

    def refuse_unchecked(self, header: Header) -> None:
        raise UsageError(
            f"{header.place}: has no column with something to check, among {listing(header.columns)}. Name the one "
            'with reference answers or document ids in the suite: "columns": {"answer": "…", "documents": "…"}.'
        )

    def _is_in_our_form(self, header: Header) -> bool:
        """Whether the records are cases as they stand. In those an unknown key is a mistake, and no metadata."""
        if self._is_mapped or _dotted(header.columns):
            return False
        if any(isinstance(row.get("input"), dict | list) for row in header.rows):
            return False
        keys = ["id", "input"]
        foreign = [column for column in header.columns if column not in ("id", "input", "turns")]
        if _has_expected_objects(header):
            foreign.remove("expected")
        else:
            keys += [key for key in self.names if key in _EXPECTATIONS]
        return not any(self._is_named_like(column, key) for column in foreign for key in keys)

    def _has_anothers_expected(self, header: Header) -> bool:
        """Whether `expected` holds objects with keys that are not ours. Beside our `input`, those are mistakes."""
        if self._is_mapped or "input" in header.columns:
            return False
        keys = {key for cell in header.cells("expected") if isinstance(cell, dict) for key in cell if key[:1] != "_"}
        return len(columns_called([*EXPECTED_KEYS, "intents"], keys)) < len(keys)

    def _is_named_like(self, column: str, key: str) -> bool:
        vague = self.names[key].vague
        return self.could_be(column, key) or bool(vague and re.fullmatch(vague, bare_key(column)))


def _dotted(columns: Sequence[str]) -> dict[str, str]:
    """The columns such as `expected.answer` and `vars.tenant`, with their keys."""
    expected = {bare_key(f"expected.{key}"): key for key in EXPECTED_KEYS}
    found = {}
    for column in columns:
        if column.lower().startswith("vars.") and column[5:]:
            found[column] = "vars." + column[5:].strip()
        elif "." in column and bare_key(column) in expected:
            found[column] = expected[bare_key(column)]
    return found


def _take_vague(header: Header) -> None:
    for key, each in (_NAMES | _SPARE_NAMES).items():
        if key == "documents":
            # A "source" that is no file's name is more often where the question came from.
            header.take_like(key, each.vague, names.FILE_NAMES)
            header.take_like(key, f"(?=.*ids?$|docno)({each.vague})", each.fits)
        else:
            header.take_like(key, each.vague, each.fits)


def _take_by_content(header: Header) -> None:
    """A column called `expected` may hold a word such as "answer" or "refuse", or files, and then no reference."""
    for column in header.called_like(names.BEHAVIOUR.likely):
        written = header.cells(column)
        if "answer" in written and all(isinstance(cell, str) and " " not in cell for cell in written):
            header.take_like("behaviour", bare_key(column), bool)
        elif bare_key(column) == "expected" and any(written) and all(isinstance(cell, list) for cell in written):
            header.take_like("documents", "expected", names.FILE_NAMES)


def _with_expected_as_columns(row: Any) -> Any:
    if not isinstance(row, dict) or not isinstance(row.get("expected"), dict):
        return row
    lifted = {f"expected_{key}": value for key, value in row["expected"].items()}
    return {column: cell for column, cell in row.items() if column != "expected"} | lifted


def _has_expected_objects(header: Header) -> bool:
    return any(isinstance(row.get("expected"), dict) for row in header.rows)


def _are_prose(histories: list[Any]) -> bool:
    return not any(isinstance(cells.read_history(cells.structure(each)), list) for each in histories)


def _checks_something(header: Header) -> bool:
    return any(map(header.has, _EXPECTATIONS))


def _repeats_questions(header: Header) -> bool:
    asked = [str(cell) for column, key in header.keys.items() if key == "input" for cell in header.cells(column)]
    return len(set(asked)) < len(asked)
