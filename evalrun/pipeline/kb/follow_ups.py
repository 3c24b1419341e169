"""Lets the earlier turns of a conversation say what a follow-up is about."""

from collections.abc import Sequence
from dataclasses import replace

from evalrun.base.jsonio import Json
from evalrun.pipeline.kb.words import Search, WordIndex

TURNS = 6
FADING = 0.7
"""What is left of a turn's say for each one after it."""
TOPIC = 2.0
"""How many terms of the question the whole conversation is worth."""
TELLING_TERMS = 4
"""A turn with more terms than this shares its say among them."""


def with_topic(search: Search, history: Sequence[Json], words: WordIndex) -> Search:
    spoken = [turn["content"] for turn in history if turn["role"] in ("user", "assistant")]
    topic: dict[str, float] = {}
    for age, turn in enumerate(reversed(spoken[-TURNS:])):
        terms = [term for term in dict.fromkeys(words.analyzer.terms(turn)) if term in words.bm25]
        for term in terms:
            topic[term] = topic.get(term, 0) + FADING**age / max(len(terms), TELLING_TERMS)
    if not topic:
        return search
    scale = TOPIC / sum(topic.values())
    return replace(search, topic={term: say * scale for term, say in topic.items()})
