"""Settles what a run will do, and finds every mistake that can be found without a call."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import asdict

from evalrun.analysis.race import few_cases_warning, require_raceable
from evalrun.base.errors import UsageError, unknown
from evalrun.base.jsonio import Json, digest
from evalrun.base.limits import MAX_TRIALS
from evalrun.contracts.registry import Registry
from evalrun.engine.metric_flags import MetricFlags
from evalrun.engine.revision import Revision
from evalrun.engine.services import RunServices
from evalrun.engine.session import SuiteSession
from evalrun.loading.metrics import entry_name
from evalrun.records.choice import Race
from evalrun.records.metrics import PASS_RATE
from evalrun.records.run import CellSummary, Layout, Run, Shard, SuiteSummary
from evalrun.records.suite import Case, Cell, Suite, SuiteHeader


@dataclass
class Plan:
    run: Run
    cases: list[Case]
    layout: Layout
    sessions: list[SuiteSession]

    def size(self, cell: Cell) -> int:
        return self.layout.planned(cell, self.run.shard)

    def runnable(self) -> int:
        return sum(self.size(cell) for cell in self.run.cells if not cell.unavailable)


def new_identity() -> Json:
    """A new run's id and start."""
    return {
        "run_id": os.urandom(6).hex(),
        "started_at": datetime.now(UTC).isoformat(timespec="seconds").replace("+00:00", "Z"),
    }


def open_sessions(suites: Sequence[Suite], services: RunServices, *, check: bool = True) -> list[SuiteSession]:
    """Raises one UsageError with the problems of all the suites."""
    sessions: list[SuiteSession] = []
    problems: list[str] = []
    for suite in suites:
        try:
            session = SuiteSession(suite, services)
            sessions.append(session)
            if check:
                session.build_targets()
        except UsageError as error:
            problems += error.problems
    if problems:
        raise UsageError(*dict.fromkeys(problems))
    return sessions


def make_plan(
    suites: Sequence[Suite],
    services: RunServices,
    metric_flags: MetricFlags,
    selection: Json,
    revision: Revision,
    *,
    check: bool = True,
) -> Plan:
    """With `check` off no target is built, which serves a run that makes no call."""
    options = services.options
    entries = [entry for suite in suites for entry in (*suite.options["oracles"], *_cell_oracles(suite))]
    oracles = [*services.registry.names("oracle"), *map(entry_name, entries)]
    for name in options.ignore_checks:
        if name not in oracles:
            raise UsageError(f"--ignore-check: {unknown('oracle', name, oracles)}")
    for suite in suites:
        suite.repeats = options.repeats or suite.repeats
    size = sum(len(suite.cases) * len(suite.cells) * suite.repeats for suite in suites)
    if size > MAX_TRIALS:
        raise UsageError(
            f"this run has {size:,} trials, over the limit of {MAX_TRIALS:,}. Use --limit, or fewer repeats."
        )
    cells = [cell for suite in suites for cell in suite.cells]
    metric_flags.apply(suites, cells, services.registry)
    sessions = open_sessions(suites, services, check=check)

    run = Run(
        **new_identity(),
        git_revision=revision.commit,
        git_changes=revision.changes,
        selection=selection,
        suites=[SuiteSummary(**_header(suite)) for suite in suites],
        cells=[CellSummary(**asdict(cell)) for cell in cells],
    )
    cases = [case for suite in suites for case in suite.cases]
    if options.shard:
        plan_digest = digest(_alike_in_all_shards(suites, services), run.git_revision, options.ignore_checks)
        run.shard = Shard(index=options.shard[0], count=options.shard[1], plan_digest=plan_digest)
    return Plan(run, cases, Layout(run, cases), sessions)


def enter_race(plan: Plan, registry: Registry, warn: Callable[[str], None]) -> None:
    """Every suite with cells to choose from is raced. Raises UsageError."""
    run, layout = plan.run, plan.layout
    for suite, session in zip(run.suites, plan.sessions, strict=True):
        cells = sum(not cell.unavailable for cell in run.cells_of(suite))
        if cells < 2:
            continue
        asked_for = [spec.name for spec in suite.headline_metrics if spec.on_demand]
        if asked_for and suite.objective == PASS_RATE.name and _checks_nothing(session.suite, registry):
            suite.objective = asked_for[0]
        require_raceable(suite, cells)
        if warning := few_cases_warning(suite, layout.cases[suite.id], cells):
            warn(warning)
        suite.race = Race(objective=suite.objective, cases=len(layout.cases[suite.id]))
    if not any(suite.race for suite in run.suites):
        raise UsageError("--race: no suite has two cells that can run, so there is nothing to race. Add a matrix.")


def _checks_nothing(suite: Suite, registry: Registry) -> bool:
    """Whether it is known beforehand that no trial can pass or fail."""
    all_idle = set(registry.get("driver", suite.decision).oracles) <= set(suite.idle_oracles)
    return all_idle and not suite.options["oracles"] and not _cell_oracles(suite)


def _cell_oracles(suite: Suite) -> list[Json]:
    return [entry for cell in suite.cells for entry in cell.oracles]


def _header(suite: Suite) -> Mapping[str, Any]:
    return {field: getattr(suite, field) for field in SuiteHeader.__struct_fields__}


def _alike_in_all_shards(suites: Sequence[Suite], services: RunServices) -> list[object]:
    """Not paths or addresses, which may differ from one CI machine to the next."""
    models = {name: spec.model for name, spec in services.settings.spec.models.items()}
    cells = [cell for suite in suites for cell in suite.cells]
    return [
        models,
        [(cell.label, cell.target, cell.config, cell.gate, cell.oracles, cell.unavailable is None) for cell in cells],
        [(suite.metrics, suite.tag_gates, suite.objective) for suite in suites],
        sorted(map(digest, services.files.values())),
        *((suite.id, suite.repeats, suite.options, suite.data, suite.cases) for suite in suites),
        *(suite.corpus.documents for suite in suites if suite.corpus),
    ]
