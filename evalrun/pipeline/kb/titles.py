"""Finds where a text names the subject of one of the story's sections."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

import regex

from evalrun.pipeline.kb.words import Search, WordIndex
from evalrun.pipeline.stages import Sentence, Story
from evalrun.pipeline.text.words import by_word, names

Key = tuple[str, ...]

LONGEST_TITLE = 24
LATER_IN_SECTION = 0.75
"""A section's first sentence says best what its subject is."""
IN_LOWER_CASE = 0.5
MOST_SENTENCES = 36
_QUALIFIER = re.compile(r"\([^()]*\)$|（[^（）]*）$|, .*$")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]")


def _spell(word: str) -> Sequence[str]:
    if not word.isascii() and _UNSPACED.match(word):
        return tuple(word)
    return (word.removesuffix("'s").removesuffix("’s"),)


class Titles:
    """A section's first paragraph stands for it, under its title and under the name that it opens with."""

    def __init__(self, story: Story) -> None:
        self._words = story.derived(WordIndex)
        self._spelled = by_word(_spell)
        self._sections: dict[Key, dict[int, float]] = defaultdict(dict)
        self._rarity: dict[Key, float] = {}
        for headings, section in groupby(story.sentences, lambda sentence: sentence.headings):
            if headings:
                sentences = list(section)
                self._add(headings[-1], [one for one in sentences if one.paragraph == sentences[0].paragraph])
        self._lengths: dict[str, list[int]] = defaultdict(list)
        for first, length in sorted({(key[0], len(key)) for key in self._sections}, reverse=True):
            self._lengths[first].append(length)

    def _key(self, text: str) -> Key:
        return tuple(map(str.lower, self._spelled(text)))

    def _add(self, title: str, sentences: Sequence[Sentence]) -> None:
        opening = sentences[0]
        aliases = [title, _QUALIFIER.sub("", title)]
        subject = next(iter(names(opening.text[:60])), "")
        if " " in subject and opening.text.startswith(subject) and set(subject.split()) & set(title.split()):
            aliases.append(subject)
        for alias in dict.fromkeys(aliases):
            key, rarity = self._key(alias), self._words.rarity(alias)
            if rarity and len(key) <= LONGEST_TITLE and len(self._sections[key]) < MOST_SENTENCES:
                self._rarity[key] = rarity
                self._sections[key] |= {one.position: 1 if one is opening else LATER_IN_SECTION for one in sentences}

    def named_in(self, text: str) -> dict[int, float]:
        """The sentences of the sections that the text names, each with how surely it is meant."""
        found: dict[int, float] = {}
        written = self._spelled(text) if self._lengths else []
        lowered = tuple(map(str.lower, written))
        end = 0
        for start in [place for place, word in enumerate(lowered) if word in self._lengths]:
            keys = (lowered[start : start + length] for length in self._lengths[lowered[start]])
            key = next((key for key in keys if key in self._sections), None)
            if key and start + len(key) > end:
                end = start + len(key)
                # A title such as "Time" is mostly just a word, above all in lower case.
                certainty = self._rarity[key] * (IN_LOWER_CASE if "".join(written[start:end]).islower() else 1)
                for position, weight in self._sections[key].items():
                    found[position] = max(found.get(position, 0), weight * certainty)
        return found

    def pointed_to(self, search: Search, best: Sentence) -> str | None:
        """The title of another section that the search or the best passage names."""
        for position, certainty in self.named_in(f"{search.question}\n{best.text}").items():
            opening = self._words.sentences[position]
            if certainty > LATER_IN_SECTION and opening.headings != best.headings:
                return opening.headings[-1]
        return None
