"""Single HTTP exchanges over shared connections: redirects, the reply size limit, and what a failure means."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import cast

from evalrun.base.errors import RetryableError, TrialError
from evalrun.base.limits import MAX_REPLY_BYTES
from evalrun.base.secrets import holds_secret
from evalrun.base.text import excerpt
from evalrun.base.version import VERSION
from evalrun.contracts.http import BodyListener, Listen, Response
from evalrun.transport.adapter import AiohttpTransport
from evalrun.transport.compression import Unpacker
from evalrun.transport.libraries import aiohttp, httpx
from evalrun.transport.proxies import DEFAULT_PORTS, proxy_for
from evalrun.transport.urls import basic_credentials, shown_url

_MOST_REDIRECTS = 5
_REDIRECTS = (301, 302, 303, 307, 308)
_BASE_HEADERS = {"user-agent": f"evalrun/{VERSION}", "accept": "application/json, */*", "accept-encoding": "gzip"}
# After a stream's last event, its connection can be used again if the body ends this soon.
_LINGER_S = 0.02

Origin = tuple[str, str, int | None]


class NetworkError(TrialError):
    """No whole reply came. `unreachable` when no connection could even be made."""

    def __init__(self, reason: str, *, unreachable: bool, retryable: bool = True) -> None:
        super().__init__(reason)
        self.unreachable = unreachable
        self.retryable = retryable


class _Address:
    """A URL, with what each request would otherwise work out anew."""

    def __init__(self, url: httpx.URL) -> None:
        if url.scheme not in DEFAULT_PORTS or not url.host:
            raise TrialError(f"{shown_url(str(url))} is not an HTTP address")
        self.url = url
        self.origin: Origin = (url.scheme, url.host, url.port)
        self.login = (url.username, url.password) if url.userinfo else None


@lru_cache(maxsize=256)
def _address(url: str) -> _Address:
    return _Address(httpx.URL(url))


@lru_cache(maxsize=256)
def _request_headers(own: tuple[tuple[str, str], ...]) -> httpx.Headers:
    return httpx.Headers(_BASE_HEADERS | dict(own), encoding="utf-8")


class Connections:
    """Talks to httpx's transport directly: a client's cookies would leak from one trial into the next."""

    def __init__(self) -> None:
        self._transports: dict[Origin, httpx.AsyncBaseTransport] = {}

    async def close(self) -> None:
        while self._transports:
            await self._transports.popitem()[1].aclose()

    async def exchange(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None, listen: Listen | None = None
    ) -> Response:
        try:
            address = _address(url)
            for _ in range(_MOST_REDIRECTS + 1):
                reply = await self._transport(address).handle_async_request(_request(method, address, headers, body))
                response = await _received(reply, url, listen)
                if response.status not in _REDIRECTS or "location" not in response.headers:
                    return response
                previous, address = address, _Address(address.url.join(response.headers["location"]))
                if response.status == 303:
                    method, body = "GET", None
                if address.origin != previous.origin:
                    if body and holds_secret(body):
                        raise TrialError(f"{shown_url(url)} redirects to another host, and the body holds a secret")
                    headers = {name: value for name, value in headers.items() if name == "content-type"}
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            raise _network_error(error, url) from None
        raise TrialError(f"{shown_url(url)} redirects more than {_MOST_REDIRECTS} times")

    def _transport(self, address: _Address) -> httpx.AsyncBaseTransport:
        if address.origin not in self._transports:
            self._transports[address.origin] = AiohttpTransport(address.url, proxy_for(address.url))
        return self._transports[address.origin]


def _request(method: str, address: _Address, headers: Mapping[str, str], body: bytes | None) -> httpx.Request:
    if address.login:
        headers = {"authorization": basic_credentials(*address.login), **headers}
    # Given a stream, httpx leaves Host and Content-Length to the transport.
    request = httpx.Request(method, address.url, stream=httpx.ByteStream(body or b""))
    # Shared, where httpx would copy them, so that the transport knows them again. Nothing changes them.
    request.url, request.headers = address.url, _request_headers(tuple(headers.items()))
    return request


async def _received(reply: httpx.Response, url: str, listen: Listen | None) -> Response:
    # httpx's own layers over headers and body cost a tenth of a whole trial.
    headers = {name.decode("latin-1").lower(): value.decode(errors="replace") for name, value in reply.headers.raw}
    stream = cast(httpx.AsyncByteStream, reply.stream)
    listener = None
    try:
        if listen and 200 <= reply.status_code < 300:
            listener = listen(headers)
        return Response(reply.status_code, headers, await _body(aiter(stream), headers, listener))
    except (httpx.HTTPError, RetryableError) as error:
        fault = error if isinstance(error, TrialError) else _network_error(error, url)
        raise (listener.broke_off(fault) if listener else fault) from None
    finally:
        await stream.aclose()


async def _body(chunks: AsyncIterator[bytes], headers: Mapping[str, str], listener: BodyListener | None) -> bytes:
    unpacker = Unpacker.for_encoding(headers["content-encoding"]) if "content-encoding" in headers else None
    parts, size = [], 0
    async for received in chunks:
        chunk = unpacker.unpack(received) if unpacker else received
        if (size := size + len(chunk)) > MAX_REPLY_BYTES:
            raise TrialError(f"the reply is over the limit of {MAX_REPLY_BYTES >> 20} MB")
        parts.append(chunk)
        if listener and chunk and listener.feed(chunk):
            with suppress(TimeoutError, httpx.HTTPError):
                async with asyncio.timeout(_LINGER_S):
                    await anext(chunks, None)
            return b"".join(parts)
    if unpacker:
        unpacker.finish()
    return b"".join(parts)


def _network_error(error: Exception, url: str) -> NetworkError:
    cause, where = error.__cause__ or error, shown_url(url)
    if isinstance(cause, aiohttp.ClientHttpProxyError):
        remedy = " Put its user and password in HTTPS_PROXY." if cause.status == 407 else ""
        why = f"the proxy answered HTTP {cause.status} when asked to connect to {where}.{remedy}"
        return NetworkError(why, unreachable=True, retryable=cause.status not in (401, 403, 407))
    if isinstance(cause, aiohttp.ClientSSLError):
        why = f"TLS with {where} failed ({cause.os_error}). For a private CA, set SSL_CERT_FILE."
        return NetworkError(why, unreachable=True, retryable=False)
    if isinstance(cause, aiohttp.ClientConnectorError):
        refused = isinstance(cause.os_error, ConnectionRefusedError)
        through = " through the proxy" if isinstance(cause, aiohttp.ClientProxyConnectionError) else ""
        why = "connection refused. Is the server running?" if refused else str(cause.os_error)
        return NetworkError(f"cannot connect to {where}{through}: {why}", unreachable=True)
    if isinstance(cause, aiohttp.ConnectionTimeoutError):
        return NetworkError(f"cannot connect to {where}: no answer", unreachable=True)
    # The text of a ClientResponseError holds the whole URL.
    said = cause.message if isinstance(cause, aiohttp.ClientResponseError) else str(cause) or type(cause).__name__
    return NetworkError(f"the exchange with {where} broke off: {excerpt(said)}", unreachable=False)
