"""Picks the parser for a file by its ending, and finds the records in what it holds."""

import re
from pathlib import Path
from typing import Any

from evalrun.base.errors import UsageError, listing
from evalrun.base.jsonio import Json
from evalrun.contracts.driver import Columns
from evalrun.loading.columns import ColumnMapper, Rows, mapper_for
from evalrun.loading.decoding import Warn, read_text, shown
from evalrun.loading.json_text import parse_json, parse_json_lines
from evalrun.loading.tables import parse_csv, too_many_rows

_WORKBOOKS = (".xlsx", ".xlsm")
_RECORD_FILES = (".jsonl", ".ndjson", ".json", ".yaml", ".yml", ".parquet")
# Hugging Face's datasets and pandas save JSON Lines as .json.
_TWO_OBJECTS = re.compile(r"\s*\{[^\n]*\}[ \t]*\n\s*\{")


def read_document(path: Path, warn: Warn) -> Any:
    return _parse_document(read_text(path, warn), shown(path), warn)


def _parse_document(text: str, name: str, warn: Warn) -> Any:
    if not name.lower().endswith((".yaml", ".yml")):
        return parse_json(text, name)
    from evalrun.loading.yaml_text import parse_yaml

    return parse_yaml(text, name, warn)


def is_table(name: str) -> bool:
    return name.lower().endswith((".csv", ".tsv", *_WORKBOOKS))


def read_as_text(path: Path, warn: Warn) -> str:
    """What `parse_records` takes. A binary file too becomes text, so that it can be digested and sent to workers."""
    if path.suffix.lower() in _WORKBOOKS:
        from evalrun.loading.workbook import workbook_as_text

        return workbook_as_text(path)
    if path.suffix.lower() == ".parquet":
        from evalrun.loading.parquet import parquet_as_text

        return parquet_as_text(path)
    return read_text(path, warn)


def read_records(path: Path, columns: Columns | None, problems: list[str], warn: Warn) -> Rows:
    """The place and value of each record in a file of any supported kind. A table needs `columns`."""
    name = shown(path)
    if not (columns and is_table(name)) and not name.lower().endswith(_RECORD_FILES):
        tables = ", .csv, .tsv, .xlsx, .parquet" if columns else ""
        raise UsageError(
            f"{name}: its ending is not that of a format that is read. Use .jsonl, .json{tables} or .yaml."
        )
    yield from parse_records(read_as_text(path, warn), name, columns, problems, warn)


def parse_records(text: str, name: str, columns: Columns | None, problems: list[str], warn: Warn) -> Rows:
    if columns and is_table(name):
        return _parse_table(text, name, mapper_for(columns), problems, warn)
    mapper = columns if isinstance(columns, ColumnMapper) else None
    if name.lower().endswith((".json", ".yaml", ".yml")) and not _TWO_OBJECTS.match(text):
        document = _parse_document(text, name, warn)
        values = _listed(document, name, mapper)
        if mapper and isinstance(document, dict):
            _note_other_lists(document, name, mapper, warn)
    else:
        limit = mapper.most_rows if mapper else None
        if limit and text.count("\n{") >= limit + (not text.startswith("{")):
            raise too_many_rows(name, limit)
        values = parse_record_lines(text, name, problems)
    return mapper.read_objects(name, values, problems) if mapper else values


def _parse_table(text: str, name: str, mapper: ColumnMapper, problems: list[str], warn: Warn) -> Rows:
    if not name.lower().endswith(_WORKBOOKS):
        return parse_csv(text, name, mapper, problems, warn)
    from evalrun.loading.workbook import parse_workbook

    return parse_workbook(text, name, mapper, problems, warn)


def parse_record_lines(text: str, name: str, problems: list[str]) -> Rows:
    """JSON Lines, or the JSON list that people save under the same ending."""
    if text.lstrip().startswith("["):
        return _listed(parse_json(text, name), name, None)
    return parse_json_lines(text, name, problems)


def _listed(document: Any, name: str, mapper: ColumnMapper | None) -> Rows:
    if isinstance(document, dict) and mapper:
        return _records_in(document, name, mapper)
    if isinstance(document, dict):
        return _items_under(_data_keys(document), document, name) if _is_one_list(document) else [(name, document)]
    if not isinstance(document, list):
        raise UsageError(f"{name}: must hold a list of objects. Write it as [{{...}}, {{...}}].")
    return ((f"{name}: [{index}]", record) for index, record in enumerate(document))


def _data_keys(document: Json) -> list[str]:
    return [key for key in document if not key.startswith(("_", "$"))]


def _items_under(keys: list[str], document: Json, name: str) -> Rows:
    return [(f"{name}: {key}[{index}]", item) for key in keys for index, item in enumerate(document[key])]


def _is_one_list(document: Json) -> bool:
    keys = _data_keys(document)
    return len(keys) == 1 and isinstance(document[keys[0]], list)


def _records_in(document: Json, name: str, mapper: ColumnMapper) -> Rows:
    """An object may list its records under keys, hold them by column or by id, or be one itself."""
    keys = _data_keys(document)
    if len(keys) > 1 and (lists := _record_lists(document, mapper)):
        return _items_under(lists, document, name)
    if _is_one_list(document):
        return _items_under(keys, document, name)
    if mapper.is_record(document):
        rows = _by_column(document, mapper)
        return [(f"{name}: row {index}", row) for index, row in rows.items()] or [(name, document)]
    if keys and all(mapper.is_record(document[key]) for key in keys):
        return [(f"{name}: {key}", {"id": key} | document[key]) for key in keys]
    for key in keys:
        if isinstance(document[key], dict) and _record_lists(document[key], mapper):
            return _records_in(document[key], f"{name}: {key}", mapper)
    return [(name, document)]


def _record_lists(document: Json, mapper: ColumnMapper) -> list[str]:
    """The keys that list records, unless the object is itself a record, whose passages may look like some."""
    lists = {key: value for key, value in document.items() if isinstance(value, list) and key[:1] not in "_$"}
    if mapper.is_record({key: value for key, value in document.items() if key not in lists}):
        return []
    return [key for key, items in lists.items() if any(map(mapper.is_record, items))]


def _note_other_lists(document: Json, name: str, mapper: ColumnMapper, warn: Warn) -> None:
    """Names the lists beside the records, which may hold cases in another form."""
    read = _record_lists(document, mapper)
    others = [f'"{key}"' for key, value in document.items() if value and isinstance(value, list) and key not in read]
    if read and others:
        warn(f"{name}: the records are those under {listing(read)}. Not read: {listing(others)}.")


def _by_column(document: Json, mapper: ColumnMapper) -> dict[str, Json]:
    """The rows of an object that has a list or a mapping for each column, as pandas and LlamaIndex save one."""
    first = next(column for name, column in document.items() if mapper.is_record({name: column}))
    indexes = _indexed(first)
    # One question may be a conversation, or an object with its text in it.
    if mapper.is_record(first) or any(isinstance(cell, dict) for cell in indexes.values()):
        return {}
    columns = {name: _indexed(column) for name, column in document.items() if type(column) is type(first)}
    columns = {name: cells for name, cells in columns.items() if not cells.keys().isdisjoint(indexes)}
    rows: dict[str, Json] = {}
    for index in indexes:
        rows[index] = {} if index.isdigit() else {"id": index}
        rows[index] |= {name: cells[index] for name, cells in columns.items() if index in cells}
    return rows


def _indexed(column: Any) -> Json:
    if isinstance(column, list):
        return {str(index): cell for index, cell in enumerate(column)}
    return column if isinstance(column, dict) else {}
