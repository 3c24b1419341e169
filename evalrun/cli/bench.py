"""evalrun bench"""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from evalrun.base.errors import Exit

if TYPE_CHECKING:
    from evalrun.benchmark.results import BenchmarkSummary

_HEADINGS = ["Case", "Success", "Mean", "p50", "p95", "Quality", "Cost a run"]


def bench(
    file: Annotated[Path, Argument(metavar="FILE.py", help="Defines `cases`, and perhaps `pricing`.")],
    runs: Annotated[int, Option(metavar="N", min=1, help="Runs of each case, one after another.")] = 1,
    json: Annotated[bool, Option("--json", help="Print JSON instead of the table.")] = False,
    minimums: Annotated[
        list[str] | None, Option("--min", metavar="METRIC=V", help="Fail a case below this value.")
    ] = None,
    maximums: Annotated[
        list[str] | None, Option("--max", metavar="METRIC=V", help="Fail a case above this value.")
    ] = None,
) -> None:
    """Time, score and price the cases in a Python file, side by side.

    Exits 1 when a case misses a limit, and 3 when one could not be measured.
    """
    from evalrun.api.flags import limits
    from evalrun.base.secrets import protect_environment, redact_diagnostic
    from evalrun.base.text import excerpt
    from evalrun.benchmark.command import Limits, as_json, load_cases
    from evalrun.benchmark.evaluator import Evaluator
    from evalrun.cli.workspace import Output, open_workspace

    gate = Limits(limits(minimums, maximums))
    with open_workspace() as workspace:
        protect_environment(os.environ)
        cases, pricing = load_cases(file)
        protect_environment(os.environ)  # The file may have loaded keys of its own.
        summaries = Evaluator().compare(cases, runs, pricing)
        if json:
            Output(workspace, "-", "--json", "benchmark").write_json(as_json(summaries))
        else:
            workspace.out.table(_HEADINGS, map(_row, summaries))
        for summary in summaries:
            if errors := [run.error for run in summary.runs if run.error]:
                workspace.err.note(f"{summary.case_name} failed: {excerpt(redact_diagnostic(errors[0]))}")
        misses = [miss for summary in summaries for miss in gate.missed_by(summary)]
        for miss in misses:
            workspace.err.note(miss.message)
    if not all(summary.success_rate for summary in summaries):
        raise typer.Exit(Exit.NOT_MEASURED)
    raise typer.Exit(max((miss.exit_code for miss in misses), default=Exit.GOOD))


def _row(summary: "BenchmarkSummary") -> list[str]:
    from evalrun.records.metrics import show_value

    successes = sum(run.success for run in summary.runs)
    return [
        summary.case_name,
        f"{show_value(summary.success_rate, 'rate')} {successes}/{len(summary.runs)}",
        show_value(summary.average_duration_ms, "ms"),
        show_value(summary.latency_p50_ms, "ms"),
        show_value(summary.latency_p95_ms, "ms"),
        show_value(summary.average_quality_score, "number"),
        show_value(summary.average_cost, "usd"),
    ]
