"""Patterns that are compiled when first used. Most runs need few of them, and compiling all would slow every start."""

import re
from importlib import import_module
from typing import Any, cast


class _Deferred:
    def __init__(self, engine: str, pattern: str, flags: int = 0) -> None:
        self._engine, self.pattern, self._flags = engine, pattern, flags

    def __getattr__(self, name: str) -> Any:
        method = getattr(import_module(self._engine).compile(self.pattern, self._flags), name)
        setattr(self, name, method)
        return method


def pattern(source: str, flags: int = 0) -> re.Pattern[str]:
    return cast("re.Pattern[str]", _Deferred("re", source, flags))


def unicode_pattern(source: str) -> re.Pattern[str]:
    """In the syntax of the `regex` package, which knows scripts and other properties."""
    return cast("re.Pattern[str]", _Deferred("regex", source))
