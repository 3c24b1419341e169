"""Runs cases one after another, timing `execute` alone."""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any

from evalrun.base.errors import describe
from evalrun.benchmark.results import BenchmarkRun, BenchmarkSummary
from evalrun.benchmark.returns import is_stream, read_score, read_to_the_end, read_tokens
from evalrun.records.cost import Pricing

Clock = Callable[[], float]
_Resolve = Callable[[Awaitable[Any]], Awaitable[Any]]


@dataclass(frozen=True)
class BenchmarkCase:
    """`execute` takes nothing. The other two take its result, and give a score and (input, output) tokens.

    Each may be plain or async. A stream from `execute` is read to its end, and its result is the list of pieces.
    """

    name: str
    execute: Callable[[], Any]
    score_output: Callable[[Any], Any] | None = None
    estimate_tokens: Callable[[Any], Any] | None = None
    pricing: Pricing | None = None
    """Replaces the benchmark's."""

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise TypeError(f"a case's name is text, not {_kind(self.name)}: write BenchmarkCase(name, execute)")
        for field in ("execute", "score_output", "estimate_tokens"):
            function = getattr(self, field)
            if not callable(function) and (function is not None or field == "execute"):
                raise TypeError(
                    f'{field} of "{self.name}" is {_kind(function)}, not a function: pass it without calling it'
                )
        _require_pricing(self.pricing)


def _kind(value: object) -> str:
    return "None" if value is None else f"of type {type(value).__name__}"


def _require_pricing(pricing: object) -> None:
    if not isinstance(pricing, Pricing | None):
        raise TypeError(f"pricing is {_kind(pricing)}: write Pricing(0.15, 0.60), in US dollars a million tokens")


class Evaluator:
    """`now` is a clock in milliseconds. An exception in a case fails that run, and never escapes."""

    def run(
        self, case: BenchmarkCase, runs: int = 1, pricing: Pricing | None = None, now: Clock | None = None
    ) -> BenchmarkSummary:
        return self.compare([case], runs, pricing, now)[0]

    def compare(
        self, cases: Iterable[BenchmarkCase], runs: int = 1, pricing: Pricing | None = None, now: Clock | None = None
    ) -> list[BenchmarkSummary]:
        """One summary a case, in order."""
        # A loop runs only while an async callable does, so a plain one is free to start its own.
        runner = asyncio.Runner()

        async def resolve(awaitable: Awaitable[Any]) -> Any:
            if _inside_a_loop():
                getattr(awaitable, "close", lambda: None)()
                raise _NeedsArun("an async case inside a running loop needs arun or acompare")
            return runner.run(_awaited(awaitable))

        if not _inside_a_loop():
            runner.get_loop()
        try:
            # `resolve` never suspends, so one step takes the coroutine that `acompare` shares to its end.
            _compare(cases, runs, pricing, now, resolve).send(None)
        except StopIteration as finished:
            return list(finished.value)
        finally:
            runner.close()
        raise RuntimeError("the benchmark was suspended outside a loop")

    async def arun(
        self, case: BenchmarkCase, runs: int = 1, pricing: Pricing | None = None, now: Clock | None = None
    ) -> BenchmarkSummary:
        return (await self.acompare([case], runs, pricing, now))[0]

    async def acompare(
        self, cases: Iterable[BenchmarkCase], runs: int = 1, pricing: Pricing | None = None, now: Clock | None = None
    ) -> list[BenchmarkSummary]:
        return await _compare(cases, runs, pricing, now, _awaited)


class _NeedsArun(RuntimeError):
    """The caller's mistake, and so no failure of the case."""


def _inside_a_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


async def _awaited(awaitable: Awaitable[Any]) -> Any:
    return await awaitable


async def _compare(
    cases: Iterable[BenchmarkCase], runs: int, pricing: Pricing | None, now: Clock | None, resolve: _Resolve
) -> list[BenchmarkSummary]:
    if isinstance(runs, bool) or not isinstance(runs, int) or runs < 1:
        raise ValueError(f"runs must be a whole number of 1 or more, not {runs!r}")
    _require_pricing(pricing)
    if not (now is None or callable(now)):
        raise TypeError(f"now is {_kind(now)}: pass a function that gives the time in milliseconds")
    if not isinstance(cases, Iterable):
        raise TypeError(f"cases is {_kind(cases)}: pass a list of BenchmarkCase")
    clock = now or (lambda: time.perf_counter() * 1000)
    summaries = []
    for case in cases:
        if not hasattr(case, "execute"):
            raise TypeError(f"a case is {_kind(case)}: write BenchmarkCase(name, execute)")
        measured = [await _run_once(case, pricing, clock, resolve) for _ in range(runs)]
        summaries.append(BenchmarkSummary.of(case.name, measured))
    return summaries


async def _run_once(case: BenchmarkCase, pricing: Pricing | None, now: Clock, resolve: _Resolve) -> BenchmarkRun:
    async def call(function: Callable[..., Any], *arguments: object) -> Any:
        value = function(*arguments)
        return await resolve(value) if inspect.isawaitable(value) else value

    started = now()
    try:
        try:
            result = await call(case.execute)
            if is_stream(result):
                result = await call(read_to_the_end, result)
        finally:
            duration_ms = now() - started
        score = await call(case.score_output, result) if case.score_output else None
        tokens = await call(case.estimate_tokens, result) if case.estimate_tokens else None
        quality = None if score is None else read_score(score)
        input_tokens, output_tokens = (None, None) if tokens is None else read_tokens(tokens)
    except _NeedsArun:
        raise
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if _inside_a_loop() and (task := asyncio.current_task()) and task.cancelling():
            raise
        return BenchmarkRun(duration_ms=duration_ms, success=False, error=describe(error))
    pricing = getattr(case, "pricing", None) or pricing
    cost = None
    if pricing and input_tokens is not None and output_tokens is not None:
        cost = pricing.cost(input_tokens, output_tokens)
    return BenchmarkRun(duration_ms, True, quality, input_tokens, output_tokens, cost)
