"""An httpx transport over aiohttp, for one origin.

httpx's own transport takes milliseconds of CPU a request at 64 connections. This one settles all it can once, in
the session, where the general httpx-aiohttp does it for every request.
"""

from typing import Self, cast

from evalrun.transport.libraries import aiohttp, httpx, multidict, yarl
from evalrun.transport.urls import basic_credentials

_MAX_HEADER_BYTES = 256 * 1024
_MOST_HEADERS = 500
# No read time-out: the trial's own deadline covers slow and dripping replies.
_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=20.0)
# Shorter than the five seconds after which many servers close an idle connection.
_KEEP_ALIVE_S = 4.0


class AiohttpTransport(httpx.AsyncBaseTransport):
    """Raises httpx's errors, with aiohttp's as their cause."""

    def __init__(self, origin: httpx.URL, proxy: httpx.Proxy | None) -> None:
        # Loading the CAs takes tens of milliseconds, which plain HTTP need not pay.
        uses_tls = origin.scheme == "https" or (proxy is not None and proxy.url.scheme == "https")
        self._tls = httpx.create_ssl_context() if uses_tls else True
        self._proxy = yarl.URL(str(proxy.url)) if proxy else None
        login = {"proxy-authorization": basic_credentials(*proxy.auth)} if proxy and proxy.auth else {}
        # A proxy reads the login from the CONNECT for HTTPS, and from the request itself for plain HTTP.
        self._tunnel_login = login if origin.scheme == "https" else {}
        self._request_login = [] if origin.scheme == "https" else list(login.items())
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE_S),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=_TIMEOUT,
            auto_decompress=False,
            max_line_size=_MAX_HEADER_BYTES,
            max_field_size=_MAX_HEADER_BYTES,
            max_headers=_MOST_HEADERS,
        )
        self._translate(httpx.Request("GET", origin))

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if request.url is not self._last.url or request.headers is not self._last.headers:
            self._translate(request)
        content = b"".join(cast(httpx.ByteStream, request.stream))
        try:
            response = await self._session.request(
                request.method,
                self._url,
                headers=self._headers,
                data=aiohttp.BytesPayload(content) if content else None,
                allow_redirects=False,
                ssl=self._tls,
                proxy=self._proxy,
                proxy_headers=self._tunnel_login,
            )
        except (aiohttp.ClientError, OSError) as error:
            raise httpx.TransportError(str(error)) from error
        return httpx.Response(response.status, headers=response.raw_headers, stream=_Body(response))

    def _translate(self, request: httpx.Request) -> None:
        """Most requests have the very URL and headers of the one before, so these are kept."""
        url = request.url
        self._url = yarl.URL(f"{url.scheme}://{url.netloc.decode()}{url.raw_path.decode()}", encoded=True)
        self._headers = multidict.CIMultiDict(request.headers.multi_items() + self._request_login)
        self._last = request

    async def aclose(self) -> None:
        await self._session.close()


class _Body(httpx.AsyncByteStream):
    """Its own iterator, since the loop does costly bookkeeping for each async generator."""

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        content = self._response.content
        # Once the connection has broken, aiohttp withholds what came before. It decides whether to retry.
        if content.exception() and (unread := getattr(content, "_buffer", None)):
            return bytes(unread.popleft())
        try:
            if not content.at_eof() or content.exception():
                return await content.readany()
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            raise httpx.ReadError(str(error)) from error
        raise StopAsyncIteration

    async def aclose(self) -> None:
        self._response.release()
