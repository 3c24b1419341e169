"""jsonschema, held in bounds. A suite is data, so its schemas can fetch nothing and never hang."""

import time
from collections.abc import Hashable, Iterator
from contextvars import ContextVar
from functools import cache
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from referencing import Registry
from referencing.exceptions import Unresolvable

from evalrun.base.errors import TrialError, describe
from evalrun.base.jsonio import Json
from evalrun.base.text import excerpt
from evalrun.drivers.prompt.schemas import TooCostly, UnusableSchema, undeclared
from evalrun.scoring.matchers import is_found

MOST_SECONDS = 1.0
_MOST_PROBLEMS = 3

_deadline: ContextVar[float] = ContextVar("deadline")


def _check_time() -> None:
    if time.thread_time() > _deadline.get():
        raise TooCostly(f"checking it takes over {MOST_SECONDS:g} s")


class _Timed(dict[str, Any]):
    """A part of a schema. Every step of a validator reads one, so this is where it is stopped."""

    def get(self, key: str, default: Any = None) -> Any:
        _check_time()
        return super().get(key, default)

    def items(self) -> Any:
        _check_time()
        return super().items()


def _timed(schema: Any, keys_seen: set[str]) -> Any:
    """A copy made of `_Timed` parts. It lacks `$schema`, at which a validator would go back to its own keywords."""
    if isinstance(schema, list):
        return [_timed(item, keys_seen) for item in schema]
    if not isinstance(schema, dict):
        return schema
    keys_seen.update(schema)
    kept = (key for key in schema if key != "$schema" or not isinstance(schema[key], str))
    return _Timed({key: _timed(schema[key], keys_seen) for key in kept})


def _searches(pattern: str, text: str) -> bool:
    _check_time()
    try:
        return is_found(pattern, "", text)
    except TrialError:
        raise TooCostly(f"its pattern {excerpt(pattern, 60)} takes too long") from None


def _pattern(validator: Any, pattern: str, instance: Any, schema: Json) -> Iterator[ValidationError]:
    if isinstance(instance, str) and not _searches(pattern, instance):
        yield ValidationError(f"{excerpt(instance, 60)!r} does not match {pattern!r}")


def _pattern_properties(validator: Any, patterns: Json, instance: Any, schema: Json) -> Iterator[ValidationError]:
    if not isinstance(instance, dict):
        return
    for name in instance:
        for pattern, rule in patterns.items():
            if _searches(pattern, name):
                yield from validator.descend(instance[name], rule, path=name)


def _additional_properties(validator: Any, rule: Any, instance: Any, schema: Json) -> Iterator[ValidationError]:
    if not isinstance(instance, dict):
        return
    for name in instance:
        if name in schema.get("properties", ()):
            continue
        if any(_searches(pattern, name) for pattern in schema.get("patternProperties", ())):
            continue
        if rule is False:
            yield ValidationError(undeclared(name))
        else:
            yield from validator.descend(instance[name], rule, path=name)


def _unique_items(validator: Any, unique: bool, instance: Any, schema: Json) -> Iterator[ValidationError]:
    """The library compares every pair of objects."""
    if unique and isinstance(instance, list) and len(set(map(_hashable, instance))) < len(instance):
        yield ValidationError("has the same item twice")


def _hashable(value: Any) -> Hashable:
    if isinstance(value, dict):
        return frozenset((key, _hashable(item)) for key, item in value.items())
    if isinstance(value, list):
        return ("list", *map(_hashable, value))
    return isinstance(value, bool), value


@cache
def _bounded(draft: Any) -> Any:
    keywords = {
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": _additional_properties,
        "uniqueItems": _unique_items,
    }
    return validators.extend(draft, keywords)  # type: ignore[no-untyped-call]


def _draft_of(schema: Json) -> Any:
    declared = {"$schema": schema["$schema"]} if isinstance(schema.get("$schema"), str) else {}
    try:
        return validators.validator_for(declared, default=Draft202012Validator)
    except ValueError:
        return Draft202012Validator


def fault_in(schema: Json) -> str | None:
    """Why this is no JSON Schema."""
    _deadline.set(time.thread_time() + MOST_SECONDS)
    draft = _draft_of(schema)
    try:
        draft.check_schema(_timed(schema, set()), format_checker=None)
    except SchemaError as error:
        return f"at {_path(error) or 'the top'}, {excerpt(error.message, 120)}"
    except (TooCostly, RecursionError) as error:
        return describe(error)
    return None


def misfits(schema: Json, arguments: Json) -> list[str]:
    """The first few ways in which the arguments do not fit. Raises UnusableSchema."""
    _deadline.set(time.thread_time() + MOST_SECONDS)
    keys: set[str] = set()
    timed = _timed(schema, keys)
    if {"patternProperties", "unevaluatedProperties"} <= keys:
        raise UnusableSchema("patternProperties beside unevaluatedProperties cannot be checked in bounded time")
    try:
        # An empty registry has no way to retrieve, so a $ref can only lead within the schema.
        validator = _bounded(_draft_of(schema))(timed, registry=Registry())
        errors = list(islice(validator.iter_errors(arguments), _MOST_PROBLEMS))
    except TooCostly:
        raise
    except Unresolvable as error:
        raise UnusableSchema(f"its $ref {excerpt(str(error.ref), 80)} leads nowhere within it") from None
    except RecursionError:
        raise UnusableSchema("it refers to itself without end") from None
    except Exception as error:
        raise UnusableSchema(fault_in(schema) or excerpt(describe(error))) from None
    # Checking the schema itself is slow, and is only needed where it finds fault.
    if errors and (fault := fault_in(schema)):
        raise UnusableSchema(fault)
    return [f"{_path(error)} {excerpt(error.message, 120)}".lstrip() for error in errors]


def _path(error: ValidationError | SchemaError) -> str:
    return excerpt(".".join(map(str, error.absolute_path)), 80)
