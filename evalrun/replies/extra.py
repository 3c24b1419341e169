"""What a reply holds beyond the fields that were read from it."""

import re
from collections.abc import Iterable
from typing import Any

from evalrun.base.jsonio import Json, encode
from evalrun.replies.paths import EVERY_ITEM, PathStep

MAX_EXTRA_BYTES = 1024 * 1024

# The same in every reply of a chat endpoint, or of no use once the reply has been read.
_CHAT_BOILERPLATE: list[tuple[PathStep, ...]] = [
    *((key,) for key in ("id", "object", "created", "created_at", "system_fingerprint", "service_tier", "obfuscation")),
    *(("choices", 0, key) for key in ("index", "finish_reason", "native_finish_reason", "stop_reason")),
    *(("choices", 0, key, "role") for key in ("message", "delta")),
]
_CREDENTIAL_KEY = re.compile(
    r"(?:(?:api|access|secret|private)[_-]?key|token|secret|passw(?:or)?d|authorization|cookie|credentials?)$",
    re.IGNORECASE,
)
# A tenth of the cost of looking at every key, which most replies can then be spared.
_MAY_HOLD_CREDENTIAL = re.compile(rb'":"(?<=(?:key|ken|ret|ord|swd|ion|kie|ial|als)":")', re.IGNORECASE)
_SHORTEST_CREDENTIAL = 8

_Tree = dict[Any, "_Tree | None"]
"""Paths with their common steps merged. A key of None is every item, and a value of None ends a path."""


class UnreadFields:
    """A reply less the values at some paths, and less a chat endpoint's boilerplate."""

    def __init__(self, read: list[tuple[PathStep, ...]]) -> None:
        self._read = _tree(read)
        self._read_of_chat = _tree(read + _CHAT_BOILERPLATE)

    def of(self, reply: Any) -> Json:
        if not isinstance(reply, dict):
            return {}
        is_chat = isinstance(reply.get("choices"), list) or reply.get("object") == "response"
        return _without(reply, self._read_of_chat if is_chat else self._read, keeps_empty=not is_chat) or {}


def _tree(paths: list[tuple[PathStep, ...]]) -> _Tree:
    root: _Tree = {}
    for steps in paths:
        *way, last = [None if step == EVERY_ITEM else step for step in steps]
        branch: _Tree | None = root
        for key in way:
            branch = None if branch is None else branch.setdefault(key, {})
        if branch is not None:
            branch[last] = None
    return root


def _without(value: Any, read: _Tree, keeps_empty: bool) -> Any:
    """None when nothing is left."""
    if isinstance(value, dict):
        rest = {}
        for key, member in value.items():
            if key not in read:
                if member or keeps_empty:
                    rest[key] = member
            elif (below := read[key]) and (left := _without(member, below, keeps_empty)) is not None:
                rest[key] = left
        return rest or None
    if isinstance(value, list):
        items = list(value)
        for step, below in read.items():
            for index in _indexes(step, len(items)):
                items[index] = below and _without(items[index], below, keeps_empty)
        return items if items.count(None) < len(items) else None
    return value


def _indexes(step: object, length: int) -> Iterable[int]:
    if step is None:
        return range(length)
    return [step] if isinstance(step, int) and -length <= step < length else []


def keep_extra(output: Json, extra: Json) -> None:
    """Puts `extra` in the output, with credentials masked. Past the limit, its largest keys are left out."""
    encoded = encode(extra)
    if _MAY_HOLD_CREDENTIAL.search(encoded):
        extra = _masked(extra)
    if len(encoded) > MAX_EXTRA_BYTES:
        sizes = {key: len(encode({key: value})) for key, value in extra.items()}
        room, left_out = MAX_EXTRA_BYTES, set()
        for key in sorted(sizes, key=sizes.__getitem__):
            if (room := room - sizes[key]) < 0:
                left_out.add(key)
        extra = {key: value for key, value in extra.items() if key not in left_out}
        why = f"over the limit of {MAX_EXTRA_BYTES >> 20} MB, so left out: {', '.join(sorted(left_out))[:200]}"
        output.setdefault("unreported", {})["extra"] = why
    if extra:
        output["extra"] = extra


def _masked(value: Any, key: str = "") -> Any:
    """A service's own session token is a secret too, though no variable holds it."""
    if isinstance(value, dict):
        return {name: _masked(member, name) for name, member in value.items()}
    if isinstance(value, list):
        return [_masked(item) for item in value]
    if isinstance(value, str) and len(value) >= _SHORTEST_CREDENTIAL and _CREDENTIAL_KEY.search(key):
        return "[secret]"
    return value
