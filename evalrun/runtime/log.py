"""What a target is handed with each request: the trial's clock, its meter, and a trace to add to."""

import asyncio
from collections.abc import Awaitable, Callable

from evalrun.base.jsonio import Json
from evalrun.records.cell_config import CellConfig
from evalrun.runtime.clock import TrialClock
from evalrun.runtime.meter import CostMeter


class TrialLog(TrialClock, CostMeter):
    def __init__(self, cell: CellConfig, repeat: int = 0, timer: asyncio.Timeout | None = None) -> None:
        TrialClock.__init__(self, timer)
        CostMeter.__init__(self)
        self.cell = cell
        self.repeat = repeat
        self.trace: list[Json] = []
        self.ran: Json = {"model": None, "vendor": None, "failedOver": False}
        self.uncached: list[Callable[[], Awaitable[None]]] = []
        """Each puts a reply in the cache. It waits here until the reply is known not to end in an error."""

    async def cache_replies(self) -> None:
        while self.uncached:
            with self.paused():
                await self.uncached.pop()()
