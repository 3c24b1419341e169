"""A Python function as the system under test."""

import re
import sys
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar

from evalrun.base.errors import TrialError
from evalrun.base.jsonio import Json
from evalrun.base.secrets import redact_diagnostic
from evalrun.contracts.requests import Request
from evalrun.contracts.services import Services
from evalrun.contracts.target import Target, TargetContext
from evalrun.replies.reader import ReplyReader
from evalrun.replies.specs import ReplySpec
from evalrun.runtime.imports import import_attribute
from evalrun.runtime.log import TrialLog
from evalrun.targets.calling.call import Outcome, import_function
from evalrun.targets.calling.contention import Contention
from evalrun.targets.calling.in_process import InProcess
from evalrun.targets.calling.process import Launch
from evalrun.targets.calling.supervisor import Supervisor

# A function may hand on a service's whole stream as text.
_SERVER_SENT = re.compile(r"(?:event:.*\n)?data:.*\r?\n\r?\n(?:data|event):")


class PythonSpec(ReplySpec):
    call: str
    own_process: bool | None = None

    not_identity: ClassVar[set[str]] = {"own_process"}


class PythonTarget(Target):
    """A function of yours: plain, async or a generator."""

    name = "python"
    spec_model = PythonSpec

    def __init__(self, spec: PythonSpec, context: TargetContext) -> None:
        super().__init__(spec, context)
        hosting = context.services.hosting
        self._reader = ReplyReader(spec, context)
        self._contention = hosting.keep(f"contention of {spec.call}", lambda: Contention(spec.call, hosting))
        self._caller = self._load()

    @classmethod
    def warm_up(cls, spec: Any, services: Services) -> None:
        if cls is PythonTarget and spec.own_process is not False:
            _supervisor(spec.call, services).warm_up()

    def _load(self) -> Supervisor | InProcess:
        path, place, services = self.spec.call, f"{self.context.place}.call", self.context.services
        hosting, own_process = services.hosting, self.spec.own_process
        if own_process is None and _shares_module(path, services):
            own_process = False
            hosting.warn_once(
                f"{self.context.place}: a plugin or builder uses the module of {path}, so the target shares "
                'evalrun\'s process with it. To choose, and end this note, set "ownProcess" to true or false.'
            )
        # Another process has another __main__.
        if own_process is False or _module_of(path) == "__main__":
            return InProcess(import_function(path, place, services.folder), None, hosting.threads)
        supervisor = _supervisor(path, services)
        hosting.modules.update(map(Path, supervisor.load(path, place)))
        return supervisor

    async def respond(self, request: Request, log: TrialLog) -> Json:
        log.trace.append({"stage": "python", "call": self.spec.call, "input": request.input})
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
            from evalrun.replies.yielded import read_yielded

            return read_yielded([(began_s + seconds, value) for seconds, value in events], failure, self._reader, log)
        if failure:
            raise failure
        return self._reader.read(self._with_reply_key(outcome.returned), log)

    def _with_reply_key(self, returned: Any) -> Any:
        """For a prompt, a function may return the chat message itself."""
        is_bare = isinstance(returned, dict) and returned and "reply" not in returned and not self.spec.reply
        return {"reply": returned} if is_bare and self.context.request_kind == "prompt" else returned


def _supervisor(path: str, services: Services) -> Supervisor:
    hosting = services.hosting

    def make() -> Supervisor:
        launch = Launch.here(hosting.dotenv, services.folder, hosting.concurrency)
        # On a worker, being killed from outside is the machine's doing, and the trial is made again.
        return Supervisor(launch, hosting.warn_once, forgives_kills=hosting.workers is not None)

    # v1/app.py and v2/app.py are both the module "app", so each folder of files has a process.
    return hosting.keep(f"python in {_file_of(path).parent}", make)


def _shares_module(path: str, services: Services) -> bool:
    """Whether an oracle, stage or builder has the target's module, and so may count on sharing its state."""
    module = _module_of(path)
    if module in map(_module_of, services.builders.values()):
        return True
    if module not in sys.modules:
        return False
    plugins = (import_attribute(plugin, "plugins", services.folder) for plugin in services.hosting.plugins)
    # A @metric function is handed all that it may read.
    return not all(hasattr(plugin, "plugin") for plugin in plugins)


def _file_of(path: str) -> PurePosixPath:
    return PurePosixPath(path.rpartition(":")[0].replace("\\", "/"))


def _module_of(path: str) -> str:
    return _file_of(path).name.removesuffix(".py")
