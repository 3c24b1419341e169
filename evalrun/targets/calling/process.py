"""One life of the process that holds the Python targets: from its start to its end or its crash."""

import contextlib
import os
import re
import sys
import tempfile
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from evalrun.base.errors import UsageError
from evalrun.base.secrets import protect_environment, redact_diagnostic
from evalrun.runtime.channel import Message
from evalrun.runtime.child import ChildProcess, describe_exit
from evalrun.targets.calling.call import PackedRequest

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


class Death(NamedTuple):
    exit_code: int
    thread: int | None
    """The one that ended the process, where that is known."""
    frames: str


class _Import(NamedTuple):
    path: str
    place: str
    modules: Future[list[str]]


class TargetProcess:
    """`on_news` and `on_death` are called on a thread."""

    def __init__(
        self,
        launch: Launch,
        on_news: Callable[["TargetProcess", list[Message]], None],
        on_death: Callable[["TargetProcess", Death], None],
    ) -> None:
        self._launch, self._on_news, self._on_death = launch, on_news, on_death
        self._imports: list[_Import] = []
        self._exit_code: int | None = None
        self._story: str | None = None
        self._crash_report = tempfile.TemporaryFile()  # noqa: SIM115 - closed at the process's end
        report = None if sys.platform == "win32" else self._crash_report.fileno()
        self._child = ChildProcess(
            "evalrun.targets.calling.child",
            self._receive,
            self._exited,
            environment=launch.environment,
            folder=launch.working_folder,
            descriptors=[] if report is None else [report],
        )
        self._child.send("start", launch.search_path, launch.concurrency, report)
        self.stop, self.kill = self._child.stop, self._child.kill

    @property
    def has_ended(self) -> bool:
        return self._exit_code is not None

    def load(self, path: str, place: str) -> Future[list[str]]:
        """Imports a function. Gives the project's modules that are then loaded, or UsageError."""
        self._imports.append(asked := _Import(path, place, Future()))
        self._child.send("import", path, place, str(self._launch.project_folder))
        if self._exit_code is not None:
            self._fail_imports(self._exit_code)
        return asked.modules

    def call(self, number: int, path: str, request: PackedRequest) -> None:
        if request.story is not self._story:
            self._story = request.story
            self._child.send("story", request.story and str.__str__(request.story))
        self._child.send("call", number, path, request.pickled)

    def abandon(self, number: int) -> None:
        self._child.send("abandon", number)

    def _receive(self, child: ChildProcess, messages: list[Message]) -> None:
        news = []
        for message in messages:
            match message:
                case ("variable", name, value):
                    protect_environment({name: value})
                    child.send("masked")
                case ("imported", None, modules):
                    self._imports.pop(0).modules.set_result(modules)
                case ("imported", problem, _):
                    self._imports.pop(0).modules.set_exception(UsageError(redact_diagnostic(problem)))
                case _:
                    news.append(message)
        if news:
            self._on_news(self, news)

    def _exited(self, child: ChildProcess, exit_code: int) -> None:
        self._exit_code = exit_code
        self._fail_imports(exit_code)
        with self._crash_report as report:
            report.seek(0)
            found = _CRASHED_THREAD.search(report.read().decode(errors="replace"))
        if found is None:
            self._on_death(self, Death(exit_code, None, ""))
            return
        frames = [line for line in found[2].splitlines(keepends=True) if _OWN_FOLDER not in line]
        self._on_death(self, Death(exit_code, int(found[1], 16), "".join(reversed(frames[:8]))))

    def _fail_imports(self, exit_code: int) -> None:
        """Two threads may do this at once, and each import is taken by one."""
        with contextlib.suppress(IndexError):
            while True:
                path, place, modules = self._imports.pop(0)
                problem = f'{place}: importing "{path}" ended its process, with {describe_exit(exit_code)}.'
                modules.set_exception(UsageError(f"{problem} Import it in Python to see why."))
