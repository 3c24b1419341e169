"""--max-cost: trials start only while the money is likely to last."""

import asyncio
from collections.abc import Callable

from evalrun.records.metrics import show_value
from evalrun.records.trial import Trial

_ROUNDING = 1e-12


class Budget:
    """Until a cell's price is seen it runs one trial at a time, so the limit is passed by about one trial."""

    def __init__(self, limit_usd: float, warn: Callable[[str], None]) -> None:
        self._limit = limit_usd
        self._warn = warn
        self._spent = 0.0
        self._in_flight = 0
        self._dearest: dict[tuple[str, str], float] = {}
        self._unpriced: str | None = None
        self._settled = asyncio.Condition()

    def spend(self, cost_usd: float) -> None:
        self._spent += cost_usd

    def overspent(self) -> str | None:
        """Why the limit did not hold, or may not have."""
        if self._unpriced:
            return f"the cost of {self._unpriced} is unknown, so --max-cost could not hold"
        return self._stopped() if self._spent > self._limit + _ROUNDING else None

    def _stopped(self) -> str:
        return f"stopped at --max-cost {self._limit:g}, having spent {show_value(self._spent, 'usd')}"

    async def admit(self, suite: str, cell: str) -> str | None:
        """Waits for room for one trial. Returns the reason when there will be none."""
        async with self._settled:
            await self._settled.wait_for(lambda: not self._in_flight or self._has_room(suite, cell))
            if self._unpriced or self._spent >= self._limit - _ROUNDING:
                return self.overspent() or self._stopped()
            self._in_flight += 1
            return None

    def _has_room(self, suite: str, cell: str) -> bool:
        dearest = self._dearest.get((suite, cell))
        return dearest is not None and self._spent + self._in_flight * dearest < self._limit - _ROUNDING

    async def settle(self, trial: Trial) -> None:
        costs = _new_costs(trial)
        key, paid = (trial.suite, trial.cell), sum(cost or 0.0 for cost in costs)
        if None in costs:
            self._unpriced = " / ".join(key)
        hides_usage = trial.scored and trial.model_calls is None and not trial.usage and not trial.reused
        if hides_usage and key not in self._dearest:
            self._warn(f"{' / '.join(key)}: its target reports no usage, so --max-cost does not count what it spends.")
        async with self._settled:
            self._in_flight -= 1
            self._spent += paid
            # A trial that failed, was replayed or needed no model says nothing about the next one's price.
            if paid or hides_usage or (costs and not trial.cached):
                self._dearest[key] = max(self._dearest.get(key, 0.0), paid)
            self._settled.notify_all()


def _new_costs(trial: Trial) -> list[float | None]:
    """What the target and the judge cost in this run, for each that was paid for."""
    costs = []
    if not trial.reused and (trial.model_calls or trial.usage):
        costs.append(trial.cost_usd)
    if trial.judge and not trial.judge.reused:
        costs.append(trial.judge.cost_usd)
    return costs
