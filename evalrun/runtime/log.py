"""What a target is handed with each request: the trial's clock, its meter, and a trace to add to."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from time import perf_counter
from typing import Any, Protocol

from evalrun.base.jsonio import Json
from evalrun.records.cell_config import CellConfig
from evalrun.records.cost import Usage


class TrialClock:
    def __init__(self, timer: asyncio.Timeout | None) -> None:
        self.timer = timer
        self.call_limit_s: float | None = None
        """Bounds each request of a suite's set-up, which has no timer since it may need many."""
        self.cached = False
        self.timed = True
        """False when the time that passes here says nothing about the system under test."""
        self.reported_ms: float | None = None
        self.first_token_ms: float | None = None
        self._offset_s = 0.0
        self._started = perf_counter()

    def seconds_left(self) -> float:
        deadline = self.timer.when() if self.timer else None
        if deadline is None:
            return self.call_limit_s or math.inf
        return deadline - asyncio.get_running_loop().time()

    async def wait(self, seconds: float, *, queueing: bool = False) -> None:
        """Sleeps without adding to latency. Queueing does not use up the time limit either."""
        if queueing and self.timer and (deadline := self.timer.when()) is not None:
            self.timer.reschedule(deadline + seconds)
        with self.paused():
            await asyncio.sleep(seconds)

    def set_time_left(self, seconds: float) -> None:
        """Moves the time limit. Infinity suspends it, for a call that has to wait for its turn."""
        if self.timer and not self.timer.expired():
            deadline = asyncio.get_running_loop().time() + seconds
            self.timer.reschedule(deadline if math.isfinite(deadline) else None)

    def set_busy_seconds(self, seconds: float) -> None:
        """For a call that was timed where it ran."""
        self._offset_s = seconds - (perf_counter() - self._started)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stops the latency clock, for work that is the runner's and not the target's."""
        before = self.busy_seconds()
        try:
            yield
        finally:
            self._offset_s -= self.busy_seconds() - before

    def replay(self, original_seconds: float) -> None:
        """A cached call counts as the time that it first took."""
        self.cached = True
        self._offset_s += original_seconds

    def note_first_token(self) -> None:
        if self.first_token_ms is None:
            self.first_token_ms = round(self.busy_seconds() * 1000, 3)

    def busy_seconds(self) -> float:
        return max(0.0, perf_counter() - self._started + self._offset_s)

    def latency_ms(self) -> float | None:
        return round(self.busy_seconds() * 1000, 3) if self.timed else self.reported_ms


class CostMeter:
    def __init__(self) -> None:
        self.model_calls: int | None = None
        """None when the target does not say; 0 is known to be free."""
        self.effort: int | None = None
        """The summed weight of the plugins tried, which ranks routes that cost no money."""
        self.known_cost_usd = 0.0
        self._usages: list[Usage | None] = []
        self._cost_unknown = False

    def add_call(self, usage: Usage | None, cost_usd: float | None) -> None:
        self.model_calls = (self.model_calls or 0) + 1
        self.add_spending(usage, cost_usd)

    def add_spending(self, usage: Usage | None, cost_usd: float | None) -> None:
        self._usages.append(usage)
        self._cost_unknown |= cost_usd is None
        self.known_cost_usd += cost_usd or 0.0

    def forget_spending(self) -> None:
        self.known_cost_usd, self._usages, self._cost_unknown = 0.0, [], False

    @property
    def usage(self) -> Usage | None:
        """The total, which is unknown as soon as one part is."""
        total = None
        for usage in self._usages:
            if usage is None:
                return None
            total = usage if total is None else total + usage
        return total

    @property
    def cost_usd(self) -> float | None:
        return self.known_cost_usd if self._usages and not self._cost_unknown else None


@dataclass
class Session:
    """A trial of several turns."""

    id: Any
    """None until the server has given one out, where it does so."""
    inputs: list[str]
    turn: int = 1
    state: Any = None
    """Whatever the target needs to keep from one turn to the next."""

    @property
    def length(self) -> int:
        return len(self.inputs)


class LateReport(Protocol):
    """What a system tells of a trial after its replies, such as spans."""

    async def add_to(self, outputs: list[Json], *, has_failed: bool) -> None:
        """One output for each request. Raises TrialError, unless the trial `has_failed` already."""


class TrialLog(TrialClock, CostMeter):
    def __init__(self, cell: CellConfig, repeat: int = 0, timer: asyncio.Timeout | None = None) -> None:
        TrialClock.__init__(self, timer)
        CostMeter.__init__(self)
        self.cell = cell
        self.repeat = repeat
        self.session: Session | None = None
        self.question: str | None = None
        """What is being asked, by which this turn is found among the messages that an agent returns."""
        self.may_repeat = True
        """False when a request that is sent twice may do something twice, such as a refund."""
        self.partial_output: Json | None = None
        """What to keep if the trial ends before its output is whole."""
        self.late_report: LateReport | None = None
        """Awaited after the call, outside its latency, its time limit and its share of the concurrency."""
        self.trace: list[Json] = []
        self.ran: Json = {"model": None, "vendor": None, "failedOver": False}
        self.uncached: list[Callable[[], Awaitable[None]]] = []
        """Each puts a reply in the cache. It waits here until the reply is known not to end in an error."""

    async def cache_replies(self) -> None:
        while self.uncached:
            with self.paused():
                await self.uncached.pop()()
