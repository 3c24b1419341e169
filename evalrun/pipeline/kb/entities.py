"""Which sentences name the same things, and which sections are about them."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import regex

from evalrun.pipeline.kb.bm25 import Positions, Scores
from evalrun.pipeline.kb.words import Search, WordIndex
from evalrun.pipeline.text.names import names
from evalrun.pipeline.text.words import words

Key = tuple[str, ...]

SHARED_NAME = 0.6
"""The most that a shared name is worth as a link, where naming a section's subject is worth 1."""
MOST_MENTIONS = 30
LATER_IN_SECTION = 0.75
LONGEST_TITLE = 16
_QUALIFIER = regex.compile(r"\s*[(（][^()（）]*[)）]$|, .*$")
_UNSPACED = regex.compile(r"([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}])")


def _spelled(text: str) -> list[str]:
    spaced = text if text.isascii() else _UNSPACED.sub(r" \1 ", text)
    return [word.removesuffix("'s").removesuffix("’s") for word in words(spaced)]


def _key(text: str) -> Key:
    return tuple(word.lower() for word in _spelled(text))


class Entities:
    def __init__(self, index: WordIndex) -> None:
        self._index = index
        self._sections: dict[Key, list[int]] = defaultdict(list)
        self._lengths: dict[str, set[int]] = defaultdict(set)
        self.opening_of = np.zeros(len(index.sentences), np.intp)
        """The first sentence of each sentence's paragraph."""
        self._find_sections()
        self._names = [list(dict.fromkeys(names(sentence.text))) for sentence in index.sentences]
        self._mentions: dict[str, list[int]] = defaultdict(list)
        for position, found in enumerate(self._names):
            for name in found:
                self._mentions[name].append(position)
        self._titles = [list(dict(self._titles_in(sentence.text)).items()) for sentence in index.sentences]

    def _find_sections(self) -> None:
        """A section's first paragraph stands for it, under its title and under the name that it opens with."""
        keys: list[Key] = []
        previous = None
        for position, sentence in enumerate(self._index.sentences):
            if previous is None or previous.paragraph != sentence.paragraph:
                opening, keys = position, []
                if sentence.headings and (previous is None or previous.headings != sentence.headings):
                    keys = self._keys_of_section(sentence.headings[-1], sentence.text)
            self.opening_of[position] = opening
            for key in keys:
                self._sections[key].append(position)
                self._lengths[key[0]].add(len(key))
            previous = sentence

    def _keys_of_section(self, title: str, opening: str) -> list[Key]:
        keys = [_key(title), _key(_QUALIFIER.sub("", title))]
        subject = next(iter(names(opening[:80])), "")
        if " " in subject and opening.startswith(subject) and set(_key(subject)) & set(keys[0]):
            keys.append(_key(subject))
        usable = (key for key in dict.fromkeys(keys) if 0 < len(key) <= LONGEST_TITLE)
        return [key for key in usable if self._index.analyzer.terms("".join(key) + " " + " ".join(key))]

    def _titles_in(self, text: str) -> Iterator[tuple[Key, float]]:
        """The longest titles that the text holds, each with how surely it is meant."""
        written = _spelled(text)
        lowered = [word.lower() for word in written]
        end = 0
        for start, word in enumerate(lowered):
            if word not in self._lengths:
                continue
            for length in sorted(self._lengths[word], reverse=True):
                key = tuple(lowered[start : start + length])
                if start + len(key) > end and key in self._sections:
                    end = start + len(key)
                    yield key, self._certainty(written[start:end])
                    break

    def _certainty(self, written: Sequence[str]) -> float:
        """A title such as "Time" is mostly just a word, above all in lower case."""
        terms = self._index.analyzer.terms(" ".join(written))
        bm25 = self._index.bm25
        rarity = min(1.0, sum(bm25.idf(term) for term in terms) / bm25.idf(""))
        return rarity * (0.5 if all(word.islower() for word in written) else 1.0)

    def _section(self, key: Key) -> tuple[Positions, Scores]:
        positions = np.array(self._sections[key], np.intp)
        return positions, np.where(self.opening_of[positions] == positions, 1, LATER_IN_SECTION).astype(
            np.float32
        )

    def named_by(self, search: Search) -> Scores:
        """For each sentence, how surely the search names its section."""
        strength = np.zeros(len(self.opening_of), np.float32)
        for key, certainty in self._titles_in(search.question):
            positions, weights = self._section(key)
            strength[positions] = np.maximum(strength[positions], weights * certainty)
        return strength

    def links_from(self, source: int, search: Search) -> Scores:
        """For each sentence, how strongly `source` leads to it through a name that the search lacks."""
        strength = np.zeros(len(self.opening_of), np.float32)
        for name in self._names[source]:
            mentions = self._mentions[name]
            if 1 < len(mentions) <= MOST_MENTIONS and not self._is_asked(name, search):
                weight = SHARED_NAME * self._certainty([name]) / math.log2(len(mentions)) ** 0.5
                strength[mentions] = np.maximum(strength[mentions], weight)
        for key, certainty in self._titles[source]:
            positions, weights = self._section(key)
            strength[positions] = np.maximum(strength[positions], weights * certainty)
        strength[self.opening_of == self.opening_of[source]] *= 0.5
        strength[source] = 0
        return strength

    def _is_asked(self, name: str, search: Search) -> bool:
        return all(term in search.weights for term in self._index.analyzer.terms(name))
