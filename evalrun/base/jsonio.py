"""Strict, fast JSON for everything that evalrun stores or sends."""

import hashlib
import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import msgspec

from evalrun.base.limits import MAX_NESTING

Json = dict[str, Any]


class Record(msgspec.Struct, rename="camel", gc=False):
    """A stored value: snake_case in Python, camelCase in JSON, and never part of a reference cycle."""


def _foreign(value: object, last_resort: Callable[[object], object] = str) -> object:
    """Users' code hands back models, numpy values and the like."""
    for method in ("model_dump", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    for base in (str, int, float):
        if isinstance(value, base):
            return base(value)
    return dict(value) if isinstance(value, Mapping) else last_resort(value)


_encode = msgspec.json.Encoder(enc_hook=_foreign).encode
_encode_sorted = msgspec.json.Encoder(enc_hook=_foreign, order="sorted").encode
_decode = msgspec.json.Decoder().decode


def map_text(value: Any, change: Callable[[str], str]) -> Any:
    """A copy of a JSON value with `change` applied to every string, keys included."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {map_text(key, change): map_text(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_text(item, change) for item in value]
    return value


def well_formed(text: str) -> str:
    """Replaces lone surrogates, which JSON can escape but UTF-8 cannot hold."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def plain(value: object, last_resort: Callable[[object], object] = str) -> Any:
    """The value as dicts, lists and scalars. `last_resort` stands in for an object of no known kind."""
    hook = partial(_foreign, last_resort=last_resort)
    return msgspec.to_builtins(value, enc_hook=hook, str_keys=True, builtin_types=(bytes, bytearray))


def encode(value: object) -> bytes:
    try:
        return _encode(value)
    except UnicodeEncodeError:
        return _encode(map_text(plain(value), well_formed))


def to_text(value: object) -> str:
    """Text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else encode(value).decode()


def decode(data: bytes | str) -> Any:
    """Parses another program's JSON, forgiving a BOM, NaN and lone surrogates. Raises ValueError."""
    try:
        try:
            value = _decode(data)
        except (msgspec.DecodeError, UnicodeError):
            value = map_text(json.loads(data), well_formed)
    except RecursionError:
        raise ValueError(f"nested more than {MAX_NESTING} deep") from None
    if may_be_too_deep(data) and too_deep(value):
        raise ValueError(f"nested more than {MAX_NESTING} deep")
    return value


def may_be_too_deep(source: bytes | str) -> bool:
    if isinstance(source, str):
        return source.count("{") + source.count("[") > MAX_NESTING
    return source.count(b"{") + source.count(b"[") > MAX_NESTING


def too_deep(value: object) -> bool:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return False
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
    return True


def digest(*parts: object) -> str:
    """A stable name for JSON values, whatever the order of their keys."""
    try:
        encoded = _encode_sorted(parts)
    except UnicodeEncodeError:
        encoded = _encode_sorted(map_text(plain(parts), well_formed))
    return hashlib.blake2b(encoded, digest_size=12).hexdigest()
