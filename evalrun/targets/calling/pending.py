"""A call as its trial waits for it."""

import asyncio
import math

from evalrun.base.errors import TrialError
from evalrun.runtime.log import TrialLog
from evalrun.targets.calling.call import Outcome

LONGEST_WAIT_S = 60.0
"""For a call to start, while no other is running."""


class PendingCall:
    """The time limit runs only while the function does: a wait for a busy loop or a new process is not its fault."""

    def __init__(self, log: TrialLog) -> None:
        self.limit_s = log.seconds_left()
        self.outcome: asyncio.Future[Outcome] = asyncio.get_running_loop().create_future()
        self._log, self._busy_before = log, log.busy_seconds()
        self.wait_for_start()

    def wait_for_start(self) -> None:
        self.running = False
        self._log.set_time_left(math.inf)

    def start(self) -> None:
        if not self.outcome.done():
            self.running = True
            self._log.set_time_left(self.limit_s)
            self._log.set_busy_seconds(self._busy_before)

    def end(self, outcome: Outcome) -> None:
        if not self.outcome.done():
            self._log.set_time_left(self.limit_s - outcome.seconds)
            self.outcome.set_result(outcome)

    def fail(self, reason: str, frames: str = "") -> None:
        if not self.outcome.done():
            if frames:
                self._log.trace.append({"stage": "python", "outcome": frames})
            self.outcome.set_exception(TrialError(reason))
