"""Joins the shards of one run."""

from collections import Counter
from itertools import islice

from msgspec.structs import replace

from evalrun.base.errors import UsageError, listing
from evalrun.base.jsonio import Json
from evalrun.records.run import Run, Shard
from evalrun.store.store import Store, StoredRun

_ROWS_AT_ONCE = 100


def whole_run(named: list[tuple[str, Run]], identity: Json) -> Run:
    """The run that the shards add up to, not yet analysed. Refuses a missing, repeated or mismatched one."""
    _check(named)
    runs = [run for _, run in named]
    stopped = next((f"{name}: {run.stopped}" for name, run in named if run.stopped), None)
    whole = replace(
        runs[0], **identity, shard=None, exit_code=None, resumed_from=None, interrupted=False, stopped=stopped
    )
    for suite, *others in zip(*(run.suites for run in runs), strict=True):
        suite.setup_cost_usd = sum(part.setup_cost_usd or 0.0 for part in (suite, *others)) or None
    return whole


def _check(named: list[tuple[str, Run]]) -> None:
    shards: list[tuple[str, Shard]] = []
    for name, run in named:
        if run.shard is None:
            raise UsageError(f"{name}: is a whole run, not a shard. Merge the results files of --shard I/N runs.")
        shards.append((name, run.shard))
    first_name, first = shards[0]
    for name, shard in shards:
        if shard.count != first.count:
            raise UsageError(
                f"{name} is one of {shard.count} shards, and {first_name} one of {first.count}. Use one N."
            )
        if shard.plan_digest != first.plan_digest:
            raise UsageError(
                f"{name} and {first_name} are mismatched: their suites, selection, gates or git revision differ. "
                "Run every shard from one checkout with the same flags."
            )
    seen = Counter(shard.index for _, shard in shards)
    if repeated := [f"{name} ({shard.index}/{shard.count})" for name, shard in shards if seen[shard.index] > 1]:
        raise UsageError(f"a shard is repeated: {listing(repeated)}. Name each once.")
    if missing := [f"{index}/{first.count}" for index in range(1, first.count + 1) if index not in seen]:
        raise UsageError(f"a shard is missing: {listing(missing)}. Name the results files of all {first.count}.")


def join_shards(shards: list[StoredRun], run: Run, store: Store) -> StoredRun:
    """Stores their trials as the one `run`."""
    merged = store.begin(run, [case for cases in shards[0].layout.cases.values() for case in cases])
    for shard in shards:
        own = shard.run.shard
        rows = (row for row in shard.encoded_trials() if own and own.holds(row[0]))
        while batch := list(islice(rows, _ROWS_AT_ONCE)):
            merged.add(batch)
    return merged
