"""Finds the fields of a reply by their JMESPath."""

from collections.abc import Iterator
from typing import Any

from evalrun.base.errors import UsageError
from evalrun.base.jsonio import Json
from evalrun.base.patterns import pattern

EVERY_ITEM = slice(None)
PathStep = str | int | slice
"""A key, an index, or EVERY_ITEM."""

_KEY = r"[A-Za-z_][A-Za-z0-9_]*"
_INDEX = r"\[(-?[0-9]+|\*?)\]"
_STEPS_ONLY = pattern(rf"(?:{_KEY}|{_INDEX})(?:\.{_KEY}|{_INDEX})*")
_STEP = pattern(rf"({_KEY})|{_INDEX}")
# What stands in a list for an item in which the path finds nothing.
_GAP: Json = {}


class ReplyPath:
    def __init__(self, written: str, place: str = "") -> None:
        self.written = written
        self.steps = _steps(written)
        """None for a path that does more than go by keys and items."""
        # Most paths name one value. They are walked here, which is ten times as fast and needs no import.
        self._direct = self.steps if self.steps is not None and EVERY_ITEM not in self.steps else None
        self._expression = _Expression(written, place) if self._direct is None else None

    def find(self, document: Any) -> Any:
        """None when the reply has nothing there."""
        if self._expression:
            return self._expression.find(document)
        for step in self._direct or ():
            document = _step_into(document, step)
        return document

    def find_passages(self, document: Any) -> Any:
        """Like `find`, but an item that `items[].text` misses stays in the list, as an empty object."""
        return self._expression.find_with_gaps(document) if self._expression else self.find(document)

    def holders(self, document: Any) -> Iterator[Json]:
        """The objects on the way to the value, below the reply itself. The value too, if it is one."""
        for step in self.steps or ():
            document = _step_into(document, step)
            if isinstance(document, dict):
                yield document


def _step_into(value: Any, step: PathStep) -> Any:
    if isinstance(step, str):
        return value.get(step) if isinstance(value, dict) else None
    if isinstance(step, int) and isinstance(value, list) and -len(value) <= step < len(value):
        return value[step]
    return None


def _steps(written: str) -> tuple[PathStep, ...] | None:
    if written == "@":
        return ()
    if not _STEPS_ONLY.fullmatch(written):
        return None
    steps: list[PathStep] = []
    for key, index in _STEP.findall(written):
        if key:
            steps.append(key)
        else:
            steps.append(EVERY_ITEM if index in ("", "*") else int(index))
    return tuple(steps)


class _Expression:
    """JMESPath drops the items that a projection misses, and such a list must not pass for all that there was."""

    def __init__(self, written: str, place: str) -> None:
        import jmespath
        from jmespath.visitor import TreeInterpreter

        try:
            self._tree = jmespath.compile(written).parsed
        except (ValueError, RecursionError):
            raise UsageError(f'{place}: "{written}" is not JMESPath. Write it like data.items[].text.') from None
        self._visit = TreeInterpreter().visit
        self._with_last_gaps = _keeping_gaps(self._tree, in_outer_lists=False)
        self._with_all_gaps = _keeping_gaps(self._tree, in_outer_lists=True)

    def find(self, document: Any) -> Any:
        found = self._evaluate(self._tree, document)
        missed_every_item = found == [] and self._evaluate(self._with_all_gaps, document)
        return None if missed_every_item else found

    def find_with_gaps(self, document: Any) -> Any:
        found = self._evaluate(self._with_last_gaps, document)
        if isinstance(found, list) and all(item is _GAP for item in found):
            return self.find(document)
        return found

    def _evaluate(self, tree: Any, document: Any) -> Any:
        try:
            return self._visit(tree, document)
        except (ValueError, TypeError):
            return None


def _keeping_gaps(node: Any, *, in_outer_lists: bool) -> Any:
    """The syntax tree with `items[].text` turned into `items[].not_null(text, GAP)`."""
    if not isinstance(node, dict) or (node["type"] == "flatten" and not in_outer_lists):
        return node
    children = [_keeping_gaps(child, in_outer_lists=in_outer_lists) for child in node["children"]]
    if node["type"].endswith("projection") and children[1]["type"] != "identity":
        gap = {"type": "literal", "value": _GAP, "children": []}
        children[1] = {"type": "function_expression", "value": "not_null", "children": [children[1], gap]}
    return node | {"children": children}
