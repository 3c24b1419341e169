"""A Python function as the system under test."""

import asyncio
import contextlib
import inspect
import os
import re
import sys
from collections.abc import AsyncIterator, Callable
from functools import partial
from pathlib import Path
from types import CodeType
from typing import Any, ClassVar

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json, digest
from evalrun.base.schema import Duration, Name
from evalrun.base.secrets import protect_environment, redact_diagnostic
from evalrun.contracts.requests import Request
from evalrun.contracts.services import Services
from evalrun.contracts.target import Command, Readiness, Target, TargetContext
from evalrun.records.cell_config import CellConfig
from evalrun.runtime import offload
from evalrun.runtime.imports import import_attribute, source_digest
from evalrun.runtime.log import TrialLog
from evalrun.runtime.threads import Threads
from evalrun.targets.calling.call import Call, Outcome, PackedArgument, as_hook, file_of, import_function, module_of
from evalrun.targets.calling.supervisor import Hook, Import, Launch, PendingCall, Supervisor
from evalrun.targets.traced import TracedSpec, TracedTarget

# A function may hand on a service's whole stream as text.
_SERVER_SENT = re.compile(r"(?:event:.*\n)?data:.*\r?\n\r?\n(?:data|event):")
# A call was slowed when it needed this much CPU time, and other calls had the core for this share of its duration.
_LEAST_OWN_CPU_S = 0.002
_LEAST_SHARE_OF_OTHERS = 0.4
_LONGEST_WAIT_S = 60.0


class PythonSpec(TracedSpec):
    call: str
    setup: Name | Command | None = None  # type: ignore[assignment]
    teardown: Name | Command | None = None  # type: ignore[assignment]
    own_process: bool | None = None
    ready_timeout: Duration = 90_000

    not_identity: ClassVar[set[str]] = {"own_process", "ready_timeout"}


class PythonTarget(TracedTarget):
    """A function of yours: plain, async or a generator."""

    name = "python"
    spec_model = PythonSpec

    def __init__(self, spec: PythonSpec, context: TargetContext) -> None:
        super().__init__(spec, context)
        resources = context.services.resources
        self._contention = resources.keep(
            f"contention of {spec.call}", lambda: _Contention(spec.call, context.services)
        )
        self._source_digests: list[str] = []
        self._caller = self._load()
        self.calls_in_process = isinstance(self._caller, _InProcess)
        hooks = {"setup": spec.setup, "teardown": spec.teardown}
        self._hooks = {name: path for name, path in hooks.items() if isinstance(path, str)}
        self.sets_up_in_process = bool(self._hooks)
        for name, path in self._hooks.items():
            self._import(self._caller, path, name)

    @classmethod
    def warm_up(cls, spec: Any, services: Services) -> None:
        if cls is PythonTarget and spec.own_process is not False:
            _supervisor(spec, services).warm_up()

    def _load(self) -> "Supervisor | _InProcess":
        path, services = self.spec.call, self.context.services
        resources, own_process = services.resources, self.spec.own_process
        if own_process is None and _shares_module(path, services):
            own_process = False
            services.warn_once(
                f"{self.context.place}: a plugin or builder uses the module of {path}, so the target shares "
                'evalrun\'s process with it. To choose, and end this note, set "ownProcess" to true or false.'
            )
        caller: Supervisor | _InProcess
        # Another process has another __main__.
        if own_process is False or module_of(path) == "__main__":
            caller = _InProcess(None, resources.threads)
        else:
            caller = _supervisor(self.spec, services)
        self._import(caller, path, "call")
        return caller

    def _import(self, caller: "Supervisor | _InProcess", path: str, key: str) -> None:
        """`key` is the spec's key that names the function."""
        place, services = f"{self.context.place}.{key}", self.context.services
        is_hook = key != "call"
        if isinstance(caller, Supervisor):
            imported = caller.load(Import(path, place, self.spec.ready_timeout / 1000, is_hook))
            services.resources.modules.update(map(Path, imported.modules))
            self._source_digests.append(imported.source_digest)
        else:
            function = import_function(path, place, services.folder)
            caller.functions[path] = as_hook(function, place) if is_hook else function
            self._source_digests.append(source_digest(module_of(path)))

    def check(self, cell: CellConfig) -> Readiness:
        return Readiness(identity=self._source_digests)

    def cell_setup_key(self, cell: CellConfig) -> Json:
        key = super().cell_setup_key(cell)
        if self._hooks:
            # A function may read any of the cell's settings.
            settings = {name: value for name, value in cell.items() if name != "label"}
            key |= {**self._hooks, "call": self.spec.call, "cell": settings}
        return key

    @contextlib.asynccontextmanager
    async def cell_setup(self, cell: CellConfig, limit_s: float) -> AsyncIterator[None]:
        hooks = {name: Hook(path, cell, limit_s) for name, path in self._hooks.items()}
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(self._tear_down, hooks.get("teardown"))
            await stack.enter_async_context(super().cell_setup(cell, limit_s))
            if "setup" in hooks:
                await self._caller.set_up(hooks["setup"])
            yield

    async def _tear_down(self, hook: Hook | None) -> None:
        try:
            await self._caller.tear_down(hook)
        except TrialError as error:
            self.context.services.warn(f"{self.context.place}.teardown failed: {error}")

    async def respond(self, request: Request, log: TrialLog) -> Json:
        log.trace.append({"stage": "python", "call": self.spec.call, "input": request.input})
        request.traceparent = self.begin_trace(log)
        began_s = log.busy_seconds()
        outcome = await self._caller.call(self.spec.call, request, log)
        self._contention.add(outcome)
        try:
            return self._read(outcome, began_s, log)
        finally:
            log.set_busy_seconds(began_s + outcome.seconds)

    def _read(self, outcome: Outcome, began_s: float, log: TrialLog) -> Json:
        failure = TrialError(redact_diagnostic(outcome.error)) if outcome.error else None
        if outcome.frames:
            log.trace.append({"stage": "python", "outcome": redact_diagnostic(outcome.frames)})
        events = outcome.events
        if type(outcome.returned) is str and _SERVER_SENT.match(outcome.returned):
            events = [(outcome.seconds, outcome.returned)]
        if events is not None:
            from evalrun.replies.streams import read_yielded

            return read_yielded([(began_s + seconds, value) for seconds, value in events], failure, self._reader, log)
        if failure:
            raise failure
        return self._reader.read(self._with_reply_key(outcome.returned), log)

    def _with_reply_key(self, returned: Any) -> Any:
        """For a prompt, a function may return the chat message itself."""
        is_bare = isinstance(returned, dict) and returned and "reply" not in returned and not self.spec.reply
        return {"reply": returned} if is_bare and self.context.request_kind == "prompt" else returned


def function_target(function: Callable[..., Any], loop: asyncio.AbstractEventLoop | None) -> type[Target]:
    """A type of target whose `call` only names `function`. An async one runs on `loop`, if there is one."""

    class FunctionTarget(PythonTarget):
        """A function handed to evalrun.run."""

        name = "function"

        def _load(self) -> _InProcess:
            self._source_digests.append(_function_digest(function))
            caller = _InProcess(loop, self.context.services.resources.threads)
            caller.functions[self.spec.call] = function
            return caller

    return FunctionTarget


def _function_digest(function: Any) -> str:
    """Changes when the function is edited, also in a script or a notebook, whose module has no digest."""
    function = inspect.unwrap(function)
    if isinstance(function, partial):
        return digest(_function_digest(function.func), _constants((function.args, *function.keywords.items())))
    routine = function if inspect.isroutine(function) else type(function).__call__
    keyword_defaults = getattr(routine, "__kwdefaults__", None) or {}
    own = (getattr(routine, "__code__", None), getattr(routine, "__defaults__", None), *keyword_defaults.items())
    return digest(source_digest(getattr(function, "__module__", None) or ""), _constants(own))


def _constants(value: object) -> object:
    """Code and constants, in a form that is the same in every process. What a call could change counts by its type."""
    if isinstance(value, CodeType):
        return [value.co_code.hex(), value.co_names, _constants(value.co_consts)]
    if isinstance(value, tuple):
        return [_constants(item) for item in value]
    if isinstance(value, frozenset):
        return sorted(map(_constants, value), key=str)
    return repr(value) if isinstance(value, str | bytes | int | float) else type(value).__name__


class _InProcess:
    """Calls functions that have to stay in evalrun's own process."""

    def __init__(self, loop: asyncio.AbstractEventLoop | None, threads: Threads) -> None:
        """An async function runs on `loop`, or else on the one loop of users' code."""
        self.functions: dict[str, Callable[..., Any]] = {}
        self._loop, self._threads = loop, threads

    async def set_up(self, hook: Hook) -> None:
        await hook.run(self.call)

    async def tear_down(self, hook: Hook | None) -> None:
        if hook:
            await hook.run(self.call)

    async def call(self, name: str, argument: Request | CellConfig, log: TrialLog) -> Outcome:
        packed, pending = PackedArgument.of(argument), PendingCall(log)
        engine_loop = asyncio.get_running_loop()

        def started() -> None:
            with contextlib.suppress(RuntimeError):
                engine_loop.call_soon_threadsafe(pending.start)

        call = Call(name, self.functions[name], packed, started)
        # No new process can be had here, so the wait for a loop that stays blocked needs a limit too.
        log.set_time_left(pending.limit_s + _LONGEST_WAIT_S)
        try:
            result = None if call.is_async else await offload.on_thread(call.on_thread, self._threads)
            outcome: Outcome = result or await offload.on_loop(call.on_loop(), self._loop)
        except asyncio.CancelledError:
            pending.outcome.cancel()
            call.abandon()
            raise
        pending.end(outcome)
        if outcome.error:
            protect_environment(os.environ)
        return outcome


class _Contention:
    """Notices when calls wait for each other's CPU time. It warns at a run's end, if half of them were slowed."""

    def __init__(self, name: str, services: Services) -> None:
        self._name = name
        self._warn = services.warn_once
        self._workers = services.resources.workers
        self._calls = self._slowed = 0
        self._least_share = _LEAST_SHARE_OF_OTHERS * _share_of_a_core()

    def add(self, outcome: Outcome) -> None:
        self._calls += 1
        own_cpu_s = outcome.process_cpu_seconds / outcome.calls_at_once
        others_cpu_s = outcome.process_cpu_seconds - own_cpu_s
        if own_cpu_s >= _LEAST_OWN_CPU_S and others_cpu_s >= self._least_share * outcome.seconds:
            self._slowed += 1

    def close(self) -> None:
        if not self._slowed or self._slowed < self._calls / 2:
            return
        remedy = "--concurrency 1, or --scheduler local with --concurrency at the number of cores"
        if self._workers:
            remedy = f"--concurrency {self._workers}, which is one call a worker"
        self._warn(
            f"calls of {self._name} waited for each other's CPU time, so its latencies are too long. "
            f"For its real latency, use {remedy}."
        )


def _share_of_a_core() -> float:
    """What a process can get on this machine. On a busy one it is saturated well before 100%."""
    if sys.platform == "win32":
        return 1.0
    return min(1.0, (os.cpu_count() or 1) / (os.getloadavg()[0] + 1))


def _supervisor(spec: PythonSpec, services: Services) -> Supervisor:
    resources = services.resources

    def make() -> Supervisor:
        launch = Launch.here(spec.exporter_environment(services.dotenv), services.folder, resources.concurrency)
        # On a worker, being killed from outside is the machine's doing, and the trial is made again.
        return Supervisor(launch, services.warn_once, forgives_kills=resources.workers is not None)

    # v1/app.py and v2/app.py are both the module "app", so each folder of files has a process. So has each
    # port for spans, since a process has one exporter.
    return resources.keep(f"python in {file_of(spec.call).parent}, {spec.traces and spec.traces.port}", make)


def _shares_module(path: str, services: Services) -> bool:
    """Whether an oracle, stage or builder has the target's module, and so may count on sharing its state."""
    module = module_of(path)
    if module in map(module_of, services.builders.values()):
        return True
    if module not in sys.modules:
        return False
    plugins = (import_attribute(plugin, "plugins", services.folder) for plugin in services.resources.plugins)
    # A @metric function is handed all that it may read.
    return not all(hasattr(plugin, "plugin") for plugin in plugins)
