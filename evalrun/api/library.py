"""`evalrun.run`, `arun`, `load_run` and `compare`."""

import asyncio
import contextvars
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from os import PathLike
from typing import Any

from evalrun.analysis.comparison import compare_baselines
from evalrun.analysis.verdict import judge_comparison
from evalrun.api.arguments import Arguments, as_path, read_arguments
from evalrun.api.project import Project, baseline_of, project_scope
from evalrun.api.reports import Reports
from evalrun.api.result import ComparisonResult, RunResult
from evalrun.api.running import plan_run
from evalrun.base.errors import UsageError
from evalrun.base.secrets import redact
from evalrun.engine.execute import Interrupter
from evalrun.engine.schedule import Progress
from evalrun.records.comparison import Regression
from evalrun.records.outcomes import Baseline
from evalrun.store.store import Store

Where = str | PathLike[str]


def run(suite: Any = None, **flags: Any) -> RunResult:
    """Runs suites, given the flags of `evalrun suite` in snake_case. docs/python.md lists what else they take.

    Raises UsageError for what would be exit 2. A failed or unmeasured run is a result, and raises nothing.
    """
    interrupter = Interrupter()
    outcome = _start(read_arguments({"suite": suite, **flags}), None, interrupter)
    try:
        return outcome.result()
    except KeyboardInterrupt:
        interrupter.interrupt()
        wait([outcome])
        raise


async def arun(suite: Any = None, **flags: Any) -> RunResult:
    """As `run`, leaving the event loop free. An async target runs on that loop, with the caller's clients."""
    interrupter = Interrupter()
    arguments = read_arguments({"suite": suite, **flags})
    outcome = asyncio.wrap_future(_start(arguments, asyncio.get_running_loop(), interrupter))
    try:
        return await asyncio.shield(outcome)
    except asyncio.CancelledError:
        interrupter.interrupt()
        await asyncio.gather(outcome, return_exceptions=True)
        raise


def _start(arguments: Arguments, loop: asyncio.AbstractEventLoop | None, interrupter: Interrupter) -> Future[RunResult]:
    """On a thread of its own, the engine needs neither the caller's event loop nor its signal handlers."""
    outcome: Future[RunResult] = Future()

    def work() -> None:
        try:
            outcome.set_result(_run(arguments, loop, interrupter))
        except KeyboardInterrupt:
            outcome.set_exception(InterruptedError("the run was interrupted before its first trial"))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), name="evalrun", daemon=True).start()
    return outcome


def _run(arguments: Arguments, loop: asyncio.AbstractEventLoop | None, interrupter: Interrupter) -> RunResult:
    notes: list[str] = []
    with project_scope() as stack:
        project = Project(arguments.config, arguments.store, _noting(notes), stack)
        arguments.install(project, loop)
        planned = plan_run(project, arguments.flags, Reports(project, arguments.flags, sys.stdout), arguments.suites)
        if arguments.dry_run:
            plan = planned.plan
            return RunResult(Store(None).begin(plan.run, plan.cases, plan.layout), project.registry, notes)
        stored = planned.conclusion.reach(planned.execute(Progress(), interrupter))
        result = RunResult(stored, project.registry, notes)
        if arguments.prints:
            result.show(verbose=arguments.verbose, by="tag" if arguments.by_tag else None)
        return result


def _noting(notes: list[str]) -> Callable[[str], None]:
    return lambda note: notes.append(redact(note))


def load_run(run: Where = "latest", *, store: Where | None = None, config: Where | None = None) -> RunResult:
    """By id, unique prefix or `latest`, or from a results file."""
    notes: list[str] = []
    with project_scope() as stack:
        project = Project(as_path(config), as_path(store), _noting(notes), stack)
        return RunResult(project.analysed_run(str(run)), None, notes)


def compare(
    before: RunResult | Where,
    after: RunResult | Where | None = None,
    *,
    cell: tuple[str, str] | None = None,
    regression: Regression = "any",
    no_gate: bool = False,
    store: Where | None = None,
) -> ComparisonResult:
    """Each side is a result, a run's id or a file. `cell` names a cell of each side, and then one side will do."""
    with project_scope() as stack:
        project = Project(None, as_path(store), lambda note: None, stack)
        return compare_in(project, before, after, cell, regression, no_gate=no_gate)


def compare_in(
    project: Project,
    before: RunResult | Where,
    after: RunResult | Where | None,
    labels: tuple[str, ...] | None,
    regression: Regression,
    *,
    no_gate: bool,
) -> ComparisonResult:
    if isinstance(labels, str) or len(labels or ()) not in (0, 2) or not (after or labels):
        raise UsageError("name two runs, or one run and two cells: evalrun compare RUN --cell FIRST --cell SECOND")
    if regression not in ("any", "significant"):
        raise UsageError(f'regression: must be "any" or "significant", not {regression!r}.')

    def side(given: RunResult | Where) -> Baseline:
        if isinstance(given, RunResult):
            return baseline_of(given.stored, f"run {given.run_id}")
        return project.open_baseline(str(given))

    first = side(before)
    second = side(after) if after else first
    comparison = compare_baselines(first, second, (labels[0], labels[1]) if labels else None)
    code, verdict = judge_comparison(comparison, regression, no_gate=no_gate)
    return ComparisonResult(int(code), verdict, comparison)
