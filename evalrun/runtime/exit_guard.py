"""Keeps users' code that shares the command's process from choosing its exit code."""

import contextlib
import os
from typing import NoReturn

from evalrun.base.errors import Exit


class ExitGuard:
    """From now on os._exit() ends this process with `verdict`, whatever it is given. For the command line only."""

    def __init__(self) -> None:
        self.verdict: int | None = None
        self._exit, self._process = os._exit, os.getpid()
        os._exit = self._guarded_exit

    def _guarded_exit(self, status: int) -> NoReturn:
        if os.getpid() != self._process:
            self._exit(status)
        if self.verdict is not None:
            self._exit(self.verdict)
        with contextlib.suppress(OSError):
            os.write(2, f"error: a plugin or target called os._exit({status}), so the run has no verdict.\n".encode())
        self._exit(Exit.NOT_MEASURED)
