"""Which sentences lead to which, through the things that they name."""

import math
from collections import defaultdict
from dataclasses import dataclass

from evalrun.pipeline.kb.titles import Titles
from evalrun.pipeline.kb.words import Search, WordIndex
from evalrun.pipeline.stages import Story
from evalrun.pipeline.text.names import names

SHARED_NAME = 0.6
"""The most that a shared name is worth as a link, where naming a section's subject is worth 1."""
MOST_MENTIONS = 30


@dataclass(frozen=True, slots=True)
class _Name:
    terms: frozenset[str]
    mentions: list[int]
    strength: float


class Links:
    def __init__(self, story: Story) -> None:
        words = story.derived(WordIndex)
        self._sentences = story.sentences
        self._titles = story.derived(Titles)
        mentions: dict[str, list[int]] = defaultdict(list)
        for sentence in story.sentences:
            for name in dict.fromkeys(names(sentence.text)):
                mentions[name].append(sentence.position)
        self._names: dict[int, list[_Name]] = defaultdict(list)
        for name, positions in mentions.items():
            if 1 < len(positions) <= MOST_MENTIONS and not words.is_common_word(name):
                strength = SHARED_NAME * words.rarity(name) / math.sqrt(math.log2(len(positions)))
                shared = _Name(frozenset(words.analyzer.terms(name)), positions, strength)
                for position in positions:
                    self._names[position].append(shared)

    def leading_from(self, source: int, search: Search) -> dict[int, float]:
        """Other sentences with the strength of their link. A name that the search holds is no new lead."""
        links = self._titles.named_in(self._sentences[source].text)
        for name in self._names.get(source, ()):
            if not name.terms <= search.weights.keys():
                for position in name.mentions:
                    if name.strength > links.get(position, 0):
                        links[position] = name.strength
        return links
