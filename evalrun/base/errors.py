"""The ways in which things go wrong, and the exit codes that they lead to."""

from collections.abc import Iterable
from enum import IntEnum
from typing import Any


class Exit(IntEnum):
    GOOD = 0
    NOT_GOOD_ENOUGH = 1
    BAD_USAGE = 2
    NOT_MEASURED = 3
    INTERRUPTED = 130


class UsageError(Exception):
    """Bad flags, suites or settings, found before any call. Each problem names its place and remedy."""

    def __init__(self, *problems: str) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


class StorageError(Exception):
    """Results could not be written or read back."""


class Unavailable(Exception):
    """A cell needs a model or an extra that is not there. The message gives the remedy."""


class TrialError(Exception):
    """A trial could not be measured. `output` keeps whatever the target did say."""

    def __init__(self, reason: str, output: dict[str, Any] | None = None) -> None:
        super().__init__(reason)
        self.output = output


class Unreported(TrialError):
    """The output lacks what a check needs, so only another call to the target can help."""


class RetryableError(TrialError):
    """The server answered, but with a fault that may pass."""


class NothingToDecide(Exception):
    """Production would make no call for this case, so the trial is skipped."""


def describe(error: BaseException) -> str:
    """One line for any exception: ours speak for themselves, others need their type."""
    if isinstance(error, TrialError | UsageError | Unavailable | StorageError):
        return str(error)
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    import difflib

    by_folded = {candidate.casefold(): candidate for candidate in known}
    matches = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=cutoff)
    return by_folded[matches[0]] if matches else None


def listing(names: Iterable[str], most: int = 20) -> str:
    items = list(dict.fromkeys(names))
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return (", ".join(items[:most]) or "none") + more


def unknown(what: str, name: str, known: Iterable[str], most: int = 20) -> str:
    """The message for a name that does not exist, with the nearest one and those that do."""
    names = list(known)
    match = nearest(name, names)
    hint = f' Did you mean "{match}"?' if match else ""
    return f'unknown {what} "{name}".{hint} Known: {listing(names, most)}.'
