"""Sweeps whose every outcome is given, for simulations that cannot afford a whole run each."""

from evalrun.analysis.contrasts import Performance
from evalrun.records.metrics import COMMON_METRICS, Metric
from evalrun.records.outcomes import CellValues
from evalrun.records.run import CellSummary, SuiteSummary

SUITE = SuiteSummary(id="s", title="", decision="", path="", repeats=1, options={}, metrics=COMMON_METRICS)


def performance(label, scores, cost=1.0, **params):
    metrics = {spec.name: Metric() for spec in COMMON_METRICS}
    metrics |= {"passRate": Metric(value=sum(scores) / len(scores)), "costUsd": Metric(value=cost)}
    cell = CellSummary(
        suite="s",
        label=label,
        decision="",
        target="t",
        config={"params": params},
        metrics=metrics,
        counts={"passed": len(scores)},
    )
    return Performance(cell, CellValues({}, {"passRate": {str(case): float(s) for case, s in enumerate(scores)}}), {})
