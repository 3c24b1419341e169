"""What one rendering may spend. It is counted, not timed, so that a template fails alike on every machine."""

from collections.abc import ItemsView, Iterator, KeysView, Sized, ValuesView
from typing import Any

from jinja2 import Undefined

from evalrun.base.limits import MAX_REPLY_BYTES

MOST_VALUES = 500_000
_VALUE_COST = 4 * MAX_REPLY_BYTES // MOST_VALUES
_LONGEST_INTEGER_BITS = 1024


class Budget:
    """A character costs 1, and a value or a round of a loop costs more."""

    def __init__(self) -> None:
        self._left = MOST_VALUES * _VALUE_COST

    def spend(self, cost: int) -> None:
        self._left -= max(cost, 0)
        if self._left < 0:
            raise OverflowError(
                f"it is over the limit of {MOST_VALUES:,} values or {4 * MAX_REPLY_BYTES >> 20} MB of text handled"
            )

    def spend_for_each(self, items: object, cost: int = 0) -> None:
        """Before work that is done once for each item or character."""
        count = 1 + (len(items) if isinstance(items, Sized) else 0)
        self.spend(count * (cost + (1 if isinstance(items, str) else _VALUE_COST)))

    def spend_for_items(self, items: Sized) -> None:
        self.spend(len(items) * _VALUE_COST)

    def admit(self, value: Any) -> Any:
        """Pays for a value at its full size, however much of it is shared, and lets only data through."""
        if isinstance(value, Iterator | ItemsView | KeysView | ValuesView):
            value = list(value)
        pending = [value]
        while pending:
            item = pending.pop()
            self.spend(_VALUE_COST + (len(item) if isinstance(item, str) else 0))
            if isinstance(item, dict):
                pending += [*item, *item.values()]
            elif isinstance(item, list | tuple):
                pending += item
            elif isinstance(item, int) and item.bit_length() > _LONGEST_INTEGER_BITS:
                raise OverflowError("a number in it is too large")
            elif not isinstance(item, str | int | float | Undefined | None):
                raise TypeError("it uses something that is not data, such as a method with no ()")
        return value
