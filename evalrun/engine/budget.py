"""--max-cost: trials start only while the money is likely to last."""

import asyncio
from collections.abc import Callable

from evalrun.core.scorecard import show_value
from evalrun.core.trial import Trial


class Budget:
    """Until a cell's price is seen it runs one trial at a time, so the limit is passed by about one trial at most."""

    def __init__(self, limit_usd: float, warn: Callable[[str], None]) -> None:
        self.exhausted: str | None = None
        self._limit = limit_usd
        self._warn = warn
        self._silent_cells: set[tuple[str, str]] = set()
        self._spent = 0.0
        self._in_flight = 0
        self._dearest: dict[tuple[str, str], float] = {}
        self._unpriced: str | None = None
        self._settled = asyncio.Condition()

    def spend(self, cost_usd: float) -> None:
        self._spent += cost_usd

    async def admit(self, suite: str, cell: str) -> bool:
        """Waits for room. False when there will be none."""
        async with self._settled:
            await self._settled.wait_for(lambda: not self._in_flight or self._has_room(suite, cell))
            if self._unpriced:
                self.exhausted = f"stopped, since the cost of {self._unpriced} is unknown and --max-cost could not hold"
            elif self._spent and self._spent >= self._limit - 1e-12:
                self.exhausted = f"stopped at --max-cost {self._limit:g}, having spent {show_value(self._spent, 'usd')}"
            self._in_flight += not self.exhausted
            return not self.exhausted

    def _has_room(self, suite: str, cell: str) -> bool:
        dearest = self._dearest.get((suite, cell))
        return dearest is not None and (not dearest or self._spent + self._in_flight * dearest < self._limit - 1e-12)

    async def settle(self, trial: Trial, *, paid_before: Trial | None = None) -> None:
        """`paid_before` is the stored trial that this one reuses."""
        judge = trial.judge if not paid_before or trial.judge is not paid_before.judge else None
        own = trial if not paid_before and (trial.model_calls or trial.usage) else None
        costs = [part.cost_usd for part in (own, judge) if part]
        if None in costs and trial.scored:
            self._unpriced = f"{trial.suite} / {trial.cell}"
        key = (trial.suite, trial.cell)
        if trial.scored and trial.model_calls is None and not trial.usage and key not in self._silent_cells:
            self._silent_cells.add(key)
            self._warn(f"{' / '.join(key)}: its target reports no usage, so --max-cost does not count what it spends.")
        cost = sum(cost or 0.0 for cost in costs)
        async with self._settled:
            self._in_flight -= 1
            self._spent += cost
            # A replayed or skipped trial says nothing about the next one's price.
            if cost or not (paid_before or trial.cached or trial.status == "skipped"):
                self._dearest[key] = max(self._dearest.get(key, 0.0), cost)
            self._settled.notify_all()
