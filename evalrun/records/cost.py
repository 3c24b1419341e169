"""Tokens and what they cost, for suites and benchmarks alike."""

import math
from dataclasses import dataclass
from numbers import Real

from evalrun.base.jsonio import Record

_INPUT = (
    *("prompt_tokens", "input_tokens", "inputTokens", "promptTokens"),
    *("promptTokenCount", "prompt_token_count", "prompt_eval_count"),
)
_OUTPUT = (
    *("completion_tokens", "output_tokens", "outputTokens", "completionTokens"),
    *("candidatesTokenCount", "candidates_token_count", "eval_count"),
)
_TOTAL = ("total_tokens", "totalTokens", "totalTokenCount", "total_token_count")
_REASONING_APART = ("thoughtsTokenCount", "thoughts_token_count")
# Anthropic and Bedrock count cached tokens apart from the input tokens. The others count them within.
_CACHE_READ_APART = ("cache_read_input_tokens", "cacheReadInputTokens")
_CACHE_WRITE_APART = ("cache_creation_input_tokens", "cacheWriteInputTokens", "cacheCreationInputTokens")
_INPUT_DETAILS = ("prompt_tokens_details", "input_tokens_details", "input_token_details", "inputTokenDetails")
_CACHE_READ_WITHIN = (
    *("cached_tokens", "cache_read", "cacheReadTokens", "cache_read_tokens", "cachedInputTokens"),
    *("prompt_cache_hit_tokens", "cachedContentTokenCount", "cached_content_token_count"),
)
_CACHE_WRITE_WITHIN = ("cache_write_tokens", "cache_creation", "cacheWriteTokens")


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
            if not (isinstance(price, Real) and math.isfinite(price) and price >= 0):
                raise ValueError(f"a price is a number of 0 or more, not {price!r}")

    def cost(self, input_tokens: float, output_tokens: float) -> float:
        return (input_tokens * self.input_price_per_million + output_tokens * self.output_price_per_million) / 1e6


def token_count(value: object) -> int | None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return int(value) if 0 <= value < 2**63 else None


def read_usage(reported: object) -> Usage | None:
    """Usage under any of its common names. All zeros is how servers say that they do not count."""
    if not isinstance(reported, dict):
        return None
    read, written = _first_count(reported, _INPUT), _first_count(reported, _OUTPUT)
    if read is None or written is None:
        return None
    total = _first_count(reported, _TOTAL) or 0
    cache_read = _first_count(reported, _CACHE_READ_APART) or 0
    cache_write = _first_count(reported, _CACHE_WRITE_APART) or 0
    # Gateways relay Anthropic's names beside OpenAI's `prompt_tokens`, or beside a total that shows them counted.
    is_counted = "prompt_tokens" in reported or total == read + written
    if not is_counted or cache_read + cache_write > read:
        read += cache_read + cache_write
    # Gemini and xAI leave reasoning out of the output tokens. It is billed as output, and shows in the total.
    written = max(written + (_first_count(reported, _REASONING_APART) or 0), total - read)
    if not (read or written):
        return None

    within = next((reported[name] for name in _INPUT_DETAILS if isinstance(reported.get(name), dict)), reported)
    return Usage(
        input_tokens=read,
        output_tokens=written,
        cache_read_tokens=cache_read or _first_count(within, _CACHE_READ_WITHIN) or 0,
        cache_write_tokens=cache_write or _first_count(within, _CACHE_WRITE_WITHIN) or 0,
    )


def _first_count(reported: dict[str, object], names: tuple[str, ...]) -> int | None:
    for name in names:
        if reported.get(name) is not None:
            return token_count(reported[name])
    return None
