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
) -> None:
    """Time, score and price the cases in a Python file, side by side.

    Exits 3 when a case has no successful run.
    """
    from evalrun.base.jsonio import to_text
    from evalrun.base.text import excerpt
    from evalrun.benchmark.evaluator import Evaluator
    from evalrun.benchmark.files import as_json, load_cases
    from evalrun.cli.workspace import open_workspace
    from evalrun.records.metrics import show_value
    from evalrun.report.destinations import writing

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
    raise typer.Exit(Exit.GOOD if all(summary.success_rate for summary in summaries) else Exit.NOT_MEASURED)
