"""Finds a message's intents, and reads the story, through a model."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, get_args

from evalrun.base.jsonio import Json
from evalrun.contracts.chat import Role, object_of
from evalrun.pipeline.detectors.symbolic import REFERS_BACK, without_form
from evalrun.pipeline.replies import TEXT, ask_for_object, conversation, list_of
from evalrun.pipeline.stages import Act, Intent, Query, SeedDetector

MOST_INTENTS = 5
MOST_STEPS = 3
_ACTS = get_args(Act)

_DETECT = (
    "Split the user's message into the questions that it asks, in its own words and language. "
    f"Do not answer them. Give each an act: {', '.join(_ACTS)}. "
)
_STEPS = f"Under steps, give up to {MOST_STEPS} simpler questions that lead to its answer. "
_EXAMPLES: dict[str, list[Json]] = {
    "Why did the bridge close, and is it open now?": [
        {"question": "Why did the bridge close?", "act": "explain", "steps": []},
        {"question": "Is the bridge open now?", "act": "verify", "steps": []},
    ],
    "Where was the author of the report born?": [
        {
            "question": "Where was the author of the report born?",
            "act": "identify",
            "steps": ["Who wrote the report?"],
        }
    ],
}
_READ = (
    "Restate each numbered sentence so that it stands alone: put names in place of pronouns. "
    'Add no facts. Reply in JSON, by number: {"1": "...", "2": "..."}'
)
_READ_EXAMPLE = (
    "1. Lena built a mill.\n2. She sold it in May.",
    '{"1": "Lena built a mill.", "2": "Lena sold the mill in May."}',
)


def _texts(value: object) -> list[str]:
    items = value if isinstance(value, list) else []
    return list(dict.fromkeys(item.strip() for item in items if isinstance(item, str) and item.strip()))


def _read_intents(reply: Json) -> list[Intent] | None:
    listed = reply.get("intents")
    intents: dict[str, Intent] = {}
    for item in listed if isinstance(listed, list) else []:
        fields: Json = item if isinstance(item, dict) else {"question": item}
        for text in _texts([fields.get("question")]):
            act: Act = fields["act"] if fields.get("act") in _ACTS else "identify"
            intents.setdefault(text, Intent(text, act, steps=tuple(_texts(fields.get("steps"))[:MOST_STEPS])))
    return list(intents.values())[:MOST_INTENTS] or None


class _ModelDetector(SeedDetector):
    role: ClassVar[Role]
    fields: ClassVar[Json] = {"question": TEXT, "act": {"type": "string", "enum": list(_ACTS)}}

    def _messages(self, message: str) -> list[Json]:
        turns = []
        for example, intents in _EXAMPLES.items():
            shown = [{key: intent[key] for key in self.fields} for intent in intents]
            turns += [example, json.dumps({"intents": shown})]
        instructions = _DETECT + (_STEPS if "steps" in self.fields else "") + "Reply in JSON."
        return conversation(instructions, *turns, message)

    async def detect(self, query: Query) -> Sequence[Intent]:
        message, form = without_form(query.question)
        schema = object_of(intents=list_of(object_of(**self.fields)))
        messages = self._messages(message or query.question)
        intents = await ask_for_object(query, self.role, messages, schema, _read_intents)
        # A restatement may drop the very name that the search needs.
        restated = " ".join(intent.text for intent in intents).casefold()
        dropped = " ".join(word for word in message.split() if word.strip(".,?!").casefold() not in restated)
        return [
            replace(intent, form=form, background=message if REFERS_BACK.search(intent.text) else dropped)
            for intent in intents
        ]

    async def read(self, query: Query) -> Sequence[str]:
        numbered = {str(number): passage.text for number, passage in enumerate(query.passages, 1)}
        lines = [*query.passages[0].headings, *(f"{number}. {text}" for number, text in numbered.items())]

        def restatements(reply: Json) -> list[str] | None:
            found = ["".join(_texts([reply.get(number)])) for number in numbered]
            return found if any(number in reply for number in numbered) else None

        schema = object_of(**dict.fromkeys(numbered, TEXT))
        notes = await ask_for_object(
            query, self.role, conversation(_READ, *_READ_EXAMPLE, "\n".join(lines)), schema, restatements
        )
        return [_new_words(note, text) for note, text in zip(notes, numbered.values(), strict=True)]


def _new_words(restatement: str, sentence: str) -> str:
    """Only what the model added is indexed, or the rest of the sentence would count twice."""
    known = {word.strip(".,;:").casefold() for word in sentence.split()}
    return " ".join(word for word in restatement.split() if word.strip(".,;:").casefold() not in known)


class FastModelDetector(_ModelDetector):
    """Finds intents through the fast model."""

    name = "sd-llm-fast"
    role = "fast"
    weight = 10


class DeepModelDetector(_ModelDetector):
    """Finds intents and sub-questions through the deep model."""

    name = "sd-llm-deep"
    role = "deep"
    weight = 20
    fields: ClassVar[Json] = {**_ModelDetector.fields, "steps": list_of(TEXT)}
