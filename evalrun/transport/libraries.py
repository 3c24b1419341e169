"""The HTTP libraries, imported without work that we have no use for, which takes 0.1 s."""

import ssl
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

__all__ = ["aiohttp", "httpx", "multidict", "yarl"]

_USES_OF_A_CONTEXT = ("wrap_bio", "wrap_socket")


@contextmanager
def _without(module: str) -> Iterator[None]:
    """Makes the import of a module fail, unless it is there already."""
    modules: dict[str, Any] = sys.modules
    modules.setdefault(module, None)
    try:
        yield
    finally:
        if modules[module] is None:
            del modules[module]


@contextmanager
def _loading_cas_late() -> Iterator[None]:
    """A TLS context made meanwhile loads the system's CAs when it is first used, as users' own code may do."""
    load = ssl.SSLContext.set_default_verify_paths

    def defer(context: ssl.SSLContext) -> None:
        for name in _USES_OF_A_CONTEXT:
            setattr(context, name, partial(load_then, getattr(context, name), context))

    def load_then(use: Callable[..., Any], context: ssl.SSLContext, /, *arguments: Any, **options: Any) -> Any:
        load(context)
        for name in _USES_OF_A_CONTEXT:
            vars(context).pop(name, None)
        return use(*arguments, **options)

    ssl.SSLContext.set_default_verify_paths = defer  # type: ignore[assignment,method-assign]
    try:
        yield
    finally:
        ssl.SSLContext.set_default_verify_paths = load  # type: ignore[method-assign]


# httpx imports its own command line, with click and pygments, unless that fails.
with _without("httpx._main"):
    import httpx

# aiohttp makes two TLS contexts, and we use neither.
with _loading_cas_late():
    import aiohttp
    import multidict
    import yarl
