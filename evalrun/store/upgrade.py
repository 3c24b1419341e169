"""Fills in what a run of an earlier format version does not say."""

import re

from msgspec.structs import replace

from evalrun.records.metrics import COMMON_METRICS, Metric, MetricSpec
from evalrun.records.run import GateKind, GateResult, Run

_COMMON = {spec.name: spec for spec in COMMON_METRICS}
_STAGES = {"answerPassRate": "ANS", "contextPassRate": "CTX"}
_ADDED = ("firstTokenP50Ms", "firstTokenP95Ms")
_LOWER_IS_BETTER = ("falseInjectionRate", "notOfferedRate", "brier", "ece")
_GATE_KINDS: dict[str, GateKind] = {
    "measured": "measured",
    "every trial passes": "allPass",
    "every trial outside the baseline passes": "allPass",
    "mustPass": "mustPass",
    "something is judged": "judged",
    "no case broken since the baseline": "regression",
    "not significantly worse than the baseline": "regression",
    "scores what the baseline scored": "coverage",
}
_LIMIT_NAME = re.compile(r"(?:(?P<tag>.*): )?(?P<metric>\S+) [<>]= \S+(?: and \S+ <= \S+)?", re.DOTALL)


def upgraded(run: Run) -> Run:
    """`format_version` stays as it was, since its trials still hold no values."""
    if run.format_version == 1:
        for suite in run.suites:
            if suite.metrics:
                added = [_COMMON[name] for name in _ADDED if all(spec.name != name for spec in suite.metrics)]
                suite.metrics = (*map(_declared_today, suite.metrics), *added)
        for cell in run.cells:
            if cell.metrics:
                cell.metrics |= {name: Metric() for name in _ADDED}
            cell.error_causes = len(cell.errors)
    for cell in run.cells:
        _name_kinds(cell.gates)
    if run.verdict:
        _name_kinds(run.verdict.gates)
    return run


def _name_kinds(gates: tuple[GateResult, ...]) -> None:
    """Before format version 3 a gate had only its name, so every one is read with the default kind."""
    for gate in gates:
        if gate.kind != "run":
            continue
        if gate.name in _GATE_KINDS:
            gate.kind = _GATE_KINDS[gate.name]
        elif limit := _LIMIT_NAME.fullmatch(gate.name):
            gate.kind, gate.metric, gate.tag = "limit", limit["metric"], limit["tag"]


def _declared_today(spec: MetricSpec) -> MetricSpec:
    if spec.name in _COMMON:
        return replace(_COMMON[spec.name], headline=spec.headline)
    if spec.name in _STAGES:
        return replace(spec, per_case=True, category=_STAGES[spec.name])
    return replace(spec, higher_is_better=not spec.name.startswith(_LOWER_IS_BETTER))
