"""Labelling in the terminal. It shows neither evalrun's verdict nor the cell."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from evalrun.audit.labelling import Labelling
from evalrun.audit.matching import TrialId
from evalrun.base.text import plural
from evalrun.report.terminal.screen import Screen

_LABELS = {"y": True, "n": False}
_QUIT = ("q", "\x04")
_HELP = "Is the answer right?  y yes · n no · s skip · u undo · p passages · q quit"
_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|O?.)?")


def label_in_terminal(labelling: Labelling, file: str, screen: Screen) -> None:
    try:
        with _keyboard() as keys:
            _ask(labelling, keys, screen)
    finally:
        done = labelling.size - len(labelling.pending())
        screen.line()
        screen.line(f"{done:,} of {plural(labelling.size, 'answer')} labelled" + (f", in {file}." if done else "."))


def _ask(labelling: Labelling, keys: Iterator[str], screen: Screen) -> None:
    queue = labelling.pending()
    done_before = labelling.size - len(queue)
    position = 0
    while position < len(queue):
        trial_id = queue[position]
        _show(labelling, trial_id, f"{done_before + position + 1:,} of {labelling.size:,}", screen)
        key = _decision(labelling, trial_id, keys, screen)
        if key in _QUIT:
            return
        if key == "u":
            if position:
                position -= 1
                labelling.label(queue[position], None)
            continue
        if key in _LABELS:
            labelling.label(trial_id, _LABELS[key])
        position += 1


def _decision(labelling: Labelling, trial_id: TrialId, keys: Iterator[str], screen: Screen) -> str:
    screen.line((_HELP, "cyan"))
    for key in map(str.lower, keys):
        if key in (*_LABELS, *_QUIT, "s", "u"):
            return key
        if key == "p":
            passages = (f"{number}. {text}" for number, text in enumerate(labelling.passages(trial_id), start=1))
            _block("Passages", "\n".join(passages) or "none", screen)
            screen.line((_HELP, "cyan"))
    return "q"


def _show(labelling: Labelling, trial_id: TrialId, progress: str, screen: Screen) -> None:
    screen.console.clear()
    screen.line((progress, "dim"))
    screen.line()
    for column, text in labelling.texts(trial_id).items():
        if text:
            _block(column.capitalize(), text, screen)


def _block(heading: str, text: str, screen: Screen) -> None:
    screen.line((heading, "bold"))
    for line in text.splitlines():
        screen.paragraph(line, indent=2, hang=0)
    screen.line()


@contextmanager
def _keyboard() -> Iterator[Iterator[str]]:
    """Keys as they are pressed, with no Enter. From a pipe, the first letter of each line."""
    if not sys.stdin.isatty():
        yield (line.strip()[:1] for line in sys.stdin)
    elif sys.platform == "win32":
        yield iter(typer.getchar, "")
    else:
        import termios
        import tty

        descriptor = sys.stdin.fileno()
        before = termios.tcgetattr(descriptor)
        try:
            tty.setcbreak(descriptor, termios.TCSANOW)
            yield _pressed(descriptor)
        finally:
            termios.tcsetattr(descriptor, termios.TCSAFLUSH, before)


def _pressed(descriptor: int) -> Iterator[str]:
    while typed := os.read(descriptor, 1024):
        # An arrow or a function key sends letters too.
        yield from _ESCAPE_SEQUENCE.sub("", typed.decode(errors="ignore"))
