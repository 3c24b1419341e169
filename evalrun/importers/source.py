"""The records of a file that another tool saved."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from evalrun.base.errors import UsageError
from evalrun.base.jsonio import Json
from evalrun.loading import usual_names as usual
from evalrun.loading.decoding import Warn, shown
from evalrun.loading.documents import read_records
from evalrun.loading.table_text import TableColumns


class _AnyColumns(TableColumns):
    def header_names(self) -> Iterable[str]:
        promptfoo = ("__expected", "__expected1", "__description")
        return (*usual.INPUT, *usual.REFERENCE, *usual.RESPONSE, *usual.RETRIEVED, "turns", "scenario", *promptfoo)

    def no_header(self, first_row: list[str]) -> str:
        return 'has no column that import knows. Name it as a suite\'s questionsFile instead, with "columns".'

    def assign(self, header: Sequence[str], place: str) -> dict[str, str]:
        return {name: name for name in header}


def read_source(file: Path, warn: Warn) -> list[tuple[str, Json]]:
    if file.suffix.lower() in (".parquet", ".arrow"):
        raise UsageError(f"{shown(file)}: is not read. Save the data set as JSON Lines, with to_json or to_jsonl.")
    problems: list[str] = []
    records: list[tuple[str, Any]] = list(read_records(file, _AnyColumns(()), problems, warn))
    if problems:
        raise UsageError(*problems)
    if len(records) == 1 and _is_by_column(records[0][1]):
        return list(_by_row(*records[0]))
    for place, record in records:
        if not isinstance(record, dict | str):
            raise UsageError(f"{place}: must be an object with keys. Correct it, or remove it.")
    # A list of texts is a promptfoo config that holds nothing but the names of its test files.
    if any(isinstance(record, str) for _, record in records):
        return [(shown(file), {"tests": [record for _, record in records]})]
    return records


def as_list(value: Any) -> list[Any]:
    """For a field that may hold nothing, one value or several."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _is_by_column(document: Any) -> bool:
    """As pandas saves JSON unless told otherwise, and as a dict of lists."""
    if not isinstance(document, dict) or not (inputs := usual.columns_called(usual.INPUT, document)):
        return False
    column = document[inputs[0]]
    if isinstance(column, list) and any(isinstance(item, dict) for item in column):
        return False  # One conversation.
    return isinstance(column, dict | list) and all(type(other) is type(column) for other in document.values())


def _by_row(place: str, columns: Json) -> Iterator[tuple[str, Json]]:
    rows: dict[Any, Json] = {}
    for name, column in columns.items():
        for index, value in column.items() if isinstance(column, dict) else enumerate(column):
            rows.setdefault(index, {})[name] = value
    return ((f"{place}: row {index}", row) for index, row in rows.items())
