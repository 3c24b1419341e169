"""Decides what each column of a test set means. The keys of JSON records are columns too."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from evalrun.base.errors import UsageError, listing, nearest
from evalrun.base.jsonio import Json
from evalrun.base.schema import Model, Name
from evalrun.base.text import excerpt
from evalrun.drivers.question_answering.rows import TERM_KEYS, RowReader
from evalrun.loading import usual_names as usual
from evalrun.loading.decoding import Warn
from evalrun.loading.table_text import TableColumns, misspelt, named_as, squashed

_CHECKS = ("intentMustMention", *TERM_KEYS, "rubric")
_FIRST_COLUMNS = ("id", "input", "tags", *_CHECKS, "mustPass", "description")
"""All that the first release knew. It kept any other column as metadata."""
_LATER_COLUMNS = ("group", "history", "unanswerable", "vars")
_JSON_ONLY = ("metadata", "maxExecutionTimeMs")
_EXPECTATIONS = (*_CHECKS, "answer", "documents", "unanswerable")
_BARE_ANSWER = ("answer", "answers")
_USUAL = {"id": usual.ID, "input": usual.INPUT, "answer": usual.REFERENCE, "documents": usual.DOCUMENTS}
# These hold texts as often as ids, so they are pointed out and never guessed.
_MAYBE_DOCUMENTS = ("documents", "document", "docs", "source", "sources", "source_document", "source_file")


class ColumnsSpec(Model):
    """For each of our names, the file's."""

    id: Name | None = None
    input: Name | None = None
    answer: Name | None = None
    documents: Name | None = None
    tags: Name | None = None
    group: Name | None = None
    history: Name | None = None
    unanswerable: Name | None = None
    rubric: Name | None = None


class QuestionColumns(TableColumns):
    def __init__(self, chosen: ColumnsSpec | None, warn: Warn, *, needs_checks: bool, has_own_oracles: bool) -> None:
        super().__init__(_FIRST_COLUMNS)
        self.rows = RowReader()
        self.is_foreign = False
        """Whether the file was read by more than the first release's rules."""
        self._chosen: dict[str, str] = chosen.as_json() if chosen else {}
        self._is_mapped = chosen is not None
        self._warn = warn
        self._needs_checks = needs_checks
        self._has_own_oracles = has_own_oracles

    def header_names(self) -> Iterable[str]:
        usual_names = [name for names in _USUAL.values() for name in names]
        return (*_FIRST_COLUMNS, *self._chosen.values(), *usual_names, *_BARE_ANSWER)

    def no_header(self, first_row: list[str]) -> str:
        names = [excerpt(name, 30) for name in first_row if name]
        if not names:
            return "is empty. Start it with a header row, such as question, reference."
        return (
            f"has no header row with a known name: it starts with {listing(names, 8)}. Head the columns question and "
            f'reference, or name yours in the suite, as in "columns": {{"input": "{names[0]}"}}.'
        )

    def to_record(self, row: Mapping[str, Any], others: Mapping[str, Any]) -> Json:
        return self.rows.to_record(row, others)

    def assign(self, header: Sequence[str], place: str) -> dict[str, str]:
        first = named_as(header, _FIRST_COLUMNS, place) if not self._is_mapped else {}
        has_checks = self._has_own_oracles or any(name in _CHECKS for name in first.values())
        if has_checks and {"id", "input"} <= set(first.values()) and not _expected_columns(header):
            return self._as_before(header, place)
        return self._understood(header, place, self._named(header, place, ()))

    def assign_keys(self, keys: Sequence[str], place: str, *, has_expected: bool) -> dict[str, str] | None:
        """None for records in our own form, in which an unknown key is a mistake."""
        if "id" in keys:
            keys = [key for key in keys if key != "_id"]
        foreign = [key for key in keys if key not in ("id", "input") and (key != "expected" or not has_expected)]
        names = [*usual.ID, *usual.INPUT]
        if not has_expected:
            names += [*usual.REFERENCE, *usual.DOCUMENTS, *_BARE_ANSWER, *_CHECKS]
        if not (self._is_mapped or usual.columns_called(names, foreign) or _expected_columns(keys) or _vars(keys)):
            return None
        return self._understood(keys, place, self._named(keys, place, _JSON_ONLY + ("expected",) * has_expected))

    def _as_before(self, header: Sequence[str], place: str) -> dict[str, str]:
        """A table that the first release ran keeps its meaning."""
        found = super().assign([name for name in header if name not in _vars(header)], place) | _vars(header)
        self._note_unread([name for name in header if name not in found], found, place)
        return found

    def _named(self, header: Sequence[str], place: str, more: Sequence[str]) -> dict[str, str]:
        """The columns that `columns` names, then those with one of our own names."""
        found = usual.chosen_columns(self._chosen, header, place)
        free = [name for name in header if name not in found]
        ours = _expected_columns(free) | _vars(free)
        ours |= named_as([name for name in free if name not in ours], (*_FIRST_COLUMNS, *_LATER_COLUMNS, *more), place)
        return found | {name: key for name, key in ours.items() if key not in self._chosen}

    def _understood(self, header: Sequence[str], place: str, found: dict[str, str]) -> dict[str, str]:
        has_our_checks = any(key in (*_CHECKS, "expected") and key not in self._chosen for key in found.values())
        guessed = {}
        for key, names in _USUAL.items():
            if key not in found.values() and not (has_our_checks and key in _EXPECTATIONS):
                free = [name for name in header if name not in found]
                if column := usual.only_column(names, free, key, place):
                    guessed[column] = key
        found = found | guessed
        self.is_foreign = True
        others = [name for name in header if name not in found]
        self._refuse_unclear(others, found, place, has_our_checks=has_our_checks)
        if guessed:
            reading = ", ".join(f'"{name}" as {_full_name(key)}' for name, key in guessed.items())
            self._warn(f'{place}: read {reading}. "columns" in the suite can say otherwise.')
        self._note_unread(others, found, place)
        return found

    def _refuse_unclear(self, others: list[str], found: dict[str, str], place: str, *, has_our_checks: bool) -> None:
        keys = set(found.values())
        if problems := misspelt(others, {*TERM_KEYS, "intentMustMention", "mustPass", "input"} - keys, place):
            raise UsageError(*problems)
        if "input" not in keys:
            raise UsageError(
                f"{place}: has no column for the question, among {listing([*found, *others])}. "
                'Call it question, or name it in the suite with "columns": {"input": "…"}.'
            )
        bare = usual.columns_called(_BARE_ANSWER, others)
        if bare and "answer" not in keys and not has_our_checks and "documents" not in self._chosen:
            raise UsageError(
                f'{place}: "{bare[0]}" could hold the reference answers, or your system\'s. For references, add '
                f'"columns": {{"answer": "{bare[0]}"}} to the suite. Else rename the column to response.'
            )
        if self._needs_checks and not keys.intersection([*_EXPECTATIONS, "expected"]):
            raise UsageError(
                f"{place}: has no column with something to check, among {listing([*found, *others])}. Name the one "
                'with reference answers or document ids in the suite: "columns": {"answer": "…", "documents": "…"}.'
            )

    def _note_unread(self, others: list[str], found: dict[str, str], place: str) -> None:
        """A column that looks like an expectation, and checks nothing, must not be taken for a check."""
        looks_like = {"answer": [*usual.REFERENCE, *_BARE_ANSWER], "documents": [*usual.DOCUMENTS, *_MAYBE_DOCUMENTS]}
        looks_like |= {key: [key] for key in ("group", "history", "unanswerable")}
        for key, names in looks_like.items():
            if key not in found.values() and (unread := _nearly_called(names, others)):
                self._warn(
                    f'{place}: "{unread[0]}" is only kept as metadata. '
                    f'To read it as {_full_name(key)}, add "columns": {{"{key}": "{unread[0]}"}} to the suite.'
                )


def _nearly_called(names: Iterable[str], header: Sequence[str]) -> list[str]:
    """The columns with one of these names, or else with one slip of spelling in it."""
    wanted = [squashed(name) for name in names]

    def is_slip(column: str) -> bool:
        about_as_long = [name for name in wanted if abs(len(name) - len(column)) <= 1]
        return nearest(column, about_as_long, cutoff=0.85) is not None

    return usual.columns_called(wanted, header) or [column for column in header if is_slip(squashed(column))]


def _full_name(key: str) -> str:
    return f"expected.{key}" if key in _EXPECTATIONS else key


def _expected_columns(header: Iterable[str]) -> dict[str, str]:
    """Such as `expected.answer`."""
    keys = {squashed(f"expected.{key}"): key for key in _EXPECTATIONS}
    return {name: keys[squashed(name)] for name in header if "." in name and squashed(name) in keys}


def _vars(header: Iterable[str]) -> dict[str, str]:
    return {name: "vars." + name[5:].strip() for name in header if name.lower().startswith("vars.") and name[5:]}
