"""One chat call, in no vendor's dialect."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from evalrun.base.jsonio import Json, Record, decode, to_text
from evalrun.base.text import bare_key, excerpt
from evalrun.records.cost import Usage

Role = Literal["fast", "deep", "decision", "judge", "default"]
Finish = Literal["stop", "length", "filtered", "error", "unknown"]

# The vendors' reasons, in lower case and with no punctuation, under our own names for them.
_REASONS: dict[Finish, str] = {
    "stop": "stop endturn stopsequence stopped eos eostoken eot end done complete completed finished normal success "
    "tooluse toolcall toolcalls functioncall none null",
    "length": "length maxtokens maxoutputtokens maxlength modellength modelcontextwindowexceeded tokenlimit limit "
    "errorlimit pauseturn incomplete",
    "filtered": "filtered contentfilter contentfiltered refusal schemaenforcementfailed safety recitation blocklist "
    "prohibitedcontent spii imagesafety guardrailintervened errortoxic sensitive",
    "error": "error abort aborted insufficientsystemresource networkerror failed timeout cancelled canceled "
    "malformedfunctioncall malformedtooluse malformedmodeloutput",
}
_FINISHES = {reason: finish for finish, reasons in _REASONS.items() for reason in reasons.split()}

ARGUMENT_KEYS = ("arguments", "args", "input", "params", "parameters", "tool_input", "toolInput", "tool_kwargs")
_NAME_KEYS = ("name", "toolName", "tool_name", "tool")
_CALL_HOLDERS = ("function", "custom", "functionCall", "function_call", "toolUse")

SHORT_REPLY_TOKENS = 1024
"""Room for an answer or a verdict. A model's own `maxTokens` replaces it."""


@dataclass(slots=True, kw_only=True)
class ChatRequest:
    messages: list[Json]
    """In OpenAI's shape: `role`, `content`, and `tool_calls` or `tool_call_id`."""
    tools: list[Json] = field(default_factory=list)
    """Each has `name`, `description` and `parameters`."""
    tool_choice: str | None = None
    """`auto`, `none`, `required`, or a tool's name."""
    json_schema: Json | None = None
    """Enforced where the server takes one, so the prompt must describe the shape as well."""
    json_object: bool = False
    max_tokens: int | None = None
    temperature: float | None = None
    seed: int | None = None
    effort: str | None = None


class ToolCall(Record):
    name: str
    arguments: Any
    """An object, or the text that could not be read as one."""

    @classmethod
    def read(cls, written: object) -> "ToolCall":
        """From the shape of any vendor or framework. The name is empty for what has none."""
        if not isinstance(written, dict):
            return cls(name="", arguments=to_text(written))
        call = next((written[key] for key in _CALL_HOLDERS if isinstance(written.get(key), dict)), written)
        name = next((call[key] for key in _NAME_KEYS if isinstance(call.get(key), str)), "")
        arguments: Any = next((call[key] for key in ARGUMENT_KEYS if call.get(key)), {})
        if isinstance(arguments, str):
            with suppress(ValueError):
                arguments = decode(arguments)
        return cls(name=name, arguments=arguments)


class ChatReply(Record):
    text: str = ""
    """Without reasoning."""
    tool_calls: tuple[ToolCall, ...] = ()
    finish: Finish = "stop"
    refusal: str | None = None
    id: str | None = None
    model: str | None = None
    usage: Usage | None = None

    def defect(self) -> str | None:
        """Why this reply cannot be taken as a whole answer."""
        if self.finish == "length":
            return 'the reply was cut off at the output limit (finish reason "length"); raise maxTokens'
        if self.refusal:
            return f"the model refused: {excerpt(self.refusal)}"
        if self.finish == "filtered":
            return "the reply was withheld by a content filter"
        if self.finish == "error":
            return "the reply ended in an error"
        if self.finish == "unknown":
            return "the reply ended for an unknown reason, so it may not be whole"
        return None if self.text.strip() or self.tool_calls else "the reply is empty"


def read_finish(reason: object) -> Finish:
    """A server that gives no reason has stopped. One that gives a reason that we do not know may not have."""
    if not reason:
        return "stop"
    word = str(reason)
    return _FINISHES.get(word) or _FINISHES.get(_bare(word), "unknown")


def _bare(reason: str) -> str:
    """An enum may come with the name of its class."""
    return bare_key(reason).removeprefix("finishreason").removeprefix("stopreason")


def object_of(**properties: Json) -> Json:
    """The schema of an object with just these keys, in the form that vendors' strict modes take."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
