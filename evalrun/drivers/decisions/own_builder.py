"""The user's own builder, which replaces a driver's."""

import inspect
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import msgspec

from evalrun.base.errors import NothingToDecide, TrialError, UsageError, describe
from evalrun.base.jsonio import Json, plain
from evalrun.contracts.requests import Decision
from evalrun.contracts.services import Services
from evalrun.records.cell_config import CellConfig
from evalrun.runtime import offload
from evalrun.runtime.imports import import_attribute


class OwnBuilder:
    def __init__(self, suite_kind: str, services: Services) -> None:
        """Raises UsageError."""
        self._path, place = services.builders[suite_kind], f"builders.{suite_kind}"
        self._function = import_attribute(self._path, place, services.folder)
        self._arguments = _arguments_taken(self._function)
        if not self._arguments:
            raise UsageError(
                f'{place}: "{self._path}" is not a function of (point), (point, agents) or (point, agents, cell). '
                "Name one that is."
            )

    async def build(self, point: Json, agents: Json | None, cell: CellConfig) -> Decision:
        try:
            built = await offload.call(self._function, *deepcopy((point, agents, cell)[: self._arguments]))
        except NothingToDecide:
            raise
        except Exception as error:
            raise TrialError(f"the builder {self._path} raised {describe(error)}") from error
        if built is None:
            raise NothingToDecide("the builder returned None")
        try:
            decision = msgspec.convert(plain(built), Decision)
        except msgspec.ValidationError as error:
            raise TrialError(
                f"the builder must return a Decision, or a mapping with state and questions: {error}"
            ) from None
        for key, question in decision.questions.items():
            values = [option.value for option in question.options]
            if question.type != "likelihood" and (len(values) < 2 or len(set(values)) < len(values)):
                raise TrialError(f'the builder\'s question "{key}" needs two or more options, all different')
        return decision


def _arguments_taken(function: Callable[..., Any]) -> int:
    for count in (3, 2, 1):
        try:
            inspect.signature(function).bind(*range(count))
        except (TypeError, ValueError):
            continue
        return count
    return 0
