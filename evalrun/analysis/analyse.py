"""From stored trials to an analysed run. Every command that judges a run comes through here."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from evalrun.analysis import contrasts, gates
from evalrun.analysis.cells import SuiteMeasurer, summarise_cell
from evalrun.analysis.contrasts import CellPairs, Performance
from evalrun.analysis.effects import SweepEffects
from evalrun.analysis.findings import findings
from evalrun.analysis.history import cases_digest
from evalrun.analysis.race import count_savings
from evalrun.analysis.recommendation import Chooser
from evalrun.analysis.values import as_baseline, objective_of
from evalrun.analysis.verdict import decide
from evalrun.contracts.driver import Driver
from evalrun.contracts.registry import Registry
from evalrun.records.comparison import Regression
from evalrun.records.metrics import PASS_RATE, MetricSpec, all_metrics
from evalrun.records.outcomes import Baseline, CellKey, CellValues
from evalrun.records.run import CellSummary, GateResult, Results, Run, SuiteSummary
from evalrun.records.trial import TrialSummary
from evalrun.stats.intervals import Groups

_IN_EVERY_TABLE = ("latencyP50Ms", "costUsd")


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
    suites = []
    values: dict[CellKey, CellValues] = {}
    for suite in run.suites:
        measured = _measure(results, suite, registry.get("driver", suite.decision)(), baseline)
        suites.append(measured)
        values |= {(suite.id, one.cell.label): one.values for one in measured.cells}
    run.comparison = None
    if baseline and not run.shard:
        from evalrun.analysis.comparison import compare_baselines

        run.comparison = compare_baselines(baseline, as_baseline(results, run.run_id, values))
        run.comparison.regression = regression
        for measured in suites:
            _gate_on_comparison(run, measured, regression)
    for measured in suites:
        if not run.shard:
            _choose(run, measured)
        measured.suite.findings = tuple(findings(measured.suite, measured.cells))
    decide(run)
    return values


def _measure(results: Results, suite: SuiteSummary, driver: Driver, baseline: Baseline | None) -> _MeasuredSuite:
    run, cells = results.run, results.run.cells_of(suite)
    if run.format_version == 1:
        suite.metrics = tuple(all_metrics(driver.metrics).values())
    measurer = SuiteMeasurer(suite, driver, {case.id: case for case in results.layout.cases[suite.id]})
    measured = _MeasuredSuite(suite, measurer.groups)
    has_planner = any(cell.auto for cell in cells)
    for cell in cells:
        trials = results.summaries(cell)
        if run.format_version == 1:
            _fill_in_values(trials, measurer)
        values = summarise_cell(cell, measurer, trials, results.layout.planned(cell, run.shard))
        earlier = baseline.cells.get((cell.suite, cell.label)) if baseline else None
        _apply_gates(results, cell, measurer, trials, earlier or CellValues())
        measured.cells.append(Performance.of(cell, values, trials, keep_spend=has_planner))
        if baseline:
            answered = {trial.case for trial in trials if not trial.errored and trial.skip_reason != "notRun"}
            measured.erred[cell.label] = measurer.cases.keys() - answered
    suite.cases_digest = cases_digest(results.layout.cases[suite.id])
    _drop_empty_columns(suite, cells)
    _add_objective_column(suite, cells)
    if suite.race:
        count_savings(suite.race, cells, len(measurer.cases) * suite.repeats)
    return measured


def _fill_in_values(trials: Sequence[TrialSummary], measurer: SuiteMeasurer) -> None:
    for trial in trials:
        if trial.scored:
            trial.values = measurer.driver.values(measurer.cases[trial.case], trial)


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
    compared = any(trial.case in earlier.by_metric.get(name, ()) for trial in trials for name in trial.values)
    return gates.judged_gate(cell, suite, compared=compared)


def _drop_empty_columns(suite: SuiteSummary, cells: Sequence[CellSummary]) -> None:
    filled = {name for cell in cells for name, metric in cell.metrics.items() if metric.value is not None}
    if not suite.columns and any(spec.headline and spec.name in filled for spec in suite.metrics):
        suite.metrics = tuple(replace(spec, headline=spec.headline and spec.name in filled) for spec in suite.metrics)


def _add_objective_column(suite: SuiteSummary, cells: Sequence[CellSummary]) -> None:
    """So that the figure by which a cell is chosen can be seen."""
    objective, columns = objective_of(suite, cells), suite.headline_metrics
    scored = [cell for cell in cells if cell.scored]

    def values_of(spec: MetricSpec) -> list[float | None]:
        return [cell.metrics[spec.name].value for cell in scored]

    if objective.name in _IN_EVERY_TABLE or objective in columns:
        return
    if objective.name == PASS_RATE.name:
        # A driver's own table shows the default objective stage by stage, or under another name.
        by_stage = not suite.columns and any(spec.category for spec in columns)
        if len(scored) < 2 or by_stage or values_of(objective) in map(values_of, columns):
            return
    shown = {spec.name for spec in (*columns, objective)}
    suite.metrics = tuple(replace(spec, headline=spec.name in shown) for spec in suite.metrics)


def _gate_on_comparison(run: Run, measured: _MeasuredSuite, regression: Regression) -> None:
    for cell in run.cells_of(measured.suite):
        compared = run.comparison_of(cell)
        if compared is None:
            continue
        if cell.scored and (lost := gates.coverage_gate(compared, measured.erred[cell.label])):
            cell.gates += (lost,)
        if compared.metrics:
            cell.gates += (gates.regression_gate(compared, regression),)


def _choose(run: Run, measured: _MeasuredSuite) -> None:
    suite, scored = measured.suite, [one for one in measured.cells if one.cell.scored]
    has_own_cells = any(not one.cell.reference for one in scored)
    for one in scored:
        if one.cell.reference and has_own_cells:
            one.cell.gates = tuple(gate for gate in one.cell.gates if gate.kind == "measured")
        if one.cell.auto:
            one.cell.regret = contrasts.regret(one, scored)
    suite.head_to_head = tuple(contrasts.head_to_head(scored, suite, measured.groups))
    pairs = CellPairs(scored, objective_of(suite, [one.cell for one in scored]), measured.groups)
    suite.recommendation = Chooser(suite, pairs).recommend(heed_gates=not run.no_gate)
    suite.effects = tuple(SweepEffects(pairs).effects())
