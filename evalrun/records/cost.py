"""Tokens and what they cost, for suites and benchmarks alike."""

import math
from dataclasses import dataclass

from evalrun.base.jsonio import Record


class Usage(Record, omit_defaults=True):
    """`input_tokens` counts every prompt token, those read from or written to a vendor's cache too."""

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cache_read_tokens=self.cache_read_tokens + other.cache_read_tokens,
            cache_write_tokens=self.cache_write_tokens + other.cache_write_tokens,
        )


@dataclass(frozen=True)
class Pricing:
    """US dollars for a million tokens."""

    input_price_per_million: float
    output_price_per_million: float

    def __post_init__(self) -> None:
        for price in (self.input_price_per_million, self.output_price_per_million):
            if not (math.isfinite(price) and price >= 0):
                raise ValueError(f"a price is a number of 0 or more, not {price!r}")

    def cost(self, input_tokens: float, output_tokens: float) -> float:
        return (input_tokens * self.input_price_per_million + output_tokens * self.output_price_per_million) / 1e6


def token_count(value: object) -> int | None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return int(value) if math.isfinite(value) and value >= 0 else None


def read_usage(reported: object) -> Usage | None:
    """Usage under any of its common names. All zeros is how servers say that they do not count."""
    if not isinstance(reported, dict):
        return None
    read = _first_count(reported, ("prompt_tokens", "input_tokens", "inputTokens", "promptTokens"))
    written = _first_count(reported, ("completion_tokens", "output_tokens", "outputTokens", "completionTokens"))
    if read is None or written is None or not (read or written):
        return None
    return Usage(input_tokens=read, output_tokens=written)


def _first_count(reported: dict[str, object], names: tuple[str, ...]) -> int | None:
    for name in names:
        if name in reported:
            return token_count(reported[name])
    return None
