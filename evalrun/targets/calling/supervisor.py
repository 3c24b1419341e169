"""Keeps a process going for a run's Python targets, and makes a crash or a hang cost one trial."""

import asyncio
import contextlib
import itertools
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial

from evalrun.base.errors import describe
from evalrun.contracts.requests import Request
from evalrun.runtime.channel import Message
from evalrun.runtime.child import describe_exit
from evalrun.runtime.log import TrialLog
from evalrun.targets.calling.call import Outcome, PackedRequest
from evalrun.targets.calling.pending import LONGEST_WAIT_S, PendingCall
from evalrun.targets.calling.process import Death, Launch, TargetProcess

_WATCH_EVERY_S = 0.2
_BLOCKED_S = 1.0
_KILLED = -9, -15
"""The exit codes of SIGKILL and SIGTERM."""
_NO_RESTART = "the target's process could not be started again"


@dataclass
class _Inquiry:
    """Calls of which one crashed the process. Each is made again, alone."""

    reason: str
    last: "_Call"
    must_count: bool
    """While set, the last of them gets the error even if it does not crash: a crash is never passed over."""


class _Call(PendingCall):
    def __init__(self, number: int, path: str, request: Request, log: TrialLog) -> None:
        self.number, self.path, self.request = number, path, PackedRequest.of(request)
        super().__init__(log)
        self.thread: int | None = None
        self.inquiry: _Inquiry | None = None


class Supervisor:
    """`load` is plain, for planning. All else happens on the loop that makes the calls."""

    def __init__(self, launch: Launch, warn: Callable[[str], None], *, forgives_kills: bool) -> None:
        self._launch, self._warn, self._forgives_kills = launch, warn, forgives_kills
        self._places: dict[str, str] = {}
        self._import_s = 0.0
        self._process: TargetProcess | None = None
        self._importing = False
        self._broken: str | None = None
        self._loop: asyncio.AbstractEventLoop | None = None
        self._numbers = itertools.count()
        self._waiting: deque[_Call] = deque()
        self._sent: dict[int, _Call] = {}
        self._abandoned: dict[int, _Call] = {}
        self._watchdog: asyncio.TimerHandle | None = None
        self._quiet_since = 0.0

    def warm_up(self) -> None:
        """Lets Python start while the run is being planned. None of the user's code is imported yet."""
        if self._process is None:
            self._start_process()

    def load(self, path: str, place: str) -> list[str]:
        """Imports a function, once, and returns the project's modules. Raises UsageError."""
        if path in self._places:
            return []
        if self._abandoned or (self._process and self._process.has_ended):
            self._discard_process()
        started, process = time.monotonic(), self._process or self._start_process()
        try:
            modules = process.load(path, place).result()
        except KeyboardInterrupt:
            self._discard_process()
            raise
        self._places[path] = place
        self._import_s += time.monotonic() - started
        return modules

    async def call(self, path: str, request: Request, log: TrialLog) -> Outcome:
        if self._loop is None:
            self._loop = asyncio.get_running_loop()
            if self._process and self._process.has_ended:
                self._discard_process()
        self._waiting.append(call := _Call(next(self._numbers), path, request, log))
        self._send_waiting()
        try:
            return await call.outcome
        except asyncio.CancelledError:
            if self._process and self._sent.pop(call.number, None):
                self._abandoned[call.number], self._quiet_since = call, time.monotonic()
                self._process.abandon(call.number)
            self._loop.call_soon(self._send_waiting)
            raise

    def close(self) -> None:
        self._broken = "the run has ended"
        if self._process and self._places and not (self._sent or self._abandoned or self._importing):
            self._process.stop()
        self._discard_process()

    def _start_process(self) -> TargetProcess:
        process = TargetProcess(self._launch, partial(self._post, self._on_news), partial(self._post, self._on_death))
        self._process, self._importing, self._quiet_since = process, bool(self._places), time.monotonic()
        imports = [process.load(path, place) for path, place in self._places.items()]
        if imports:
            imports[-1].add_done_callback(lambda _: self._post(self._on_imported, process, imports))
        return process

    def _discard_process(self) -> None:
        """The calls that it had are made again."""
        if process := self._process:
            self._process = None
            process.kill()
        for call in reversed(self._sent.values()):
            if not (call.outcome.done() or self._broken):
                call.wait_for_start()
            self._waiting.appendleft(call)
        self._sent.clear()
        self._abandoned.clear()

    def _post(self, handler: Callable[..., None], process: TargetProcess, news: object) -> None:
        def handle() -> None:
            if process is self._process:
                self._quiet_since = time.monotonic()
                handler(news)
                self._send_waiting()

        if self._loop:
            with contextlib.suppress(RuntimeError):
                self._loop.call_soon_threadsafe(handle)

    def _send_waiting(self) -> None:
        while self._waiting:
            call = self._waiting[0]
            if self._broken:
                call.fail(self._broken)
            if not call.outcome.done():
                if not (process := self._ready_process()) or not self._has_room_for(call):
                    break
                if not self._sent:
                    self._quiet_since = time.monotonic()
                self._sent[call.number] = call
                process.call(call.number, call.path, call.request)
            self._waiting.popleft()
        if self._loop and self._watchdog is None and (self._sent or self._waiting):
            self._watchdog = self._loop.call_later(_WATCH_EVERY_S, self._watch)

    def _ready_process(self) -> TargetProcess | None:
        try:
            process = self._process or self._start_process()
        except OSError as error:
            self._broken = f"{_NO_RESTART}: {describe(error)}"
            return None
        return None if self._importing else process

    def _has_room_for(self, call: _Call) -> bool:
        other = next(iter(self._sent.values()), None)
        return other is None or not (call.inquiry or other.inquiry)

    def _on_imported(self, imports: list[Future[list[str]]]) -> None:
        self._importing = False
        if problem := next(filter(None, (done.exception() for done in imports)), None):
            self._broken = f"{_NO_RESTART}: {problem}"

    def _on_news(self, news: list[Message]) -> None:
        for name, number, detail in news:
            if name == "started":
                if call := self._sent.get(number) or self._abandoned.get(number):
                    call.thread = detail
                    call.start()
            elif call := self._sent.pop(number, None):
                if call.inquiry and call.inquiry.must_count and call.inquiry.last is call:
                    call.fail(f"{call.inquiry.reason}. Several calls were running, and none crashed when made alone")
                call.end(Outcome(*detail))
            else:
                self._abandoned.pop(number, None)

    def _on_death(self, death: Death) -> None:
        how = describe_exit(death.exit_code)
        suspects = self._suspects(death)
        forgiven = self._forgives_kills and death.exit_code in _KILLED
        if len(suspects) == 1 and (suspects[0].inquiry or not forgiven):
            culprit = suspects[0]
            culprit.fail(f"{culprit.path} ended its process, with {how}", death.frames)
            if culprit.inquiry:
                culprit.inquiry.must_count = False
        elif suspects:
            inquiry = _Inquiry(f"the process of {suspects[-1].path} ended, with {how}", suspects[-1], not forgiven)
            for call in suspects:
                call.inquiry = inquiry
        self._tell(f"the Python target's process ended, with {how}.")
        self._discard_process()

    def _suspects(self, death: Death) -> list[_Call]:
        running = [call for call in self._sent.values() if call.running]
        if on_that_thread := [call for call in running if call.thread == death.thread]:
            return on_that_thread
        if death.thread and any(call.thread == death.thread for call in self._abandoned.values()):
            return []  # It has its timeout already.
        # With none running the first in line takes it, or a process that never serves would be started for ever.
        return running or list(self._sent.values())[:1]

    def _watch(self) -> None:
        """A running call has its time limit. This is for calls that cannot start."""
        self._watchdog, quiet_s = None, time.monotonic() - self._quiet_since
        first = next(iter(self._sent.values()), None)
        if self._importing and quiet_s > (limit_s := LONGEST_WAIT_S + 5 * self._import_s):
            self._broken = f"{_NO_RESTART}: its import took over {limit_s:.0f} s"
            self._discard_process()
        elif first and not any(call.running for call in self._sent.values()):
            if self._abandoned and quiet_s > max(_BLOCKED_S, first.limit_s / 10):
                self._tell("a call that timed out was still blocking the Python target's process.")
                self._discard_process()
            elif quiet_s > max(LONGEST_WAIT_S, first.limit_s):
                first.fail(f"{first.path} could not be called: its process was blocked for {quiet_s:.0f} s")
                self._discard_process()
        self._send_waiting()

    def _tell(self, what_happened: str) -> None:
        self._warn(f"{what_happened} A new process takes the remaining calls, and imports the module again.")
