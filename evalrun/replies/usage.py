"""Tokens and cost as vendors and frameworks report them."""

from collections.abc import Sequence

from evalrun.base.jsonio import Json
from evalrun.records.cost import Usage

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
_TOOL_INPUT_APART = ("toolUsePromptTokenCount", "tool_use_prompt_token_count")
# Anthropic and Bedrock count cached tokens apart from the input tokens. The others count them within.
_CACHE_READ_APART = ("cache_read_input_tokens", "cacheReadInputTokens")
_CACHE_WRITE_APART = ("cache_creation_input_tokens", "cacheWriteInputTokens", "cacheCreationInputTokens")
_INPUT_DETAILS = ("prompt_tokens_details", "input_tokens_details", "input_token_details", "inputTokenDetails")
_CACHE_READ_WITHIN = (
    *("cached_tokens", "cache_read", "cacheReadTokens", "cache_read_tokens", "cachedInputTokens"),
    *("prompt_cache_hit_tokens", "cachedContentTokenCount", "cached_content_token_count"),
)
_CACHE_WRITE_WITHIN = ("cache_write_tokens", "cache_creation", "cacheWriteTokens")
_HOUR_CACHE_WRITE = ("ephemeral_1h_input_tokens", "cache_write_1h_tokens", "hourCacheWriteTokens")
_SEARCHES = ("web_search_requests", "webSearches")
_COST = ("costUsd", "cost_usd", "total_cost", "cost")


def read_usage(reported: object) -> Usage | None:
    """Usage under any of its common names. All zeros is how servers say that they do not count."""
    if not isinstance(reported, dict):
        return None
    read, written = _first_count(reported, _INPUT), _first_count(reported, _OUTPUT)
    if read is None or written is None:
        return None
    read += _first_count(reported, _TOOL_INPUT_APART) or 0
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

    within = _details(reported, *_INPUT_DETAILS)
    hour_write = _first_count(_details(reported, "cache_creation", *_INPUT_DETAILS), _HOUR_CACHE_WRITE) or 0
    return Usage(
        input_tokens=read,
        output_tokens=written,
        cache_read_tokens=cache_read or _first_count(within, _CACHE_READ_WITHIN) or 0,
        cache_write_tokens=max(cache_write or _first_count(within, _CACHE_WRITE_WITHIN) or 0, hour_write),
        hour_cache_write_tokens=hour_write,
        web_searches=_first_count(_details(reported, "server_tool_use"), _SEARCHES) or 0,
        cost_usd=_reported_cost(reported),
    )


def token_count(value: object) -> int | None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return int(value) if 0 <= value < 2**63 else None


def updated(usage: Json | None, newer: Json) -> Json:
    """One call's usage, with a later report of it. Anthropic counts the prompt first, and the answer last."""
    return (usage or {}) | {key: count for key, count in newer.items() if count or key not in (usage or {})}


def add_report(calls: list[Json], report: Json) -> None:
    """Adds a usage from a stream that does not say where one model call ends and the next begins."""
    before, now = read_usage(calls[-1]) if calls else None, read_usage(report)
    if not calls:
        calls.append(report)
    elif before is None or now is None or _is_running_count(before, now):
        calls[-1] = updated(calls[-1], report)
    elif len(calls) > 1 and is_same_total([now], list(map(read_usage, calls))):
        calls[:] = [report]
    else:
        calls.append(report)


def is_same_total(some: Sequence[Usage | None], others: Sequence[Usage | None]) -> bool:
    return all(some) and all(others) and _tokens(some) == _tokens(others)


def _is_running_count(before: Usage, now: Usage) -> bool:
    return now.input_tokens in (0, before.input_tokens) and now.output_tokens > before.output_tokens


def _tokens(usages: Sequence[Usage | None]) -> tuple[int, int]:
    known = [usage for usage in usages if usage]
    return sum(usage.input_tokens for usage in known), sum(usage.output_tokens for usage in known)


def _reported_cost(reported: Json) -> float | None:
    cost = _first_amount(_details(reported, "cost"), _COST)
    if cost is not None and reported.get("is_byok"):
        # With the user's own key, OpenRouter's cost is its fee alone.
        upstream = _first_amount(_details(reported, "cost_details"), ("upstream_inference_cost",))
        return None if upstream is None else cost + upstream
    return cost


def _details(reported: Json, *names: str) -> Json:
    """The first of these objects, or else the usage itself."""
    return next((reported[name] for name in names if isinstance(reported.get(name), dict)), reported)


def _first_count(reported: Json, names: tuple[str, ...]) -> int | None:
    for name in names:
        if reported.get(name) is not None:
            return token_count(reported[name])
    return None


def _first_amount(reported: Json, names: tuple[str, ...]) -> float | None:
    for name in names:
        amount = reported.get(name)
        if isinstance(amount, int | float) and token_count(amount) is not None:
            return float(amount)
    return None
