"""Single HTTP exchanges over shared connections: redirects, compression, the size limit, and what a failure means."""

import asyncio
import zlib
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import cast

import aiohttp

from evalrun.base.errors import RetryableError, TrialError
from evalrun.base.limits import MAX_REPLY_BYTES
from evalrun.base.secrets import holds_secret
from evalrun.base.text import excerpt
from evalrun.base.version import VERSION
from evalrun.contracts.http import BodyListener, Listen, Response
from evalrun.runtime.offload import engine_loop
from evalrun.transport.adapter import DEFAULT_PORTS, AiohttpTransport, httpx
from evalrun.transport.urls import basic_credentials, shown_url

_MOST_REDIRECTS = 5
_REDIRECTS = (301, 302, 303, 307, 308)
_BASE_HEADERS = {"user-agent": f"evalrun/{VERSION}", "accept": "application/json, */*", "accept-encoding": "gzip"}
# After a stream's last event, its connection can be used again if the body ends this soon.
_LINGER_S = 0.02
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_BARE_DEFLATE = -zlib.MAX_WBITS

Origin = tuple[str, str, int | None]


class NetworkError(TrialError):
    """No whole reply came. `unreachable` when no connection could even be made."""

    def __init__(self, reason: str, *, unreachable: bool, retryable: bool = True) -> None:
        super().__init__(reason)
        self.unreachable = unreachable
        self.retryable = retryable
        self.may_have_arrived = not unreachable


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

    def __init__(self, dotenv: Mapping[str, str] | None = None, folder: Path = Path()) -> None:
        self._dotenv, self._folder = dotenv or {}, folder
        self._transports: dict[Origin, httpx.AsyncBaseTransport] = {}

    async def close(self) -> None:
        while self._transports:
            await self._transports.popitem()[1].aclose()

    async def exchange(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None, listen: Listen | None = None
    ) -> Response:
        if (engine := engine_loop.get()) and engine is not asyncio.get_running_loop():
            exchange = self.exchange(method, url, headers, body, listen)
            return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(exchange, engine))
        previous = None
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
            fault = _network_error(error, url)
            fault.may_have_arrived |= previous is not None
            raise fault from None
        raise TrialError(f"{shown_url(url)} redirects more than {_MOST_REDIRECTS} times")

    def _transport(self, address: _Address) -> httpx.AsyncBaseTransport:
        if address.origin not in self._transports:
            self._transports[address.origin] = AiohttpTransport(address.url, self._dotenv, self._folder)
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
    unpacker = _Unpacker.for_encoding(headers["content-encoding"]) if "content-encoding" in headers else None
    parts, size = [], 0
    async for received in chunks:
        chunk = unpacker.unpack(received) if unpacker else received
        size += len(chunk)
        if size > MAX_REPLY_BYTES:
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


class _Unpacker:
    """For a compressed body. httpx's own decoder takes a cut one for whole, and unpacks without limit."""

    def __init__(self, encoding: str) -> None:
        self._encoding = encoding
        self._member: zlib._Decompress | None = None

    @classmethod
    def for_encoding(cls, named: str) -> "_Unpacker | None":
        """None when there is nothing to unpack. Some servers name a charset here."""
        encoding = named.strip().lower()
        if encoding in ("br", "zstd", "compress"):
            raise TrialError(
                f'the reply is packed with {encoding}. Leave "accept-encoding" unset, which asks for gzip.'
            )
        return cls(encoding) if encoding in ("gzip", "x-gzip", "deflate") else None

    def unpack(self, packed: bytes) -> bytes:
        """Stops once it is past the limit for a reply."""
        parts, room = [], MAX_REPLY_BYTES + 1
        while packed and room:
            if self._member is None or self._member.eof:
                # Some servers send "deflate" without zlib's header, whose first byte ends in 8.
                is_bare = self._encoding == "deflate" and packed[0] & 0x0F != 8
                self._member = zlib.decompressobj(_BARE_DEFLATE if is_bare else _GZIP_OR_ZLIB)
            try:
                parts.append(self._member.decompress(packed, room))
            except zlib.error as error:
                raise RetryableError(f"the reply's {self._encoding} data is damaged ({error})") from None
            room -= len(parts[-1])
            packed = self._member.unused_data
        return b"".join(parts)

    def finish(self) -> None:
        if self._member and not self._member.eof:
            raise RetryableError(f"the reply's {self._encoding} data broke off before its end")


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
