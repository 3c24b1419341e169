"""`@metric`: the short way to a metric of one's own."""

import inspect
from collections.abc import Awaitable, Callable
from functools import update_wrapper
from typing import Any, overload

from evalrun.base.errors import UsageError
from evalrun.contracts.oracle import Judgement, Oracle
from evalrun.records.metrics import MetricSpec, Range, Unit
from evalrun.records.suite import Case
from evalrun.records.trial import Output

Function = Callable[[Case, Output], Any]


class MetricFunction:
    """A plugin that can still be called as the function that it wraps."""

    def __init__(self, function: Function, spec: MetricSpec) -> None:
        update_wrapper(self, function)
        self._function = function

        class FunctionOracle(Oracle):
            name = spec.name
            category = ""  # It gives no verdict, so its errors leave the pass rates whole.
            metrics = (spec,)

            def check(self, case: Case, output: Output) -> Awaitable[Judgement] | Judgement:
                value = function(case, output)
                return self._awaited(value) if inspect.isawaitable(value) else {spec.name: value}

            async def _awaited(self, value: Awaitable[Any]) -> Judgement:
                return {spec.name: await value}

        FunctionOracle.__doc__ = function.__doc__ or "A metric function."
        self.plugin = FunctionOracle

    def __call__(self, case: Case, output: Output) -> Any:
        return self._function(case, output)


@overload
def metric(function: Function, /) -> MetricFunction: ...


@overload
def metric(
    *,
    name: str | None = None,
    label: str = "",
    unit: Unit | None = None,
    range: Range | None = None,
    higher_is_better: bool = True,
    conditional: bool = False,
) -> Callable[[Function], MetricFunction]: ...


def metric(
    function: Function | None = None,
    /,
    *,
    name: str | None = None,
    label: str = "",
    unit: Unit | None = None,
    range: Range | None = None,
    higher_is_better: bool = True,
    conditional: bool = False,
) -> Any:
    """Makes a metric of a function that takes a case and an output, and returns a number, a bool or None.

    A function annotated `-> bool` is a rate. With no `range`, a number may be any finite one.
    A `conditional` metric may give None for most cases, and still be gated.
    """

    if range is not None and not (isinstance(range, tuple | list) and len(range) == 2):
        raise UsageError(f"@metric: range is (lowest, highest), not {range!r}. Either may be None.")

    def declare(function: Function) -> MetricFunction:
        if not callable(function):
            raise UsageError(f"@metric: {function!r} is no function. To name a metric, write @metric(name=...).")
        returns_bool = inspect.signature(function).return_annotation in (bool, "bool", bool | None, "bool | None")
        chosen_unit = unit or ("rate" if returns_bool else "number")
        spec = MetricSpec(
            name=name or getattr(function, "__name__", type(function).__name__),
            label=label,
            unit=chosen_unit,
            range=range and (range[0], range[1]),
            unbounded=chosen_unit == "number",
            higher_is_better=higher_is_better,
            conditional=conditional,
        )
        return MetricFunction(function, spec)

    return declare if function is None else declare(function)
