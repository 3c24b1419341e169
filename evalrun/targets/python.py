"""A function in this process."""

import copy
import dataclasses
import traceback
from collections.abc import Mapping

from evalrun.base.errors import TrialError, UsageError, describe
from evalrun.base.jsonio import Json, plain, too_deep
from evalrun.base.limits import MAX_NESTING
from evalrun.contracts.requests import DecisionRequest, PromptRequest, Request
from evalrun.contracts.target import Target, TargetContext, TargetSpec
from evalrun.runtime import offload
from evalrun.runtime.imports import import_attribute
from evalrun.runtime.log import TrialLog
from evalrun.targets.reported import FIELDS, take_reply

_READABLE = ("text", "content", "page_content", "tool_calls", "function", "name", "arguments")


class PythonSpec(TargetSpec):
    call: str


class PythonTarget(Target):
    """A plain or async function of yours."""

    name = "python"
    spec_model = PythonSpec

    def __init__(self, spec: PythonSpec, context: TargetContext) -> None:
        super().__init__(spec, context)
        place = f"{context.place}.call"
        self._function = import_attribute(spec.call, place, context.services.folder)
        if not callable(self._function):
            raise UsageError(f'{place}: "{spec.call}" is not a function. Name one that takes the request.')

    async def respond(self, request: Request, log: TrialLog) -> Json:
        log.trace.append({"stage": "python", "call": self.spec.call, "input": request.input})
        with log.paused():
            own = _private_copy(request)
        try:
            returned = await offload.call(self._function, own)
        except Exception as error:
            frames = [
                f for f in traceback.extract_tb(error.__traceback__) if f.filename not in (__file__, offload.__file__)
            ]
            log.trace.append({"stage": "python", "outcome": "".join(traceback.format_list(frames[-8:]))})
            raise TrialError(f"{self.spec.call} raised {describe(error)}") from error
        return take_reply(self._as_fields(returned, request), request.kind, self.context.services, log)

    def _as_fields(self, returned: object, request: Request) -> Json:
        names = FIELDS[request.kind]
        if isinstance(returned, str):
            return {names[0]: returned}
        if not isinstance(returned, Mapping):
            returned = {name: getattr(returned, name) for name in (*names, "usage", "model") if hasattr(returned, name)}
        if request.kind != "question" and returned and names[0] not in returned:
            returned = {names[0]: returned}
        if not any(name in returned for name in names):
            raise TrialError(
                f"{self.spec.call} returned no {names[0]}. Return text, or a mapping with {', '.join(names)}."
            )
        fields: Json = plain({name: returned.get(name) for name in (*names, "usage", "model")}, _readable_parts)
        if too_deep(fields):
            raise TrialError(f"{self.spec.call} returned a value nested past the limit of {MAX_NESTING} levels")
        return fields


def _readable_parts(value: object) -> Json:
    """For an object of the user's own class. Its repr is never taken, since that would be scored as text."""
    parts = {name: getattr(value, name) for name in _READABLE if hasattr(value, name)}
    return parts or {"unreadable": type(value).__name__}


def _private_copy(request: Request) -> Request:
    """What a function does to its request must not reach other trials."""
    if isinstance(request, DecisionRequest | PromptRequest):
        return copy.deepcopy(request)
    return dataclasses.replace(request, cell=copy.deepcopy(request.cell))
