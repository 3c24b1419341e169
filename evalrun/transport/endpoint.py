"""When to send, when to try again, and when to give a server up."""

import asyncio
import math
import random
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import NamedTuple

from evalrun.base.errors import RetryableError, TrialError
from evalrun.base.secrets import redact_diagnostic
from evalrun.base.text import excerpt
from evalrun.contracts.http import Listen, Response, StatusError
from evalrun.runtime.log import TrialLog
from evalrun.transport.connections import Connections, NetworkError
from evalrun.transport.pacing import Pacing
from evalrun.transport.urls import shown_url

_LASTING_FAULTS_TO_GIVE_UP = 5
_FIRST_BACKOFF_S = 0.5
_LONGEST_BACKOFF_S = 8.0
# Not "quota" or "billing" alone: Gemini uses both words for a limit that passes within the minute.
_OUT_OF_MONEY = re.compile(
    rb"insufficient[_ ](?:quota|credit|balance|funds)|spend(?:ing)?[_ -](?:limit|cap)|usage_limit_exceeded"
    rb"|API usage limits|credit[_ ]balance|hard[_ ]limit|budget[_ ](?:has been )?exceeded|exceeded[_ ]?budget",
    re.IGNORECASE,
)
_ABOUT_THE_INPUT = re.compile(rb"flagged|moderat|content[_ -]?(?:policy|filter)|guardrail|safety", re.IGNORECASE)
_ABOUT_THE_CALLER = re.compile(rb"api[_ -]?key|token|credential|authenticat|expired|revoked|suspended", re.IGNORECASE)
_BYTES_LOOKED_AT = 4000
_ERROR_LENGTH_READ = 100_000


class _Fault(NamedTuple):
    error: TrialError
    retryable: bool
    lasting: bool = False
    """Whether the requests of other trials would meet it too."""
    throttled: bool = False
    asked_wait_s: float | None = None
    server_may_have_acted: bool = True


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
        retries: int | None = None,
        may_repeat: bool = True,
    ) -> Response:
        most_retries = self._retries if retries is None else retries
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
                fault = _Fault(
                    error,
                    retryable=error.retryable,
                    lasting=error.unreachable,
                    server_may_have_acted=error.may_have_arrived,
                )
            except RetryableError as error:
                fault = _Fault(error, retryable=True)
            if fault.retryable and attempt < most_retries and fault.server_may_have_acted and not may_repeat:
                fault.error.args = (f"{fault.error} (not retried, since the server may have acted)",)
                raise fault.error
            await self._wait_or_raise(fault, attempt, most_retries, log)
            attempt += 1

    def _refusal(self, response: Response, url: str, permanent: Callable[[Response], bool] | None) -> _Fault:
        said = excerpt(redact_diagnostic(response.text[:_ERROR_LENGTH_READ]), 300) or "(no body)"
        lasting = is_lasting(response, has_answered=self._has_answered)
        return _Fault(
            StatusError(f"HTTP {response.status} from {shown_url(url)}: {said}", response),
            retryable=_is_retryable(response) and not lasting and not (permanent and permanent(response)),
            lasting=lasting,
            throttled=response.status == 429,
            asked_wait_s=retry_after(response.headers),
            server_may_have_acted=response.status != 429,
        )

    async def _wait_or_raise(self, fault: _Fault, attempt: int, most_retries: int, log: TrialLog) -> None:
        error, asked_s = fault.error, fault.asked_wait_s
        wait = _backoff(attempt) if asked_s is None else asked_s
        if not fault.retryable or attempt >= most_retries or wait >= log.seconds_left():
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


def is_lasting(response: Response, *, has_answered: bool) -> bool:
    """Whether every request would be refused alike. `has_answered` when the server has served this run before."""
    said = response.body[:_BYTES_LOOKED_AT]
    if response.status == 403 and _ABOUT_THE_INPUT.search(said):
        return False
    if response.status in (400, 403, 429) and _OUT_OF_MONEY.search(said):
        return True
    if response.status == 403:
        return not has_answered or _ABOUT_THE_CALLER.search(said) is not None
    return response.status in (401, 402, 407)


def _is_retryable(response: Response) -> bool:
    advice = response.headers.get("x-should-retry", "").lower()
    if advice in ("true", "false"):
        return advice == "true"
    return response.status in (408, 409, 429) or response.status >= 500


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
