"""One call of a Python target, be it plain, async or a generator. The same in whichever process it runs."""

import contextlib
import copy
import inspect
import marshal
import pickle
import threading
import time
import traceback
from collections.abc import AsyncIterable, Awaitable, Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, NamedTuple

from evalrun.base.errors import UsageError, describe
from evalrun.base.limits import MAX_REPLY_BYTES
from evalrun.contracts.requests import Request
from evalrun.records.cell_config import CellConfig
from evalrun.replies.objects import plain_reply
from evalrun.runtime.imports import import_attribute

if TYPE_CHECKING:
    import asyncio

_FRAMES_KEPT = 8
_LONGEST_ERROR = 100_000

_running: set["Call"] = set()


class Imported(NamedTuple):
    modules: list[str]
    """The project's modules and packages that are now loaded."""
    source_digest: str


def import_function(path: str, place: str, folder: Path) -> Callable[..., Any]:
    function: Callable[..., Any] = import_attribute(path, place, folder)
    if not callable(function):
        raise UsageError(f'{place}: "{path}" is not a function. Name one that takes the request.')
    return function


def as_hook(function: Callable[..., Any], place: str) -> Callable[..., Any]:
    """For a cell's set-up or teardown, whose result is no reply and stays where it is."""
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise UsageError(f"{place}: is a generator. Write two functions, for setup and teardown.")

    async def finish(work: Awaitable[object]) -> None:
        await work

    def hook(cell: CellConfig) -> Awaitable[None] | None:
        result = function(cell)
        return finish(result) if inspect.isawaitable(result) else None

    return hook


def module_of(path: str) -> str:
    """`app` for "app:answer", and for "src/app.py:answer"."""
    return file_of(path).name.removesuffix(".py")


def file_of(path: str) -> PurePosixPath:
    return PurePosixPath(path.rpartition(":")[0].replace("\\", "/"))


class PackedArgument(NamedTuple):
    """Each call unpacks a copy of its own. The story stands apart, since it is long and the same for a whole suite."""

    pickled: bytes
    story: str | None

    @classmethod
    def of(cls, argument: Request | CellConfig) -> "PackedArgument":
        story = None
        if isinstance(argument, Request) and argument.story:
            story = argument.story
            argument = copy.copy(argument)
            argument.story = None
        return cls(pickle.dumps(argument, pickle.HIGHEST_PROTOCOL), story)

    def unpack(self) -> Any:
        argument = pickle.loads(self.pickled)
        if self.story:
            argument.story = self.story
        return argument


class Outcome(NamedTuple):
    """Of built-in types only, so that it can travel."""

    returned: Any
    events: list[tuple[float, Any]] | None
    """What a generator yielded, each with the seconds since the call began."""
    error: str | None
    frames: str
    seconds: float
    process_cpu_seconds: float
    calls_at_once: int
    """How many were running in its process when it began or ended, itself included."""


class _TooLong(Exception):
    pass


class Call:
    """Unless it `is_async`, run `on_thread`. If that leaves no outcome, await `on_loop`. Neither raises."""

    def __init__(
        self, name: str, function: Callable[..., Any], argument: PackedArgument, on_start: Callable[[], None]
    ) -> None:
        self.is_async = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
        self._name, self._function, self._argument, self._on_start = name, function, argument, on_start
        self._unfinished: object = None
        self._events: list[tuple[float, Any]] | None = None
        self._bytes = 0
        self._abandoned = False
        self._task: asyncio.Task[Any] | None = None
        self._span: Any = None
        self._start_clocks()

    def abandon(self) -> None:
        """Cancels an async call, and reads no further from a generator. Nothing can stop a plain call."""
        self._abandoned = True
        _running.discard(self)
        if task := self._task:
            with contextlib.suppress(RuntimeError):
                task.get_loop().call_soon_threadsafe(task.cancel)

    def _start_clocks(self) -> None:
        self._calls_at_start = len(_running)
        self._cpu_at_start, self._started_at = time.process_time(), time.perf_counter()

    def _invoke(self, scope: contextlib.ExitStack) -> object:
        if self._abandoned:
            return None
        argument = self._argument.unpack()
        if isinstance(argument, Request) and argument.traceparent:
            self._span = _start_span(self._name, argument.traceparent)
            self._enter_span(scope)
        self._on_start()
        _running.add(self)
        self._start_clocks()
        return self._function(argument)

    def _enter_span(self, scope: contextlib.ExitStack) -> None:
        if self._span is not None:
            from opentelemetry.trace import use_span

            scope.enter_context(use_span(self._span))

    def on_thread(self) -> Outcome | None:
        scope = contextlib.ExitStack()
        try:
            returned = self._invoke(scope)
            if inspect.isawaitable(returned) or (_is_stream(returned, AsyncIterable) and not _is_stream(returned)):
                self._unfinished = returned
                return None
            return self._finished(returned)
        except BaseException as error:
            return self._failed(error)
        finally:
            scope.close()

    async def on_loop(self) -> Outcome:
        import asyncio

        self._task = asyncio.current_task()
        if self._abandoned and not self.is_async:
            self.abandon()
        scope = contextlib.ExitStack()
        try:
            self._enter_span(scope)
            returned: Any = self._invoke(scope) if self.is_async else self._unfinished
            if inspect.isawaitable(returned):
                returned = await returned
            if _is_stream(returned, AsyncIterable):
                await self._read_async(returned)
                returned = None
            return self._finished(returned)
        except BaseException as error:
            return self._failed(error)
        finally:
            scope.close()

    async def _read_async(self, stream: AsyncIterable[object]) -> None:
        self._events = events = []
        async for event in stream:
            events.append(self._timed(event))
            if self._abandoned:
                break

    def _timed(self, event: object) -> tuple[float, Any]:
        return time.perf_counter() - self._started_at, self._plain(event)

    def _plain(self, value: object) -> Any:
        plain = plain_reply(value)
        self._bytes += len(marshal.dumps(plain))
        if self._bytes > MAX_REPLY_BYTES:
            raise _TooLong
        return plain

    def _finished(self, returned: Any) -> Outcome:
        if _is_stream(returned):
            self._events = events = []
            for event in returned:
                events.append(self._timed(event))
                if self._abandoned:
                    break
            returned = None
        return self._outcome()._replace(returned=self._plain(returned))

    def _failed(self, error: BaseException) -> Outcome:
        """sys.exit() or a stray cancellation ends one trial too, and not the run."""
        outcome = self._outcome()
        if isinstance(error, _TooLong):
            return outcome._replace(events=None, error=f"the reply is over the limit of {MAX_REPLY_BYTES >> 20} MB")
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__]
        reason = f"{self._name} raised {_described(error)}"
        if "thread" in reason.lower() and threading.current_thread() is not threading.main_thread():
            reason += " (calls run on threads; with --concurrency 1 they share one)"
        return outcome._replace(error=reason, frames="".join(traceback.format_list(frames[-_FRAMES_KEPT:])))

    def _outcome(self) -> Outcome:
        seconds = time.perf_counter() - self._started_at
        cpu_seconds, at_once = time.process_time() - self._cpu_at_start, max(1, self._calls_at_start, len(_running))
        _running.discard(self)
        if self._span is not None and self._span.is_recording():
            self._span.end()
        return Outcome(None, self._events, None, "", seconds, cpu_seconds, at_once)


def _start_span(name: str, traceparent: str) -> Any:
    """A span around the call, as a web server would make one. None where the function has no OpenTelemetry."""
    try:
        from opentelemetry.trace import get_tracer
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
    except ImportError:
        return None
    parent = TraceContextTextMapPropagator().extract({"traceparent": traceparent})
    return get_tracer("evalrun").start_span(name, parent)


def _is_stream(returned: object, kind: type = Iterator) -> bool:
    return isinstance(returned, kind) and not hasattr(returned, "answer")


def _described(error: BaseException) -> str:
    try:
        return describe(error)[:_LONGEST_ERROR]
    except Exception:
        return type(error).__name__
