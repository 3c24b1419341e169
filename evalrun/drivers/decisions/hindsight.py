"""The fields of a point that tell what happened next, and so may reach no target."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

from evalrun.drivers.decisions.spelling import bare_key

_ALWAYS_HIDDEN = ("next_handler", "hindsight*")

KeyPath = tuple[str, ...]


class Hindsight:
    """A name matches at any depth and in any spelling. It may hold `*`, and dots between nested keys."""

    def __init__(self, hidden: Sequence[str] = ()) -> None:
        self._patterns = {name: bare_key(name) for name in (*_ALWAYS_HIDDEN, *hidden)}
        self._hides: dict[KeyPath, bool] = {}
        self.found: set[str] = set()
        """The names that have matched a field so far."""

    def remove_from(self, value: Any, path: KeyPath = ()) -> Any:
        if isinstance(value, list):
            return [self.remove_from(item, path) for item in value]
        if not isinstance(value, dict):
            return value
        kept = {}
        for key, item in value.items():
            inner = (*path, key)
            if inner not in self._hides:
                self._hides[inner] = self._matches(inner)
            if not self._hides[inner]:
                kept[key] = self.remove_from(item, inner) if isinstance(item, dict | list) else item
        return kept

    def _matches(self, path: KeyPath) -> bool:
        tails = [bare_key(".".join(path[start:])) for start in range(len(path))]
        names = [name for name, pattern in self._patterns.items() if any(fnmatchcase(tail, pattern) for tail in tails)]
        self.found.update(names)
        return bool(names)
