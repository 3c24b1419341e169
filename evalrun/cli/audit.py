"""evalrun audit"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from evalrun.cli import flags
from evalrun.cli.label import DEFAULT_LABELS


def audit(
    run: flags.Run,
    labels: Annotated[Path, Argument(metavar="LABELS", help="The labels file.")] = DEFAULT_LABELS,
    config: flags.Config = None,
    store: flags.Store = None,
    minimums: flags.Minimums = None,
    maximums: flags.Maximums = None,
    json: flags.Json = None,
    verbose: Annotated[bool, Option("--verbose", "-v", help="List every disagreement.")] = False,
) -> None:
    """Hold a run's verdicts and pass rate against your labels.

    --min agreement=0.9 makes it a gate. So do kappa, correctedPassRate, labelled, falsePasses and falseFails.
    """
    from evalrun.api.flags import limits as limits_in
    from evalrun.audit.agreement import audit_run
    from evalrun.audit.gate import judge_audit, read_limits
    from evalrun.base.jsonio import plain
    from evalrun.cli.workspace import Output, open_workspace
    from evalrun.report.terminal.run import print_audit, print_verdict

    limits = read_limits(limits_in(minimums, maximums))
    with open_workspace(config, store) as workspace:
        stored = workspace.open_run(run)
        result = audit_run(stored, labels, workspace.err.note)
        code, verdict = judge_audit(result, limits)
        output = Output(workspace, json, "--json", "audit")
        output.write_json({"runId": stored.run.run_id, "exitCode": int(code), "verdict": verdict} | plain(result))
        print_audit(result, output.screen, verbose=verbose)
        print_verdict(verdict, code, output.screen)
    raise typer.Exit(code)
