"""Picks the parser for a file, and words pydantic's errors for the person who wrote it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from evalrun.base.errors import UsageError, nearest
from evalrun.base.schema import BadKey, as_json
from evalrun.base.text import excerpt
from evalrun.contracts.driver import Columns, ModelT
from evalrun.loading.decoding import Warn, read_text, shown
from evalrun.loading.json_text import parse_json, parse_json_lines

_WANTED = {
    "string_type": "text",
    "list_type": "a list, such as [...]",
    "dict_type": "an object with keys",
    "model_type": "an object with keys",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "float_type": "a number",
    "float_parsing": "a number",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
}


def read_document(path: Path, warn: Warn) -> Any:
    text = read_text(path, warn)
    if path.suffix.lower() not in (".yaml", ".yml"):
        return parse_json(text, shown(path))
    from evalrun.loading.yaml_text import parse_yaml

    return parse_yaml(text, shown(path))


def read_records(path: Path, columns: Columns | None, problems: list[str], warn: Warn) -> Iterator[tuple[str, Any]]:
    """The place and value of each record in a file of any supported kind."""
    name, suffix = shown(path), path.suffix.lower()
    if suffix in (".csv", ".tsv") and columns:
        from evalrun.loading.table_text import parse_table

        yield from parse_table(read_text(path, warn), name, columns, problems)
    elif suffix in (".jsonl", ".ndjson"):
        yield from parse_record_lines(read_text(path, warn), name, problems)
    elif suffix in (".json", ".yaml", ".yml"):
        yield from _listed(read_document(path, warn), name)
    else:
        tables = ", .csv, .tsv" if columns else ""
        raise UsageError(f"{name}: its ending does not tell its format. Use .jsonl, .json{tables} or .yaml.")


def parse_record_lines(text: str, name: str, problems: list[str]) -> Iterator[tuple[str, Any]]:
    """JSON Lines, or the JSON list that people save under the same ending."""
    if text.lstrip().startswith("["):
        return _listed(parse_json(text, name), name)
    return parse_json_lines(text, name, problems)


def _listed(document: Any, name: str) -> Iterator[tuple[str, Any]]:
    key = ""
    if isinstance(document, dict):
        lists = [key for key in document if not key.startswith(("_", "$"))]
        if len(lists) != 1 or not isinstance(document[lists[0]], list):
            yield name, document
            return
        key, document = lists[0], document[lists[0]]
    if not isinstance(document, list):
        raise UsageError(f"{name}: must hold a list of objects. Write it as [{{...}}, {{...}}].")
    for index, record in enumerate(document):
        yield f"{name}: {key}[{index}]", record


def validated(model: type[ModelT], value: Any, place: str) -> ModelT:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        details = error.errors(include_url=False)
    advice = " ".join(detail["input"].message for detail in details if isinstance(detail["input"], BadKey))
    # A misspelt key is one mistake, not also a missing one.
    kept = [d for d in details if not (d["type"] == "missing" and f'mean "{d["loc"][-1]}"' in advice)]
    raise UsageError(*dict.fromkeys(_worded(detail, place) for detail in kept))


def _worded(detail: ErrorDetails, place: str) -> str:
    location, kind, given = detail["loc"], detail["type"], detail["input"]
    if isinstance(given, BadKey):
        location, message = location[:-1], given.message
    elif kind == "missing":
        location, message = location[:-1], f'"{location[-1]}" is missing. Add it.'
    elif kind == "value_error":
        message = detail["msg"].removeprefix("Value error, ")
    elif kind == "too_short":
        message = "is an empty list. Fill it in, or remove it."
    elif kind == "literal_error":
        allowed = str(detail.get("ctx", {}).get("expected")).replace("'", '"')
        match = nearest(str(given), allowed.split('"')[1::2])
        message = f"must be {allowed}, not {_quoted(given)}." + (f' Did you mean "{match}"?' if match else "")
    else:
        wanted = _WANTED.get(kind) or detail["msg"].removeprefix("Input should be ")
        message = f"must be {wanted}, not {_quoted(given)}."
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in location)
    # A place that already ends in a path is continued; a file or a line is followed by one.
    continues = ": " in place and not place.rpartition(": ")[2].startswith("line ")
    return f"{place}{path if continues or not path else ': ' + path.lstrip('.')}: {message}"


def _quoted(value: Any) -> str:
    """Never the inside of a list or object, which in the settings could hold a secret."""
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    value = as_json(value)
    if isinstance(value, str):
        return f'"{excerpt(value, 40)}"' if len(value) <= 24 else "text"
    return "null" if value is None else str(value).lower()
