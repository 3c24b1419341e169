"""A small sweep to run, and sweeps whose every outcome is given, for simulations that cannot afford a run each."""

from msgspec.structs import replace

import evalrun
from evalrun.analysis.contrasts import CellPairs, Performance, head_to_head
from evalrun.analysis.effects import SweepEffects
from evalrun.analysis.findings import findings
from evalrun.analysis.recommendation import Chooser
from evalrun.records.metrics import COMMON_METRICS, PASS_RATE, Metric
from evalrun.records.outcomes import CellValues, tally
from evalrun.records.run import CellSummary, SuiteSummary
from tests.support.project import questions

SWEEP = {"matrix": {"params.k": [1, 2]}, "questions": questions(40)}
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
    return Performance(cell, CellValues(tally((str(case), bool(score)) for case, score in enumerate(scores))))


def recommendation_of(cells):
    return Chooser(SUITE, CellPairs(cells, PASS_RATE, {})).recommend(heed_gates=True)


def effects_of(cells):
    return SweepEffects(CellPairs(cells, PASS_RATE, {})).effects()


def concluded(cells):
    suite = replace(
        SUITE,
        recommendation=recommendation_of(cells),
        effects=tuple(effects_of(cells)),
        head_to_head=tuple(head_to_head(cells, SUITE, {})),
    )
    return replace(suite, findings=tuple(findings(suite, cells)))


def right(request):
    return "Marta"


def number(text):
    return int(text.split()[1][:-1])


def constant(value, **declared):
    return evalrun.metric(**{"name": "m", **declared})(lambda case, output: value)


@evalrun.metric(range=(0, 1))
def given(case, output):
    return output["extra"]["given"]
