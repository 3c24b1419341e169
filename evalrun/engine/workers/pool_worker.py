"""The process of one worker of the pool."""

import asyncio
import gc
import pickle
import sys
import threading
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from evalrun.base.errors import describe
from evalrun.base.secrets import redact
from evalrun.engine.workers.worker import Engine, Worker
from evalrun.runtime.channel import Message, Parent

_ALLOCATIONS_A_COLLECTION = 30_000


class _Server:
    """Each request has a ticket, and is handled by the method of its name."""

    def __init__(self, parent: Parent) -> None:
        self._parent = parent
        self._engine = Engine(partial(parent.send, "question"))
        self._worker: Worker
        self._tasks: set[asyncio.Task[None]] = set()
        self._loop = _new_loop()

    def serve(self) -> None:
        threading.Thread(target=self._listen, daemon=True, name="evalrun-listen").start()
        self._loop.run_forever()

    def _listen(self) -> None:
        for batch in self._parent.batches():
            self._loop.call_soon_threadsafe(self._handle, batch)

    def _handle(self, batch: list[Message]) -> None:
        for message in batch:
            match message:
                case ("stop",):
                    self._loop.stop()
                case ("answer", ticket, answer):
                    self._engine.deliver(ticket, answer)
                case (name, ticket, *values):
                    self._tasks.add(task := self._loop.create_task(self._reply(ticket, getattr(self, name), values)))
                    task.add_done_callback(self._tasks.discard)

    async def _reply(self, ticket: int, handler: Callable[..., Awaitable[object]], values: list[Any]) -> None:
        try:
            self._parent.send("done", ticket, await handler(*values))
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            self._parent.send("failed", ticket, redact(describe(error)))

    async def start(self, search_path: list[str], job: bytes, build_registry: bytes, concurrency: int) -> None:
        build = pickle.loads(build_registry)
        sys.path[:] = search_path
        self._worker = Worker(job, build, self._engine, concurrency)
        gc.freeze()

    async def open_suite(self, number: int, suite: bytes) -> None:
        self._worker.open_suite(number, suite)

    async def run(self, suite_number: int, order: bytes) -> tuple[Any, ...]:
        return tuple(await self._worker.run(suite_number, order))

    async def close_suite(self, number: int) -> None:
        await self._worker.close_suite(number)

    async def close(self) -> list[str]:
        return await self._worker.close()


def _new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()


def serve(parent: Parent) -> None:
    gc.set_threshold(_ALLOCATIONS_A_COLLECTION)
    _Server(parent).serve()
