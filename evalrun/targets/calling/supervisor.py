"""Keeps a process going for a run's Python targets, and makes a crash or a hang cost one trial."""

import asyncio
import contextlib
import itertools
import math
import os
import re
import sys
import tempfile
import time
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from evalrun.base.errors import TrialError, UsageError, describe
from evalrun.base.secrets import protect_environment, redact_diagnostic
from evalrun.contracts.requests import Request
from evalrun.records.cell_config import CellConfig
from evalrun.runtime.child import ChildProcess, ProcessEnded, describe_exit
from evalrun.runtime.log import TrialLog
from evalrun.targets.calling.call import Imported, Outcome, PackedArgument

_WATCH_EVERY_S = 0.2
_BLOCKED_S = 1.0
# However short the time limit, a healthy process on a busy machine may need this long to start a call.
_SLOWEST_START_S = 3.0
_KILLED = -9, -15
"""The exit codes of SIGKILL and SIGTERM."""
_NO_RESTART = "the target's process could not be started again"
_CRASHED_THREAD = re.compile(r"^Current thread 0x(\w+).*\n((?:  .*\n)*)", re.MULTILINE)
_OWN_FOLDER = str(Path(__file__).parent)


@dataclass(frozen=True)
class Launch:
    """What every start of the process is given, so that a later one is like the first."""

    environment: dict[str, str]
    working_folder: Path
    search_path: list[str]
    project_folder: Path
    concurrency: int

    @classmethod
    def here(cls, dotenv: Mapping[str, str], project_folder: Path, concurrency: int) -> "Launch":
        return cls({**dotenv, **os.environ}, Path.cwd(), list(map(str, sys.path)), project_folder, concurrency)


class Import(NamedTuple):
    path: str
    place: str
    limit_s: float
    is_hook: bool = False

    @property
    def too_slow(self) -> str:
        return (
            f'{self.place}: importing "{self.path}" took over {self.limit_s:g} s. If it needs longer, set readyTimeout.'
        )

    def failure(self, error: BaseException) -> str:
        if isinstance(error, ProcessEnded):
            how = describe_exit(error.exit_code)
            return (
                f'{self.place}: importing "{self.path}" ended its process, with {how}. Import it in Python to see why.'
            )
        return redact_diagnostic(str(error))


class Hook(NamedTuple):
    """A function that sets a cell up, or tears it down."""

    path: str
    cell: CellConfig
    limit_s: float

    async def run(self, call: Callable[[str, CellConfig, TrialLog], Awaitable[Outcome]]) -> None:
        """Raises TrialError."""
        try:
            async with asyncio.timeout(self.limit_s) as timer:
                outcome = await call(self.path, self.cell, TrialLog(self.cell, timer=timer))
        except TimeoutError:
            raise TrialError(f"{self.path} did not end within the setupTimeout of {self.limit_s:g} s") from None
        if outcome.error:
            raise TrialError(redact_diagnostic(outcome.error))


class PendingCall:
    """A call as its trial waits for it.

    The time limit runs only while the function does: a wait for a busy loop or a new process is not its fault.
    """

    def __init__(self, log: TrialLog) -> None:
        self.limit_s = log.seconds_left()
        self.outcome: asyncio.Future[Outcome] = asyncio.get_running_loop().create_future()
        self.log, self._busy_before = log, log.busy_seconds()
        self.wait_for_start()

    def wait_for_start(self) -> None:
        self.running = False
        self.log.set_time_left(math.inf)

    def start(self) -> None:
        if not self.outcome.done():
            self.running = True
            self.log.set_time_left(self.limit_s)
            self.log.set_busy_seconds(self._busy_before)

    def end(self, outcome: Outcome) -> None:
        if not self.outcome.done():
            self.log.set_time_left(self.limit_s - outcome.seconds)
            self.outcome.set_result(outcome)

    def fail(self, reason: str, frames: str = "") -> None:
        if not self.outcome.done():
            if frames:
                self.log.trace.append({"stage": "python", "outcome": frames})
            self.outcome.set_exception(TrialError(reason))

    def time_out(self, why: str) -> None:
        self.log.trace.append({"stage": "python", "outcome": why})
        if self.log.timer:
            self.log.set_time_left(0)
        else:
            self.fail(why)


@dataclass
class _Crash:
    """Calls of which one crashed the process. Each is made again, alone."""

    reason: str
    last: "_Call"
    must_count: bool
    """While set, the last of them gets the error even if it does not crash: a crash is never passed over."""


class _Call(PendingCall):
    def __init__(self, number: int, path: str, argument: Request | CellConfig, log: TrialLog) -> None:
        self.number, self.path, self.argument = number, path, PackedArgument.of(argument)
        self.is_hook = not isinstance(argument, Request)
        super().__init__(log)
        self.thread: int | None = None
        self.crash: _Crash | None = None


class _Death(NamedTuple):
    exit_code: int
    thread: int | None
    """The one that ended the process, where that is known."""
    frames: str


class _Process(ChildProcess):
    """One life of the process that holds the Python targets, from its start to its end or its crash."""

    def __init__(self, launch: Launch, on_started: Callable[[int, int], None]) -> None:
        self._project_folder = str(launch.project_folder)
        self._story: str | None = None
        self._crash_report = tempfile.TemporaryFile()  # noqa: SIM115 - closed by read_death
        report = None if sys.platform == "win32" else self._crash_report.fileno()
        super().__init__(
            "evalrun.targets.calling.child",
            {"started": on_started, "mask": lambda name, value: protect_environment({name: value})},
            environment=launch.environment,
            folder=launch.working_folder,
            descriptors=[] if report is None else [report],
        )
        self.notify("start", launch.search_path, launch.concurrency, report)

    def load(self, asked: Import) -> Future[Any]:
        return self.request("load", asked.path, asked.place, self._project_folder, asked.is_hook)

    def call(self, call: _Call) -> Future[Any]:
        story = call.argument.story
        if story is not self._story:
            self._story = story
            self.notify("set_story", story and str.__str__(story))
        return self.request("call", call.number, call.path, call.argument.pickled)

    def read_death(self) -> _Death:
        with self._crash_report as report:
            report.seek(0)
            found = _CRASHED_THREAD.search(report.read().decode(errors="replace"))
        if found is None:
            return _Death(self.exit_code.result(), None, "")
        frames = [line for line in found[2].splitlines(keepends=True) if _OWN_FOLDER not in line]
        return _Death(self.exit_code.result(), int(found[1], 16), "".join(reversed(frames[:8])))


class Supervisor:
    """`load` is plain, for planning. All else happens on the loop that makes the calls."""

    def __init__(self, launch: Launch, warn: Callable[[str], None], *, forgives_kills: bool) -> None:
        self._launch, self._warn, self._forgives_kills = launch, warn, forgives_kills

        self._imports: dict[str, Import] = {}
        self._imported: dict[str, Imported] = {}
        self._process: _Process | None = None
        self._importing: deque[Import] = deque()
        self._broken: str | None = None
        """Why no process can be had any more."""

        # A call is waiting, then sent, and abandoned if its trial gives up before the process has replied.
        self._numbers = itertools.count()
        self._waiting: deque[_Call] = deque()
        self._sent: dict[int, _Call] = {}
        self._abandoned: dict[int, _Call] = {}
        self._watchdog: asyncio.TimerHandle | None = None
        self._quiet_since = 0.0

        self._loop: asyncio.AbstractEventLoop | None = None
        self._news: deque[tuple[_Process, Callable[[], None]]] = deque()
        self._wake_up_sent = False

        self._setup: Hook | None = None
        """That of the cells that are running, which a new process has to repeat."""
        self._set_up_process: _Process | None = None
        self._repeating_setup: asyncio.Task[None] | None = None
        self._setup_fault: str | None = None

    def warm_up(self) -> None:
        """Lets Python start while the run is being planned. None of the user's code is imported yet."""
        if self._process is None:
            self._start_process()

    def load(self, asked: Import) -> Imported:
        """Imports a function, once. Raises UsageError."""
        if asked.path in self._imports:
            return self._imported[asked.path]
        if self._abandoned or (self._process and self._process.closed):
            self._discard_process()
        process = self._process or self._start_process()
        try:
            imported = Imported(*process.load(asked).result(asked.limit_s))
        except TimeoutError:
            self._discard_process()
            raise UsageError(asked.too_slow) from None
        except KeyboardInterrupt:
            self._discard_process()
            raise
        except (ProcessEnded, UsageError) as error:
            raise UsageError(asked.failure(error)) from None
        self._imports[asked.path], self._imported[asked.path] = asked, imported
        return imported

    async def call(self, path: str, argument: Request | CellConfig, log: TrialLog) -> Outcome:
        if self._loop is None:
            self._loop = asyncio.get_running_loop()
            if self._process and self._process.closed:
                self._discard_process()
            self._handle_news()
        call = _Call(next(self._numbers), path, argument, log)
        if call.is_hook:
            self._waiting.appendleft(call)
        else:
            self._waiting.append(call)
        self._send_waiting()
        try:
            return await call.outcome
        except asyncio.CancelledError:
            if self._process and self._sent.pop(call.number, None):
                self._abandoned[call.number], self._quiet_since = call, time.monotonic()
                self._process.notify("abandon", call.number)
            self._loop.call_soon(self._send_waiting)
            raise

    async def set_up(self, hook: Hook) -> None:
        """Raises TrialError."""
        try:
            await hook.run(self.call)
        finally:
            self._discard_if_busy()
        self._setup = hook

    async def tear_down(self, hook: Hook | None) -> None:
        """Raises TrialError."""
        if self._repeating_setup:
            self._repeating_setup.cancel()
        self._setup = self._setup_fault = self._repeating_setup = None
        try:
            if hook:
                await hook.run(self.call)
        finally:
            self._discard_if_busy()

    def _discard_if_busy(self) -> None:
        """A call that timed out must not go on into the next cell's trials."""
        if self._abandoned:
            self._discard_process()

    async def _repeat_setup(self, hook: Hook) -> None:
        try:
            await self.set_up(hook)
        except TrialError as error:
            self._setup_fault = f"set-up failed in a new process: {error}"
        self._repeating_setup = None
        self._send_waiting()

    def close(self) -> None:
        self._broken = "the run has ended"
        if self._process and self._imports and not (self._sent or self._abandoned or self._importing):
            self._process.stop()
        self._discard_process()

    def _start_process(self) -> _Process:
        """It imports all that the last one had."""
        process = _Process(self._launch, lambda *news: self._post(process, self._on_started, *news))
        process.exit_code.add_done_callback(lambda _: self._post(process, self._on_death, process.read_death()))
        self._process, self._quiet_since = process, time.monotonic()
        self._importing = deque(self._imports.values())
        for asked in self._importing:
            process.load(asked).add_done_callback(partial(self._post, process, self._on_imported))
        return process

    def _discard_process(self) -> None:
        """The calls that it had are made again, unless they may have done something that must not be done twice."""
        if process := self._process:
            self._process = None
            process.kill()
        self._importing.clear()
        for call in reversed(self._sent.values()):
            if call.running and not call.log.may_repeat:
                call.fail(
                    f"the process of {call.path} ended during this call, which may have acted and is not repeated"
                )
            if not (call.outcome.done() or self._broken):
                if call.running:
                    call.log.trace.append({"stage": "retry", "outcome": "its process ended during the call"})
                call.wait_for_start()
            self._waiting.appendleft(call)
        self._sent.clear()
        self._abandoned.clear()

    def _post(self, process: _Process, handler: Callable[..., None], *news: object) -> None:
        """From the thread that reads the process. What comes together costs one wake-up of the loop."""
        self._news.append((process, partial(handler, *news)))
        if self._loop and not self._wake_up_sent:
            self._wake_up_sent = True
            with contextlib.suppress(RuntimeError):
                self._loop.call_soon_threadsafe(self._handle_news)

    def _handle_news(self) -> None:
        self._wake_up_sent = False
        while self._news:
            process, handle = self._news.popleft()
            if process is self._process:
                self._quiet_since = time.monotonic()
                handle()
        self._send_waiting()

    def _send_waiting(self) -> None:
        while self._waiting:
            call = self._waiting[0]
            if fault := self._broken or self._setup_fault:
                call.fail(fault)
            if not call.outcome.done():
                process = self._ready_process()
                if process is None or not self._has_room_for(call):
                    break
                if not call.is_hook and self._awaits_setup(process):
                    break
                self._send(call, process)
            self._waiting.popleft()
        if self._loop and self._watchdog is None and (self._sent or self._waiting):
            self._watchdog = self._loop.call_later(_WATCH_EVERY_S, self._watch)

    def _awaits_setup(self, process: _Process) -> bool:
        """Begins the set-up in a process that has not had it."""
        if self._setup and process is not self._set_up_process and not self._repeating_setup:
            self._repeating_setup = asyncio.create_task(self._repeat_setup(self._setup))
        return self._repeating_setup is not None

    def _send(self, call: _Call, process: _Process) -> None:
        if call.is_hook:
            self._set_up_process = process
        if session := call.log.session:
            if session.turn > 1 and session.state is not process:
                call.fail(f"the process of {call.path} was replaced, and with it what it knew of the earlier turns")
                return
            session.state = process
        if not self._sent:
            self._quiet_since = time.monotonic()
        self._sent[call.number] = call
        process.call(call).add_done_callback(partial(self._post, process, self._on_ended, call))

    def _ready_process(self) -> _Process | None:
        try:
            process = self._process or self._start_process()
        except OSError as error:
            self._broken = f"{_NO_RESTART}: {describe(error)}"
            return None
        return None if self._importing else process

    def _has_room_for(self, call: _Call) -> bool:
        """A call that is suspected of a crash runs alone."""
        other = next(iter(self._sent.values()), None)
        return other is None or not (call.crash or other.crash)

    def _on_imported(self, reply: Future[Any]) -> None:
        asked = self._importing.popleft()
        if error := reply.exception():
            self._broken = self._broken or f"{_NO_RESTART}: {asked.failure(error)}"

    def _on_started(self, number: int, thread: int) -> None:
        if call := self._sent.get(number) or self._abandoned.get(number):
            call.thread = thread
            call.start()

    def _on_ended(self, call: _Call, reply: Future[Any]) -> None:
        error = reply.exception()
        if isinstance(error, ProcessEnded):
            return  # `_on_death` comes next, and finds out whose fault it was.
        self._abandoned.pop(call.number, None)
        if not self._sent.pop(call.number, None):
            return
        if error:
            call.fail(f"{call.path} could not be called: {error}")
        elif call.crash and call.crash.must_count and call.crash.last is call:
            call.fail(f"{call.crash.reason}. Several calls were running, and none crashed when made alone")
        else:
            call.end(Outcome(*reply.result()))

    def _on_death(self, death: _Death) -> None:
        how = describe_exit(death.exit_code)
        suspects = self._suspects(death)
        forgiven = self._forgives_kills and death.exit_code in _KILLED
        if len(suspects) == 1 and (suspects[0].crash or not forgiven):
            culprit = suspects[0]
            culprit.fail(f"{culprit.path} ended its process, with {how}", death.frames)
            if culprit.crash:
                culprit.crash.must_count = False
        elif suspects:
            crash = _Crash(f"the process of {suspects[-1].path} ended, with {how}", suspects[-1], not forgiven)
            for call in suspects:
                call.crash = crash
        self._warn_of_restart(f"the Python target's process ended, with {how}.")
        self._discard_process()

    def _suspects(self, death: _Death) -> list[_Call]:
        running = [call for call in self._sent.values() if call.running]
        if on_that_thread := [call for call in running if call.thread == death.thread]:
            return on_that_thread
        if death.thread and any(call.thread == death.thread for call in self._abandoned.values()):
            return []  # It has its timeout already.
        # With none running the first in line takes it, or a process that never serves would be started for ever.
        return running or list(self._sent.values())[:1]

    def _watch(self) -> None:
        """A running call has its time limit. This is for calls that cannot start."""
        self._watchdog = None
        quiet_s = time.monotonic() - self._quiet_since
        first = next(iter(self._sent.values()), None)
        if self._importing and quiet_s > self._importing[0].limit_s:
            self._broken = f"{_NO_RESTART}: {self._importing[0].too_slow}"
            self._discard_process()
        elif first and not any(call.running for call in self._sent.values()):
            if self._abandoned and quiet_s > max(_BLOCKED_S, first.limit_s / 10):
                self._warn_of_restart("a call that timed out was still blocking the Python target's process.")
                self._discard_process()
            elif quiet_s > max(_SLOWEST_START_S, first.limit_s):
                # The first in line pays, or a process that never serves would be started for ever.
                self._sent.pop(first.number).time_out(f"{first.path} could not start: its process was blocked")
                self._warn_of_restart("the Python target's process was stopped, or blocked by work between calls.")
                self._discard_process()
        self._send_waiting()

    def _warn_of_restart(self, what_happened: str) -> None:
        self._warn(f"{what_happened} A new process takes the remaining calls, and imports the module again.")
