"""A function that was handed to `evalrun.run`, and so has to run in this process."""

import asyncio
from collections.abc import Callable
from typing import Any

from evalrun.contracts.target import Target
from evalrun.targets.calling.in_process import InProcess
from evalrun.targets.python import PythonTarget


def function_target(function: Callable[..., Any], loop: asyncio.AbstractEventLoop | None) -> type[Target]:
    """A type of target whose `call` only names `function`. An async one runs on `loop`, if there is one."""

    class FunctionTarget(PythonTarget):
        """A function handed to evalrun.run."""

        name = "function"

        def _load(self) -> InProcess:
            return InProcess(function, loop, self.context.services.hosting.threads)

    return FunctionTarget
