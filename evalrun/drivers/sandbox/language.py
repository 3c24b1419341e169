"""The part of Jinja that a template may use, with every step paid for from a budget.

Jinja's own sandbox keeps code out but bounds neither time nor memory, so only what can be bounded is let in.
"""

import json
from collections.abc import Callable, ItemsView, Iterator, KeysView, Sized, ValuesView
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache, wraps
from itertools import islice
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, Undefined, meta, nodes, pass_context
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import SandboxedEnvironment
from jinja2.visitor import NodeTransformer

from evalrun.base.jsonio import Json, encode, to_text
from evalrun.base.limits import MAX_REPLY_BYTES

MOST_VALUES = 500_000
_VALUE_COST = 4 * MAX_REPLY_BYTES // MOST_VALUES
_LONGEST_INTEGER_BITS = 1024
_MOST_TOKENS = 20_000
_STATEMENTS = (nodes.Output, nodes.If, nodes.For, nodes.Assign)
_METHODS = ("items", "keys", "values", "get")
_LOOP_FIELDS = ("index", "index0", "revindex", "revindex0", "first", "last", "length")
_QUICK_FILTERS = ("default", "d", "length", "count", "first", "last", "int", "float", "abs")
_TEXT_FILTERS = ("upper", "lower", "capitalize", "trim", "replace", "truncate")
_ITEM_FILTERS = (
    *("join", "list", "items", "dictsort", "sort", "reverse", "min", "max", "title"),
    *("map", "select", "reject", "selectattr", "rejectattr"),
)
_SIZED_FILTERS = ("indent", "round")
"""A number given to these is an amount of work."""
_budget: ContextVar["Budget"] = ContextVar("budget")


class Budget:
    """What one rendering may spend. It is counted, not timed, so that a template fails alike on every machine.

    A character costs 1, and a value or a round of a loop costs more.
    """

    def __init__(self) -> None:
        self._left = MOST_VALUES * _VALUE_COST

    def spend(self, cost: int) -> None:
        self._left -= max(cost, 0)
        if self._left < 0:
            raise OverflowError(
                f"it is over the limit of {MOST_VALUES:,} values or {4 * MAX_REPLY_BYTES >> 20} MB of text handled"
            )

    def spend_for_each(self, items: object, cost: int = 0) -> None:
        """Pays ahead for work that is done once for each item or character."""
        count = 1 + (len(items) if isinstance(items, Sized) else 0)
        self.spend(count * (cost + (1 if isinstance(items, str) else _VALUE_COST)))

    def spend_for_splitting(self, value: object) -> None:
        """Text that is gone through as a list becomes a value for each character."""
        if isinstance(value, str):
            self.spend(len(value) * _VALUE_COST)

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


def _paid_for(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """The filter, paying first. At worst it goes through its arguments once for each part of its input."""
    # Jinja hands some filters its context or environment first.
    position = 1 if hasattr(function, "jinja_pass_arg") else 0

    @wraps(function)
    def paying(*arguments: Any, **keywords: Any) -> Any:
        budget, value = _budget.get(), arguments[position]
        options = [*arguments[position + 1 :], *keywords.values()]
        size = sum(len(to_text(option)) for option in options)
        if name in _SIZED_FILTERS:
            size += sum(abs(option) * (1000 if name == "round" else 1) for option in options if isinstance(option, int))
        budget.spend_for_each(value, size)
        if name in _ITEM_FILTERS:
            budget.spend_for_splitting(value)
        return budget.admit(function(*arguments, **keywords))

    return paying


def _printed(value: Any) -> str:
    return str(value) if isinstance(value, Undefined) else to_text(value)


def _to_json(value: Any, indent: int | None = None) -> str:
    """Unlike Jinja's own, it keeps the order of keys and escapes nothing for HTML."""
    if indent is None:
        return encode(value).decode()
    pieces = []
    for piece in json.JSONEncoder(indent=min(int(indent), 8), ensure_ascii=False, default=str).iterencode(value):
        _budget.get().spend(len(piece))
        pieces.append(piece)
    return "".join(pieces)


# Asking for the context keeps Jinja from working an expression out while it compiles, with no budget.
@pass_context
def _admit(context: Context, value: Any) -> Any:
    return _budget.get().admit(value)


@pass_context
def _rounds(context: Context, items: Any, statements: int) -> Any:
    """A round costs a little for each statement in the loop, even for those that it passes over."""
    _budget.get().spend_for_each(items, statements)
    _budget.get().spend_for_splitting(items)
    return items


class _Environment(SandboxedEnvironment):
    intercepted_binops = frozenset({"*", "%", "**"})

    def __init__(self) -> None:
        super().__init__(undefined=StrictUndefined, finalize=_printed, keep_trailing_newline=True)
        self.globals.clear()
        known = self.filters
        self.filters = {
            name: _paid_for(name, known[name]) for name in (*_TEXT_FILTERS, *_ITEM_FILTERS, *_SIZED_FILTERS)
        }
        self.filters |= {name: known[name] for name in _QUICK_FILTERS}
        self.filters |= {"tojson": _to_json, "string": _printed, "safe": lambda value: value}
        self.filters |= {"_admit": _admit, "_rounds": _rounds}
        # On text, the % in Jinja's own would be formatting, which can pad to any width.
        self.tests["divisibleby"] = lambda value, divisor: int(value) % divisor == 0
        self.tests["even"] = lambda value: int(value) % 2 == 0
        self.tests["odd"] = lambda value: int(value) % 2 == 1

    def getattr(self, obj: Any, attribute: str) -> Any:
        """A key comes first, so that `order.items` is the order's items and not a method."""
        if isinstance(obj, dict) and attribute not in obj and attribute in _METHODS:
            return getattr(obj, attribute)
        return self.getitem(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(obj, LoopContext) and argument in _LOOP_FIELDS:
            return getattr(obj, argument)
        try:
            return obj[argument]
        except (TypeError, LookupError):
            return self.undefined(obj=obj, name=argument)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "**" or (operator == "%" and isinstance(left, str)):
            raise TypeError(f"{operator} is not allowed here")
        for repeated, times in ((left, right), (right, left)):
            if operator == "*" and isinstance(times, int):
                _budget.get().spend_for_each(repeated, 0 if isinstance(repeated, int | float) else times * 8)
        return super().call_binop(context, operator, left, right)


class _Metering(NodeTransformer):
    """Refuses the statements that could recur or pile up text, and sends every value through the budget."""

    def visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        if (isinstance(node, nodes.Stmt) and not isinstance(node, _STATEMENTS)) or getattr(node, "recursive", False):
            raise TemplateSyntaxError("only the tags if, for, set and raw are allowed, with no recursion", node.lineno)
        self.generic_visit(node)
        if isinstance(node, nodes.For):
            statements = len(list(node.find_all(nodes.Stmt)))
            node.iter = _through("_rounds", node.iter, nodes.Const(statements))
        is_value = isinstance(node, nodes.Expr) and getattr(node, "ctx", "load") == "load"
        if not is_value:
            return node
        # Reaching into a large value, or counting it, is cheap: only what is taken out is paid for.
        if isinstance(node, nodes.Getattr | nodes.Getitem | nodes.Call) or (
            isinstance(node, nodes.Filter | nodes.Test) and node.name in ("length", "count", "defined")
        ):
            node.node = _unpaid(node.node)
        return node if isinstance(node, nodes.Slice | nodes.NSRef) else _through("_admit", node)


def _through(name: str, node: nodes.Node, *arguments: nodes.Expr) -> nodes.Filter:
    return nodes.Filter(node, name, list(arguments), [], None, None, lineno=node.lineno)


def _unpaid(admitted: Any) -> Any:
    """Takes a plain look-up out of its `_admit` again. A slice is a copy, so it stays in."""
    inner = admitted.node
    is_lookup = isinstance(inner, nodes.Name | nodes.Getattr | nodes.Getitem)
    return inner if is_lookup and not isinstance(getattr(inner, "arg", None), nodes.Slice) else admitted


@dataclass(frozen=True)
class Compiled:
    template: Template
    names: frozenset[str]

    def render(self, values: Json) -> str:
        _budget.set(Budget())
        text = self.template.render(values)
        if len(text) > MAX_REPLY_BYTES:
            raise OverflowError(f"its text is over the limit of {MAX_REPLY_BYTES >> 20} MB")
        return text


_environment = _Environment()


@lru_cache(maxsize=256)
def compile_template(source: str) -> Compiled:
    tokens = list(islice(_environment.lex(source), _MOST_TOKENS + 1))
    if len(tokens) > _MOST_TOKENS:
        raise OverflowError(f"its tags hold over the limit of {_MOST_TOKENS:,} words and signs")
    tree = _environment.parse(source)
    _Metering().visit(tree)
    tree.set_environment(_environment)
    return Compiled(_environment.from_string(tree), frozenset(meta.find_undeclared_variables(tree)))
