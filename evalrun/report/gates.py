"""The gates that did not hold, and the trials that lie behind each."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from evalrun.analysis.gates import fails_a_tool_check, gated_tags
from evalrun.analysis.values import stage_rates, trial_overhead, trial_values
from evalrun.base.errors import listing
from evalrun.records.limits import Limit, check_limit
from evalrun.records.metrics import MetricSpec, show_value
from evalrun.records.run import CellSummary, GateResult, Results, Run, SuiteSummary
from evalrun.records.trial import TrialSummary


class Culprit(NamedTuple):
    trial: TrialSummary
    figure: str = ""
    """Its value of the gated metric, where no check says what is wrong."""


def behind_gate(results: Results, suite: SuiteSummary, cell: CellSummary, gate: GateResult) -> list[Culprit]:
    """The trials that kept the gate from holding. Those behind a limit come worst first."""
    cases = {case.id: case for case in results.layout.cases[suite.id]}
    trials = results.summaries(cell)
    if gate.tag:
        trials = [trial for trial in trials if gate.tag in cases[trial.case].tags]
    if gate.kind == "limit" and gate.outcome == "failed" and gate.metric:
        limits = suite.tag_gates[gate.tag] if gate.tag else cell.gate
        return _beyond_limit(trials, suite, suite.metric(gate.metric), limits.get(gate.metric, Limit()))

    compared = results.run.comparison_of(cell)
    failed = [trial for trial in trials if trial.status == "failed"]
    if gate.kind == "measured":
        found = [trial for trial in trials if trial.errored or trial.skip_reason == "notRun"]
    elif gate.kind == "mustPass":
        found = [trial for trial in trials if cases[trial.case].must_pass and trial.status != "passed"]
    elif gate.kind == "tools":
        found = list(filter(fails_a_tool_check, trials))
    elif gate.kind == "allPass":
        spoken_for = gated_tags(suite)
        found = [trial for trial in failed if spoken_for.isdisjoint(cases[trial.case].tags)]
        if compared:
            found = _of_cases(found, compared.added)
    elif gate.kind == "regression" and compared:
        found = _of_cases(failed, compared.broken) if compared.broken else failed
    elif gate.kind == "coverage" and compared:
        found = _of_cases(trials, compared.unscored)
    elif gate.metric:
        stages = stage_rates(suite.metrics)
        found = [trial for trial in trials if _value(trial, gate.metric, stages) is None]
    else:
        found = []
    return [Culprit(trial) for trial in found]


def _of_cases(trials: Sequence[TrialSummary], cases: Iterable[str]) -> list[TrialSummary]:
    wanted = set(cases)
    return [trial for trial in trials if trial.case in wanted]


def _beyond_limit(trials: Sequence[TrialSummary], suite: SuiteSummary, spec: MetricSpec, limit: Limit) -> list[Culprit]:
    stages = stage_rates(suite.metrics)
    valued, erred = [], []
    for trial in trials:
        value = _value(trial, spec.name, stages)
        if value is not None:
            valued.append((value, trial))
        elif trial.errored:
            erred.append(trial)
    if not valued:
        # A figure of the whole cell, such as a balanced accuracy, has no value for a trial.
        return [Culprit(trial) for trial in trials if trial.status == "failed" or trial.errored]
    if not spec.per_case and spec.unit != "ms" and limit.max is not None:
        # A total is over its limit by the trials that took more than their share.
        limit = Limit(max=limit.max / len(valued))
    beyond = [(value, trial) for value, trial in valued if check_limit(value, limit, spec).outcome == "failed"]
    beyond.sort(key=lambda pair: pair[0], reverse=limit.min is None)
    if spec.category or spec.name == "passRate":
        # A gate counts an error against a pass rate.
        return [Culprit(trial) for _, trial in beyond] + [Culprit(trial) for trial in erred]
    return [Culprit(trial, f"{spec.name}: {show_value(value, spec.unit)}") for value, trial in beyond]


def _value(trial: TrialSummary, metric: str, stages: dict[str, str]) -> float | None:
    values = trial_values(trial, stages)
    if metric in values:
        return values[metric]
    return trial_overhead(trial, metric)


def unmet_gate_lines(
    run: Run, cells: Sequence[CellSummary], outcomes: Collection[str], *, grouped: bool
) -> Iterator[str]:
    """A line for each thing that the gates say, with its cells; or, `grouped`, for each gate."""
    for outcome in outcomes:
        labels: dict[str, list[str]] = {}
        for cell, gate in _gates_that(run, cells, outcome):
            labels.setdefault(gate.name if grouped else gate.message, []).append(cell.label)
        for words, unmet in labels.items():
            if grouped:
                yield f"Gate {outcome} in {len(unmet)} of {len(cells)} cells: {words} ({listing(unmet, 3)})"
            else:
                yield f"Gate {outcome}: {listing(unmet, len(unmet))}: {words}"


def examples(results: Results, suite: SuiteSummary, cells: Sequence[CellSummary], most: int) -> Iterator[Culprit]:
    """A few different cases from behind the gates that failed, taken from the gates in turn."""
    failed = _gates_that(results.run, cells, "failed")
    # The comparison tells of broken cases itself.
    failed = [(cell, gate) for cell, gate in failed if gate.kind != "regression" or not _broke_any(results.run, cell)]
    lists = [behind_gate(results, suite, cell, gate) for cell, gate in failed[: 2 * most]]
    seen: set[str] = set()
    for culprits in zip_longest(*lists):
        for culprit in culprits:
            if culprit and culprit.trial.case not in seen:
                seen.add(culprit.trial.case)
                yield culprit
            if len(seen) == most:
                return


def _broke_any(run: Run, cell: CellSummary) -> bool:
    compared = run.comparison_of(cell)
    return bool(compared and compared.changes)


def _gates_that(run: Run, cells: Sequence[CellSummary], outcome: str) -> list[tuple[CellSummary, GateResult]]:
    return [(cell, gate) for cell in cells for gate in run.deciding_gates(cell) if gate.outcome == outcome]
