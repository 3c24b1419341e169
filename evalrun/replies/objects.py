"""What a Python function returned, as plain data. It goes by shape, and imports no framework.

An object's repr is never taken, since that would be scored as text.
"""

import dataclasses
from collections.abc import Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from types import ModuleType
from typing import Any
from uuid import UUID

from evalrun.base.limits import MAX_NESTING

UNREADABLE = "unreadable"
"""The only key of what stands in for a value that has no plain form."""

# All that is read from an object that declares no fields. Its other attributes may be clients, with their keys.
_ATTRIBUTES = (
    *("text", "content", "page_content", "role", "type", "tool_calls", "function", "name", "arguments"),
    *("id", "id_", "node_id", "ref_doc_id", "score", "metadata", "meta", "node", "document"),
    *("response", "source_nodes", "message", "delta", "data", "query", "documents"),
)
_REPLY_ATTRIBUTES = (
    *("answer", "context", "passages", "intents", "answers", "reply"),
    *("steps", "agent", "usage", "model", "error"),
)
# Frameworks keep these in private fields, and show them as properties.
_PROPERTIES = ("text", "role", "meta", "ref_doc_id")
_VECTORS = ("embedding", "sparse_embedding", "embeddings")


class _TooDeep(Exception):
    pass


def plain_reply(returned: object) -> Any:
    """Dicts, lists and scalars only. It never raises: a part that cannot be read is `{"unreadable": why}`."""
    if type(returned) is str:
        return returned
    try:
        opened = _opened(returned, whole_reply=True)
    except Exception as error:
        return _unreadable(returned, error)
    if isinstance(opened, dict):
        # One by one, so that a field that nothing reads cannot spoil the answer.
        return {_key(key): _plain_field(value) for key, value in opened.items()}
    return _plain_field(opened)


def _plain_field(value: object) -> Any:
    try:
        return _plain(value, 1)
    except _TooDeep:
        return {UNREADABLE: f"a value nested past the limit of {MAX_NESTING} levels"}
    except Exception as error:
        return _unreadable(value, error)


def _unreadable(value: object, error: Exception) -> dict[str, str]:
    return {UNREADABLE: f"{type(value).__name__}, which raised {type(error).__name__} when it was read"}


def _plain(value: object, depth: int) -> Any:
    opened = _opened(value)
    if not isinstance(opened, dict | list):
        return opened
    if depth >= MAX_NESTING:
        raise _TooDeep
    if isinstance(opened, list):
        return [_plain(item, depth + 1) for item in opened]
    return {_key(key): _plain(item, depth + 1) for key, item in opened.items()}


def _key(key: object) -> str:
    return str(_opened(key))


def _opened(value: Any, *, whole_reply: bool = False) -> Any:
    """A scalar, or a dict or list whose members are not plain yet."""
    if value is None or type(value) in (str, int, float, bool, dict, list):
        return value
    if isinstance(value, Enum):
        return _opened(value.value)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        return float(value)
    if isinstance(value, date | time | timedelta | Decimal | UUID | PurePath):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, value, strict=True))
    if isinstance(value, list | tuple | set | frozenset):
        return list(value)
    if hasattr(type(value), "tolist"):
        return _opened(value.tolist())
    return _members(value, whole_reply) or {UNREADABLE: type(value).__name__}


def _members(value: Any, whole_reply: bool) -> dict[str, Any]:
    if isinstance(value, type | ModuleType):
        return {}
    if hasattr(value, "response_gen") and hasattr(value, "get_response"):
        # LlamaIndex's streaming response has its text only once it is read to the end.
        value = value.get_response()
    if hasattr(value, "handoffs") and hasattr(value, "instructions"):
        # An agent of the Agents SDK, which every item of its run points to. Agents point to each other in circles.
        model = getattr(value, "model", None)
        return _attributes(value, ["name"]) | {
            "model": model if isinstance(model, str) else getattr(model, "model", None)
        }
    members = _declared_fields(value)
    if members is None:
        members = _attributes(value, _ATTRIBUTES)
        if whole_reply:
            members |= _attributes(value, getattr(value, "__dict__", ()))
    if hasattr(value, "new_messages") and "output" in members:
        # pydantic-ai's result keeps its run in private fields.
        members["new_messages"] = value.new_messages()
    if "new_items" in members:
        members |= _attributes(value, ["last_agent"])
    if whole_reply:
        members |= _attributes(value, _REPLY_ATTRIBUTES)
    if not members.keys() & {"content", "node"}:
        members = _attributes(value, [name for name in _PROPERTIES if name not in members]) | members
    if not members.keys() & {"text", "content", "node"} and hasattr(value, "get_content"):
        members["text"] = value.get_content()
    return {name: member for name, member in members.items() if name not in _VECTORS}


def _declared_fields(value: Any) -> dict[str, Any] | None:
    kind = type(value)
    if isinstance(fields := getattr(kind, "model_fields", None), dict):
        names = [name for name, field in fields.items() if not getattr(field, "exclude", False)]
        names += [*getattr(kind, "model_computed_fields", ()), *(getattr(value, "model_extra", None) or ())]
        return _attributes(value, names)
    if dataclasses.is_dataclass(value):
        return _attributes(value, [field.name for field in dataclasses.fields(value)])
    if hasattr(kind, "__attrs_attrs__"):
        return _attributes(value, [field.name for field in kind.__attrs_attrs__])
    if hasattr(kind, "__struct_fields__"):
        return _attributes(value, kind.__struct_fields__)
    return dict(value.model_dump()) if hasattr(kind, "model_dump") else None


def _attributes(value: object, names: Any) -> dict[str, Any]:
    """The public ones that hold data."""
    found = {}
    for name in names:
        if name.startswith("_"):
            continue
        try:
            attribute = getattr(value, name)
        except (AttributeError, ValueError):
            continue
        if isinstance(attribute, str) or not callable(attribute):
            found[name] = attribute
    return found
