"""The command line. Commands import the library inside their bodies, so that --help stays quick."""

import gc
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import cache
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
_ALLOCATIONS_A_COLLECTION = 500_000

_COMMANDS: tuple[Callable[..., None], ...] = (
    *(suite.suite, init.init, import_.import_, draft.draft, validate.validate),
    *(runs.runs, show.show, report.report, history.history, rescore.rescore, merge.merge),
    *(baseline.baseline, compare.compare, controls.controls),
    *(label.label, audit.audit, calibrate.calibrate, bench.bench),
    *(schema.schema, plugins.plugins),
)
_BY_NAME = {command.__name__.removesuffix("_"): command for command in _COMMANDS}


def _print_version(asked: bool) -> None:
    if asked:
        print(f"evalrun {VERSION}")
        raise typer.Exit


def _evalrun(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Compare the configurations of a retrieval or agent-routing system, and gate changes to it.

    Exit codes: 0 good enough, 1 not good enough, 2 bad usage, 3 could not measure, 130 interrupted.
    """


def _app(names: Iterable[str]) -> typer.Typer:
    app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None)
    app.callback(context_settings={"help_option_names": ["-h", "--help"]})(_evalrun)
    for name in names:
        app.command(name, cls=GroupedHelp if name == "suite" else None)(_BY_NAME[name])
    return app


app = _app(_BY_NAME)


@cache
def _parser(first_word: str) -> Callable[..., object]:
    """Building every command's options takes 20 ms, so a command that is named is built alone."""
    return typer.main.get_command(_app([first_word]) if first_word in _BY_NAME else app)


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
        if arguments and arguments[0] == "run":  # The parser would suggest "runs".
            raise UsageError('there is no command "run". To run suites: evalrun suite')
        _parser(arguments[0] if arguments else "")(list(arguments), prog_name="evalrun")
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
