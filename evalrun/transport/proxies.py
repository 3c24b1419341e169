"""Which proxy the environment names for an address."""

import ipaddress
import urllib.request

from evalrun.base.errors import TrialError
from evalrun.base.secrets import protect
from evalrun.transport.libraries import httpx

DEFAULT_PORTS = {"http": 80, "https": 443}


def proxy_for(url: httpx.URL) -> httpx.Proxy | None:
    proxies = urllib.request.getproxies()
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
