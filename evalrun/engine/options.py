"""How to run, as the flags say."""

import contextlib
import math
import os
import sys
from pathlib import Path
from typing import Literal

from evalrun.base.jsonio import Record
from evalrun.records.suite import DEFAULT_TIME_LIMIT_MS

Judges = Literal["ask", "offline", "assume"]
"""Where no stored verdict holds: ask any judge; ask only one in this process; or assume that it finds no fault."""


class RunOptions(Record):
    repeats: int | None = None
    concurrency: int = 8
    timeout_ms: float | None = None
    judge_concurrency: int = 8
    check_timeout_ms: float = DEFAULT_TIME_LIMIT_MS
    retries: int = 2
    delay_ms: float = 0.0
    cache: bool = False
    cache_only: bool = False
    max_cost: float | None = None
    ignore_checks: tuple[str, ...] = ()
    shard: tuple[int, int] | None = None
    rescoring: bool = False
    """No target is called: outputs come from an earlier run."""
    judges: Judges = "ask"


def usable_cores() -> int:
    """Those that this process may run on, within a container's quota."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    with contextlib.suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        return min(cores, math.ceil(quota / period))
    return cores
