"""Reads a results file into a temporary store, trial by trial, so that files and runs are read one way."""

import codecs
from collections.abc import Iterable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

import msgspec

from evalrun.base.errors import UsageError
from evalrun.base.jsonio import Json, encode
from evalrun.base.limits import MAX_NESTING, MAX_TRIALS
from evalrun.base.version import FORMAT_VERSION
from evalrun.loading.decoding import unicode_encoding
from evalrun.records.metrics import COMMON_METRICS
from evalrun.records.run import Run
from evalrun.records.suite import Case
from evalrun.records.trial import STATUSES, Trial
from evalrun.store.store import Row, Store, StoredRun
from evalrun.store.upgrade import upgraded

_BATCH_BYTES = 2 << 20
REMEDY = "Write it again with evalrun."
# A user's value may be nested to the limit, and a trial's record adds a few levels around it.
_DEEPEST = 2 * MAX_NESTING


def read_results(path: Path) -> StoredRun:
    header = read_header(path)
    if header.get("kind") == "baseline":
        raise UsageError(f"{path}: is a baseline, which holds no trials. Name a run or a results file.")
    return import_results(path, header)


def converted(value: Any, model: Any, name: str | Path, place: str = "") -> Any:
    try:
        return msgspec.convert(value, model)
    except msgspec.ValidationError as error:
        raise UsageError(f"{name}: is damaged: {place}{error}. {REMEDY}") from None


class _AsUtf8:
    """PowerShell's > writes UTF-16, and editors add a byte-order mark."""

    def __init__(self, file: IO[bytes]) -> None:
        self._reader = codecs.getreader(unicode_encoding(file.read(200)))(file)
        file.seek(0)

    def read(self, size: int) -> bytes:
        return self._reader.read(size).encode() if size else b""


def _members(path: Path, *, results: bool) -> Iterator[tuple[str, Any]]:
    """The file's top-level keys and values, with `results` empty; or else each of the results."""
    import ijson

    try:
        with path.open("rb") as file:
            yield from _built(ijson.basic_parse(_AsUtf8(file)), path, results=results)
    except OSError as error:
        raise UsageError(f"{path}: cannot be read ({error.strerror}). Check its permissions.") from None
    except (ijson.JSONError, ValueError):
        raise UsageError(f"{path}: is damaged or cut short: it is not valid JSON. {REMEDY}") from None


def _built(events: Iterable[tuple[str, Any]], path: Path, *, results: bool) -> Iterator[tuple[str, Any]]:
    """Builds only the values that are wanted, so that the others take no memory."""
    from ijson import ObjectBuilder

    wanted_depth = 2 if results else 1
    builder, key, depth = ObjectBuilder(), "", 0
    for event, value in events:
        opens = event in ("start_map", "start_array")
        if event in ("end_map", "end_array"):
            depth -= 1
        if depth == 1 and event == "map_key":
            key = value
        elif depth >= wanted_depth and key and (key == "results") == results:
            builder.event(event, float(value) if isinstance(value, Decimal) else value)
            if depth == wanted_depth and not opens:
                yield key, builder.value
                builder = ObjectBuilder()
        elif depth == 1 and key == "results" and event == "end_array" and not results:
            yield key, []
        if opens:
            depth += 1
            if depth > _DEEPEST:
                raise UsageError(f"{path}: is nested too deeply to be an evalrun file. Name a results file.")


def read_header(path: Path) -> Json:
    header = dict(_members(path, results=False))
    version = header.get("formatVersion")
    if type(version) is int and version > FORMAT_VERSION:
        raise UsageError(f"{path}: has format version {version}, from a newer evalrun than this one. Upgrade evalrun.")
    if version not in range(1, FORMAT_VERSION + 1) or not (header.get("kind") == "baseline" or "runId" in header):
        raise UsageError(
            f"{path}: is not an evalrun results file or baseline. Write one with --json or evalrun baseline."
        )
    return header


def _fit_together(run: Run, cases: list[Case]) -> bool:
    metrics = {suite.id: {spec.name for spec in suite.metrics} for suite in run.suites}
    with_cases, with_cells = {case.suite for case in cases}, {cell.suite for cell in run.cells}
    if not run.cells or with_cases != metrics.keys() or with_cells != metrics.keys():
        return False
    common = {spec.name for spec in COMMON_METRICS}
    for cell in run.cells:
        declared = metrics[cell.suite]
        declares_what_it_needs = declared.issuperset([*common, *cell.gate])
        has_its_figures = declared.issubset(cell.metrics) and set(STATUSES).issubset(cell.counts)
        if not (declares_what_it_needs and has_its_figures):
            return False
    return all(suite.repeats > 0 for suite in run.suites)


def import_results(path: Path, header: Json) -> StoredRun:
    run = upgraded(converted(header, Run, path))
    cases: list[Case] = converted(header.get("cases"), list[Case], path, "cases: ")
    if "results" not in header or not _fit_together(run, cases):
        raise UsageError(f"{path}: is damaged: its suites, cells, cases and results do not fit together. {REMEDY}")
    stored = Store(None).begin(run, cases)
    if stored.layout.size > MAX_TRIALS:
        raise UsageError(f"{path}: is damaged: it plans more than the limit of {MAX_TRIALS:,} trials. {REMEDY}")
    rows: list[Row] = []
    seen: set[int] = set()
    size = 0
    for index, (_, record) in enumerate(_members(path, results=True)):
        trial: Trial = converted(record, Trial, path, f"results[{index}]: ")
        position = stored.layout.position(trial.suite, trial.cell, trial.case, trial.repeat)
        if position is None or position in seen:
            raise UsageError(f"{path}: is damaged: results[{index}] is repeated, or is no trial of this run. {REMEDY}")
        seen.add(position)
        encoded = encode(trial)
        rows.append((position, encoded))
        size += len(encoded)
        if size > _BATCH_BYTES:
            stored.add(rows)
            rows, size = [], 0
    stored.add(rows)
    if len(seen) < sum(sum(cell.counts.values()) - cell.not_run for cell in run.cells):
        raise UsageError(f"{path}: is damaged: it holds fewer results than its cells count. {REMEDY}")
    return stored
