"""Reads the values of flags that are more than a word or a number."""

import math
import re
from collections.abc import Sequence

from evalrun.base.errors import UsageError
from evalrun.base.schema import parse_duration
from evalrun.records.suite import Gate, Limit

_SHORTEST_BARE_TIMEOUT_MS = 1000


def duration_ms(written: str, flag: str) -> float:
    try:
        return parse_duration(written)
    except ValueError as error:
        raise UsageError(f"{flag}: {error}") from None


def timeout_ms(written: str) -> float:
    milliseconds = duration_ms(written, "--timeout")
    if not milliseconds:
        raise UsageError("--timeout: must be above 0. Write it like 45s.")
    if written.strip()[-1].isdigit() and milliseconds < _SHORTEST_BARE_TIMEOUT_MS:
        raise UsageError(f"--timeout {written} is ambiguous. Write {written}s or {written}ms.")
    return milliseconds


def dollars(amount: float) -> float:
    if not (math.isfinite(amount) and amount > 0):
        raise UsageError("--max-cost: must be a number of US dollars above 0. To make no call, use --cache-only.")
    return amount


def shard(written: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,7})/(\d{1,7})", written.strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(f'--shard: "{written}" is no shard. Write I/N with I from 1 to N, like 2/4.')
    return int(match[1]), int(match[2])


def limits(minimums: Sequence[str] | None, maximums: Sequence[str] | None) -> Gate:
    gate: Gate = {}
    for bound, values in (("min", minimums), ("max", maximums)):
        for written in values or ():
            name, _, number = written.partition("=")
            try:
                value = float(number)
            except ValueError:
                value = math.nan
            if not math.isfinite(value):
                raise UsageError(f'--{bound}: "{written}" is no limit. Write METRIC=NUMBER, like passRate=0.9.')
            setattr(gate.setdefault(name.strip(), Limit()), bound, value)
    return gate
