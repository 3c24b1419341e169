"""Finds the fields of an HTTP reply by their JMESPath."""

from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.visitor import TreeInterpreter

from evalrun.base.errors import UsageError

_ITSELF = {"type": "identity", "children": []}


class _Interpreter(TreeInterpreter):
    """Notices `items[].txt` over items that have no `txt`: its [] must not pass for "nothing retrieved"."""

    missed_every_item = False

    def visit(self, node: Any, *values: Any, **options: Any) -> Any:
        found = super().visit(node, *values, **options)
        if found == [] and node["type"].endswith("projection"):
            items, _, *condition = node["children"]
            if super().visit(node | {"children": [items, _ITSELF, *condition]}, *values, **options):
                self.missed_every_item = True
        return found


class ReplyPath:
    def __init__(self, written: str, place: str) -> None:
        self.written = written
        self._interpreter = _Interpreter()
        try:
            self._parsed = jmespath.compile(written).parsed
        except JMESPathError:
            raise UsageError(f'{place}: "{written}" is not JMESPath. Write it like data.items[].text.') from None

    def find(self, document: Any) -> Any:
        """None when the reply has nothing there."""
        self._interpreter.missed_every_item = False
        try:
            value = self._interpreter.visit(self._parsed, document)
        except JMESPathError:
            return None
        return None if value == [] and self._interpreter.missed_every_item else value
