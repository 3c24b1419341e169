"""From stored trials to an analysed run. Every command that judges a run comes through here."""

from evalrun.analysis import contrasts, gates
from evalrun.analysis.cells import summarise_cell
from evalrun.analysis.comparison import compare_baselines, regression_gate
from evalrun.analysis.contrasts import Performance
from evalrun.analysis.findings import findings
from evalrun.analysis.metrics import SuiteMeasurer
from evalrun.analysis.recommendation import recommend
from evalrun.analysis.verdict import decide
from evalrun.contracts.driver import Driver
from evalrun.contracts.registry import Registry
from evalrun.records.comparison import Regression
from evalrun.records.metrics import all_metrics
from evalrun.records.outcomes import Baseline, outcomes_of
from evalrun.records.run import Results, Run, SuiteSummary


def analyse(
    results: Results, registry: Registry, baseline: Baseline | None = None, regression: Regression = "any"
) -> None:
    """Fills in `results.run`: metrics, gates, comparison, findings, verdict and exit code."""
    run = results.run
    by_suite = {
        suite.id: _measure(results, suite, registry.get("driver", suite.decision)(), baseline) for suite in run.suites
    }
    run.comparison = None
    if baseline and not run.shard:
        after = {(one.cell.suite, one.cell.label): one.outcomes for cells in by_suite.values() for one in cells}
        run.comparison = compare_baselines(baseline, Baseline.of(results, run.run_id, after))
        compared = {(cell.suite, cell.label): cell for cell in run.comparison.cells if cell.cases}
        for cell in run.cells:
            if found := compared.get((cell.suite, cell.label)):
                cell.gates += (regression_gate(found, regression),)
    for suite in run.suites:
        _conclude(run, suite, [one for one in by_suite[suite.id] if one.outcomes])
    decide(run)


def _measure(results: Results, suite: SuiteSummary, driver: Driver, baseline: Baseline | None) -> list[Performance]:
    run = results.run
    suite.metrics = suite.metrics or tuple(all_metrics(driver.metrics).values())
    specs = {spec.name: spec for spec in suite.metrics}
    cases = {case.id: case for case in results.layout.cases[suite.id]}
    cells, performances = run.cells_of(suite), []
    for cell in cells:
        trials, span = results.summaries(cell), results.layout.span(cell)
        outcomes = outcomes_of(trials)
        summarise_cell(cell, SuiteMeasurer(suite, driver, cases), trials, results.layout.planned(cell, run.shard))
        covered = baseline.cells.get((cell.suite, cell.label), {}) if baseline else {}
        measured = gates.measurement_gate(cell, bool(covered), len(span) if run.shard else None)
        cell.gates = (measured,) if measured else ()
        if cell.scored and not run.shard:
            cell.gates += tuple(gates.quality_gates(cell, specs, cases, trials, covered))
        performances.append(Performance.of(cell, outcomes, trials if len(cells) > 1 else ()))
    return performances


def _conclude(run: Run, suite: SuiteSummary, scored: list[Performance]) -> None:
    if any(not one.cell.reference for one in scored):
        for cell in (one.cell for one in scored if one.cell.reference):
            cell.gates = tuple(gate for gate in cell.gates if gate.name == gates.MEASURED)
    if not run.shard:
        suite.head_to_head = tuple(contrasts.head_to_head(scored))
        for planner in (one for one in scored if one.cell.auto):
            planner.cell.regret = contrasts.regret(planner, scored)
        suite.recommendation = recommend(scored, heed_gates=not run.no_gate)
    suite.findings = tuple(findings(suite, run.cells_of(suite)))
