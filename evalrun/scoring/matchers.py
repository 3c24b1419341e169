"""Holds a JSON value to what is expected of it: a plain value, a matcher, or objects and lists of both.

1 equals 1.0, and true does not equal 1. A suite is data, so its patterns are bounded in memory and time.
"""

import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any, Literal, Self

import regex
from pydantic import model_validator

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json, encode
from evalrun.base.limits import MAX_REGEX_SECONDS
from evalrun.base.schema import Free, Model, NonNegative, Text, as_json
from evalrun.base.text import excerpt, plural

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
# JavaScript's g and u change nothing about whether a text matches.
_FLAGS = {"i": regex.IGNORECASE, "m": regex.MULTILINE, "s": regex.DOTALL, "x": regex.VERBOSE, "g": 0, "u": 0}
_LONGEST_UNROLLED = 100_000
_PART = regex.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]|\{(?P<least>[\d\s]+)(?:,[\d\s]*)?\}|\S", regex.DOTALL)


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
        given = self.model_fields_set - {"matcher", "optional", "ignore_case"}
        if self.matcher == "regex":
            given.discard("flags")
        if given != needed:
            raise ValueError(f"{self.matcher} takes {' and '.join(sorted(needed)) or 'no other key'}. Give just that.")
        if self.values == [] or (self.matcher == "contains" and self.value == "") or self.pattern == "":
            raise ValueError(f"{self.matcher} is given nothing to look for. Fill it in.")
        if self.matcher == "numericTolerance" and not _is_number(self.value):
            raise ValueError('numericTolerance needs a number as its "value". Remove any quotes.')
        if self.pattern is not None:
            compile_pattern(self.pattern, self.flags or "")
        return self


def read_expected(written: Any) -> Any:
    """What a suite expects of a value, as JSON. Any object with the key `matcher` must be one. Raises ValueError."""
    if _is_matcher(written):
        return MatcherSpec.model_validate(written).as_json()
    if isinstance(written, dict):
        return {str(key): read_expected(item) for key, item in written.items()}
    if isinstance(written, list):
        return [read_expected(item) for item in written]
    return as_json(written)


def ignoring_case(expected: Any) -> Any:
    """The same expectation for text in any letter case, but for the matchers that say otherwise."""
    if _is_matcher(expected):
        return {"ignoreCase": True} | expected
    if isinstance(expected, dict):
        return {key: ignoring_case(item) for key, item in expected.items()}
    if isinstance(expected, list):
        return [ignoring_case(item) for item in expected]
    if isinstance(expected, str):
        return {"matcher": "exact", "value": expected, "ignoreCase": True}
    return expected


def differences(expected: Any, value: Any, path: str) -> list[str]:
    """Where the value at `path` is not as expected. An object may have more keys, but a list no more items."""
    if _is_matcher(expected):
        if _matches(expected, value):
            return []
        return [f"{path} is {_shown(value)}, wanted {_described(expected)}"]
    found = []
    if isinstance(expected, dict) and isinstance(value, dict):
        for key, item in expected.items():
            found += differences(item, value.get(key, MISSING), f"{path}.{key}")
    elif isinstance(expected, list) and isinstance(value, list):
        if len(value) != len(expected):
            return [f"{path} has {plural(len(value), 'item')}, wanted {len(expected)}"]
        for index, item in enumerate(expected):
            found += differences(item, value[index], f"{path}[{index}]")
    elif not _json_equal(expected, value):
        found.append(f"{path} is {_shown(value)}, wanted {_shown(expected)}")
    return found


def argument_at(arguments: Json, path: str) -> Any:
    """By its name or else by a path such as `to.cities[0]`; MISSING if there is none."""
    if path in arguments:
        return arguments[path]
    value: Any = arguments
    for key in path.replace("[", ".").replace("]", "").split("."):
        if isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        elif isinstance(value, dict) and key in value:
            value = value[key]
        else:
            return MISSING
    return value


def has_pattern(expected: Any) -> bool:
    """Matching a pattern may take a whole second, which is too long for the event loop."""
    return b'"regex"' in encode(expected)


def _is_matcher(expected: Any) -> bool:
    return isinstance(expected, dict) and "matcher" in expected


def _shown(value: Any) -> str:
    return "missing" if value is MISSING else excerpt(encode(value).decode(), 80)


def _described(matcher: Json) -> str:
    keys = sorted(_ARGUMENTS[matcher["matcher"]], reverse=True)
    return " ".join([matcher["matcher"], *(_shown(matcher[key]) for key in keys)])


def _matches(matcher: Json, value: Any) -> bool:
    """Null counts as left out, for `absent` and `optional`."""
    kind = matcher["matcher"]
    may_be_left_out = kind == "absent" or bool(matcher.get("optional"))
    if value is MISSING:
        return may_be_left_out
    if value is None and may_be_left_out:
        return True
    if matcher.get("ignoreCase") and kind in ("exact", "oneOf", "contains"):
        matcher = matcher | {key: _without_case(matcher[key]) for key in _ARGUMENTS[kind]}
        value = _without_case(value)
    return _TESTS[kind](matcher, value)


def _is_number(value: object) -> bool:
    return type(value) is int or (isinstance(value, float) and math.isfinite(value))


def _json_equal(first: Any, second: Any) -> bool:
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(_json_equal(item, second[key]) for key, item in first.items())
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_json_equal, first, second))
    return isinstance(first, bool) == isinstance(second, bool) and bool(first == second)


def _contains(matcher: Json, value: Any) -> bool:
    if isinstance(value, list):
        return any(_json_equal(item, matcher["value"]) for item in value)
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


def _without_case(value: Any) -> Any:
    """Keys keep theirs, since a tool reads them exactly."""
    if isinstance(value, dict):
        return {key: _without_case(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_case(item) for item in value]
    return value.casefold() if isinstance(value, str) else value


_TESTS: dict[str, Callable[[Json, Any], bool]] = {
    "exact": lambda matcher, value: _json_equal(value, matcher["value"]),
    "oneOf": lambda matcher, value: any(_json_equal(value, allowed) for allowed in matcher["values"]),
    "contains": _contains,
    "regex": _searches,
    "nonEmpty": lambda matcher, value: (value.strip() if isinstance(value, str) else value) not in (None, "", [], {}),
    "numericTolerance": _is_near,
    "typeOf": _has_type,
    "absent": lambda matcher, value: False,
}


def compile_pattern(pattern: str, flags: str) -> "regex.Pattern[str]":
    """Raises ValueError."""
    if not set(flags) <= _FLAGS.keys():
        raise ValueError(f'the flags "{flags}" are not valid. Use any of i, m, s and x.')
    if _unrolled_length(pattern) > _LONGEST_UNROLLED:
        raise ValueError(f"the pattern repeats past the limit of {_LONGEST_UNROLLED:,} characters. Lower its counts.")
    try:
        return regex.compile(pattern, sum(_FLAGS[flag] for flag in set(flags)))
    except (regex.error, RecursionError) as error:
        raise ValueError(f"the pattern is not valid ({error}). Correct it.") from None


def is_found(pattern: str, flags: str, text: str) -> bool:
    try:
        return compile_pattern(pattern, flags).search(text, timeout=MAX_REGEX_SECONDS, concurrent=True) is not None
    except TimeoutError:
        raise TrialError(
            f"the pattern {excerpt(pattern, 60)} ran past the limit of {MAX_REGEX_SECONDS:g} s. Simplify it."
        ) from None


def _unrolled_length(pattern: str) -> int:
    """Compiling writes out every repeat that must match, so (a{9999}){9999} would take gigabytes."""
    groups = [[0]]
    for part in _PART.finditer(pattern):
        if part[0] == "(":
            groups.append([0])
        elif part[0] == ")" and len(groups) > 1:
            closed = groups.pop()
            groups[-1].append(sum(closed))
        elif part[0] == "+" or part["least"]:
            least = "".join((part["least"] or "1").split())[:12]
            groups[-1][-1] = min(groups[-1][-1] * (int(least or 0) + 1), _LONGEST_UNROLLED + 1)
        else:
            groups[-1].append(1)
    return sum(map(sum, groups))
