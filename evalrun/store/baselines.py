"""The baseline file: which cases passed, and nothing else."""

import re
from pathlib import Path

import msgspec

from evalrun.base.errors import UsageError
from evalrun.base.jsonio import Record, encode
from evalrun.base.version import FORMAT_VERSION
from evalrun.records.outcomes import Baseline, Outcome, Outcomes
from evalrun.store.files import REMEDY, converted, import_results, read_header
from evalrun.store.store import StoredRun

_OUTCOME = re.compile(r"(\d{1,7})/([1-9]\d{0,6})")


class BaselineCell(Record):
    suite: str
    label: str
    cases: dict[str, str]
    """Passed over scored repeats, as in "2/3"."""


class BaselineFile(Record, kw_only=True):
    format_version: int = FORMAT_VERSION
    kind: str = "baseline"
    cells: list[BaselineCell]


def encode_baseline(baseline: Baseline) -> bytes:
    """Sorted, a case a line, and with no date or run id: it changes only when a verdict does."""
    cells = [
        BaselineCell(
            suite=suite, label=label, cases={case: "{}/{}".format(*outcomes[case]) for case in sorted(outcomes)}
        )
        for (suite, label), outcomes in sorted(baseline.cells.items())
        if outcomes
    ]
    return msgspec.json.format(encode(BaselineFile(cells=cells)), indent=1) + b"\n"


def baseline_of(stored: StoredRun, name: str) -> Baseline:
    if stored.run.shard:
        raise UsageError(f"{name} is one shard of a run. Join the shards with evalrun merge first.")
    return Baseline.of(stored, name)


def read_baseline(path: Path, name: str) -> Baseline:
    """From a baseline file or a results file."""
    header = read_header(path)
    if header.get("kind") != "baseline":
        return baseline_of(import_results(path, header), name)
    cells = converted(header, BaselineFile, name).cells
    cases: dict[str, set[str]] = {}
    for cell in cells:
        cases.setdefault(cell.suite, set()).update(cell.cases)
    return Baseline(name, {(cell.suite, cell.label): _outcomes(cell, name) for cell in cells}, cases)


def _outcomes(cell: BaselineCell, name: str) -> Outcomes:
    outcomes = {}
    for case, written in cell.cases.items():
        match = _OUTCOME.fullmatch(written)
        if not match or int(match[1]) > int(match[2]):
            raise UsageError(f'{name}: is damaged: case "{case}" has "{written}", not a tally like "2/3". {REMEDY}')
        outcomes[case] = Outcome(int(match[1]), int(match[2]))
    return outcomes
