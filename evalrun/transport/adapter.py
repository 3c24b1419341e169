"""An httpx transport over aiohttp, for one origin, with the proxy and the CAs that the environment names.

httpx's own transport takes milliseconds of CPU a request at 64 connections. This one settles all it can once, in
the session, where the general httpx-aiohttp does it for every request.
"""

import ipaddress
import os
import ssl
import sys
import urllib.request
from collections.abc import Mapping
from pathlib import Path
from typing import Self, cast

import aiohttp
import multidict
import yarl

from evalrun.base.errors import TrialError
from evalrun.base.secrets import protect
from evalrun.transport.urls import basic_credentials

# httpx imports its own command line, with click and pygments, unless that import fails.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
try:
    import httpx as httpx
finally:
    if sys.modules["httpx._main"] is None:
        del sys.modules["httpx._main"]

DEFAULT_PORTS = {"http": 80, "https": 443}
_MAX_HEADER_BYTES = 256 * 1024
_MOST_HEADERS = 500
# No read time-out: the trial's own deadline covers slow and dripping replies.
_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=20.0)
# Shorter than the five seconds after which many servers close an idle connection.
_KEEP_ALIVE_S = 4.0


class AiohttpTransport(httpx.AsyncBaseTransport):
    """Raises httpx's errors, with aiohttp's as their cause."""

    def __init__(self, origin: httpx.URL, dotenv: Mapping[str, str], folder: Path) -> None:
        """`dotenv` is what `.env` adds to the environment, and its paths start at `folder`."""
        proxy = _proxy_for(origin, dotenv)
        # Loading the CAs takes tens of milliseconds, which plain HTTP need not pay.
        uses_tls = origin.scheme == "https" or (proxy is not None and proxy.url.scheme == "https")
        self._tls = _tls_context(dotenv, folder) if uses_tls else True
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
        # No public name gives it, which is why pyproject.toml caps aiohttp.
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


def _tls_context(dotenv: Mapping[str, str], folder: Path) -> ssl.SSLContext:
    def path_in(name: str) -> Path | None:
        if dotenv.get(name):
            return folder / Path(dotenv[name]).expanduser()
        return Path(os.environ[name]) if os.environ.get(name) else None

    file, directory = path_in("SSL_CERT_FILE"), path_in("SSL_CERT_DIR")
    if file is None and directory is None:
        return httpx.create_ssl_context()
    try:
        return ssl.create_default_context(cafile=file, capath=directory)
    except OSError as error:
        raise TrialError(f"SSL_CERT_FILE: cannot read {file} ({error.strerror}). Name a PEM file of CAs.") from None


def _proxy_for(url: httpx.URL, dotenv: Mapping[str, str]) -> httpx.Proxy | None:
    proxies = {}
    for name, value in dotenv.items():
        if name.lower().endswith("_proxy"):
            proxies[name.lower().removesuffix("_proxy")] = value
    proxies |= urllib.request.getproxies()
    address = proxies.get(url.scheme) or proxies.get("all")
    if not address or is_exempt(url, proxies.get("no", "")) or urllib.request.proxy_bypass(url.netloc.decode()):
        return None
    scheme, has_scheme, _ = address.partition("://")
    if has_scheme and scheme.lower() not in DEFAULT_PORTS:
        raise TrialError(f"the proxy is {scheme}, and only HTTP proxies work. Name one, or add {url.host} to NO_PROXY.")
    proxy = httpx.Proxy(address if has_scheme else f"http://{address}")
    if proxy.auth:
        protect(proxy.auth[1])
    return proxy


def is_exempt(url: httpx.URL, no_proxy: str) -> bool:
    """An entry is `*`, an address, a network, or a domain with its subdomains. An address or domain may have a port."""
    port = url.port or DEFAULT_PORTS.get(url.scheme)
    entries = no_proxy.lower().replace(",", " ").replace(";", " ").split()
    return any(_covers(entry, url.host) or _covers(entry.removesuffix(f":{port}"), url.host) for entry in entries)


def _covers(entry: str, host: str) -> bool:
    entry = entry.rpartition("://")[2]
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        domain = entry.lstrip("*").strip(".")
        return entry == "*" or (bool(domain) and f".{host.rstrip('.')}".endswith(f".{domain}"))
