"""Gathers quick trials into batches, since each task costs a Dask scheduler some milliseconds."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from evalrun.engine.workers.worker import Done

_BATCH_S = 0.2

Send = Callable[[list[bytes]], Awaitable[tuple[list[Done], float]]]
"""Runs a batch. Returns its trials, and about how many seconds one takes."""


class _Order(NamedTuple):
    encoded: bytes
    done: asyncio.Future[Done]


class Batches:
    """A batch is a fifth of a second's work at most, and never so large that a thread would stand idle."""

    def __init__(self, send: Send, trials_a_thread: Callable[[], int]) -> None:
        self._send, self._trials_a_thread = send, trials_a_thread
        self._trial_s = math.inf
        self._waiting: list[_Order] = []
        self._tasks: set[asyncio.Task[None]] = set()

    async def run(self, encoded: bytes) -> Done:
        if not self._waiting:
            self._start(self._send_waiting())
        self._waiting.append(order := _Order(encoded, asyncio.get_running_loop().create_future()))
        return await order.done

    def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()

    def _start(self, work: Awaitable[None]) -> None:
        self._tasks.add(task := asyncio.ensure_future(work))
        task.add_done_callback(self._tasks.discard)

    async def _send_waiting(self) -> None:
        # The trials that follow those of one batch are handed out over a few turns of the loop.
        await asyncio.sleep(0)
        waiting, self._waiting = self._waiting, []
        size = max(1, min(self._trials_a_thread(), int(_BATCH_S / self._trial_s)))
        for start in range(0, len(waiting), size):
            self._start(self._run_batch(waiting[start : start + size]))

    async def _run_batch(self, orders: list[_Order]) -> None:
        try:
            results, seconds = await self._send([order.encoded for order in orders])
        except Exception as error:
            if len(orders) > 1:
                # One of them may be what ends the workers, and should not take the others with it.
                await asyncio.gather(*(self._run_batch([order]) for order in orders))
            elif not orders[0].done.done():
                orders[0].done.set_exception(error)
            return
        self._trial_s = max(seconds, 1e-6)
        for order, result in zip(orders, results, strict=True):
            if not order.done.done():
                order.done.set_result(result)
