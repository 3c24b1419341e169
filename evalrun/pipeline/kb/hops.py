"""Looks for chains of sentences that cover a question together and are joined by what they name."""

import numpy as np

from evalrun.pipeline.kb.bm25 import Positions, Scores, best
from evalrun.pipeline.kb.fusion import Fusion
from evalrun.pipeline.kb.links import Links
from evalrun.pipeline.kb.titles import Titles
from evalrun.pipeline.kb.words import Search
from evalrun.pipeline.stages import Story

# What makes a chain good, beside the words that it covers, in units of one rare word.
NAMED = 1.0
LINKED = 1.5
ON_TOPIC = 0.15
TEMPERATURE = 0.7

CANDIDATES = 24
FIRST_HITS = 5
EXTENDED = 2
BRANCHES = 8

# What a sentence gets, beside its share in the best pairs.
AS_THIRD_HOP = 0.4
AS_OPENING = 0.5
AS_DIRECT_HIT = 0.5


def _shares(worth: Scores) -> Scores:
    odds = np.exp((worth - worth.max()) / TEMPERATURE)
    shares: Scores = odds / odds.sum()
    return shares


def _spread(values: dict[int, float], size: int) -> Scores:
    row = np.zeros(size, np.float32)
    row[list(values)] = list(values.values())
    return row


class Hops:
    def __init__(self, story: Story) -> None:
        self._fusion = story.derived(Fusion)
        self._titles = story.derived(Titles)
        self._links = Links(story)
        self._words = self._fusion.words
        self._opening_of = self._words.openings[self._words.paragraph_of]
        # The first sentence under a heading says what the rest of its paragraph is about.
        self._introduces = np.array(
            [
                bool(one.headings) and (opening == 0 or story.sentences[opening - 1].headings != one.headings)
                for one, opening in zip(story.sentences, self._opening_of.tolist(), strict=True)
            ]
        )

    def scores(self, search: Search) -> Scores:
        """Each sentence's share in the best chains of two or three."""
        size, unit = len(self._opening_of), self._words.bm25.rarest
        by_term = self._fusion.by_term(search)
        direct = self._fusion.scores(search, by_term) / unit
        if size < 2 or not direct.any():
            return direct
        named = _spread(self._titles.named_in(search.question), size) * NAMED
        hits = best(direct + 2 * named, CANDIDATES)
        leads = {hit: self._links.leading_from(hit, search) for hit in hits[:FIRST_HITS]}
        # From here on arrays run over the pool, which starts with the first hits.
        pool = np.array(list(dict.fromkeys([*hits, *(target for lead in leads.values() for target in lead)])))
        covers = by_term[:, pool] / unit
        paragraphs = self._opening_of[pool]
        names, topical = named[pool], ON_TOPIC * direct[pool]

        def links(member: int) -> Scores:
            position = int(pool[member])
            lead = leads[position] if position in leads else self._links.leading_from(position, search)
            return _spread(lead, size) * LINKED

        firsts = np.arange(len(leads))
        apart = paragraphs[firsts, None] != paragraphs
        linked = np.array([links(first) for first in firsts])
        pairs = np.maximum(covers[:, firsts, None], covers[:, None, :]).sum(axis=0)
        pairs += (
            (names + topical)[firsts, None] + topical + names * apart + linked[:, pool] * (0.5 + 0.5 * apart)
        )
        # A pair of first hits counts once, in its better direction.
        among = np.maximum(pairs[:, firsts], pairs[:, firsts].T)
        pairs[:, firsts] = np.where(firsts[:, None] < firsts, among, -np.inf)
        if len(pool) < 2:
            return direct
        shares = _shares(pairs)

        mass = np.zeros(size, np.float32)
        mass[pool] = shares.sum(axis=0) + AS_DIRECT_HIT * _shares(direct[pool])
        mass[pool[firsts]] += shares.sum(axis=1)
        leading = best(shares.ravel(), EXTENDED)
        for place, share in zip(leading, _shares(pairs.ravel()[leading]), strict=True):
            first, second = divmod(place, len(pool))
            onward = np.maximum(linked[first], links(second))
            mass += (
                AS_THIRD_HOP * share * self._third_hop(pool[[first, second]], by_term, onward + named, direct)
            )
        mass += AS_OPENING * np.bincount(self._opening_of, mass * self._introduces, size)
        return mass

    def _third_hop(self, pair: Positions, by_term: Scores, pull: Scores, direct: Scores) -> Scores:
        """Shares among the sentences that could extend the pair."""
        covered = by_term[:, pair].max(axis=1, keepdims=True)
        gain = (np.maximum(by_term, covered).sum(axis=0) - covered.sum()) / self._words.bm25.rarest
        first, second = self._opening_of[pair]
        gain += pull * np.where((self._opening_of == first) | (self._opening_of == second), 0.3, 1)
        gain += ON_TOPIC * direct
        gain[pair] = 0
        shares = np.zeros(len(gain), np.float32)
        if thirds := best(gain, BRANCHES, 0.1):
            shares[thirds] = _shares(gain[thirds])
        return shares
