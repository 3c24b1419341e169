"""A minimum or a maximum on a figure, and the one check of it for suites, audits and benchmarks."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

from evalrun.base.errors import UsageError, unknown
from evalrun.base.jsonio import Record
from evalrun.records.metrics import MetricSpec, Unit, metric_key, show_value

TOLERANCE = 1e-9
"""Figures this close are equal, since rounding alone could part them."""

GateOutcome = Literal["passed", "failed", "unmeasured"]


class Limit(Record, omit_defaults=True):
    min: float | None = None
    max: float | None = None


Gate = dict[str, Limit]
"""By metric."""


class LimitCheck(NamedTuple):
    outcome: GateOutcome
    message: str


def is_over(value: float, bound: float) -> bool:
    return value > bound and not math.isclose(value, bound, rel_tol=TOLERANCE, abs_tol=TOLERANCE)


def check_limit(value: float | None, limit: Limit, spec: MetricSpec, counted_how: str = "") -> LimitCheck:
    """`counted_how` follows the value in the message."""
    if value is None:
        return LimitCheck("unmeasured", f"{spec.name} is gated, but has no value")
    if limit.min is not None and is_over(limit.min, value):
        bound, relation = limit.min, "under the minimum"
    elif limit.max is not None and is_over(value, limit.max):
        bound, relation = limit.max, "over the maximum"
    else:
        return LimitCheck("passed", f"{spec.name} is {show_value(value, spec.unit)}{counted_how}")
    shown_value, shown_bound = _shown_apart(value, bound, spec.unit)
    return LimitCheck("failed", f"{spec.name} is {shown_value}{counted_how}, {relation} of {shown_bound}")


def _shown_apart(value: float, bound: float, unit: Unit) -> tuple[str, str]:
    """As a table shows them, or with as many more digits as it takes to see on which side the value lies."""
    # A bound may be where the form changes, as from "1000ms" to "1.0s".
    at_the_bound = (show_value(bound, unit), show_value(math.nextafter(bound, value), unit))
    if show_value(value, unit) not in at_the_bound:
        return show_value(value, unit), show_value(bound, unit)
    roundings = (float(f"{value:.{digits}g}") for digits in range(4, 18))
    rounded = next(rounded for rounded in roundings if (rounded - bound) * (value - bound) > 0)
    return _show_in_full(rounded, unit), _show_in_full(bound, unit)


def _show_in_full(value: float, unit: Unit) -> str:
    if unit == "rate":
        return f"{value * 100:.12g}%"
    return {"ms": "{}ms", "usd": "${}"}.get(unit, "{}").format(f"{value:,.12g}")


def out_of_range(limit: Limit, metric: MetricSpec) -> str | None:
    """A rate limited to 5 would pass or fail whatever happened."""
    lowest, highest = metric.bounds
    for bound in (limit.min, limit.max):
        if bound is not None and not lowest <= bound <= highest:
            remedy = "Write 80% as 0.8." if highest == 1 else "Choose one in that range."
            return f"{metric.name} runs from {lowest:g} to {highest:g}, so {bound:g} is no limit. {remedy}"
    return None


def merge_spellings(limits: Gate, key: Callable[[str], str] = metric_key) -> Gate:
    """One limit for the names that share a `key`, under the first of them. Raises UsageError."""
    spellings: dict[str, str] = {}
    merged: Gate = {}
    for name, limit in limits.items():
        held = merged.setdefault(spellings.setdefault(key(name), name), Limit())
        if limit.min is not None:
            held.min = limit.min
        if limit.max is not None:
            held.max = limit.max
        if held.min is not None and held.max is not None and held.min > held.max:
            raise UsageError(f"--min is above --max for {name}, so nothing could pass. Swap them.")
    return merged


def limits_on(known: dict[str, MetricSpec], flags: Gate, what: str) -> list[tuple[MetricSpec, Limit]]:
    """What --min and --max ask of a fixed set of figures, each `known` by one or more names. Raises UsageError."""
    specs = {metric_key(name): spec for name, spec in known.items()}
    for name, limit in flags.items():
        flag = "--max" if limit.min is None else "--min"
        if metric_key(name) not in specs:
            raise UsageError(f"{flag}: {unknown(what, name, (spec.name for spec in known.values()))}")
        if problem := out_of_range(limit, specs[metric_key(name)]):
            raise UsageError(f"{flag}: {problem}")
    merged = merge_spellings(flags, key=lambda name: specs[metric_key(name)].name)
    return [(specs[metric_key(name)], limit) for name, limit in merged.items()]
