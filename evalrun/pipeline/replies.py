"""Asks a model for a JSON object, in a schema that every vendor's strict mode takes."""

from collections.abc import Callable
from typing import TypeVar

from evalrun.base.jsonio import Json
from evalrun.base.text import excerpt, find_json_object
from evalrun.contracts.chat import Role
from evalrun.pipeline.stages import Query, Unreadable

T = TypeVar("T")

TEXT: Json = {"type": "string"}


def list_of(item: Json) -> Json:
    return {"type": "array", "items": item}


def conversation(instructions: str, *turns: str) -> list[Json]:
    """`turns` alternate between user and model, so that worked examples can come before the real input."""
    roles = ("user", "assistant")
    return [
        {"role": "system", "content": instructions},
        *({"role": roles[number % 2], "content": turn} for number, turn in enumerate(turns)),
    ]


async def ask_for_object(
    query: Query, role: Role, messages: list[Json], schema: Json, read: Callable[[Json], T | None]
) -> T:
    """What `read` makes of the reply's object. Raises Unreadable when there is none or `read` gives None."""
    text = await query.chat(role, messages, schema)
    found = find_json_object(text)
    value = None if found is None else read(found)
    if value is None:
        keys = ", ".join(f'"{key}"' for key in schema["properties"])
        raise Unreadable(f"the reply is not a JSON object with a usable {keys}: {excerpt(text, 80)}", {"reply": text})
    return value
