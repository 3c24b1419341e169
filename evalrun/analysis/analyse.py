"""From stored trials to an analysed run. Every command that judges a run comes through here."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from evalrun.analysis import contrasts, gates
from evalrun.analysis.cells import summarise_cell
from evalrun.analysis.comparison import compare_baselines
from evalrun.analysis.contrasts import Performance
from evalrun.analysis.effects import SweepEffects, correct_effects
from evalrun.analysis.findings import findings
from evalrun.analysis.history import cases_digest
from evalrun.analysis.metrics import SuiteMeasurer
from evalrun.analysis.race import count_savings
from evalrun.analysis.recommendation import Chooser
from evalrun.analysis.values import as_baseline, objective_of
from evalrun.analysis.verdict import decide
from evalrun.contracts.driver import Driver
from evalrun.contracts.registry import Registry
from evalrun.records.comparison import Regression
from evalrun.records.metrics import all_metrics
from evalrun.records.outcomes import Baseline, CellKey, CellValues
from evalrun.records.run import CellSummary, GateResult, Results, Run, SuiteSummary
from evalrun.records.trial import TrialSummary
from evalrun.stats.intervals import Groups


@dataclass
class _MeasuredSuite:
    suite: SuiteSummary
    groups: Groups
    cells: list[Performance] = field(default_factory=list)
    erred: dict[str, set[str]] = field(default_factory=dict)
    """By cell: the cases with an error, or with a trial that was not run."""


def analyse(
    results: Results, registry: Registry, baseline: Baseline | None = None, regression: Regression = "any"
) -> dict[CellKey, CellValues]:
    """Fills in `results.run`: metrics, gates, comparison, findings, verdict and exit code. Returns the values."""
    run = results.run
    suites = [_measure(results, suite, registry.get("driver", suite.decision)(), baseline) for suite in run.suites]
    values = {(one.cell.suite, one.cell.label): one.values for measured in suites for one in measured.cells}
    run.comparison = None
    if baseline and not run.shard:
        run.comparison = compare_baselines(baseline, as_baseline(results, run.run_id, values))
        run.comparison.regression = regression
        for measured in suites:
            _gate_on_comparison(run, measured, regression)
    if not run.shard:
        correct_effects([_choose(run, measured) for measured in suites])
    for suite in run.suites:
        suite.findings = tuple(findings(suite, run.cells_of(suite)))
    decide(run)
    return values


def _measure(results: Results, suite: SuiteSummary, driver: Driver, baseline: Baseline | None) -> _MeasuredSuite:
    run, cells = results.run, results.run.cells_of(suite)
    if run.format_version == 1:
        suite.metrics = tuple(all_metrics(driver.metrics).values())
    measurer = SuiteMeasurer(suite, driver, {case.id: case for case in results.layout.cases[suite.id]})
    measured = _MeasuredSuite(suite, measurer.groups)
    for cell in cells:
        trials = results.summaries(cell)
        for trial in trials if run.format_version == 1 else ():
            trial.values = driver.values(measurer.cases[trial.case], trial) if trial.scored else {}
        values = summarise_cell(cell, measurer, trials, results.layout.planned(cell, run.shard))
        earlier = baseline.cells.get((cell.suite, cell.label)) if baseline else None
        _apply_gates(results, cell, measurer, trials, earlier or CellValues())
        measured.cells.append(Performance.of(cell, values, trials, keep_spend=any(c.auto for c in cells)))
        if baseline:
            answered = {trial.case for trial in trials if not trial.errored and trial.skip_reason != "notRun"}
            measured.erred[cell.label] = measurer.cases.keys() - answered
    suite.cases_digest = cases_digest(results.layout.cases[suite.id])
    _drop_empty_columns(suite, cells)
    if suite.race:
        count_savings(suite.race, cells, len(measurer.cases) * suite.repeats)
    return measured


def _apply_gates(
    results: Results, cell: CellSummary, measurer: SuiteMeasurer, trials: Sequence[TrialSummary], earlier: CellValues
) -> None:
    run, suite = results.run, measurer.suite
    whole_size = len(results.layout.span(cell)) if run.shard else None
    applied = [gates.measurement_gate(cell, bool(earlier.by_metric), whole_size)]
    if cell.scored and not run.shard and not cell.partial:
        applied += gates.limit_gates(cell, suite)
        applied.append(gates.all_pass_gate(cell, suite, measurer.cases, trials, earlier.outcomes))
        applied.append(gates.tools_gate(cell, suite, measurer.cases, trials, earlier.outcomes))
        applied.append(gates.must_pass_gate(measurer.cases, trials))
        if not run.no_gate:
            applied.append(_judged_gate(run, cell, measurer, trials, earlier))
    cell.gates = tuple(gate for gate in applied if gate)


def _judged_gate(
    run: Run, cell: CellSummary, measurer: SuiteMeasurer, trials: Sequence[TrialSummary], earlier: CellValues
) -> GateResult | None:
    suite, cases = measurer.suite, measurer.cases
    ignored = {*suite.options.get("ignoreChecks", ()), *run.selection.get("ignoreCheck", ())}
    if unjudged := measurer.driver.unjudged(suite, cell, cases, trials, ignored):
        return gates.unjudged_gate(cell, suite, cases, unjudged, earlier.by_metric.get(unjudged.metric, ()))
    compared = any(t.case in earlier.by_metric.get(name, ()) for t in trials for name in t.values)
    return gates.judged_gate(cell, suite, compared=compared)


def _drop_empty_columns(suite: SuiteSummary, cells: Sequence[CellSummary]) -> None:
    filled = {name for cell in cells for name, metric in cell.metrics.items() if metric.value is not None}
    if not suite.columns and any(spec.headline and spec.name in filled for spec in suite.metrics):
        suite.metrics = tuple(replace(spec, headline=spec.headline and spec.name in filled) for spec in suite.metrics)


def _gate_on_comparison(run: Run, measured: _MeasuredSuite, regression: Regression) -> None:
    compared = {c.label: c for c in (run.comparison.cells if run.comparison else ()) if c.suite == measured.suite.id}
    for cell in (one.cell for one in measured.cells if one.cell.label in compared):
        found = compared[cell.label]
        if cell.scored and (lost := gates.coverage_gate(found, measured.erred[cell.label])):
            cell.gates += (lost,)
        if found.metrics:
            cell.gates += (gates.regression_gate(found, regression),)


def _choose(run: Run, measured: _MeasuredSuite) -> SweepEffects:
    suite, scored = measured.suite, [one for one in measured.cells if one.cell.scored]
    if any(not one.cell.reference for one in scored):
        for cell in (one.cell for one in scored if one.cell.reference):
            cell.gates = tuple(gate for gate in cell.gates if gate.kind == "measured")
    suite.head_to_head = tuple(contrasts.head_to_head(scored, suite, measured.groups))
    for planner in (one for one in scored if one.cell.auto):
        planner.cell.regret = contrasts.regret(planner, scored)
    objective = objective_of(suite, [one.cell for one in scored])
    suite.recommendation = Chooser(suite, objective, measured.groups).recommend(scored, heed_gates=not run.no_gate)
    sweep = SweepEffects(scored, objective, measured.groups)
    suite.effects = tuple(sweep.effects)
    return sweep
