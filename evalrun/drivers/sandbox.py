"""Renders a suite's templates. A suite is data, so they can reach no code and cannot grow without end."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from evalrun.core.errors import TrialError, describe
from evalrun.core.jsonio import Json, to_text
from evalrun.core.limits import MAX_REPLY_BYTES

if TYPE_CHECKING:
    from jinja2 import Template
    from jinja2.sandbox import SandboxedEnvironment


def _bounded_product(context: object, operator: str, left: Any, right: Any) -> Any:
    size = (
        len(left)
        if isinstance(left, str | list | tuple)
        else len(right)
        if isinstance(right, str | list | tuple)
        else 0
    )
    times = right if isinstance(right, int) else left if isinstance(left, int) else 0
    if operator == "**" or size * times > MAX_REPLY_BYTES:
        raise OverflowError(f"{operator} is not allowed at this size")
    return left * right


@cache
def _environment() -> "SandboxedEnvironment":
    from jinja2 import StrictUndefined
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    def as_json_when_nested(value: Any) -> Any:
        return to_text(value) if isinstance(value, dict | list) else value

    environment = ImmutableSandboxedEnvironment(undefined=StrictUndefined, finalize=as_json_when_nested)
    environment.intercepted_binops = frozenset({"*", "**"})
    environment.call_binop = _bounded_product  # type: ignore[method-assign]
    return environment


@lru_cache(maxsize=256)
def _compiled(template: str) -> tuple["Template", set[str]]:
    from jinja2 import meta

    environment = _environment()
    return environment.from_string(template), meta.find_undeclared_variables(environment.parse(template))


def render(template: str, values: Json) -> tuple[str, set[str]]:
    """The text, and the names that the template used. Raises TrialError."""
    if "{{" not in template and "{%" not in template:
        return template, set()
    try:
        compiled, used = _compiled(template)
        pieces, size = [], 0
        for piece in compiled.generate(values):
            pieces.append(piece)
            if (size := size + len(piece)) > MAX_REPLY_BYTES:
                raise OverflowError(f"its text is over the limit of {MAX_REPLY_BYTES >> 20} MB")
    except Exception as error:
        raise TrialError(f"the template cannot be rendered ({describe(error)})") from None
    return "".join(pieces), used
