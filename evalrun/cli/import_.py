"""evalrun import"""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

To = Annotated[Path, Option("--to", metavar="DIR", help="The new suite's folder, such as suites/NAME.")]


def import_(
    source: Annotated[Path, Argument(metavar="SOURCE", help="A file, or a BEIR folder.")],
    to: To,
    split: Annotated[str | None, Option(metavar="NAME", help="Which of BEIR's qrels.  [default: test]")] = None,
) -> None:
    """Make a suite from SQuAD, HotpotQA, BEIR, ragas, DeepEval, promptfoo or a chat log.

    It never overwrites.
    """
    from evalrun.cli.workspace import open_workspace
    from evalrun.importers.importing import flags_for_outputs, import_suite
    from evalrun.importers.new_suite import SETTINGS_FILE, check_destination
    from evalrun.importers.routing_log import RoutingSuite

    with open_workspace() as workspace:
        check_destination(to, source)
        suite = import_suite(source, split, workspace.note)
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


def run_command(folder: Path, *flags: str) -> str:
    """--suites-dir and not --suite, which would prefer a suite of the same name in suites/."""
    return shlex.join(["evalrun", "suite", "--suites-dir", str(folder), *flags])
