"""Requests and replies between evalrun and another process, in both directions, whatever carries them."""

import itertools
import threading
from collections.abc import Callable, Coroutine, Iterable, Mapping
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from evalrun.base.errors import StorageError, TrialError, UsageError, describe
from evalrun.base.secrets import redact

if TYPE_CHECKING:
    import asyncio

Message = tuple[Any, ...]
"""A name, a request's number or None, then values of built-in types."""

Handlers = Mapping[str, Callable[..., Any]]
"""By name. Each returns its reply, or a future or coroutine for it."""

Reply = TypeVar("Reply", "Future[Any]", "asyncio.Future[Any]")

_RETURNED, _RAISED = "<returned>", "<raised>"
_ERRORS_KEPT: dict[str, type[Exception]] = {"UsageError": UsageError, "StorageError": StorageError}


class RemoteError(TrialError):
    """The other end's handler raised. UsageError and StorageError arrive as themselves."""


class Channel:
    """One end. Whatever carries the other end's messages hands them to `receive`."""

    def __init__(self, send: Callable[[Message], None], handlers: Handlers | None = None) -> None:
        self.handlers = handlers or {}
        self.closed: Exception | None = None
        """Why no more replies will come."""
        self._send = send
        self._numbers = itertools.count()
        self._awaited: dict[int, Any] = {}
        self._lock = threading.Lock()
        self._tasks: set[asyncio.Task[Any]] = set()

    @property
    def is_idle(self) -> bool:
        """Whether the other end has answered every request, the cancelled ones too."""
        return not self._awaited

    def notify(self, name: str, *values: object) -> None:
        """Expects no reply."""
        self._send((name, None, *values))

    def request(self, name: str, *values: object) -> Future[Any]:
        """For any thread."""
        reply: Future[Any] = Future()
        return self._request(reply, name, values)

    def ask(self, name: str, *values: object) -> "asyncio.Future[Any]":
        """For the event loop on which `receive` is called."""
        import asyncio

        reply = asyncio.get_running_loop().create_future()
        reply.add_done_callback(_mark_seen)
        return self._request(reply, name, values)

    def receive(self, messages: Iterable[Message]) -> None:
        for name, number, *values in messages:
            if name in (_RETURNED, _RAISED):
                self._settle(name, number, *values)
            elif number is None:
                self.handlers[name](*values)
            else:
                self._serve(number, name, values)

    def close(self, reason: Exception) -> None:
        """The open requests raise `reason`, and so do later ones."""
        with self._lock:
            self.closed, awaited, self._awaited = reason, self._awaited, {}
        for reply in awaited.values():
            if not reply.done():
                reply.set_exception(reason)

    def _request(self, reply: Reply, name: str, values: tuple[object, ...]) -> Reply:
        with self._lock:
            if self.closed:
                reply.set_exception(self.closed)
                return reply
            number = next(self._numbers)
            self._awaited[number] = reply
        self._send((name, number, *values))
        return reply

    def _settle(self, how: str, number: int, value: Any) -> None:
        reply = self._awaited.pop(number, None)
        if reply is None or reply.done():
            return
        if how == _RETURNED:
            reply.set_result(value)
        else:
            kind, text = value
            reply.set_exception(_ERRORS_KEPT.get(kind, RemoteError)(text))

    def _serve(self, number: int, name: str, values: list[Any]) -> None:
        try:
            result = self.handlers[name](*values)
        except (Exception, SystemExit) as error:
            self._send_error(number, error)
            return
        if isinstance(result, Future):
            result.add_done_callback(partial(self._reply_from, number))
        elif isinstance(result, Coroutine):
            import asyncio

            task = asyncio.create_task(self._reply_after(number, result))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        else:
            self._send((_RETURNED, number, result))

    def _reply_from(self, number: int, done: Future[Any]) -> None:
        try:
            self._send((_RETURNED, number, done.result()))
        except Exception as error:
            self._send_error(number, error)

    async def _reply_after(self, number: int, work: Coroutine[Any, Any, Any]) -> None:
        try:
            self._send((_RETURNED, number, await work))
        except BaseException as error:  # sys.exit() in users' code must not stop the loop, or leave a request open.
            self._send_error(number, error)

    def _send_error(self, number: int, error: BaseException) -> None:
        self._send((_RAISED, number, (type(error).__name__, redact(describe(error)))))


def _mark_seen(reply: "asyncio.Future[Any]") -> None:
    """Keeps asyncio from logging the failure of a request that nobody waits for any more."""
    if not reply.cancelled():
        reply.exception()
