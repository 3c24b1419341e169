"""When to send, when to try again, and when to give a server up."""

import asyncio
import math
import random
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from evalrun.base.errors import RetryableError, TrialError
from evalrun.base.text import excerpt
from evalrun.contracts.http import Response, StatusError
from evalrun.runtime.log import TrialLog
from evalrun.transport.connections import Connections, NetworkError
from evalrun.transport.pacing import Pacing
from evalrun.transport.urls import shown_url

_LASTING_FAULTS_TO_GIVE_UP = 5
_FIRST_BACKOFF_S = 0.5
_LONGEST_BACKOFF_S = 8.0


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
        check: Callable[[Response], None] | None = None,
    ) -> Response:
        attempt = 0
        while True:
            if self._interval_s or self._held_until or self._lasting_faults:
                await self._await_turn(log)
            fault: TrialError
            try:
                exchange = self._connections.exchange(method, url, headers, body)
                response = await (_within(log.call_limit_s, exchange, url) if log.call_limit_s else exchange)
                if check and 200 <= response.status < 300:
                    check(response)
            except RetryableError as error:
                fault, lasting, retryable, asked_wait, throttled = error, False, True, None, False
            except NetworkError as error:
                fault, lasting, retryable, asked_wait = error, error.unreachable, error.retryable, None
                throttled = False
            else:
                if 200 <= response.status < 300:
                    self._lasting_faults = 0
                    return response
                said = excerpt(response.text, 300) or "(no body)"
                fault = StatusError(f"HTTP {response.status} from {shown_url(url)}: {said}", response)
                lasting, throttled = _will_not_mend(response), response.status == 429
                retryable = _may_mend(response) and not lasting and not (permanent and permanent(response))
                asked_wait = retry_after(response.headers)

            wait = _backoff(attempt) if asked_wait is None else asked_wait
            if not retryable or attempt >= self._retries or wait >= log.seconds_left():
                if retryable and asked_wait and asked_wait >= log.seconds_left():
                    fault.args = (f"{fault} (Retry-After asks for {asked_wait:.0f} s, past the time limit)",)
                if lasting:
                    self._lasting_faults, self._last_lasting_fault = self._lasting_faults + 1, str(fault)
                raise fault
            if throttled:
                self._held_until = max(self._held_until, time.monotonic() + wait)
            log.trace.append({"stage": "retry", "outcome": str(fault), "waitMs": round(wait * 1000)})
            await log.wait(wait)
            attempt += 1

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


def _may_mend(response: Response) -> bool:
    return response.status in (408, 409, 429) or response.status >= 500


def _will_not_mend(response: Response) -> bool:
    return response.status in (401, 402, 403, 407) or (
        response.status == 429 and b"insufficient_quota" in response.body
    )


def _backoff(attempt: int) -> float:
    return min(_FIRST_BACKOFF_S * 2.0 ** min(attempt, 10), _LONGEST_BACKOFF_S) * random.uniform(0.5, 1.0)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that the server asks for: `retry-after-ms`, then `Retry-After` as seconds or a date."""
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(ValueError):
            seconds = float(headers.get(name, "")) / per_second
            if math.isfinite(seconds) and seconds >= 0:
                return seconds
    try:
        date = parsedate_to_datetime(headers.get("retry-after", ""))
    except (ValueError, OverflowError):
        return None
    return max(0.0, (date.replace(tzinfo=date.tzinfo or UTC) - datetime.now(UTC)).total_seconds())
