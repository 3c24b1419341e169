"""Checks and quotes addresses and headers from the settings. Imports no HTTP library."""

import base64
import re
from collections.abc import Mapping
from urllib.parse import parse_qsl, unquote, unquote_plus, urlsplit

from evalrun.base.errors import UsageError
from evalrun.base.patterns import pattern
from evalrun.base.secrets import SOUNDS_SECRET, VARIABLE, Variables, protect, redact

_HEADER_NAME = pattern(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_SHORTEST_TOKEN = 8
# "completions", "generateContent", "HR", "v1beta", "llama3", "4o" and "2024".
_WORD = pattern(r"[A-Z]?[a-z]{0,13}(?:[A-Z][a-z]{2,12}){0,3}|[A-Z]{1,6}|[a-z]{0,8}\d|[a-z]{0,2}\d{1,4}[a-z]{0,5}")
_CONTROL = pattern(r"[\x00-\x08\x0a-\x1f\x7f]")


def shown_url(url: str) -> str:
    """Without the user, password and query, where credentials tend to be."""
    parts = urlsplit(url)
    return redact(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}")


def basic_credentials(user: str, password: str) -> str:
    encoded = base64.b64encode(f"{user}:{password}".encode()).decode()
    protect(encoded)
    return f"Basic {encoded}"


def _checked_url(url: str, place: str) -> str:
    """Refuses what cannot be an HTTP address, and protects a password that is written into one."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or _CONTROL.search(url):
        raise UsageError(f"{place}: is not an HTTP address. Write it like http://127.0.0.1:8000/path.")
    protect(unquote(parts.password or ""))
    return url


def expanded_url(url: str, variables: Variables, place: str) -> str:
    """A variable before the query is an address, shown less any token in it. One in the query may be a key."""
    start, mark, query = url.partition("?")
    for name in VARIABLE.findall(start):
        if not name.upper().endswith("_ID"):
            value = variables.get(name, place, secret=False)
            for token in _tokens_in(value, is_start=start.startswith(f"${{{name}}}")):
                protect(token)
    start = variables.expand(start, place, secret=False)
    variables.protect_within(dict(parse_qsl(f"{start.partition('?')[2]}&{query}")), place)
    return _checked_url(start + mark + variables.expand(query, place), place)


def _tokens_in(value: str, *, is_start: bool) -> list[str]:
    """The parts of a variable's path and query that are no words, versions or dates, as in /hooks/9f2c41d7e0."""
    if is_start:
        value = re.sub(r"^(?:\w+://)?[^/?#]*", "", value)
    parts = [part.partition("=")[2] or part for part in re.split("[/?&#;]", value)]
    spellings = {spelling for part in parts for spelling in (part, unquote(part), unquote_plus(part))}
    return [part for part in spellings if len(part) >= _SHORTEST_TOKEN and not _is_wording(part)]


def _is_wording(part: str) -> bool:
    words = re.split("[-_.:, ]", part)
    if len(words) > 1 and (SOUNDS_SECRET.search(part) or words[0] in ("sk", "tok")):
        return False
    return all(map(_WORD.fullmatch, words))


def check_header(name: str, value: str, place: str) -> None:
    if not _HEADER_NAME.fullmatch(name) or _CONTROL.search(value):
        raise UsageError(f"{place}: {name!r} is no valid header, or its value holds a line break. Correct it.")


def expanded_headers(headers: Mapping[str, str], variables: Variables, place: str) -> dict[str, str]:
    variables.protect_within(headers, place)
    expanded = {name.lower(): variables.expand(value, f"{place}.{name}") for name, value in headers.items()}
    for name, value in expanded.items():
        check_header(name, value, place)
    return expanded
