"""What has to stand before a call: servers, open targets, and the set-up of the cells that are next."""

import time
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from typing import Self

from evalrun.engine.executor import Executor
from evalrun.engine.session import SuiteSession
from evalrun.records.run import CellSummary


class Setups:
    """Each is made only when a call needs it, since a run whose trials are all reused needs no server and no index."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._of_suites = AsyncExitStack()
        self._hosting: set[SuiteSession] = set()
        self._open: set[SuiteSession] = set()
        self._hosted_targets: dict[str, str | None] = {}
        self._of_cells = AsyncExitStack()
        self._cells_ms: float | None = None
        self._cells_fault: str | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        async with self._of_suites:
            await self.tear_down_cells()

    async def prepare(
        self, session: SuiteSession, cells: Sequence[CellSummary], spend: Callable[[float], None]
    ) -> None:
        """For cells that share a set-up. A failure is no exception: it becomes the error of each of their trials."""
        if session not in self._hosting:
            self._hosting.add(session)
            await self._of_suites.enter_async_context(session.hosted(self._hosted_targets))
        if cells[0].label in session.setup_keys:
            await self._set_up_cells(session, cells)
        if session not in self._open and not self._cells_fault:
            self._open.add(session)
            await self._of_suites.enter_async_context(self._executor.open(session, spend))

    async def tear_down_cells(self) -> None:
        self._cells_ms = self._cells_fault = None
        await self._of_cells.aclose()

    async def _set_up_cells(self, session: SuiteSession, cells: Sequence[CellSummary]) -> None:
        if self._cells_ms is None:
            began = time.perf_counter()
            self._cells_fault = await session.set_up_cell(cells[0], self._of_cells)
            self._cells_ms = round((time.perf_counter() - began) * 1000, 3)
        for cell in cells:
            cell.setup_ms = self._cells_ms
            if self._cells_fault:
                session.broken_cells[cell.label] = self._cells_fault
