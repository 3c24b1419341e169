"""A run as it is stored: what was planned and, once analysed, what came of it."""

from collections.abc import Iterator, Sequence
from typing import Literal, Protocol

from evalrun.base.errors import Exit
from evalrun.base.jsonio import Json, Record
from evalrun.base.text import plural
from evalrun.base.version import FORMAT_VERSION, VERSION
from evalrun.records.audit import Audit
from evalrun.records.choice import Effect, HeadToHead, Outraced, Race, Recommendation, Regret
from evalrun.records.comparison import CellComparison, Comparison
from evalrun.records.limits import GateOutcome
from evalrun.records.metrics import Curve, Metric, MetricSpec, Table
from evalrun.records.suite import Case, Cell, SuiteHeader
from evalrun.records.trial import Trial, TrialSummary

GateKind = Literal["measured", "limit", "allPass", "tools", "mustPass", "judged", "regression", "coverage", "run"]


class GateResult(Record):
    """One condition on one cell, or on the run. `unmeasured` means exit 3, and `failed` exit 1."""

    name: str
    outcome: GateOutcome
    message: str
    kind: GateKind = "run"
    """Whether the trials were `measured`, a `limit` holds, `allPass`, the checks on `tools` and the `mustPass` cases
    pass, values are `judged`, there is no `regression`, the baseline's `coverage` is kept, or the `run` is sound."""
    metric: str | None = None
    """The one that is limited, left unjudged, or that fell furthest."""
    tag: str | None = None
    """For a limit on the cases of one tag."""


class Slice(Record):
    """A cell's figures over the cases with one tag."""

    cases: int
    errors: int
    metrics: dict[str, Metric]


class CellSummary(Cell, kw_only=True):
    counts: dict[str, int] = {}
    metrics: dict[str, Metric] = {}
    flaky: tuple[str, ...] = ()
    blame: dict[str, int] = {}
    routes: dict[str, dict[str, int]] = {}
    """For each key of `ran`, how often each value answered."""
    errors: dict[str, int] = {}
    """The commonest causes of errors and timeouts, each by its first message."""
    error_causes: int = 0
    """How many causes there are, listed or not."""
    not_run: int = 0
    free: bool = False
    """Known to have made no model call."""
    cached: int = 0
    reused: int = 0
    setup_ms: float | None = None
    """How long its set-up took, which the cells that share it all state."""
    retried: int = 0
    """The trials in which a request was sent again."""
    regret: Regret | None = None
    gates: tuple[GateResult, ...] = ()
    tables: tuple[Table, ...] = ()
    curves: tuple[Curve, ...] = ()
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """Those of the warnings that ask for no action."""
    no_skill: str | None = None
    """How it does no better than a system that ignores its input. It is then never recommended."""
    slices: dict[str, Slice] = {}
    """By tag, weakest first."""
    outraced: Outraced | None = None
    """Set when a race stopped it. Outside the race, ask `partial`."""

    @property
    def partial(self) -> str | None:
        """Why its figures are over only some of the suite's cases, by design. They cannot stand beside whole ones."""
        if self.outraced is None:
            return None
        return f"outraced by {self.outraced.by} after {plural(self.outraced.after_cases, 'case')}"

    @property
    def partial_cases(self) -> int | None:
        """How many cases a partial cell ran."""
        return self.outraced.after_cases if self.outraced else None

    @property
    def was_measured(self) -> bool:
        """Whether all its trials ran, with no more errors than it tolerates."""
        return any(gate.kind == "measured" and gate.outcome == "passed" for gate in self.gates)

    @property
    def checked(self) -> int:
        return self.counts.get("passed", 0) + self.counts.get("failed", 0)

    @property
    def scored(self) -> int:
        return self.checked + self.counts.get("measured", 0)

    @property
    def comparable_cost_usd(self) -> float | None:
        """What its trials cost uncached, where that is known: a cached trial's zero says nothing about shipping."""
        if self.free:
            return 0.0
        return None if self.cached else self.metrics["costUsd"].value

    @property
    def status(self) -> str:
        """The worst outcome of its gates; or `skipped`, `outraced` or `not gated` when its quality was not judged."""
        outcomes = {gate.outcome for gate in self.gates}
        for outcome in ("unmeasured", "failed"):
            if outcome in outcomes:
                return outcome
        if self.unavailable:
            return "skipped"
        if self.outraced:
            return "outraced"
        return "passed" if any(gate.kind != "measured" for gate in self.gates) else "not gated"

    standing = status  # The name that released report plugins know.

    @property
    def errored(self) -> int:
        return self.counts.get("error", 0) + self.counts.get("timeout", 0)


class SuiteSummary(SuiteHeader, kw_only=True):
    findings: tuple[str, ...] = ()
    head_to_head: tuple[HeadToHead, ...] = ()
    recommendation: Recommendation | None = None
    setup_cost_usd: float | None = None
    effects: tuple[Effect, ...] = ()
    race: Race | None = None
    cases_digest: str | None = None
    """The same for two runs only when they had the same cases."""

    @property
    def headline_metrics(self) -> list[MetricSpec]:
        """The columns of its table: those chosen or declared as such, else pass rate and score."""
        named = [spec for spec in self.metrics if spec.headline]
        return named or [spec for spec in self.metrics if spec.name in ("passRate", "score")]


class Verdict(Record):
    headline: str
    reason: str
    gates: tuple[GateResult, ...] = ()
    """Conditions on the run as a whole."""

    def __str__(self) -> str:
        return f"{self.headline}: {self.reason}"


class Shard(Record):
    index: int
    count: int
    plan_digest: str

    def holds(self, position: int) -> bool:
        return position % self.count == self.index - 1


class Run(Record, kw_only=True):
    format_version: int = FORMAT_VERSION
    run_id: str
    started_at: str
    evalrun_version: str = VERSION
    exit_code: int | None = None
    """None while the run is going on, and after it was killed."""
    name: str | None = None
    git_revision: str | None = None
    git_changes: str | None = None
    """A digest of the uncommitted changes, if there were any."""
    selection: Json
    filtered_out: list[tuple[str, str]] | None = None
    """The suite and label of each cell that a filter left out. Format version 1 does not say."""
    shard: Shard | None = None
    resumed_from: str | None = None
    stopped: str | None = None
    """Why it ended before its last trial."""
    interrupted: bool = False
    no_gate: bool = False
    verdict: Verdict | None = None
    comparison: Comparison | None = None
    audit: Audit | None = None
    suites: list[SuiteSummary]
    cells: list[CellSummary]

    @property
    def complete(self) -> bool:
        """Whether resuming it would have nothing to add."""
        if self.exit_code is None or self.stopped or any(cell.not_run for cell in self.cells):
            return False
        return self.exit_code != Exit.NOT_MEASURED or not any(cell.errored for cell in self.cells)

    @property
    def met_its_gates(self) -> bool:
        """More than exit 0, which --no-gate and a shard give whatever failed."""
        failed = any(cell.status == "failed" for cell in self.cells)
        return self.exit_code == Exit.GOOD and not self.shard and not failed

    def cells_of(self, suite: SuiteHeader) -> list[CellSummary]:
        return [cell for cell in self.cells if cell.suite == suite.id]

    def deciding_gates(self, cell: CellSummary) -> list[GateResult]:
        """Those that count for the verdict. A race is judged by its winner, though errors in any cell still count."""
        suite = next(suite for suite in self.suites if suite.id == cell.suite)
        if suite.race and suite.recommendation and suite.recommendation.cell not in (None, cell.label):
            return [gate for gate in cell.gates if gate.kind == "measured"]
        if any(gate.kind == "allPass" and gate.outcome == "failed" for gate in cell.gates):
            # That already tells of the trials that failed a check on tools.
            return [gate for gate in cell.gates if gate.kind != "tools"]
        return list(cell.gates)

    def comparison_of(self, cell: Cell) -> CellComparison | None:
        compared = self.comparison.cells if self.comparison else []
        return next((one for one in compared if (one.suite, one.label) == (cell.suite, cell.label)), None)


class Layout:
    """Numbers a run's trials in their stable order: suite, cell, case, repeat."""

    def __init__(self, run: Run, cases: Sequence[Case]) -> None:
        self.cases: dict[str, list[Case]] = {suite.id: [] for suite in run.suites}
        for case in cases:
            self.cases[case.suite].append(case)
        self._repeats = {suite.id: suite.repeats for suite in run.suites}
        self._case_numbers: dict[str, dict[str, int]] = {}
        self._spans: dict[tuple[str, str], range] = {}
        self.size = 0
        for cell in run.cells:
            start, self.size = self.size, self.size + len(self.cases[cell.suite]) * self._repeats[cell.suite]
            self._spans[cell.suite, cell.label] = range(start, self.size)

    def span(self, cell: Cell) -> range:
        return self._spans[cell.suite, cell.label]

    def planned(self, cell: Cell, shard: Shard | None) -> int:
        """How many of the cell's trials the run holds."""
        return sum(map(shard.holds, self.span(cell))) if shard else len(self.span(cell))

    def slots(self, cell: Cell, only: Sequence[Case] | None = None) -> Iterator[tuple[int, Case, int]]:
        """The position, case and repeat of each of the cell's trials, or of those of `only` these cases."""
        cases, repeats, start = self.cases[cell.suite], self._repeats[cell.suite], self.span(cell).start
        numbers = range(len(cases)) if only is None else [self._numbers(cell.suite)[case.id] for case in only]
        for number in numbers:
            for repeat in range(repeats):
                yield start + number * repeats + repeat, cases[number], repeat

    def position(self, suite: str, cell: str, case: str, repeat: int) -> int | None:
        span = self._spans.get((suite, cell))
        if span is None or not 0 <= repeat < self._repeats[suite]:
            return None
        number = self._numbers(suite).get(case)
        return None if number is None else span.start + number * self._repeats[suite] + repeat

    def _numbers(self, suite: str) -> dict[str, int]:
        if suite not in self._case_numbers:
            self._case_numbers[suite] = {known.id: number for number, known in enumerate(self.cases[suite])}
        return self._case_numbers[suite]


class Results(Protocol):
    """A stored run. Trials are read as they are needed, so big replies are never all in memory."""

    run: Run

    @property
    def layout(self) -> Layout: ...

    def summaries(self, cell: Cell) -> list[TrialSummary]: ...

    def trials(self, cell: Cell) -> Iterator[Trial]: ...

    def encoded_trials(self) -> Iterator[tuple[int, bytes]]: ...

    def trial(self, suite: str, cell: str, case: str, repeat: int) -> Trial | None: ...
