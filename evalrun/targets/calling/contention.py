"""Notices when calls that run at once wait for each other's CPU time, which makes their latencies too long."""

import os
import sys

from evalrun.runtime.hosting import Hosting
from evalrun.targets.calling.call import Outcome

_LEAST_OWN_CPU_S = 0.002
_LEAST_SHARE_OF_OTHERS = 0.4


def _share_of_a_core() -> float:
    """What a process can get on this machine. On a busy one it is saturated well before 100%."""
    if sys.platform == "win32":
        return 1.0
    return min(1.0, (os.cpu_count() or 1) / (os.getloadavg()[0] + 1))


class Contention:
    """Of one run. It warns when the run ends, if at least half of the calls were slowed."""

    def __init__(self, name: str, hosting: Hosting) -> None:
        self._name, self._warn, self._workers = name, hosting.warn_once, hosting.workers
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
