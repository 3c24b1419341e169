"""The baseline file: each case's passes and values, and nothing that changes between equal runs."""

import re
from pathlib import Path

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


class BaselineCell(Record):
    suite: str
    label: str
    cases: dict[str, str | CaseLine]
    """A tally alone, such as "2/3", says that each of `metrics` has that value too."""
    metrics: dict[str, BaselineMetric] = {}


class BaselineFile(Record, kw_only=True):
    format_version: int
    cells: list[BaselineCell]


def encode_baseline(baseline: Baseline) -> str:
    """Sorted, a case a line."""
    cells = [
        _encode_cell(suite, label, values, baseline.suites[suite])
        for (suite, label), values in sorted(baseline.cells.items())
        if values.by_metric
    ]
    version = FORMAT_VERSION if baseline.has_values else 1
    return f'{{\n "formatVersion": {version},\n "kind": "baseline",\n "cells": [\n' + ",\n".join(cells) + "\n ]\n}\n"


def _encode_cell(suite: str, label: str, values: CellValues, cases: SuiteCases) -> str:
    names = sorted(name for name in values.by_metric if name != PASS_RATE.name and name in cases.metrics)
    metrics = {name: _described(cases.metrics[name]) for name in names}
    lines = [
        f"    {_json(case)}: {_json(_case_line(case, values, names, cases.groups.get(case)))}"
        for case in sorted(values.cases())
    ]
    header = f'   "suite": {_json(suite)},\n   "label": {_json(label)},\n   "metrics": {_json(metrics)},\n'
    return "  {\n" + header + '   "cases": {\n' + ",\n".join(lines) + "\n   }\n  }"


def _json(value: object) -> str:
    return encode(value).decode()


def _described(spec: MetricSpec) -> BaselineMetric:
    described = BaselineMetric(unit=spec.unit, higher_is_better=spec.higher_is_better)
    if spec.range and spec.range != described.range:
        described.range = spec.range
    return described


def _case_line(case: str, values: CellValues, names: list[str], group: str | None) -> str | CaseLine:
    own = {name: values.by_metric[name][case] for name in names if case in values.by_metric[name]}
    outcome = values.outcomes.get(case)
    tally = outcome and f"{outcome.passed}/{outcome.checked}"
    if outcome and tally and group is None and own == dict.fromkeys(names, outcome.rate):
        return tally
    return CaseLine(tally or None, {name: _rounded(value) for name, value in own.items()}, group)


def _rounded(value: float) -> float:
    return int(value) if value == int(value) and abs(value) < 2**53 else float(f"{value:.{_DIGITS}g}")


def decode_baseline(document: Json, name: str | Path) -> Baseline:
    file: BaselineFile = converted(document, BaselineFile, name)
    baseline = Baseline(str(name), {}, {}, has_values=file.format_version > 1)
    for cell in file.cells:
        cases = baseline.suites.setdefault(cell.suite, SuiteCases(set(), {PASS_RATE.name: PASS_RATE}))
        cases.ids.update(cell.cases)
        for metric, own in cell.metrics.items():
            cases.metrics[metric] = MetricSpec(
                name=metric, unit=own.unit, higher_is_better=own.higher_is_better, range=own.range, per_case=True
            )
        baseline.cells[cell.suite, cell.label] = _decode_cell(cell, cases, baseline.name)
    return baseline


def _decode_cell(cell: BaselineCell, cases: SuiteCases, name: str) -> CellValues:
    outcomes: dict[str, Outcome] = {}
    by_metric: dict[str, dict[str, float]] = {}
    for case, line in cell.cases.items():
        if isinstance(line, str):
            outcomes[case] = _outcome(case, line, name)
            values = dict.fromkeys(cell.metrics, outcomes[case].rate)
        else:
            values = line.values
            if line.passed is not None:
                outcomes[case] = _outcome(case, line.passed, name)
            if line.group is not None:
                cases.groups[case] = line.group
        for metric, value in values.items():
            by_metric.setdefault(metric, {})[case] = value
    return CellValues(outcomes, by_metric)


def _outcome(case: str, written: str, name: str) -> Outcome:
    match = _TALLY.fullmatch(written)
    if not match or int(match[1]) > int(match[2]):
        raise UsageError(f'{name}: is damaged: case "{case}" has "{written}", not a tally like "2/3". {REMEDY}')
    return Outcome(int(match[1]), int(match[2]))
