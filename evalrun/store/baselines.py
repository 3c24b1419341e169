"""The baseline file: each case's passes and values, and nothing that changes between equal runs."""

import re
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from evalrun.base.errors import UsageError
from evalrun.base.jsonio import Json, Record, encode
from evalrun.base.version import FORMAT_VERSION
from evalrun.records.metrics import PASS_RATE, MetricSpec, Range, Unit
from evalrun.records.outcomes import Baseline, CellValues, Outcome, SuiteCases
from evalrun.store.files import REMEDY, converted

_TALLY = re.compile(r"(\d{1,7})/([1-9]\d{0,6})")
_DIGITS = 10


class BaselineMetric(Record, omit_defaults=True):
    unit: Unit = "number"
    higher_is_better: bool = True
    range: Range = (0.0, 1.0)


class CaseLine(Record, omit_defaults=True):
    passed: str | None = None
    values: dict[str, float] = {}
    group: str | None = None
    repeats: dict[str, list[float]] = {}
    """The values behind a mean, in rising order, where they are not the usual ones."""


class BaselineCell(Record):
    suite: str
    label: str
    cases: dict[str, str | CaseLine]
    """A tally alone, such as "2/3", says that each of `metrics` has that value too."""
    metrics: dict[str, BaselineMetric] = {}


class BaselineSuite(Record):
    repeats: Annotated[int, Meta(ge=1, le=9_999_999)]
    objective: str = PASS_RATE.name
    expected: list[str] = []
    """A digest of each case's expectations, in the order of the ids."""


class BaselineFile(Record, kw_only=True):
    format_version: int
    suites: dict[str, BaselineSuite] = {}
    """From format version 3."""
    cells: list[BaselineCell]


def encode_baseline(baseline: Baseline) -> str:
    """Sorted, a case a line."""
    cells = [
        _encode_cell(suite, label, values, baseline.suites[suite])
        for (suite, label), values in sorted(baseline.cells.items())
        if values.by_metric
    ]
    scored: dict[str, set[str]] = defaultdict(set)
    for (suite, _), values in baseline.cells.items():
        scored[suite].update(values.cases())
    suites = [_encode_suite(suite, baseline.suites[suite], scored[suite]) for suite in sorted(scored) if scored[suite]]
    version = FORMAT_VERSION if baseline.has_values else 1
    parts = [
        f' "formatVersion": {version}',
        ' "kind": "baseline"',
        ' "cells": [\n' + ",\n".join(cells) + "\n ]",
        ' "suites": {\n' + ",\n".join(suites) + "\n }",
    ]
    return "{\n" + ",\n".join(parts) + "\n}\n"


def _encode_suite(suite: str, cases: SuiteCases, scored: set[str]) -> str:
    lines = [f"    {_json(digest)}" for case, digest in sorted(cases.expectations().items()) if case in scored]
    header = f'   "repeats": {cases.repeats or 1},\n   "objective": {_json(cases.objective)},\n'
    return f"  {_json(suite)}: {{\n" + header + '   "expected": [\n' + ",\n".join(lines) + "\n   ]\n  }"


def _encode_cell(suite: str, label: str, values: CellValues, cases: SuiteCases) -> str:
    names = sorted(name for name in values.by_metric if name != PASS_RATE.name and name in cases.metrics)
    metrics = {name: _described(cases.metrics[name]) for name in names}
    lines = [f"    {_json(case)}: {_json(_case_line(case, values, names, cases))}" for case in sorted(values.cases())]
    header = f'   "suite": {_json(suite)},\n   "label": {_json(label)},\n   "metrics": {_json(metrics)},\n'
    return "  {\n" + header + '   "cases": {\n' + ",\n".join(lines) + "\n   }\n  }"


def _json(value: object) -> str:
    return encode(value).decode()


def _described(spec: MetricSpec) -> BaselineMetric:
    described = BaselineMetric(unit=spec.unit, higher_is_better=spec.higher_is_better)
    if spec.range and spec.range != described.range:
        described.range = spec.range
    return described


def _case_line(case: str, values: CellValues, names: list[str], cases: SuiteCases) -> str | CaseLine:
    repeats = {name: sorted(values.repeats(name, case)) for name in names if case in values.by_metric[name]}
    outcome, line = values.outcomes.get(case), CaseLine(group=cases.groups.get(case))
    if outcome:
        line.passed = f"{outcome.passed}/{outcome.checked}"
        if line.group is None and repeats == dict.fromkeys(names, outcome.verdicts):
            return line.passed
    count = outcome.checked if outcome else cases.repeats or 1
    for name, own in repeats.items():
        line.values[name] = _rounded(values.by_metric[name][case])
        rounded = list(map(_rounded, own))
        if rounded != _usual_repeats(line.values[name], count, cases.metrics[name]):
            line.repeats[name] = rounded
    return line


def _usual_repeats(mean: float, count: int, spec: MetricSpec | None) -> list[float]:
    """What goes unwritten: a rate is made of passes and failures, and any other value was the same each time."""
    if spec and spec.unit == "rate" and (verdicts := _as_verdicts(mean, count)):
        return verdicts
    return [mean] * count


def _as_verdicts(mean: float, count: int) -> list[float] | None:
    if not 0 <= mean <= 1:
        return None
    passed = round(mean * count)
    return Outcome(passed, count).verdicts if abs(passed - mean * count) < 1e-6 else None


def _rounded(value: float) -> float:
    return int(value) if value == int(value) and abs(value) < 2**53 else float(f"{value:.{_DIGITS}g}")


def decode_baseline(document: Json, name: str | Path) -> Baseline:
    file: BaselineFile = converted(document, BaselineFile, name)
    baseline = Baseline(str(name), {}, {}, has_values=file.format_version > 1)
    for cell in file.cells:
        cases = baseline.suites.setdefault(cell.suite, SuiteCases(set(), {PASS_RATE.name: PASS_RATE}))
        cases.ids.update(cell.cases)
        if suite := file.suites.get(cell.suite):
            cases.repeats, cases.objective = suite.repeats, suite.objective
            cases.expectations = partial(_by_case, suite.expected, cases.ids)
        for metric, own in cell.metrics.items():
            cases.metrics[metric] = MetricSpec(
                name=metric, unit=own.unit, higher_is_better=own.higher_is_better, range=own.range, per_case=True
            )
        baseline.cells[cell.suite, cell.label] = _decode_cell(cell, cases, baseline.name)
    return baseline


def _by_case(digests: list[str], ids: set[str]) -> dict[str, str]:
    """A file from which someone took a case's line no longer says whose they are."""
    return dict(zip(sorted(ids), digests, strict=True)) if len(digests) == len(ids) else {}


def _decode_cell(cell: BaselineCell, cases: SuiteCases, name: str) -> CellValues:
    outcomes: dict[str, Outcome] = {}
    by_metric: dict[str, dict[str, float]] = defaultdict(dict)
    by_repeat: dict[str, dict[str, list[float]]] = defaultdict(dict)
    means_alone = set()
    for case, written in cell.cases.items():
        line = CaseLine(written) if isinstance(written, str) else written
        count = cases.repeats
        if line.passed is not None:
            outcomes[case] = outcome = _outcome(case, line.passed, name)
            count = outcome.checked
            if isinstance(written, str):
                line.values = dict.fromkeys(cell.metrics, outcome.rate)
                line.repeats = dict.fromkeys(cell.metrics, outcome.verdicts)
        if line.group is not None:
            cases.groups[case] = line.group
        for metric, mean in line.values.items():
            by_metric[metric][case] = mean
            repeats = line.repeats.get(metric) or _unwritten_repeats(metric, mean, count, cases)
            if repeats is None:
                means_alone.add(metric)
            elif len(repeats) > 1:
                by_repeat[metric][case] = repeats
    return CellValues(outcomes, dict(by_metric), dict(by_repeat), frozenset(means_alone))


def _unwritten_repeats(metric: str, mean: float, count: int | None, cases: SuiteCases) -> list[float] | None:
    """A file from before format version 3 kept only means. Passes and failures are the noisiest values behind one."""
    spec = cases.metrics.get(metric)
    if count is None:
        return None
    if cases.repeats or count == 1:
        return _usual_repeats(mean, count, spec)
    return _as_verdicts(mean, count) if spec and spec.bounds == (0, 1) else None


def _outcome(case: str, written: str, name: str) -> Outcome:
    match = _TALLY.fullmatch(written)
    if not match or int(match[1]) > int(match[2]):
        raise UsageError(f'{name}: is damaged: case "{case}" has "{written}", not a tally like "2/3". {REMEDY}')
    return Outcome(int(match[1]), int(match[2]))
