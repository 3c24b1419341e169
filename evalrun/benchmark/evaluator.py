"""Runs cases one after another, timing `execute` alone."""

import asyncio
import inspect
import math
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any

from evalrun.base.errors import describe
from evalrun.benchmark.results import BenchmarkRun, BenchmarkSummary
from evalrun.records.cost import Pricing

Clock = Callable[[], float]
_Resolve = Callable[[Awaitable[Any]], Awaitable[Any]]


@dataclass(frozen=True)
class BenchmarkCase:
    """`execute` takes nothing. The other two take its result, and give a score and (input, output) tokens.

    Each may be plain or async.
    """

    name: str
    execute: Callable[[], Any]
    score_output: Callable[[Any], Any] | None = None
    estimate_tokens: Callable[[Any], Any] | None = None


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
    clock = now or (lambda: time.perf_counter() * 1000)
    summaries = []
    for case in cases:
        summaries.append(
            BenchmarkSummary.of(case.name, [await _run_once(case, pricing, clock, resolve) for _ in range(runs)])
        )
    return summaries


async def _run_once(case: BenchmarkCase, pricing: Pricing | None, now: Clock, resolve: _Resolve) -> BenchmarkRun:
    async def call(function: Callable[..., Any], *arguments: object) -> Any:
        value = function(*arguments)
        return await resolve(value) if inspect.isawaitable(value) else value

    started = now()
    try:
        try:
            result = await call(case.execute)
        finally:
            duration_ms = now() - started
        score = await call(case.score_output, result) if case.score_output else None
        tokens = await call(case.estimate_tokens, result) if case.estimate_tokens else None
        if score is not None and not math.isfinite(score):
            raise ValueError(f"score_output gave {score!r}, which is not a finite number")
        read, written = (None, None) if tokens is None else _token_pair(tokens)
    except _NeedsArun:
        raise
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if _inside_a_loop() and (task := asyncio.current_task()) and task.cancelling():
            raise
        return BenchmarkRun(duration_ms=duration_ms, success=False, error=describe(error))
    cost = pricing.cost(read, written) if pricing and read is not None and written is not None else None
    return BenchmarkRun(duration_ms, True, None if score is None else float(score), read, written, cost)


def _token_pair(tokens: Any) -> tuple[int, int]:
    read, written = tokens
    if not all(math.isfinite(count) and count >= 0 for count in (read, written)):
        raise ValueError(f"estimate_tokens gave {tokens!r}, not two counts of 0 or more")
    return read, written
