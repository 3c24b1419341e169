"""Reads the lines of a `recorded` target's file, under our names or those of other tools."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from evalrun.base.errors import UsageError, nearest
from evalrun.base.jsonio import Json
from evalrun.base.schema import Model, Name, Unquoted
from evalrun.contracts.requests import RequestKind
from evalrun.loading import usual_names as usual
from evalrun.loading.list_cells import parse_list, parse_literal, split_names
from evalrun.loading.table_text import TableColumns

_RETRIEVED_IDS = "_retrievedIds"
_PLACING = ("id", "suite", "cell", "repeat", "latencyMs")
_OUR_KEYS = (*_PLACING, "answer", "context", "intents", "answers", "reply", "usage", "model")


class RecordedColumnsSpec(Model):
    """For each of our names, the file's."""

    id: Name | None = None
    input: Name | None = None
    answer: Name | None = None
    context: Name | None = None
    documents: Name | None = None
    """The ids of what was retrieved."""


class RecordedColumns(TableColumns):
    def __init__(self, chosen: RecordedColumnsSpec | None, kind: RequestKind, *, has_paths: bool) -> None:
        """With paths in the settings, the file's own names stay as they are, so that the paths find them."""
        super().__init__(_OUR_KEYS)
        self._chosen: dict[str, str] = chosen.as_json() if chosen else {}
        self._kind = kind
        self._usual: dict[str, Sequence[str]] = {"id": usual.ID, "input": usual.INPUT}
        if kind == "question" and not has_paths:
            self._usual |= {"answer": usual.RESPONSE, "context": usual.RETRIEVED, "documents": usual.RETRIEVED_IDS}
        elif kind == "decision":
            self._usual["input"] = (*usual.INPUT, "text", "request")
        self._by_keys: dict[tuple[str, ...], dict[str, str]] = {}

    def header_names(self) -> Iterable[str]:
        return (*_OUR_KEYS, *self._chosen.values(), *(name for names in self._usual.values() for name in names))

    def no_header(self, first_row: list[str]) -> str:
        return 'has no header row with a known name. Head the columns id or question, and answer, or set "columns".'

    def assign(self, header: Sequence[str], place: str) -> dict[str, str]:
        found = self._meanings(header, place, self._chosen, is_strict=True)
        if not {"id", "input"}.intersection(found.values()):
            raise UsageError(f'{place}: has no column id or question. Add one, or name it under "columns".')
        return found

    def to_record(self, row: Mapping[str, str], others: Mapping[str, str]) -> Json:
        # A table has no types, so 0.9 in a column of the user's own is taken as the number.
        record: Json = {name: _structure(Unquoted(cell)) for name, cell in others.items()}
        for key, cell in row.items():
            if key in ("context", "intents"):
                record[key] = _passages(cell)
            elif key in ("answers", "usage", "reply"):
                record[key] = _structure(cell)
            else:
                record[key] = cell
        return _with_passages(record)

    def from_json(self, line: Json, place: str) -> Json:
        """Lines mostly have the same keys, so what those mean is worked out once."""
        line = {key: value for key, value in line.items() if key == "_id" or not key.startswith("_")}
        keys = tuple(line)
        if keys not in self._by_keys:
            chosen = {key: name for key, name in self._chosen.items() if usual.columns_called([name], keys)}
            self._by_keys[keys] = self._meanings(keys, place, chosen, is_strict="id" not in keys)
        meanings = self._by_keys[keys]
        record = {key: value for key, value in line.items() if key not in meanings}
        record |= {name: line[key] for key, name in meanings.items()}
        return _with_passages(record)

    def _meanings(
        self, header: Sequence[str], place: str, chosen: Mapping[str, str], *, is_strict: bool
    ) -> dict[str, str]:
        """Unless `is_strict`, other names beside ours are no cause for doubt: such lines have always been read."""
        found = usual.chosen_columns(chosen, header, place)
        for key in dict.fromkeys((*_OUR_KEYS, *self._usual)):
            if key in self._chosen:
                continue
            free = [name for name in header if name not in found]
            names = self._usual.get(key, ())
            # Beside DeepEval's retrieval_context, "context" is what should have been retrieved.
            is_ideal = key == "context" and "answer" not in header and usual.columns_called(names, free)
            if not is_ideal:
                names = (key, *names)
            if is_strict and not (key in ("id", "input") and key in free):
                column = usual.only_column(names, free, key, place)
            elif key in free and not is_ideal:
                column = key
            else:
                candidates = usual.columns_called(names, free)
                column = candidates[0] if len(candidates) == 1 else None
            if column:
                found[column] = key
        self._refuse_misspelt([name for name in header if name not in found], set(found.values()), place)
        return {name: _RETRIEVED_IDS if key == "documents" else key for name, key in found.items()}

    def _refuse_misspelt(self, others: list[str], present: set[str], place: str) -> None:
        """Other fields are welcome, but a misspelt "cell" would serve this line to every cell."""
        ours = (*_PLACING, "answers") if self._kind == "decision" else _OUR_KEYS
        for name in others:
            match = None if name == "_id" else nearest(name, ours, cutoff=0.8)
            if match and match not in present and match not in self._chosen:
                raise UsageError(f'{place}: unknown key "{name}". Did you mean "{match}"?')


def _structure(cell: str) -> Any:
    try:
        value = parse_literal(cell)
    except ValueError:
        return cell
    return cell if value is None else value


def _passages(cell: str) -> list[Any]:
    try:
        listed = parse_list(cell)
    except ValueError as error:
        raise ValueError(f"the cell for the passages {error}") from None
    return [cell] if listed is None else listed


def _with_passages(record: Json) -> Json:
    """The reader of replies joins these ids to the texts in `context`."""
    ids = record.pop(_RETRIEVED_IDS, None)
    if ids is not None:
        record["passages"] = [{"id": each} for each in (ids if isinstance(ids, list) else split_names(str(ids)))]
    return record
