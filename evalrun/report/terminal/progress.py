"""A bar on a terminal, and plain lines anywhere else."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from evalrun.base.text import plural
from evalrun.records.trial import Trial
from evalrun.report.terminal.screen import Screen

_REDRAW_S = 0.1
_PLAIN_LINE_S = 5.0


class _Tally:
    """Counting is all that a trial pays; drawing happens on a thread, by the clock."""

    def __init__(self) -> None:
        self.done = self.failed = self.errors = 0

    def add(self, trial: Trial) -> None:
        self.done += 1
        self.failed += trial.status == "failed"
        self.errors += trial.errored

    def __str__(self) -> str:
        return f"{self.failed} failed, {plural(self.errors, 'error')}"


@contextmanager
def _every(seconds: float, draw: Callable[[], None]) -> Iterator[None]:
    finished = threading.Event()

    def repeat() -> None:
        while not finished.wait(seconds):
            draw()

    thread = threading.Thread(target=repeat, daemon=True, name="evalrun-progress")
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()


@contextmanager
def show_progress(screen: Screen, run_id: str, total: int, *, quiet: bool) -> Iterator[Callable[[Trial], None]]:
    tally, started = _Tally(), time.monotonic()
    if quiet:
        yield tally.add
        return

    def print_line() -> None:
        screen.line((f"run {run_id}: {tally.done}/{total} trials, {tally}, {time.monotonic() - started:.1f}s", "dim"))

    if screen.console.is_interactive and not os.environ.get("CI"):
        from rich import progress

        columns = (
            progress.BarColumn(24),
            progress.MofNCompleteColumn(),
            "{task.description}",
            progress.TimeRemainingColumn(),
        )
        with progress.Progress(*columns, console=screen.console, transient=True, auto_refresh=False) as bar:
            task = bar.add_task("", total=total)
            with _every(
                _REDRAW_S, lambda: bar.update(task, completed=tally.done, description=str(tally), refresh=True)
            ):
                yield tally.add
    else:
        with _every(_PLAIN_LINE_S, print_line):
            yield tally.add
    print_line()
