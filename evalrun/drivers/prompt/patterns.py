"""A suite's regular expressions, bounded in memory and time."""

import regex

from evalrun.base.errors import TrialError
from evalrun.base.limits import MAX_REGEX_SECONDS
from evalrun.base.text import excerpt

# JavaScript's g and u change nothing about whether a text matches.
_FLAGS = {"i": regex.IGNORECASE, "m": regex.MULTILINE, "s": regex.DOTALL, "x": regex.VERBOSE, "g": 0, "u": 0}
_LONGEST_UNROLLED = 100_000
_PART = regex.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]|\{(?P<least>[\d\s]+)(?:,[\d\s]*)?\}|\S", regex.DOTALL)


def compile_pattern(pattern: str, flags: str) -> "regex.Pattern[str]":
    """Raises ValueError."""
    if not set(flags) <= _FLAGS.keys():
        raise ValueError(f'the flags "{flags}" are not valid. Use any of i, m, s and x.')
    if _unrolled_length(pattern) > _LONGEST_UNROLLED:
        raise ValueError(f"the pattern repeats past the limit of {_LONGEST_UNROLLED:,} characters. Lower its counts.")
    try:
        return regex.compile(pattern, sum(_FLAGS[flag] for flag in set(flags)))
    except (regex.error, RecursionError) as error:
        raise ValueError(f"the pattern is not valid ({error}). Correct it.") from None


def _unrolled_length(pattern: str) -> int:
    """Compiling writes out every repeat that must match, so (a{9999}){9999} would take gigabytes."""
    groups = [[0]]
    for part in _PART.finditer(pattern):
        if part[0] == "(":
            groups.append([0])
        elif part[0] == ")" and len(groups) > 1:
            closed = groups.pop()
            groups[-1].append(sum(closed))
        elif part[0] == "+" or part["least"]:
            least = "".join((part["least"] or "1").split())[:12]
            groups[-1][-1] = min(groups[-1][-1] * (int(least or 0) + 1), _LONGEST_UNROLLED + 1)
        else:
            groups[-1].append(1)
    return sum(map(sum, groups))


def is_found(pattern: str, flags: str, text: str) -> bool:
    try:
        return compile_pattern(pattern, flags).search(text, timeout=MAX_REGEX_SECONDS, concurrent=True) is not None
    except TimeoutError:
        raise TrialError(
            f"the pattern {excerpt(pattern, 60)} ran past the limit of {MAX_REGEX_SECONDS:g} s. Simplify it."
        ) from None
