"""How to run, as the flags say."""

from evalrun.base.jsonio import Record


class RunOptions(Record):
    repeats: int | None = None
    concurrency: int = 8
    timeout_ms: float | None = None
    retries: int = 2
    delay_ms: float = 0.0
    cache: bool = False
    cache_only: bool = False
    max_cost: float | None = None
    ignore_checks: tuple[str, ...] = ()
    shard: tuple[int, int] | None = None
