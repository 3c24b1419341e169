"""Reads the lines of a `recorded` target's file, under our names or those of other tools."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from evalrun.base.errors import UsageError, nearest
from evalrun.base.jsonio import Json
from evalrun.base.schema import Model, Name, Unquoted
from evalrun.contracts.requests import RequestKind
from evalrun.loading import cell_values as cells
from evalrun.loading import column_names as names
from evalrun.loading.column_names import Names
from evalrun.loading.columns import ColumnMapper, Header, Rows, columns_called
from evalrun.loading.literals import parse_list

_PLACING = ("id", "suite", "cell", "repeat", "latencyMs")
_OUR_KEYS = (*_PLACING, "answer", "context", "intents", "answers", "reply", "usage", "model")
_STRUCTURED = ("answers", "usage", "reply", "steps", "turns")


class RecordedColumnsSpec(Model):
    """For each of our names, the file's, or a path into its records."""

    id: Name | None = None
    input: Name | None = None
    answer: Name | None = None
    context: Name | None = None
    documents: Name | None = None
    """The ids of what was retrieved."""
    steps: Name | None = None
    agent: Name | None = None
    usage: Name | None = None
    latency_ms: Name | None = None
    cell: Name | None = None


class RecordedColumns(ColumnMapper):
    def __init__(self, chosen: RecordedColumnsSpec | None, kind: RequestKind, *, has_paths: bool) -> None:
        """With paths in the settings, the file's own names stay as they are, so that the paths find them."""
        known = {key: Names((key,)) for key in _OUR_KEYS} | {"id": names.ID, "input": names.INPUT}
        if kind == "question" and not has_paths:
            known |= {"answer": names.RESPONSE, "context": names.RETRIEVED, "documents": names.RETRIEVED_IDS}
        elif kind == "decision":
            known["input"] = Names((*names.INPUT.usual, "text", "request"))
        super().__init__(known, required=("id", "input"), chosen=chosen.as_json() if chosen else {})
        self._kind = kind
        self._is_table = False

    def could_be(self, column: str, key: str) -> bool:
        return super().could_be(column, key) or bool(columns_called([key], [column]))

    def remedy(self, missing: Sequence[str], first_column: str = "…") -> str:
        return 'Head the columns id or question, and answer, or set "columns".'

    def read_objects(self, place: str, rows: Rows, problems: list[str]) -> Rows:
        """Lines may differ in their keys, and what those mean is worked out once for each set of them."""
        rows = list(rows)
        alike: dict[tuple[str, ...], list[tuple[str, Json]]] = defaultdict(list)
        for at, line in rows:
            if isinstance(line, dict):
                alike[tuple(line)].append((at, line))
        headers = {keys: self.header_of([line for _, line in lines], lines[0][0]) for keys, lines in alike.items()}
        for header in headers.values():
            self.assign(header)
        for at, line in rows:
            if isinstance(line, dict):
                yield from self.records(headers[tuple(line)], [(at, line)], problems)
            else:
                yield at, line

    def assign(self, header: Header) -> None:
        self._is_table = header.is_table
        header.take_chosen(self.chosen, must_exist=header.is_table)
        for key in self.names:
            if key not in self.chosen:
                self._take(header, key)
        for key, each in self.names.items():
            if key not in self.chosen and not (key == "input" and header.has("id")):
                header.take_like(key, each.likely, each.fits)
        self.refuse_unclear(header)

    def _take(self, header: Header, key: str) -> None:
        usual = self.names[key].usual
        # Beside DeepEval's retrieval_context, "context" is what should have been retrieved.
        is_ideal = key == "context" and "answer" not in header.columns and columns_called(usual, header.free)
        if not is_ideal:
            usual = (key, *usual)
        # Other names beside ours are no cause for doubt in a line with an id: such lines have always been read.
        is_lenient = not header.is_table and "id" in header.columns
        if key in header.free and key in usual and (is_lenient or key in self.required):
            header.take(key, key)
        elif not is_lenient or len(columns_called(usual, header.free)) == 1:
            header.take_usual(key, usual)

    def refuse_unclear(self, header: Header) -> None:
        """Other fields are welcome, but a misspelt "cell" would serve this line to every cell."""
        ours = (*_PLACING, "answers") if self._kind == "decision" else _OUR_KEYS
        for column in header.free:
            match = None if column == "_id" else nearest(column, ours, cutoff=0.8)
            if match and not header.has(match) and match not in self.chosen:
                raise UsageError(f'{header.place}: unknown key "{column}". Did you mean "{match}"?')
        if header.is_table and not any(map(header.has, self.required)):
            raise UsageError(f'{header.place}: has no column id or question. Add one, or name it under "columns".')

    def to_record(self, row: Mapping[str, Any], others: Mapping[str, Any]) -> Json:
        if self._is_table:
            # A table has no types, so 0.9 in a column of the user's own is taken as the number.
            record = {column: cells.structure(Unquoted(cell)) for column, cell in others.items()}
        else:
            record = {key: value for key, value in others.items() if not key.startswith("_")}
        for key, cell in row.items():
            if key != "documents":
                record[key] = self._value(key, cell)
            elif cell is not None:
                # The reader of replies joins these ids to the texts in `context`.
                record["passages"] = [each if isinstance(each, dict) else {"id": each} for each in _ids(cell)]
        return record

    def _value(self, key: str, cell: Any) -> Any:
        if key == "input":
            return cells.read_input(cell).question if self._kind == "question" else cell
        if key == "answer":
            return _unwrapped_answer(cell)
        if key in ("context", "intents") and isinstance(cell, str):
            return self._passages(cell)
        return cells.structure(cell) if self._is_table and key in _STRUCTURED else cell

    def _passages(self, cell: str) -> Any:
        """The list that the cell spells, as exports write one even inside JSON."""
        try:
            listed = parse_list(cell) if self._is_table else cells.whole_list(cell.strip())
        except ValueError as error:
            raise ValueError(f"the cell for the passages {error}") from None
        if listed is not None:
            return listed
        return [cell] if self._is_table else cell


def _ids(cell: Any) -> list[Any]:
    try:
        return cells.read_names(cell)
    except ValueError as error:
        raise ValueError(f"the cell for the retrieved ids {error}") from None


def _unwrapped_answer(cell: Any) -> Any:
    """The text in an object such as {"answer": "…"}. Any other object may be just what the system said."""
    fields = cells.structure(cell)
    if isinstance(fields, dict) and len(fields) == 1:
        ((key, value),) = fields.items()
        if isinstance(value, str) and key in ("answer", *names.RESPONSE.usual):
            return value
    return cell
