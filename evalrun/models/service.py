"""A JSON API behind one entry of the settings: its address, its key, and the reply cache."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol
from urllib.parse import urlsplit

from evalrun.base.errors import TrialError, UsageError
from evalrun.base.jsonio import Json, digest, encode
from evalrun.base.secrets import SOUNDS_SECRET, Variables, holds_secret, redact
from evalrun.contracts.http import Response
from evalrun.contracts.model_specs import ServiceSpec, looks_like_a_key
from evalrun.contracts.services import Services
from evalrun.runtime.log import TrialLog
from evalrun.transport.urls import check_header, expanded_headers, expanded_url

if TYPE_CHECKING:
    from evalrun.models.providers import Provider


class ReplyCache(Protocol):
    async def get(self, key: str) -> tuple[Any, float] | None:
        """A reply's body, and the seconds that its call took."""

    async def put(self, key: str, body: Any, seconds: float) -> None: ...


@dataclass
class Caching:
    cache: ReplyCache | None = None
    only: bool = False


def telling_headers(spec: ServiceSpec) -> dict[str, str]:
    """Those that may change a reply, as a credential does not."""
    return {name: value for name, value in spec.headers.items() if not SOUNDS_SECRET.search(name)}


def _key_in(name: str, variables: Variables, place: str) -> str:
    if not variables.is_set(name) and looks_like_a_key(name):
        raise UsageError(
            f"{place}.apiKeyEnv: names no environment variable that is set, and looks like a key itself. "
            "Put the key in a variable, such as MY_KEY, and write that name here."
        )
    return variables.get(name, place, secret=True)


class Service:
    def __init__(
        self,
        spec: ServiceSpec,
        provider: "Provider",
        route: Callable[[str], str],
        place: str,
        services: Services,
        caching: Caching,
    ) -> None:
        """`route` turns the base address into the one to post to."""
        variables = services.variables
        address = expanded_url(spec.base_url or provider.base_url, variables, f"{place}.baseUrl")
        base, mark, query = address.partition("?")
        self.url = route(base.rstrip("/")) + mark + query
        self._provider = provider
        self._caching = caching
        self._headers = {"content-type": "application/json"}
        variant = telling_headers(spec)
        self.own_headers = expanded_headers(variant, variables, f"{place}.headers")
        self.identity = digest(redact(self.url), variant, variables.settings_in([spec.base_url, variant]))
        """Its address and headers, less the credentials, which may change without changing a reply."""
        if not caching.only:
            is_vendor = urlsplit(base)[:2] == urlsplit(provider.base_url)[:2]
            has_own_credential = variant != spec.headers
            key_variable = spec.api_key_env
            if not key_variable and is_vendor and not has_own_credential:
                key_variable = provider.key_variable
            key = _key_in(key_variable, variables, place) if key_variable else None
            check_header("authorization", key or "", place)
            self._headers |= provider.headers(key) | expanded_headers(spec.headers, variables, f"{place}.headers")
        self._endpoint = services.endpoint(place, spec.requests_per_minute)

    def cache_key(self, payload: Json, log: TrialLog) -> str | None:
        # The repeat number is part of the key: otherwise five repeats would be one reply, five times.
        return digest(self.identity, payload, log.repeat) if self._caching.cache else None

    async def recall(self, key: str | None, log: TrialLog) -> Any:
        """The cached body, or None when a call has to be made."""
        if key is None or self._caching.cache is None:
            return None
        # A trial that goes on to another call has not been ended by its earlier replies.
        await log.cache_replies()
        with log.paused():
            found = await self._caching.cache.get(key)
        if found:
            body, seconds = found
            if not self._is_failure(body):
                log.replay(seconds)
                return body
        if self._caching.only:
            raise TrialError("the reply is not in the cache, and --cache-only makes no call. Run once with --cache.")
        return None

    def _is_failure(self, body: Any) -> bool:
        """The first release cached some errors as answers."""
        try:
            self._provider.raise_if_failed(body)
        except TrialError:
            return True
        return False

    async def post(
        self, payload: Json, log: TrialLog, on_failure: Callable[[Any], None] = lambda body: None
    ) -> tuple[Any, float]:
        """The reply's body, and the seconds that it took without waits. `on_failure` sees errors behind HTTP 200."""

        def check(response: Response) -> None:
            body = response.json()
            try:
                self._provider.raise_if_failed(body)
            except TrialError:
                on_failure(body)
                raise

        before = log.busy_seconds()
        response = await self._endpoint.send("POST", self.url, self._headers, encode(payload), log, check=check)
        return response.json(), log.busy_seconds() - before

    def remember(self, key: str | None, body: Any, seconds: float, log: TrialLog) -> None:
        """Offers the reply to the cache. The log stores it once the trial has got past it."""
        if key and self._caching.cache and not holds_secret(encode(body)):
            log.uncached.append(partial(self._caching.cache.put, key, body, seconds))
