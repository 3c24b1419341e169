"""The ground rules of the files that users write: key spelling, text as typed, times."""

import math
import re
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema, model_validator
from pydantic.alias_generators import to_camel

from evalrun.base.errors import listing, nearest


class Unquoted(str):
    """A YAML scalar without quotes. It stays the text that was typed, until a field wants something else."""


class Decimal(float):
    """A JSON number that remembers how it was typed, so that the term 1.10 is not 1.1."""

    text: str

    def __new__(cls, text: str) -> "Decimal":
        number = super().__new__(cls, text)
        number.text = text
        return number


_YAML_WORDS = {"true": True, "false": False, "null": None, "~": None}
_JSON_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,100})(\.\d+)?([eE][-+]?\d{1,2})?", re.ASCII)


def as_json(value: Any) -> Any:
    """Gives free-form values their JSON types. `No`, `007` and `12:30` are text."""
    if isinstance(value, dict):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_json(item) for item in value]
    if isinstance(value, Unquoted):
        if number := _JSON_NUMBER.fullmatch(value):
            return float(value) if number[1] or number[2] else int(value)
        return _YAML_WORDS.get(value.lower(), str(value))
    return float(value) if isinstance(value, Decimal) else value


def as_text(value: Any) -> Any:
    if isinstance(value, Decimal):
        return value.text
    return str(value) if isinstance(value, int | float) and not isinstance(value, bool) else value


def _as_filled_text(value: Any) -> Any:
    text = as_text(value)
    if isinstance(text, str) and not text.strip():
        raise ValueError("is empty. Fill it in.")
    return text


def _as_name(value: Any) -> Any:
    text = _as_filled_text(value)
    return text.strip() if isinstance(text, str) else text


def without_comments(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: item for key, item in value.items() if not key.startswith("_")}


_DURATION = re.compile(r"(\d+(?:\.\d+)?|\.\d+)\s*(ms|s|m|h)?")
_MILLISECONDS = {None: 1, "ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000}


def parse_duration(value: object) -> float:
    """Milliseconds, from `45s`, `2m`, `500ms` or a bare number of them."""
    match = _DURATION.fullmatch(str(value).strip().lower())
    milliseconds = float(match[1]) * _MILLISECONDS[match[2]] if match else math.nan
    if not math.isfinite(milliseconds):
        raise ValueError(f'"{value}" is not a time. Write it as 45s, 2m, 500ms, or a number of milliseconds.')
    return milliseconds


_TEXT_OR_NUMBER = WithJsonSchema({"type": ["string", "number"]})
Free = Annotated[Any, BeforeValidator(as_json)]
FreeObject = Annotated[dict[str, Any], BeforeValidator(as_json)]
Text = Annotated[str, BeforeValidator(as_text), _TEXT_OR_NUMBER]
FilledText = Annotated[str, BeforeValidator(_as_filled_text), _TEXT_OR_NUMBER]
Name = Annotated[str, BeforeValidator(_as_name), _TEXT_OR_NUMBER]
Duration = Annotated[float, Field(gt=0), BeforeValidator(parse_duration), _TEXT_OR_NUMBER]
Probability = Annotated[float, Field(ge=0, le=1)]
NonNegative = Annotated[float, Field(ge=0)]
Commented = BeforeValidator(without_comments)


@dataclass(frozen=True)
class BadKey:
    """Stands in for the value of a refused key, so that its advice joins pydantic's other errors."""

    message: str


class _Keys(NamedTuple):
    canonical: dict[str, str]
    """By each accepted spelling."""
    nullable: set[str]
    numeric: set[str]


@cache
def _keys_of(model: type["Model"]) -> _Keys:
    keys = _Keys({}, set(), set())
    for name, field in model.model_fields.items():
        key = field.alias or name
        keys.canonical.update({name: key, key: key})
        if field.annotation is Any:
            keys.nullable.add(key)
        elif field.annotation in (int, float, int | None, float | None):
            keys.numeric.add(key)
    return keys


def _allow_comments_and_snake_case(schema: dict[str, Any], model: type[BaseModel]) -> None:
    """As patterns, so that an editor takes both spellings and offers one."""
    snake_case = {field.alias: name for name, field in model.model_fields.items() if field.alias not in (None, name)}
    properties = schema.get("properties", {})
    schema["patternProperties"] = {"^_": {}} | {
        f"^{name}$": properties[key] for key, name in snake_case.items() if key in properties
    }
    for key in [key for key in schema.get("required", ()) if key in snake_case]:
        schema["required"].remove(key)
        schema.setdefault("allOf", []).append({"anyOf": [{"required": [key]}, {"required": [snake_case[key]]}]})


class Model(BaseModel):
    """Takes camelCase and snake_case keys, skips `_comments` and empty values, and refuses the rest."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
        json_schema_extra=_allow_comments_and_snake_case,
    )

    @model_validator(mode="before")
    @classmethod
    def _settle_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        keys = _keys_of(cls)
        settled: dict[str, Any] = {}
        for key, value in data.items():
            canonical = keys.canonical.get(key)
            if canonical is None:
                if not key.startswith("_"):
                    settled[key] = BadKey(cls._advice(key, list(keys.canonical.values())))
            elif canonical in settled:
                settled[f"{key} "] = BadKey(f'key "{canonical}" is given twice, in two spellings. Keep one.')
            elif isinstance(value, bool) and canonical in keys.numeric:
                # pydantic would take true for the number 1, but refuses the word.
                settled[canonical] = Unquoted(str(value).lower())
            elif value is not None or canonical in keys.nullable:
                settled[canonical] = value
        return settled

    @classmethod
    def _advice(cls, key: str, known: list[str]) -> str:
        match = nearest(to_camel(key) if "_" in key else key, known)
        remedy = f'Did you mean "{match}"?' if match else f"Known keys: {listing(known, 30)}."
        return f'unknown key "{key}". {remedy}'

    def as_json(self, *, exclude: set[str] | None = None) -> dict[str, Any]:
        """What the user set, under canonical keys."""
        return self.model_dump(by_alias=True, exclude_unset=True, exclude=exclude)


class OpenModel(BaseModel):
    """For corpora and catalogs, which may carry other fields at any depth."""

    model_config = ConfigDict(extra="ignore", populate_by_name=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _skip_nulls(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value is not None}
