"""Reads what a case's callables return: a stream, a score, and token counts."""

import io
import math
from collections.abc import AsyncIterator, Awaitable, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from evalrun.base.text import excerpt
from evalrun.replies.usage import read_usage

_MOST_PIECES = 1_000_000
_TOKEN_NAMES = (
    ("input_tokens", "output_tokens"),
    ("inputTokens", "outputTokens"),
    ("prompt_tokens", "completion_tokens"),
    ("input", "output"),
)


def is_stream(result: object) -> bool:
    return isinstance(result, Iterator | AsyncIterator) and not isinstance(result, io.IOBase)


class _Pieces(list[Any]):
    """Code that was written for the stream itself can still loop over it with `async for`."""

    async def __aiter__(self) -> AsyncIterator[Any]:
        for piece in self:
            yield piece


def read_to_the_end(stream: Iterator[Any] | AsyncIterator[Any]) -> _Pieces | Awaitable[_Pieces]:
    if isinstance(stream, AsyncIterator):
        return _read_async(stream)
    return _bounded(_Pieces(islice(stream, _MOST_PIECES + 1)))


async def _read_async(stream: AsyncIterator[Any]) -> _Pieces:
    pieces = _Pieces()
    async for piece in stream:
        pieces.append(piece)
        _bounded(pieces)
    return pieces


def _bounded(pieces: _Pieces) -> _Pieces:
    if len(pieces) > _MOST_PIECES:
        raise ValueError(f"execute gave a stream of over {_MOST_PIECES:,} pieces")
    return pieces


def _is_finite(value: Any) -> bool:
    try:
        return math.isfinite(value)
    except (TypeError, OverflowError):
        return False


def read_score(score: Any) -> float:
    if not _is_finite(score):
        raise ValueError(f"score_output gave {excerpt(repr(score), 80)}. It must give a finite number, a bool or None.")
    return float(score)


def read_tokens(tokens: Any) -> tuple[int, int]:
    counts = _counts_in(tokens)
    if len(counts) != 2 or not all(_is_finite(count) and count >= 0 for count in counts):
        raise ValueError(
            f"estimate_tokens gave {excerpt(repr(tokens), 80)}. It must give two counts of 0 or more: "
            "(input, output), or a mapping with input_tokens and output_tokens."
        )
    return counts[0], counts[1]


def _counts_in(tokens: Any) -> list[Any]:
    if hasattr(tokens, "model_dump"):
        tokens = tokens.model_dump()
    if isinstance(tokens, Mapping):
        if usage := read_usage(dict(tokens)):
            return [usage.input_tokens, usage.output_tokens]
        # Here, unlike in a server's report, two zeros are a count.
        for names in _TOKEN_NAMES:
            if all(name in tokens for name in names):
                return [tokens[name] for name in names]
        return []
    return list(islice(tokens, 3)) if isinstance(tokens, Iterable) and not isinstance(tokens, set | bytes) else []
