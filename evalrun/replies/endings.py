"""How a reply ended: whole, cut off, or with an error behind its HTTP 200."""

import re
from dataclasses import dataclass
from typing import Any

from evalrun.base.errors import RetryableError, TrialError
from evalrun.base.jsonio import Json, to_text
from evalrun.base.text import excerpt
from evalrun.contracts.chat import Finish, read_finish

# In this order, since vLLM's `stop_reason`, beside its `finish_reason`, is the stop text that matched.
_FINISH_KEYS = ("finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason")
# Where vendors and frameworks put the reason, when it is not at the top.
_NESTED_KEYS = ("choices", "candidates", "response_metadata", "meta", "response", "delta")
_SIGNS = frozenset((*_FINISH_KEYS, *_NESTED_KEYS, "status"))
_FAILED_STATUS = re.compile(r"(?:\w+_)?error|errored|fail(?:ed|ure)?|time(?:d_)?out|[45]\d\d", re.IGNORECASE)
_FLAGS_OF_SUCCESS = ("success", "isSuccess", "succeeded", "ok")
_FLAGS_OF_FAILURE = ("isError", "is_error")
_STATUS_KEYS = ("status", "statusCode", "status_code")
_ERROR_SIGNS = frozenset(("error", "errors", "choices", *_FLAGS_OF_SUCCESS, *_FLAGS_OF_FAILURE, *_STATUS_KEYS))
_PASSING_FAULTS = ("overload", "rate_limit", "server_error", "api_error", "unavailable", "timeout")


@dataclass(slots=True)
class Ending:
    finish: Finish
    key: str
    reason: object
    """The server's own word for it."""

    @classmethod
    def given(cls, key: str, reason: object) -> "Ending":
        return cls(read_finish(reason), key, reason)

    @property
    def is_tool_call(self) -> bool:
        return str(self.reason).lower().startswith(("tool", "function"))

    def error(self, reply: str) -> TrialError:
        quoted, kept = f'({self.key} "{excerpt(to_text(self.reason), 60)}"): {excerpt(reply)}', {"reply": reply}
        if self.finish == "error":
            return RetryableError(f"the reply ended in an error {quoted}", kept)
        if self.finish == "unknown":
            return TrialError(f"the reply ended for an unknown reason, so it may not be whole {quoted}", kept)
        return TrialError(f"the reply was cut off {quoted}", kept)


def find_ending(holder: Any) -> Ending | None:
    """The ending that a reply, an event or a message states, if it states one."""
    if not isinstance(holder, dict) or _SIGNS.isdisjoint(holder):
        return None
    if ending := _own_ending(holder):
        return ending
    for key in _NESTED_KEYS:
        if key in holder and (ending := _own_ending(_first(holder[key]))):
            return ending
    return None


def _own_ending(holder: Json) -> Ending | None:
    for key in _FINISH_KEYS:
        if holder.get(key):
            return Ending.given(key, holder[key])
    status = holder.get("status")
    if status == "incomplete" or (status in ("failed", "cancelled") and holder.get("object") == "response"):
        return Ending.given("status", status)
    return None


def find_error(reply: Any) -> Any:
    """What says that a reply failed: its own `error` or its first choice's, or a status. None when all is well."""
    if not isinstance(reply, dict) or _ERROR_SIGNS.isdisjoint(reply):
        return None
    errors = None if isinstance(reply.get("errors"), int | float) else reply.get("errors")
    for error in (reply.get("error"), _first(reply.get("choices")).get("error"), errors):
        if holds_something(error):
            return error
    return failed_status(reply)


def failed_status(reply: Json) -> str | Json | None:
    """The flag or the status by which a reply, or a tool's result, says that it failed."""
    for keys, failed in ((_FLAGS_OF_SUCCESS, "false"), (_FLAGS_OF_FAILURE, "true")):
        for key in keys:
            if key in reply and to_text(reply[key]).lower() == failed:
                return f'"{key}" is {failed}'
    for key in _STATUS_KEYS:
        if key in reply and _FAILED_STATUS.fullmatch(to_text(reply[key])):
            return {"status": reply[key]}
    return None


def holds_something(value: Any) -> bool:
    """Some services send `{"code": 0, "message": ""}` with every good reply, and a table has NaN for nothing."""
    if isinstance(value, dict):
        return any(map(holds_something, value.values()))
    if isinstance(value, list):
        return any(map(holds_something, value))
    if isinstance(value, str):
        return value.strip().lower() not in ("", "none", "null")
    return bool(value) and value == value


def reported_error(error: Any, reply: Any) -> TrialError:
    said = to_text(reply)
    kind = RetryableError if _may_pass(error) else TrialError
    return kind(
        f"the reply reports an error: {excerpt(said if error is True else to_text(error), 300)}", {"reply": said}
    )


def raise_if_failed(reply: Any) -> None:
    """For a model's reply, which may be cut off but must not be an error. Raises TrialError or RetryableError."""
    if (error := find_error(reply)) is not None:
        raise reported_error(error, reply)
    ending = find_ending(reply)
    if ending and ending.finish in ("error", "unknown"):
        raise ending.error(to_text(reply))


def _may_pass(error: Any) -> bool:
    if not isinstance(error, dict):
        return False
    for key in ("code", "status", "type"):
        value = str(error.get(key)).lower()
        if value in ("408", "429", "500", "502", "503", "504", "529") or any(word in value for word in _PASSING_FAULTS):
            return True
    return False


def _first(value: Any) -> Json:
    if isinstance(value, list) and value:
        value = value[0]
    return value if isinstance(value, dict) else {}
