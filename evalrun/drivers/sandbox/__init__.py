"""Renders a suite's templates. A suite is data, so they reach no code and cannot hang or exhaust the process."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from evalrun.base.errors import TrialError, describe
from evalrun.base.jsonio import Json

if TYPE_CHECKING:
    from evalrun.drivers.sandbox.language import Compiled


def names_in(template: str) -> frozenset[str]:
    """The values that a template asks for. Raises TrialError for one that is not allowed."""
    with _as_trial_error():
        return _compiled(template).names if _has_tags(template) else frozenset()


def render(template: str, values: Json) -> str:
    """Raises TrialError."""
    with _as_trial_error():
        return _compiled(template).render(values) if _has_tags(template) else template


def _has_tags(template: str) -> bool:
    return "{{" in template or "{%" in template


def _compiled(template: str) -> "Compiled":
    # Jinja is slow to import, and most suites have no tags.
    from evalrun.drivers.sandbox.language import compile_template

    return compile_template(template)


@contextmanager
def _as_trial_error() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        line = f" at line {number}" if (number := getattr(error, "lineno", None)) else ""
        raise TrialError(f"the template cannot be rendered{line} ({describe(error)})") from None
