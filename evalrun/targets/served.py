"""What targets behind HTTP share: an address, headers, a pace, and a server to start and stop."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from urllib.parse import urlsplit

from pydantic import Field

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json, digest
from evalrun.base.schema import Duration, Name, Text
from evalrun.contracts.http import Endpoint
from evalrun.contracts.model_specs import RequestsPerMinute
from evalrun.contracts.target import Target, TargetContext, TargetSpec
from evalrun.records.cell_config import CellConfig
from evalrun.runtime.commands import RunningCommand, filled_in, has_placeholder, started
from evalrun.runtime.log import TrialLog
from evalrun.transport.urls import expanded_url, shown_url


class ServedSpec(TargetSpec):
    url: Name
    headers: dict[str, Text] = {}
    requests_per_minute: RequestsPerMinute | None = None
    retries: int | None = Field(default=None, ge=0)
    start: list[Text] | None = Field(default=None, min_length=1)
    ready_url: Name | None = None
    ready_timeout: Duration = 60_000

    not_identity = {"requests_per_minute", "retries", "ready_url", "ready_timeout"}


class ServedTarget(Target):
    def __init__(self, spec: ServedSpec, context: TargetContext) -> None:
        super().__init__(spec, context)
        variables, place = context.services.variables, context.place
        self.url = expanded_url(spec.url, variables, f"{place}.url")
        self.endpoint = context.services.endpoint(place, spec.requests_per_minute)
        self._endpoints: dict[str, Endpoint] = {}
        self.ready_url = expanded_url(spec.ready_url, variables, f"{place}.readyUrl") if spec.ready_url else None
        self.ready_headers: dict[str, str] = {}
        self.server_environment = context.services.dotenv
        self._starts_for_each_cell = has_placeholder(spec.start or ())
        self._command = [] if self._starts_for_each_cell else self._start_command(CellConfig())

    def endpoint_for(self, cell: CellConfig) -> Endpoint:
        """A server that was given up on under one set-up gets a new chance under the next."""
        label = cell["label"]
        if label not in self._endpoints:
            key = self.cell_setup_key(cell)
            name = f"{self.context.place} {digest(key)}" if key else self.context.place
            self._endpoints[label] = self.context.services.endpoint(name, self.spec.requests_per_minute)
        return self._endpoints[label]

    def may_repeat(self, log: TrialLog) -> bool:
        """Whether a request is retried even though the server may have acted on it."""
        return log.may_repeat or self.spec.retries is not None

    @asynccontextmanager
    async def hosted(self) -> AsyncIterator[None]:
        if self._command:
            async with self._server(self._command):
                yield
            return
        # A cell's set-up may be what brings the service up.
        if self.spec.ready_url and not (self._starts_for_each_cell or self.spec.setup):
            await self._until_ready(None)
        yield

    def cell_setup_key(self, cell: CellConfig) -> Json:
        key = super().cell_setup_key(cell)
        if self._starts_for_each_cell:
            key["start"] = self._start_command(cell)
        return key

    @asynccontextmanager
    async def cell_setup(self, cell: CellConfig, limit_s: float) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            if self._starts_for_each_cell:
                await stack.enter_async_context(self._server(self._start_command(cell)))
            await stack.enter_async_context(super().cell_setup(cell, limit_s))
            if self.spec.ready_url:
                await self._until_ready(None)
            yield

    def _start_command(self, cell: CellConfig) -> list[str]:
        return filled_in(self.spec.start or (), cell, self.context.services.variables, f"{self.context.place}.start")

    @asynccontextmanager
    async def _server(self, command: list[str]) -> AsyncIterator[None]:
        if await self._is_ready():
            # Otherwise the run would measure whatever was left there, and not what `start` starts.
            raise TrialError(f'something already answers at {self._watched()}. Stop it, or remove "start".')
        with started(command, self.context.services.folder, self.server_environment) as server:
            await self._until_ready(server)
            yield

    def _watched(self) -> str:
        return shown_url(self.ready_url or self.url)

    async def _is_ready(self) -> bool:
        parts = urlsplit(self.url)
        if self.ready_url:
            same_host = urlsplit(self.ready_url)[:2] == parts[:2]
            return await self.endpoint.probe("GET", self.ready_url, self.ready_headers if same_host else {}, 2.0)
        try:
            async with asyncio.timeout(2.0):
                port = parts.port or (443 if parts.scheme == "https" else 80)
                _, writer = await asyncio.open_connection(parts.hostname, port)
        except OSError:
            return False
        writer.close()
        return True

    async def _until_ready(self, server: RunningCommand | None) -> None:
        deadline = time.monotonic() + self.spec.ready_timeout / 1000
        while not await self._is_ready():
            if server and (code := server.process.poll()):
                raise TrialError(f"the server exited with code {code} before it was ready{server.printed()}")
            if time.monotonic() > deadline:
                printed = server.printed() if server else ""
                raise TrialError(f"{self._watched()} was not ready within readyTimeout{printed}")
            await asyncio.sleep(0.05)
