"""The process in which a run's Python targets live. To them it should look like a script."""

import atexit
import contextlib
import faulthandler
import os
import queue
import sys
import threading
import warnings
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from evalrun.base.errors import UsageError, describe
from evalrun.base.secrets import credentials_in
from evalrun.runtime.child import Parent
from evalrun.runtime.imports import project_modules, source_digest
from evalrun.runtime.threads import Report, Threads, Work
from evalrun.targets.calling.call import Call, Outcome, PackedArgument, as_hook, import_function, module_of

if TYPE_CHECKING:
    import asyncio

_LEFT_THREADS_S = 0.2
_MASKING_S = 2.0


class MainThread:
    """Runs imports and one-at-a-time calls, and in between the one event loop, once something needs it."""

    def __init__(self) -> None:
        self.threads: Threads | None = None
        """For plain calls, when several run at once."""
        self._jobs: queue.SimpleQueue[Work | None] = queue.SimpleQueue()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._in_loop = False

    def run(self, job: Work | None) -> None:
        """None ends `serve`."""
        self._jobs.put(job)
        if self._loop:
            with contextlib.suppress(RuntimeError):
                self._loop.call_soon_threadsafe(self._leave_loop)

    def run_plain(self, work: Work, report: Report) -> None:
        if self.threads:
            self.threads.run(work, report)
        else:
            self.run(lambda: report(work()))

    def run_async(self, work: Coroutine[Any, Any, None]) -> None:
        if self._loop and not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._loop.create_task, work)
        else:
            self.run(partial(self._start_on_loop, work))

    def serve(self) -> None:
        while True:
            if self._loop and not self._loop.is_closed() and self._jobs.empty():
                self._in_loop = True
                # sys.exit() in a task that the function started would come out here.
                with contextlib.suppress(SystemExit, KeyboardInterrupt):
                    self._loop.run_forever()
                self._in_loop = False
            elif job := self._jobs.get():
                job()
            else:
                return

    def _leave_loop(self) -> None:
        if self._loop and self._in_loop:
            self._loop.stop()

    def _start_on_loop(self, work: Coroutine[Any, Any, None]) -> None:
        if self._loop is None or self._loop.is_closed():
            self._loop = _script_loop()
        self._loop.call_soon(self._loop.create_task, work)


def _script_loop() -> "asyncio.AbstractEventLoop":
    """The loop that the module used while it was imported, if it did: its clients belong to that one."""
    import asyncio

    with contextlib.suppress(RuntimeError), warnings.catch_warnings(action="ignore"):
        if not (loop := asyncio.get_event_loop()).is_closed():
            return loop
    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    return loop


class Server:
    """Handles the messages of the supervisor, on the thread that listens."""

    def __init__(self, parent: Parent) -> None:
        self.main = MainThread()
        self._parent = parent
        self._functions: dict[str, Callable[..., Any]] = {}
        self._calls: dict[int, Call] = {}
        self._story: str | None = None

    def start(self, search_path: list[str], concurrency: int, crash_report: int | None) -> None:
        sys.path[:] = search_path
        if concurrency > 1:
            self.main.threads = Threads()
        if crash_report is not None:
            _report_crashes(crash_report)
        _report_new_credentials(self._parent)

    def load(self, path: str, place: str, folder: str, is_hook: bool) -> Future[tuple[Any, ...]]:
        reply: Future[tuple[Any, ...]] = Future()
        self.main.run(partial(self._import, path, place, Path(folder), is_hook, reply))
        return reply

    def set_story(self, story: str | None) -> None:
        self._story = story

    def call(self, number: int, path: str, pickled: bytes) -> Future[tuple[Any, ...]]:
        reply: Future[tuple[Any, ...]] = Future()

        def started() -> None:
            self._parent.notify("started", number, threading.get_ident())

        def go_on(outcome: Outcome | None) -> None:
            if outcome is None:
                self.main.run_async(on_loop())
            else:
                del self._calls[number]
                reply.set_result(tuple(outcome))

        async def on_loop() -> None:
            go_on(await call.on_loop())

        call = self._calls[number] = Call(path, self._functions[path], PackedArgument(pickled, self._story), started)
        if call.is_async:
            self.main.run_async(on_loop())
        else:
            self.main.run_plain(call.on_thread, go_on)
        return reply

    def abandon(self, number: int) -> None:
        if call := self._calls.get(number):
            call.abandon()

    def stop(self) -> None:
        self.main.run(None)

    def _import(self, path: str, place: str, folder: Path, is_hook: bool, reply: Future[tuple[Any, ...]]) -> None:
        sys.argv = [path.rpartition(":")[0]]
        try:
            function = import_function(path, place, folder)
            self._functions[path] = as_hook(function, place) if is_hook else function
        except UsageError as error:
            reply.set_exception(error)
        except BaseException as error:
            reply.set_exception(UsageError(f'{place}: cannot import "{path}" ({describe(error)}).'))
        else:
            modules = [str(module) for module in project_modules(folder)]
            reply.set_result((modules, source_digest(module_of(path), loaded_too=True)))


def _report_crashes(report: int) -> None:
    """Writes down which thread ends the process, and where, so that its trial alone gets the error."""
    os.set_inheritable(report, False)
    faulthandler.enable(report)
    exit_now, own_id = os._exit, os.getpid()

    def _exit(status: int) -> NoReturn:
        if os.getpid() == own_id:
            faulthandler.dump_traceback(report)
        exit_now(status)

    os._exit = _exit
    os.register_at_fork(after_in_child=faulthandler.disable)


def _report_new_credentials(parent: Parent) -> None:
    """A key that the module loads by itself, from a vault or a file, is masked before it can be printed."""
    set_variable, own_id = os.putenv, os.getpid()

    def putenv(name: Any, value: Any, /) -> None:
        set_variable(name, value)
        variable = os.fsdecode(name), os.fsdecode(value)
        if os.getpid() == own_id and credentials_in(*variable):
            with contextlib.suppress(TimeoutError):
                parent.request("mask", *variable).result(_MASKING_S)

    os.putenv = putenv


def _hurry_exit() -> None:
    """Python would wait for threads and processes that were left running, and only then run the exit hooks."""

    def run_hooks_and_go() -> None:
        atexit._run_exitfuncs()
        os._exit(0)

    if multiprocessing := sys.modules.get("multiprocessing"):
        for process in multiprocessing.active_children():
            process.terminate()
    impatience = threading.Timer(_LEFT_THREADS_S, run_hooks_and_go)
    impatience.daemon = True
    impatience.start()
    atexit.register(impatience.cancel)


def serve(parent: Parent) -> None:
    server = Server(parent)
    handlers = server.start, server.load, server.set_story, server.call, server.abandon, server.stop
    parent.listen({handler.__name__: handler for handler in handlers})
    server.main.serve()
    _hurry_exit()
