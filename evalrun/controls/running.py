"""Scores a run once for each control, in a store that is thrown away, and says which controls its gates stop."""

import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from evalrun.analysis.analyse import analyse
from evalrun.analysis.gates import measures_quality
from evalrun.analysis.verdict import HEADLINES
from evalrun.api.earlier_runs import find_baseline
from evalrun.api.flags import ScoringFlags
from evalrun.api.project import Project
from evalrun.api.running import executor_in, plan_rescore
from evalrun.base.errors import Exit, UsageError, listing, unknown
from evalrun.base.jsonio import Record
from evalrun.base.text import plural
from evalrun.controls.broken_outputs import CONTROLS, Break, breaks_for
from evalrun.engine.execute import Interrupter, execute
from evalrun.engine.options import Judges
from evalrun.engine.oracles import ASSUMED
from evalrun.engine.reuse import Reuse
from evalrun.engine.schedule import Progress
from evalrun.records.metrics import show_value
from evalrun.records.outcomes import CellKey
from evalrun.records.run import CellSummary, GateResult, Run, SuiteSummary, Verdict
from evalrun.records.suite import Case, Cell
from evalrun.records.trial import Trial
from evalrun.store.store import Store, StoredRun

_SAY_NOTHING = ("blank", "refuse", "echo")


class ControlResult(Record, kw_only=True):
    name: str
    suite: str
    cell: str
    caught: bool | None
    """None when only a judge could catch it, and gave no verdict."""
    by: list[str]
    """The gates that stop it."""
    accepted: bool = False
    remedy: str | None = None
    passing_cases: list[str] = []
    """Those whose checks on the answer pass though it says nothing."""


class Controls(Record, kw_only=True):
    exit_code: int
    verdict: Verdict
    controls: list[ControlResult]


class _BrokenOutputs(Reuse):
    def __init__(self, earlier: StoredRun, store: Store, breaks: dict[CellKey, Break]) -> None:
        super().__init__(earlier, store)
        self._breaks = breaks

    def find(self, cell: Cell, case: Case, repeat: int, fingerprint: str) -> Trial | None:
        trial = super().find(cell, case, repeat, fingerprint)
        if trial and trial.output and (change := self._breaks.get((cell.suite, cell.label))):
            trial.output = change(case, trial.output)
        return trial


class _Observer(Progress):
    """What the gates do not show of a control's trials, by cell."""

    def __init__(self, judges: Collection[str]) -> None:
        self._judges = judges
        self.unasked: dict[CellKey, dict[str, bool]] = defaultdict(dict)
        """The judges that were taken to notice nothing, each with whether it can fail a trial."""
        self.judge_faults: dict[CellKey, str] = {}
        self.answers_passed: dict[CellKey, set[str]] = defaultdict(set)

    def trial_ended(self, trial: Trial) -> None:
        cell = trial.suite, trial.cell
        for check in trial.checks:
            if check.judge_fingerprint == ASSUMED:
                self.unasked[cell][check.oracle] = not check.advisory
        for error in trial.check_errors:
            if error.oracle in self._judges and not error.unreported:
                self.judge_faults[cell] = error.message
        on_answer = [check for check in trial.checks if check.category == "ANS" and not check.advisory]
        have_passed = [check.passed and check.judge_fingerprint != ASSUMED for check in on_answer]
        if trial.checked and on_answer and all(have_passed):
            self.answers_passed[cell].add(trial.case)


@dataclass
class _Rescorer:
    """Scores the earlier run again, with some cells' outputs broken."""

    project: Project
    earlier: StoredRun
    suites_dir: Path | None
    flags: ScoringFlags
    judges: Judges
    store: Store

    def score(self, breaks: dict[CellKey, Break]) -> tuple[StoredRun, _Observer]:
        project = self.project
        plan, services = plan_rescore(project, self.earlier, self.suites_dir, self.flags, self.judges)
        baseline = find_baseline(project, self.flags.baseline, plan.run, plan.layout)
        scorers = [scorer for session in plan.sessions for scorer in session.scorers.values()]
        observer = _Observer({oracle.name for scorer in scorers for oracle in scorer.oracles if oracle.judge})
        reuse = _BrokenOutputs(self.earlier, project.history, breaks)
        stored = execute(plan, services, self.store, executor_in(project, services), reuse, observer, Interrupter())
        if stored.run.interrupted:
            raise KeyboardInterrupt
        analyse(stored, project.registry, baseline, self.flags.regression)
        return stored, observer


def run_controls(
    project: Project, name: str, suites_dir: Path | None, flags: ScoringFlags, skipped: Collection[str], judges: Judges
) -> Controls:
    _require_known(skipped, "--skip")
    project.note = cache(project.note)  # Each control reads the suites again.
    earlier = project.open_run(name)
    if earlier.run.shard:
        raise UsageError(f"{name} is a shard, which has no gates. Join the shards with evalrun merge.")
    with tempfile.TemporaryDirectory(prefix="evalrun-") as folder, closing(Store(Path(folder))) as store:
        rescorer = _Rescorer(project, earlier, suites_dir, flags, judges, store)
        unbroken, _ = rescorer.score({})
        for suite in unbroken.run.suites:
            _require_known(suite.options.get("skipControls", ()), f"{suite.path}: skipControls")
        cells = [cell for cell in unbroken.run.cells if _is_held_to_gates(cell, unbroken.run)]
        if not cells:
            reason = f"{name} has no stored outputs that today's suites can score. Run evalrun suite again"
            return _outcome(Exit.NOT_MEASURED, reason)
        if not any(map(_quality_gates, cells)):
            reason = f"{name} has no gate, so nothing would stop a broken system. Add --min or --baseline"
            return _outcome(Exit.NOT_MEASURED, reason)
        breaks = {(cell.suite, cell.label): _breaks_of(unbroken, cell) for cell in cells}
        results: list[ControlResult] = []
        for control in CONTROLS:
            applied = {key: by_name[control] for key, by_name in breaks.items() if control in by_name}
            if applied:
                broken, observer = rescorer.score(applied)
                results += _results(control, applied, unbroken, broken.run, observer, skipped)
    code, reason = _conclusion(results, name)
    if code == Exit.GOOD and all(map(_fails_a_gate, cells)):
        code = Exit.NOT_MEASURED
        reason = (
            f"the real outputs of {name} fail these gates too, so stopping a broken system shows nothing. "
            "Pass the --min, --max or --baseline that CI uses"
        )
    return _outcome(code, reason, results)


def _require_known(names: Collection[str], place: str) -> None:
    for name in names:
        if name not in CONTROLS:
            raise UsageError(f"{place}: {unknown('control', name, CONTROLS)}")


def _is_held_to_gates(cell: CellSummary, run: Run) -> bool:
    """A plain reference is held to them only in a suite that has scored nothing else."""
    if not cell.scored or cell.partial:
        return False
    in_suite = [other for other in run.cells if other.suite == cell.suite]
    return not cell.reference or all(other.reference for other in in_suite if other.scored)


def _quality_gates(cell: CellSummary) -> list[GateResult]:
    return [gate for gate in cell.gates if gate.kind not in ("measured", "judged")]


def _fails_a_gate(cell: CellSummary) -> bool:
    return any(gate.outcome == "failed" for gate in cell.gates)


def _breaks_of(stored: StoredRun, cell: CellSummary) -> dict[str, Break]:
    outputs = {trial.case: trial.output for trial in stored.trials(cell) if trial.scored and trial.output}
    return breaks_for(cell.decision, {case.id: case for case in stored.layout.cases[cell.suite]}, outputs)


def _results(
    control: str,
    applied: Collection[CellKey],
    unbroken: StoredRun,
    broken: Run,
    observer: _Observer,
    skipped: Collection[str],
) -> Iterator[ControlResult]:
    suites = {suite.id: suite for suite in broken.suites}
    for before, after in zip(unbroken.run.cells, broken.cells, strict=True):
        key, suite = (after.suite, after.label), suites[after.suite]
        if key not in applied:
            continue
        result = ControlResult(name=control, suite=after.suite, cell=after.label, caught=True, by=[])
        result.accepted = control in skipped or control in suite.options.get("skipControls", ())
        if fault := observer.judge_faults.get(key):
            result.caught, result.remedy = None, f"A judge gave no verdict: {fault}"
        elif gates := _stopping_gates(before, after):
            result.by = [gate.name for gate in gates]
        elif judges := _judges_that_count(observer.unasked[key], suite, after):
            result.caught, result.remedy = None, f"Only the judge {listing(judges)} could catch it. Pass --ask-judges"
        else:
            result.caught, result.remedy = False, _remedy(control, suite, before, after)
        if control in _SAY_NOTHING:
            result.passing_cases = [
                case.id
                for case in unbroken.layout.cases[suite.id]
                if case.id in observer.answers_passed[key] and not case.expected.get("unanswerable")
            ]
        yield result


def _stopping_gates(before: CellSummary, after: CellSummary) -> list[GateResult]:
    """The gates that do not hold, but for those that said the same of the real outputs."""
    said_before = {gate.message for gate in before.gates}
    unmeasured = {gate.name for gate in before.gates if gate.outcome == "unmeasured"}
    return [
        gate
        for gate in after.gates
        if gate.outcome != "passed" and gate.message not in said_before and gate.name not in unmeasured
    ]


def _judges_that_count(unasked: dict[str, bool], suite: SuiteSummary, cell: CellSummary) -> list[str]:
    gates = _quality_gates(cell)
    has_baseline = any(gate.kind == "regression" for gate in gates)
    gated = {suite.metric(gate.metric).oracle for gate in gates if gate.metric}
    return [judge for judge, binding in unasked.items() if gates and (binding or has_baseline or judge in gated)]


class _Fall(NamedTuple):
    """How a metric worsens under a control. The greatest is the best to gate: a column of the table, then by size."""

    is_column: bool
    size: float
    metric: str
    real: float
    broken: float


def _falls(suite: SuiteSummary, before: CellSummary, after: CellSummary) -> Iterator[_Fall]:
    for spec in filter(measures_quality, suite.metrics):
        real, broken = before.metrics[spec.name].value, after.metrics[spec.name].value
        if real is None or broken is None:
            continue
        scale = max(abs(real), abs(broken), 1) if spec.unbounded else 1
        size = spec.direction * (real - broken) / scale
        if size > suite.margin:
            yield _Fall(spec.headline, size, spec.name, real, broken)


def _remedy(control: str, suite: SuiteSummary, before: CellSummary, after: CellSummary) -> str:
    """A limit on the metric that notices it most, or else the check that would."""
    fall = max(_falls(suite, before, after), default=None)
    if fall is None:
        if suite.decision == "question-answering":
            return f"No check notices it. {CONTROLS[control].check}"
        return "No metric notices it. Add cases that need another decision"
    spec = suite.metric(fall.metric)
    change = f"from {show_value(fall.real, spec.unit)} to {show_value(fall.broken, spec.unit)}"
    flag = "--min" if spec.higher_is_better else "--max"
    return f"{spec.name} goes {change}. Gate it: {flag} {spec.name}={(fall.real + fall.broken) / 2:.3g}"


def _conclusion(results: Sequence[ControlResult], name: str) -> tuple[Exit, str]:
    if not results:
        return Exit.NOT_MEASURED, f"no control applies to what the target of {name} reported"
    required = [result for result in results if not result.accepted]
    if missed := [result.name for result in required if result.caught is False]:
        remedy = "Tighten the gates as above, or accept one with --skip"
        return Exit.NOT_GOOD_ENOUGH, f"a broken system would pass: {listing(missed)}. {remedy}"
    if unsettled := [result.name for result in required if result.caught is None]:
        return Exit.NOT_MEASURED, f"only a judge's verdict can settle {listing(unsettled)}"
    caught = {result.name for result in results if result.caught}
    reason = f"the gates catch {plural(len(caught), 'kind')} of broken system"
    if accepted := [result.name for result in results if not result.caught]:
        reason += f"; accepted where not caught: {listing(accepted)}"
    return Exit.GOOD, reason


def _outcome(code: Exit, reason: str, results: Sequence[ControlResult] = ()) -> Controls:
    return Controls(exit_code=code, verdict=Verdict(HEADLINES[code], reason), controls=list(results))
