"""What happens during one trial: its steps, its waits and what it spends."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from time import perf_counter

from evalrun.base.jsonio import Json
from evalrun.records.cell_config import CellConfig
from evalrun.records.cost import Usage


class TrialLog:
    def __init__(self, cell: CellConfig, repeat: int = 0, timer: asyncio.Timeout | None = None) -> None:
        self.cell = cell
        self.repeat = repeat
        self.timer = timer
        self.call_limit_s: float | None = None
        """Bounds each request of a suite's set-up, which has no timer since it may need many."""
        self.uncached: list[Callable[[], Awaitable[None]]] = []
        """Each puts a reply in the cache. It waits here until the reply is known not to end in an error."""
        self.trace: list[Json] = []
        self.ran: Json = {"model": None, "vendor": None, "failedOver": False}
        self.model_calls: int | None = None
        """None when the target does not say; 0 is known to be free."""
        self.effort: int | None = None
        """The summed weight of the plugins tried, which ranks routes that cost no money."""
        self.cached = False
        self.timed = True
        """False when the time that passes here says nothing about the system under test."""
        self.reported_ms: float | None = None
        self.known_cost_usd = 0.0
        self._usages: list[Usage | None] = []
        self._cost_unknown = False
        self._offset_s = 0.0
        self._started = perf_counter()

    def add_call(self, usage: Usage | None, cost_usd: float | None) -> None:
        self.model_calls = (self.model_calls or 0) + 1
        self.add_spending(usage, cost_usd)

    def add_spending(self, usage: Usage | None, cost_usd: float | None) -> None:
        self._usages.append(usage)
        self._cost_unknown |= cost_usd is None
        self.known_cost_usd += cost_usd or 0.0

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

    def seconds_left(self) -> float:
        deadline = self.timer.when() if self.timer else None
        return (self.call_limit_s or math.inf) if deadline is None else deadline - asyncio.get_running_loop().time()

    async def wait(self, seconds: float, *, queueing: bool = False) -> None:
        """Sleeps without adding to latency. Queueing does not use up the time limit either."""
        if queueing and self.timer and (deadline := self.timer.when()) is not None:
            self.timer.reschedule(deadline + seconds)
        with self.paused():
            await asyncio.sleep(seconds)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stops the latency clock, for work that is the runner's and not the target's."""
        before = self.busy_seconds()
        try:
            yield
        finally:
            self._offset_s -= self.busy_seconds() - before

    async def cache_replies(self) -> None:
        while self.uncached:
            with self.paused():
                await self.uncached.pop()()

    def replay(self, original_seconds: float) -> None:
        """A cached call counts as the time that it first took."""
        self.cached = True
        self._offset_s += original_seconds

    def busy_seconds(self) -> float:
        return max(0.0, perf_counter() - self._started + self._offset_s)

    def latency_ms(self) -> float | None:
        return round(self.busy_seconds() * 1000, 3) if self.timed else self.reported_ms
