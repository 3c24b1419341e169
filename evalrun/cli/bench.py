"""evalrun bench"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from evalrun.base.errors import Exit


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
    from evalrun.base.jsonio import to_text
    from evalrun.base.text import excerpt
    from evalrun.benchmark.command import Limits, as_json, load_cases
    from evalrun.benchmark.evaluator import Evaluator
    from evalrun.cli.workspace import open_workspace
    from evalrun.records.metrics import show_value
    from evalrun.report.destinations import writing

    gate = Limits(limits(minimums, maximums))
    with open_workspace() as workspace:
        cases, pricing = load_cases(file)
        summaries = Evaluator().compare(cases, runs, pricing)
        if json:
            with writing("-", workspace.stdout) as stream:
                stream.write(to_text(as_json(summaries)) + "\n")
        else:
            rows = (
                [
                    summary.case_name,
                    f"{show_value(summary.success_rate, 'rate')} {sum(run.success for run in summary.runs)}/{runs}",
                    *(
                        show_value(ms, "ms")
                        for ms in (summary.average_duration_ms, summary.latency_p50_ms, summary.latency_p95_ms)
                    ),
                    show_value(summary.average_quality_score, "number"),
                    show_value(summary.average_cost, "usd"),
                ]
                for summary in summaries
            )
            workspace.out.table(["Case", "Success", "Mean", "p50", "p95", "Quality", "Cost a run"], rows)
        for summary in summaries:
            if error := next((run.error for run in summary.runs if run.error), None):
                workspace.err.note(f"{summary.case_name} failed: {excerpt(error)}")
        misses = [miss for summary in summaries for miss in gate.missed_by(summary)]
        for miss in misses:
            workspace.err.note(miss.message)
    if not all(summary.success_rate for summary in summaries):
        raise typer.Exit(Exit.NOT_MEASURED)
    raise typer.Exit(max((miss.exit_code for miss in misses), default=Exit.GOOD))
