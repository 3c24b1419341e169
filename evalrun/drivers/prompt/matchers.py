"""Matchers on JSON values: 1 equals 1.0, and true does not equal 1."""

import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any, Literal, Self

from pydantic import model_validator

from evalrun.base.jsonio import Json, encode
from evalrun.base.schema import Free, Model, NonNegative, Text
from evalrun.base.text import excerpt
from evalrun.drivers.prompt.patterns import compile_pattern, is_found

MISSING = object()

_ARGUMENTS = {
    "exact": {"value"},
    "oneOf": {"values"},
    "contains": {"value"},
    "regex": {"pattern"},
    "nonEmpty": set(),
    "numericTolerance": {"value", "tolerance"},
    "typeOf": {"type"},
    "absent": set(),
}


class MatcherSpec(Model):
    matcher: Literal["exact", "oneOf", "contains", "regex", "nonEmpty", "numericTolerance", "typeOf", "absent"]
    value: Free = None
    values: list[Free] | None = None
    pattern: Text | None = None
    flags: str | None = None
    tolerance: NonNegative | None = None
    type: Literal["string", "number", "integer", "boolean", "array", "object", "null"] | None = None
    optional: bool = False
    ignore_case: bool | None = None

    @model_validator(mode="after")
    def _has_its_arguments(self) -> Self:
        needed = _ARGUMENTS[self.matcher]
        given = (
            self.model_fields_set
            - {"matcher", "optional", "ignore_case"}
            - ({"flags"} if self.matcher == "regex" else set())
        )
        if given != needed:
            raise ValueError(f"{self.matcher} takes {' and '.join(sorted(needed)) or 'no other key'}. Give just that.")
        if self.values == [] or (self.matcher == "contains" and self.value == "") or self.pattern == "":
            raise ValueError(f"{self.matcher} is given nothing to look for. Fill it in.")
        if self.matcher == "numericTolerance" and not _is_number(self.value):
            raise ValueError('numericTolerance needs a number as its "value". Remove any quotes.')
        if self.pattern is not None:
            compile_pattern(self.pattern, self.flags or "")
        return self


def _is_number(value: object) -> bool:
    return type(value) is int or (isinstance(value, float) and math.isfinite(value))


def json_equal(first: Any, second: Any) -> bool:
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(json_equal(item, second[key]) for key, item in first.items())
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(json_equal, first, second))
    return isinstance(first, bool) == isinstance(second, bool) and bool(first == second)


def _contains(matcher: Json, value: Any) -> bool:
    if isinstance(value, list):
        return any(json_equal(item, matcher["value"]) for item in value)
    return isinstance(value, str) and isinstance(matcher["value"], str) and matcher["value"] in value


def _searches(matcher: Json, value: Any) -> bool:
    flags = matcher.get("flags", "") + ("i" if matcher.get("ignoreCase") else "")
    return isinstance(value, str) and is_found(matcher["pattern"], flags, value)


def _is_near(matcher: Json, value: Any) -> bool:
    if not _is_number(value):
        return False
    # As decimals, so that 1.1 is within 0.1 of 1.
    got, wanted, tolerance = (Decimal(repr(number)) for number in (value, matcher["value"], matcher["tolerance"]))
    return abs(got - wanted) <= tolerance


def _has_type(matcher: Json, value: Any) -> bool:
    if matcher["type"] in ("number", "integer"):
        return _is_number(value) and (matcher["type"] == "number" or value == int(value))
    types = {"string": str, "boolean": bool, "array": list, "object": dict, "null": type(None)}
    return isinstance(value, types[matcher["type"]])


_TESTS: dict[str, Callable[[Json, Any], bool]] = {
    "exact": lambda matcher, value: json_equal(value, matcher["value"]),
    "oneOf": lambda matcher, value: any(json_equal(value, allowed) for allowed in matcher["values"]),
    "contains": _contains,
    "regex": _searches,
    "nonEmpty": lambda matcher, value: (value.strip() if isinstance(value, str) else value) not in (None, "", [], {}),
    "numericTolerance": _is_near,
    "typeOf": _has_type,
    "absent": lambda matcher, value: False,
}


def _without_case(value: Any) -> Any:
    """Keys keep theirs, since a tool reads them exactly."""
    if isinstance(value, dict):
        return {key: _without_case(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_case(item) for item in value]
    return value.casefold() if isinstance(value, str) else value


def _passes(matcher: Json, value: Any) -> bool:
    if matcher.get("ignoreCase") and matcher["matcher"] in ("exact", "oneOf", "contains"):
        matcher = matcher | {key: _without_case(matcher[key]) for key in _ARGUMENTS[matcher["matcher"]]}
        value = _without_case(value)
    return _TESTS[matcher["matcher"]](matcher, value)


def mismatch(matcher: Json, value: Any) -> str | None:
    """Why the value does not match. Null counts as left out, for `absent` and `optional`."""
    may_be_left_out = matcher["matcher"] == "absent" or matcher.get("optional")
    if may_be_left_out and (value is MISSING or value is None):
        return None
    if value is not MISSING and _passes(matcher, value):
        return None
    arguments = " ".join(encode(matcher[key]).decode() for key in sorted(_ARGUMENTS[matcher["matcher"]], reverse=True))
    got = "missing" if value is MISSING else excerpt(encode(value).decode(), 80)
    return f"is {got}, wanted {matcher['matcher']} {excerpt(arguments, 80)}".rstrip()
