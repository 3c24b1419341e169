"""When to send, when to try again, and when to give a server up."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from evalrun.base.errors import RetryableError, TrialError
from evalrun.base.text import excerpt
from evalrun.contracts.http import Listen, Response, StatusError
from evalrun.runtime.log import TrialLog
from evalrun.transport import faults
from evalrun.transport.connections import Connections, NetworkError
from evalrun.transport.pacing import Pacing
from evalrun.transport.urls import shown_url

_LASTING_FAULTS_TO_GIVE_UP = 5
_FIRST_BACKOFF_S = 0.5
_LONGEST_BACKOFF_S = 8.0


@dataclass(frozen=True)
class _Fault:
    error: TrialError
    retryable: bool
    lasting: bool = False
    """Whether the requests of other trials would meet it too."""
    throttled: bool = False
    asked_wait_s: float | None = None


class HttpEndpoint:
    def __init__(
        self, name: str, connections: Connections, pacer: Pacing, retries: int, requests_per_minute: float | None
    ) -> None:
        self._name = name
        self._connections = connections
        self._pacer = pacer
        self._retries = retries
        self._interval_s = 60 / requests_per_minute if requests_per_minute else 0.0
        self._held_until = 0.0
        self._has_answered = False
        self._lasting_faults = 0
        self._last_lasting_fault = ""

    async def send(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: bytes | None,
        log: TrialLog,
        permanent: Callable[[Response], bool] | None = None,
        *,
        listen: Listen | None = None,
        check: Callable[[Response], None] | None = None,
    ) -> Response:
        attempt = 0
        while True:
            if self._interval_s or self._held_until or self._lasting_faults:
                await self._await_turn(log)
            try:
                exchange = self._connections.exchange(method, url, headers, body, listen)
                response = await (_within(log.call_limit_s, exchange, url) if log.call_limit_s else exchange)
                if 200 <= response.status < 300:
                    self._lasting_faults, self._has_answered = 0, True
                    if check:
                        check(response)
                    return response
                fault = self._refusal(response, url, permanent)
            except NetworkError as error:
                fault = _Fault(error, retryable=error.retryable, lasting=error.unreachable)
            except RetryableError as error:
                fault = _Fault(error, retryable=True)
            await self._wait_or_raise(fault, attempt, log)
            attempt += 1

    def _refusal(self, response: Response, url: str, permanent: Callable[[Response], bool] | None) -> _Fault:
        said = excerpt(response.text, 300) or "(no body)"
        lasting = faults.is_lasting(response, has_answered=self._has_answered)
        return _Fault(
            StatusError(f"HTTP {response.status} from {shown_url(url)}: {said}", response),
            retryable=faults.is_retryable(response) and not lasting and not (permanent and permanent(response)),
            lasting=lasting,
            throttled=response.status == 429,
            asked_wait_s=faults.retry_after(response.headers),
        )

    async def _wait_or_raise(self, fault: _Fault, attempt: int, log: TrialLog) -> None:
        error, asked_s = fault.error, fault.asked_wait_s
        wait = _backoff(attempt) if asked_s is None else asked_s
        if not fault.retryable or attempt >= self._retries or wait >= log.seconds_left():
            if fault.retryable and asked_s and asked_s >= log.seconds_left():
                error.args = (f"{error} (Retry-After asks for {asked_s:.0f} s, past the time limit)",)
            if fault.lasting:
                self._lasting_faults, self._last_lasting_fault = self._lasting_faults + 1, str(error)
            raise error
        if fault.throttled:
            self._held_until = max(self._held_until, time.monotonic() + wait)
        log.trace.append({"stage": "retry", "outcome": str(error), "waitMs": round(wait * 1000)})
        await log.wait(wait)

    async def probe(self, method: str, url: str, headers: Mapping[str, str], seconds: float) -> bool:
        try:
            async with asyncio.timeout(seconds):
                return 200 <= (await self._connections.exchange(method, url, headers, None)).status < 300
        except (TrialError, TimeoutError):
            return False

    async def _await_turn(self, log: TrialLog) -> None:
        while True:
            if self._lasting_faults >= _LASTING_FAULTS_TO_GIVE_UP:
                raise TrialError(f"not sent, as this fault kept coming back: {self._last_lasting_fault}")
            if (held := self._held_until - time.monotonic()) > 0:
                await log.wait(held, queueing=True)
                continue
            if self._interval_s:
                with log.paused():
                    delay = await self._pacer.reserve(self._name, self._interval_s)
                await log.wait(delay, queueing=True)
            if self._held_until <= time.monotonic():
                return


async def _within(seconds: float, exchange: Awaitable[Response], url: str) -> Response:
    try:
        return await asyncio.wait_for(exchange, seconds)
    except TimeoutError:
        raise TrialError(f"{shown_url(url)} gave no whole reply within {seconds:g} s") from None


def _backoff(attempt: int) -> float:
    return min(_FIRST_BACKOFF_S * 2.0 ** min(attempt, 10), _LONGEST_BACKOFF_S) * random.uniform(0.5, 1.0)
