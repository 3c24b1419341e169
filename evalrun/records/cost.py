"""Tokens and what they cost, for suites and benchmarks alike."""

import math
from dataclasses import dataclass
from numbers import Real

from evalrun.base.jsonio import Record


class Usage(Record, omit_defaults=True):
    """`input_tokens` counts every prompt token, those read from or written to a vendor's cache too."""

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    hour_cache_write_tokens: int = 0
    """Those of `cache_write_tokens` that are kept for an hour, at a higher price."""
    web_searches: int = 0
    cost_usd: float | None = None
    """What the vendor says that it charged."""

    def __add__(self, other: "Usage") -> "Usage":
        cost_usd = None
        if self.cost_usd is not None and other.cost_usd is not None:
            cost_usd = self.cost_usd + other.cost_usd
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cache_read_tokens=self.cache_read_tokens + other.cache_read_tokens,
            cache_write_tokens=self.cache_write_tokens + other.cache_write_tokens,
            hour_cache_write_tokens=self.hour_cache_write_tokens + other.hour_cache_write_tokens,
            web_searches=self.web_searches + other.web_searches,
            cost_usd=cost_usd,
        )


@dataclass(frozen=True)
class Pricing:
    """US dollars for a million tokens."""

    input_price_per_million: float
    output_price_per_million: float

    def __post_init__(self) -> None:
        for price in (self.input_price_per_million, self.output_price_per_million):
            if not (isinstance(price, Real) and math.isfinite(price) and price >= 0):
                raise ValueError(f"a price is a number of 0 or more, not {price!r}")

    def cost(self, input_tokens: float, output_tokens: float) -> float:
        return (input_tokens * self.input_price_per_million + output_tokens * self.output_price_per_million) / 1e6
