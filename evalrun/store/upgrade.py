"""Fills in what a run of an earlier format version does not say."""

from msgspec.structs import replace

from evalrun.records.metrics import COMMON_METRICS, Metric, MetricSpec
from evalrun.records.run import Run

_COMMON = {spec.name: spec for spec in COMMON_METRICS}
_STAGES = {"answerPassRate": "ANS", "contextPassRate": "CTX"}
_ADDED = ("firstTokenP50Ms", "firstTokenP95Ms")
_LOWER_IS_BETTER = ("falseInjectionRate", "notOfferedRate", "brier", "ece")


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
    return run


def _declared_today(spec: MetricSpec) -> MetricSpec:
    if spec.name in _COMMON:
        return replace(_COMMON[spec.name], headline=spec.headline)
    if spec.name in _STAGES:
        return replace(spec, per_case=True, category=_STAGES[spec.name])
    return replace(spec, higher_is_better=not spec.name.startswith(_LOWER_IS_BETTER))
