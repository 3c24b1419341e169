"""A bar on a terminal, and plain lines anywhere else."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from evalrun.base.text import plural
from evalrun.engine.plan import Plan
from evalrun.engine.schedule import Progress
from evalrun.records.trial import Trial
from evalrun.report.terminal.screen import Screen

_REDRAW_S = 0.1
_PLAIN_LINE_S = 5.0


class _Tally(Progress):
    """Counting is all that a trial pays; drawing happens on a thread, by the clock."""

    def __init__(self, screen: Screen, total: int) -> None:
        self.total = total
        self.done = self.failed = self.errors = 0
        self._screen = screen

    def trial_ended(self, trial: Trial) -> None:
        self.done += 1
        self.failed += trial.status == "failed"
        self.errors += trial.errored

    def cells_stopped(self, news: str, trials_saved: int) -> None:
        self.total -= trials_saved
        self._screen.line((news, "dim"))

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
def show_progress(screen: Screen, plan: Plan, *, quiet: bool) -> Iterator[Progress]:
    if quiet:
        yield Progress()
        return
    tally, started = _Tally(screen, plan.runnable()), time.monotonic()

    def print_line() -> None:
        seconds = time.monotonic() - started
        screen.line((f"run {plan.run.run_id}: {tally.done}/{tally.total} trials, {tally}, {seconds:.1f}s", "dim"))

    if screen.console.is_interactive and not os.environ.get("CI"):
        from rich import progress

        columns = (
            progress.BarColumn(24),
            progress.MofNCompleteColumn(),
            "{task.description}",
            progress.TimeRemainingColumn(),
        )
        with progress.Progress(*columns, console=screen.console, transient=True, auto_refresh=False) as bar:
            task = bar.add_task("", total=tally.total)

            def redraw() -> None:
                bar.update(task, completed=tally.done, total=tally.total, description=str(tally), refresh=True)

            with _every(_REDRAW_S, redraw):
                yield tally
    else:
        with _every(_PLAIN_LINE_S, print_line):
            yield tally
    print_line()
