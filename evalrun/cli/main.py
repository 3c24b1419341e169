"""The command line. Commands import the library inside their bodies, so that --help stays quick."""

import gc
import os
import sys
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

from evalrun.base.errors import Exit, StorageError, UsageError
from evalrun.base.version import VERSION
from evalrun.cli import (
    audit,
    baseline,
    bench,
    calibrate,
    compare,
    controls,
    draft,
    history,
    import_,
    init,
    label,
    merge,
    plugins,
    report,
    rescore,
    runs,
    schema,
    show,
    suite,
    validate,
)
from evalrun.cli.exiting import ExitGuard, treat_termination_as_interrupt
from evalrun.cli.grouped_help import GroupedHelp

_MOST_PROBLEMS = 200
# At Python's default of 700, importing and loading cases spend a tenth of their time collecting nothing.
_ALLOCATIONS_A_COLLECTION = 150_000

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command(cls=GroupedHelp)(suite.suite)
for _command in (
    *(init.init, import_.import_, draft.draft, validate.validate),
    *(runs.runs, show.show, report.report, history.history, rescore.rescore, merge.merge),
    *(baseline.baseline, compare.compare, controls.controls),
    *(label.label, audit.audit, calibrate.calibrate, bench.bench),
    *(schema.schema, plugins.plugins),
):
    app.command(_command.__name__.removesuffix("_"))(_command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"evalrun {VERSION}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"]})
def _evalrun(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Compare the configurations of a retrieval or agent-routing system, and gate changes to it.

    Exit codes: 0 good enough, 1 not good enough, 2 bad usage, 3 could not measure, 130 interrupted.
    """


def _complain(*problems: str) -> None:
    from evalrun.base.secrets import redact
    from evalrun.report.terminal.screen import Screen

    screen = Screen(sys.stderr)
    for problem in problems[:_MOST_PROBLEMS]:
        screen.line(("error: ", "bold red"), redact(problem))
    if len(problems) > _MOST_PROBLEMS:
        screen.line(f"… and {len(problems) - _MOST_PROBLEMS:,} more problems")


def run(arguments: Sequence[str]) -> int:
    """Runs one command, and returns its exit code."""
    try:
        app(list(arguments), prog_name="evalrun")
    except SystemExit as done:
        return done.code if isinstance(done.code, int) else Exit.NOT_MEASURED
    except UsageError as error:
        _complain(*error.problems)
        return Exit.BAD_USAGE
    except StorageError as error:
        _complain(str(error))
        return Exit.NOT_MEASURED
    except KeyboardInterrupt:
        return Exit.INTERRUPTED
    except OSError as error:
        _complain(f"{error.filename or 'the output'}: {error.strerror}.")
        return Exit.NOT_MEASURED
    except Exception:
        import traceback

        from evalrun.base import secrets

        secrets.protect_environment(os.environ)
        # Python's own exit code for a crash is 1, which here would read as a measured failure.
        _complain(f"this is a fault in evalrun or in a plugin:\n{traceback.format_exc()}")
        return Exit.NOT_MEASURED
    return Exit.GOOD


def main() -> NoReturn:
    for descriptor, name in ((1, "stdout"), (2, "stderr")):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
            setattr(sys, name, os.fdopen(descriptor, "w"))
        getattr(sys, name).reconfigure(errors="backslashreplace")
    gc.set_threshold(_ALLOCATIONS_A_COLLECTION)
    guard = ExitGuard()
    treat_termination_as_interrupt()
    guard.exit(run(sys.argv[1:]))
