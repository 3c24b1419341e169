"""What a reply holds beyond the fields that were read from it."""

import re
from collections.abc import Iterable
from typing import Any

from evalrun.base.jsonio import Json, encode
from evalrun.replies.paths import EVERY_ITEM, Step

MAX_EXTRA_BYTES = 1024 * 1024

# The same in every reply of a chat endpoint, or of no use once the reply has been read.
_CHAT_BOILERPLATE = {"id", "object", "created", "created_at", "system_fingerprint", "service_tier", "obfuscation"}
_CHOICE_BOILERPLATE = {"index", "role", "finish_reason", "native_finish_reason", "stop_reason"}
_CREDENTIAL = r"(?:(?:api|access|secret|private)[_-]?key|token|secret|passw(?:or)?d|authorization|cookie|credentials?)"
_CREDENTIAL_KEY = re.compile(_CREDENTIAL + "$", re.IGNORECASE)
_MAY_HOLD_CREDENTIAL = re.compile((_CREDENTIAL + '":"').encode(), re.IGNORECASE)
_SHORTEST_CREDENTIAL = 8

StepTree = dict[str | int | None, "StepTree | None"]
"""Paths with their common steps merged. A key of None is every item, and a value of None ends a path."""


def step_tree(paths: Iterable[tuple[Step, ...]]) -> StepTree:
    tree: StepTree = {}
    for steps in sorted(paths, key=len):
        branch: StepTree | None = tree
        for number, step in enumerate(steps, 1):
            if branch is not None:
                key = None if step == EVERY_ITEM else step
                assert not isinstance(key, slice)
                branch = branch.setdefault(key, None if number == len(steps) else {})
    return tree


def leftovers(reply: Any, read: StepTree) -> Json:
    """The reply less the values at the paths in `read`, and less a chat endpoint's boilerplate."""
    if not isinstance(reply, dict):
        return {}
    rest: Json = _without(reply, read) or {}
    if isinstance(reply.get("choices"), list) or reply.get("object") == "response":
        rest = {key: value for key, value in rest.items() if key not in _CHAT_BOILERPLATE and value is not None}
        if choices := _without_boilerplate(rest.pop("choices", None)):
            rest["choices"] = choices
    return rest


def _without(value: Any, read: StepTree | None) -> Any:
    """None when nothing is left."""
    if read is None:
        return None
    if isinstance(value, dict):
        rest = {}
        for key, member in value.items():
            if key not in read:
                rest[key] = member
            elif (left := _without(member, read[key])) is not None:
                rest[key] = left
        return rest or None
    if isinstance(value, list):
        items = []
        for index, item in enumerate(value):
            steps = [step for step in (None, index, index - len(value)) if step in read]
            items.append(_without(item, read[steps[0]]) if steps else item)
        return items if any(item is not None for item in items) else None
    return value


def _without_boilerplate(value: Any, depth: int = 0) -> Any:
    """For the list of choices, each choice, and its message."""
    if isinstance(value, list) and depth == 0:
        choices = [_without_boilerplate(choice, 1) for choice in value]
        return choices if any(choices) else None
    if isinstance(value, dict) and depth <= 2:
        members = {key: _without_boilerplate(member, depth + 1) for key, member in value.items()}
        return {key: member for key, member in members.items() if member and key not in _CHOICE_BOILERPLATE}
    return value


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
