"""Checks a value against its model, and words pydantic's errors for the person who wrote it."""

from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from evalrun.base.errors import UsageError, nearest
from evalrun.base.schema import BadKey, as_json
from evalrun.base.text import excerpt
from evalrun.contracts.driver import ModelT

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


def validated(model: type[ModelT], value: Any, place: str) -> ModelT:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        details = error.errors(include_url=False)
    advice = " ".join(detail["input"].message for detail in details if isinstance(detail["input"], BadKey))
    problems = []
    for detail in details:
        # A misspelt key is one mistake, not also a missing one.
        if detail["type"] != "missing" or f'mean "{detail["loc"][-1]}"' not in advice:
            problems.append(_worded(detail, place))
    raise UsageError(*dict.fromkeys(problems))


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
        message = f"must be {wanted}, not {_quoted(given)}." + _likely_meant(detail)
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in location)
    # A place that already ends in a path is continued; a file or a line is followed by one.
    ends_in_path = ": " in place and not place.rpartition(": ")[2].startswith("line ")
    if path and not ends_in_path:
        path = ": " + path.lstrip(".")
    return f"{place}{path}: {message}"


def _likely_meant(detail: ErrorDetails) -> str:
    """The remedy for two slips that most first suites have."""
    location, given = detail["loc"], detail["input"]
    if location == ("questions",) and isinstance(given, str):
        return ' Name a file under "questionsFile".'
    if location[-2:-1] == ("gate",) and isinstance(as_json(given), int | float):
        return f' Write {{"min": {_quoted(given)}}}, or {{"max": {_quoted(given)}}}.'
    return ""


def _quoted(value: Any) -> str:
    """Never the inside of a list or object, which in the settings could hold a secret."""
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    value = as_json(value)
    if isinstance(value, str):
        return f'"{excerpt(value, 40)}"' if len(value) <= 24 else "text"
    return "null" if value is None else str(value).lower()
