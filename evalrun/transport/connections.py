"""Single HTTP exchanges over shared connections: proxies, CAs, redirects and the reply size limit."""

import urllib.request
from collections.abc import Mapping
from functools import lru_cache
from typing import cast

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport

from evalrun.base.errors import TrialError
from evalrun.base.limits import MAX_REPLY_BYTES
from evalrun.base.secrets import holds_secret, protect
from evalrun.base.version import VERSION
from evalrun.contracts.http import Response
from evalrun.transport.urls import basic_credentials, shown_url

_MOST_REDIRECTS = 5
_REDIRECTS = (301, 302, 303, 307, 308)
_BASE_HEADERS = {"user-agent": f"evalrun/{VERSION}", "accept": "application/json, */*", "accept-encoding": "gzip"}
# No read time-out: the trial's own deadline covers slow and dripping replies.
_EXTENSIONS = {"timeout": {"connect": 20.0}}
# Shorter than the five seconds after which many servers close an idle connection.
_KEEP_ALIVE_S = 4.0

_parsed = lru_cache(maxsize=256)(httpx.URL)


class NetworkError(TrialError):
    """No whole reply came. `unreachable` when no connection could even be made."""

    def __init__(self, reason: str, *, unreachable: bool, retryable: bool = True) -> None:
        super().__init__(reason)
        self.unreachable = unreachable
        self.retryable = retryable


class Connections:
    """Talks to httpx's transport directly: a client's cookies would leak from one trial into the next."""

    def __init__(self) -> None:
        self._transports: dict[tuple[str, str, int | None], AiohttpTransport] = {}

    async def close(self) -> None:
        while self._transports:
            await self._transports.popitem()[1].aclose()

    async def exchange(self, method: str, url: str, headers: Mapping[str, str], body: bytes | None) -> Response:
        try:
            address = _parsed(url)
            for _ in range(_MOST_REDIRECTS + 1):
                response = await self._once(method, address, headers, body)
                if response.status not in _REDIRECTS or "location" not in response.headers:
                    return response
                previous, address = address, address.join(response.headers["location"])
                if response.status == 303:
                    method, body = "GET", None
                if _origin(address) != _origin(previous):
                    if body and holds_secret(body):
                        raise TrialError(f"{shown_url(url)} redirects to another host, and the body holds a secret")
                    headers = {name: value for name, value in headers.items() if name == "content-type"}
        except (httpx.HTTPError, httpx.InvalidURL, aiohttp.ClientError, OSError) as error:
            raise _network_error(error, url) from None
        raise TrialError(f"{shown_url(url)} redirects more than {_MOST_REDIRECTS} times")

    async def _once(self, method: str, url: httpx.URL, headers: Mapping[str, str], body: bytes | None) -> Response:
        sent = {**_BASE_HEADERS, **headers}
        if url.userinfo:
            sent.setdefault("authorization", basic_credentials(url.username, url.password))
            url = url.copy_with(userinfo=b"")
        origin = _origin(url)
        transport = self._transports.get(origin) or self._transports.setdefault(origin, _transport_for(url))
        # Given a stream, httpx leaves Host and Content-Length to aiohttp, which would work them out anyway.
        request = httpx.Request(method, url, headers=sent, stream=httpx.ByteStream(body or b""), extensions=_EXTENSIONS)
        request.read()
        response = await transport.handle_async_request(request)
        chunks, size = [], 0
        # httpx's decoding layers cost a tenth of a whole trial, and most replies need none of them.
        stream = cast(httpx.AsyncByteStream, response.stream)
        try:
            async for chunk in response.aiter_bytes() if "content-encoding" in response.headers else stream:
                chunks.append(chunk)
                if (size := size + len(chunk)) > MAX_REPLY_BYTES:
                    raise TrialError(f"the reply is over the limit of {MAX_REPLY_BYTES >> 20} MB")
        finally:
            await stream.aclose()
        return Response(response.status_code, response.headers, b"".join(chunks))


def _origin(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def _transport_for(url: httpx.URL) -> AiohttpTransport:
    proxies = urllib.request.getproxies()
    address = proxies.get(url.scheme) or proxies.get("all")
    proxy = None
    if address and not urllib.request.proxy_bypass(url.netloc.decode()):
        proxy = httpx.Proxy(address if "://" in address else f"http://{address}")
        if proxy.auth:
            protect(proxy.auth[1])
            basic_credentials(*proxy.auth)
    # Loading the CAs takes tens of milliseconds, which plain HTTP need not pay.
    uses_tls = url.scheme == "https" or (proxy is not None and proxy.url.scheme == "https")
    limits = httpx.Limits(max_connections=None, keepalive_expiry=_KEEP_ALIVE_S)
    return AiohttpTransport(verify=uses_tls, proxy=proxy, limits=limits)


def _network_error(error: BaseException, url: str) -> NetworkError:
    cause = error.__cause__ or error
    where = shown_url(url)
    if isinstance(cause, aiohttp.ClientSSLError):
        return NetworkError(
            f"TLS with {where} failed ({cause.os_error}). For a private CA, set SSL_CERT_FILE.",
            unreachable=True,
            retryable=False,
        )
    if isinstance(cause, aiohttp.ClientConnectorError):
        refused = isinstance(cause.os_error, ConnectionRefusedError)
        through = " through the proxy" if isinstance(cause, aiohttp.ClientProxyConnectionError) else ""
        why = "connection refused. Is the server running?" if refused else cause.os_error
        return NetworkError(f"cannot connect to {where}{through}: {why}", unreachable=True)
    if isinstance(error, httpx.ConnectTimeout):
        return NetworkError(f"cannot connect to {where}: no answer", unreachable=True)
    return NetworkError(f"the exchange with {where} broke off: {cause or type(cause).__name__}", unreachable=False)
