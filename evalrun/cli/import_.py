"""evalrun import"""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from evalrun.base.errors import UsageError

To = Annotated[Path, Option("--to", metavar="DIR", help="The new suite's folder, such as suites/NAME.")]


def import_(
    source: Annotated[Path, Argument(metavar="SOURCE", help="A file, or a BEIR folder.")],
    to: To,
    split: Annotated[str | None, Option(metavar="NAME", help="Which of BEIR's qrels.  [default: test]")] = None,
    column: Annotated[
        list[str] | None, Option(metavar="KEY=NAME", help="A column, or a path, such as answer=gold.text.")
    ] = None,
) -> None:
    """Make a suite from a data set, another tool's tests or traces.

    It reads SQuAD, HotpotQA, BEIR, ragas, DeepEval, promptfoo, a chat log and OTLP traces, and never overwrites.
    """
    from evalrun.cli.workspace import open_workspace
    from evalrun.importers.importing import flags_for_outputs, import_suite
    from evalrun.importers.new_suite import SETTINGS_FILE, check_destination
    from evalrun.importers.routing_log import RoutingSuite
    from evalrun.importers.source import Source

    with open_workspace() as workspace:
        check_destination(to, source)
        suite = import_suite(Source(source, workspace.note, split, _chosen_columns(column or [])))
        suite.write(to)
        out = workspace.out
        out.line(("created ", "green"), f"{to} from {suite.kind}: {suite.contents()}")
        for note in suite.notes:
            out.paragraph(note, indent=2)
        if losses := suite.losses():
            out.line(("Not carried over:", "yellow"))
            for loss in losses:
                out.paragraph(loss, indent=2)
        if suite.outputs:
            out.line("Score the stored responses:")
            out.line("  ", run_command(to, "--config", str(to / SETTINGS_FILE), *flags_for_outputs(suite)))
        if suite.documents or suite.documents_file:
            out.line("Run it on your default target, or else the built-in pipeline:")
            out.line("  ", run_command(to))
        elif isinstance(suite, RoutingSuite):
            out.line("Run it on your default target, or else the word-overlap reference:")
            out.line("  ", run_command(to))
        else:
            out.line("It has no documents, so run it on a target of yours, from evalrun.yaml:")
            out.line("  ", run_command(to, "--target", "NAME"))


def _chosen_columns(flags: list[str]) -> dict[str, str]:
    chosen = {}
    for flag in flags:
        key, _, name = flag.partition("=")
        if not name.strip():
            raise UsageError(f'--column {flag}: write our key and the file\'s name for it, such as "answer=Gold".')
        chosen[key.strip()] = name.strip()
    return chosen


def run_command(folder: Path, *flags: str) -> str:
    """--suites-dir and not --suite, which would prefer a suite of the same name in suites/."""
    return shlex.join(["evalrun", "suite", "--suites-dir", str(folder), *flags])
