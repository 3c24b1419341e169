"""Whether a call's arguments fit a tool's JSON Schema."""

from typing import Any

from evalrun.base.jsonio import Json
from evalrun.base.text import excerpt

# With one of these, `properties` alone does not say which arguments there are.
_OPENERS = frozenset(
    """additionalProperties unevaluatedProperties patternProperties allOf anyOf oneOf if $ref $dynamicRef
    dependentSchemas dependencies""".split()  # noqa: SIM905
)
_PLAIN_KEYWORDS = frozenset(
    "type properties required items enum description title default examples format optional".split()  # noqa: SIM905
)
_TYPE_NAMES = {
    dict: ("object",),
    list: ("array",),
    str: ("string",),
    bool: ("boolean",),
    int: ("integer", "number"),
    float: ("number",),
}
_LONGEST_PLAIN_LIST = 100


class UnusableSchema(Exception):
    """It cannot say whether the arguments fit."""


class TooCostly(UnusableSchema):
    """Checking against it ran out of time."""


def is_surely_valid(schema: Any, value: Any) -> bool:
    """True for the usual right call, which spares importing jsonschema (0.2 s). False only means: ask it."""
    if not isinstance(schema, dict) or not schema.keys() <= _PLAIN_KEYWORDS:
        return False
    if "type" in schema and schema["type"] not in _TYPE_NAMES.get(type(value), ()):
        return False
    if "enum" in schema and not (isinstance(value, str) and _is_short_list(schema["enum"]) and value in schema["enum"]):
        return False
    if isinstance(value, list) and "items" in schema:
        return all(is_surely_valid(schema["items"], item) for item in value)
    if isinstance(value, dict):
        properties, required = schema.get("properties", {}), schema.get("required", [])
        if not isinstance(properties, dict) or not _is_short_list(required):
            return False
        has_required = all(isinstance(name, str) and name in value for name in required)
        return has_required and all(is_surely_valid(properties.get(name, {}), item) for name, item in value.items())
    return True


def _is_short_list(value: object) -> bool:
    return isinstance(value, list) and len(value) <= _LONGEST_PLAIN_LIST


def invented(schema: Json, arguments: Json) -> list[str]:
    """A problem for each argument that is no parameter. JSON Schema allows those, but a function would not."""
    properties, required = schema.get("properties"), schema.get("required")
    if not isinstance(properties, dict) or not _OPENERS.isdisjoint(schema):
        return []
    declared = set(properties)
    if isinstance(required, list):
        declared.update(map(str, required))
    return [undeclared(name) for name in arguments if name not in declared]


def undeclared(name: str) -> str:
    return f"{excerpt(name, 60)!r} is not among its parameters"


def with_defaults(schema: Any, value: Any) -> Any:
    """The value with the default of each optional property that it leaves out, at any depth."""
    if not isinstance(schema, dict):
        return value
    if isinstance(value, list):
        return [with_defaults(schema.get("items"), item) for item in value]
    properties, required = schema.get("properties"), schema.get("required")
    if not isinstance(value, dict) or not isinstance(properties, dict):
        return value
    completed = dict(value)
    for name, rule in properties.items():
        is_required = isinstance(required, list) and name in required
        if name in value:
            completed[name] = with_defaults(rule, value[name])
        elif isinstance(rule, dict) and "default" in rule and not is_required:
            completed[name] = rule["default"]
    return completed
