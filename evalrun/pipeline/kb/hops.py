"""Looks for chains of sentences that cover a question together and are joined by what they name."""

from typing import NamedTuple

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
WITHIN_PARAGRAPH = 0.4
"""What is left of a link's worth when it leads nowhere new."""
TEMPERATURE = 0.7

CANDIDATES = 24
FIRST_HITS = 5
EXTENDED = 2
BRANCHES = 8

# What a sentence gets, beside its share in the best pairs.
AS_THIRD_HOP = 0.4
AS_OPENING = 0.3
AS_DIRECT_HIT = 0.5


def _shares(worth: Scores) -> Scores:
    odds = np.exp((worth - worth.max()) / TEMPERATURE)
    shares: Scores = odds / odds.sum()
    return shares


def _spread(values: dict[int, float], size: int) -> Scores:
    row = np.zeros(size, np.float32)
    row[list(values)] = list(values.values())
    return row


class _Match(NamedTuple):
    """How each sentence meets the search by itself."""

    by_term: Scores
    direct: Scores
    named: Scores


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

    def scores(self, search: Search, limit: int) -> Scores:
        """Each sentence's share in the best chains of two or three."""
        size, unit = len(self._opening_of), self._words.bm25.rarest
        by_term = self._fusion.by_term(search)
        direct = self._fusion.scores(search, by_term) / unit
        if not direct.any():
            return direct
        named = _spread(self._titles.named_in(search.question), size) * NAMED
        match = _Match(by_term / unit, direct, named)
        hits = best(direct + 2 * named, max(limit, CANDIDATES))
        leads = {hit: self._leads(hit, search) for hit in hits[:FIRST_HITS]}
        linked = np.array(list(leads.values()))
        pool = np.array(list(dict.fromkeys([*hits, *np.flatnonzero(linked.max(axis=0)).tolist()])))
        if len(pool) < 2:
            return direct
        pairs = self._pairs(match, pool, linked)
        shares = _shares(pairs)

        mass = np.zeros(size, np.float32)
        mass[pool] = shares.sum(axis=0) + AS_DIRECT_HIT * _shares(direct[pool])
        mass[pool[: len(leads)]] += shares.sum(axis=1)
        leading = best(shares.ravel(), EXTENDED)
        for place, share in zip(leading, _shares(pairs.ravel()[leading]), strict=True):
            pair = pool[list(divmod(place, len(pool)))].tolist()
            onward = np.maximum(*(leads[one] if one in leads else self._leads(one, search) for one in pair))
            mass += AS_THIRD_HOP * share * self._third_hop(match, pair, onward)
        mass += AS_OPENING * np.bincount(self._opening_of, mass * self._introduces, size)
        return mass

    def _leads(self, position: int, search: Search) -> Scores:
        return _spread(self._links.leading_from(position, search), len(self._opening_of)) * LINKED

    def _pairs(self, match: _Match, pool: Positions, linked: Scores) -> Scores:
        """The worth of each first hit (a row) with each sentence of the pool, which they head."""
        firsts = len(linked)
        covers, paragraphs = match.by_term[:, pool], self._opening_of[pool]
        named, topical = match.named[pool], ON_TOPIC * match.direct[pool]
        apart = paragraphs[:firsts, None] != paragraphs
        worth: Scores = np.maximum(covers[:, :firsts, None], covers[:, None, :]).sum(axis=0)
        worth += (named + topical)[:firsts, None] + topical + named * apart
        worth += linked[:, pool] * np.where(apart, 1, WITHIN_PARAGRAPH)
        # Two first hits make one pair, in its better direction.
        among = np.maximum(worth[:, :firsts], worth[:, :firsts].T)
        worth[:, :firsts] = np.where(np.tri(firsts, dtype=bool), -np.inf, among)
        return worth

    def _third_hop(self, match: _Match, pair: list[int], onward: Scores) -> Scores:
        """Shares among the sentences that could extend the pair."""
        covered = match.by_term[:, pair].max(axis=1, keepdims=True)
        gain = (np.maximum(match.by_term, covered) - covered).sum(axis=0) + ON_TOPIC * match.direct
        first, second = self._opening_of[pair]
        visited = (self._opening_of == first) | (self._opening_of == second)
        gain += (onward + match.named) * np.where(visited, WITHIN_PARAGRAPH, 1)
        gain[pair] = 0
        shares = np.zeros(len(gain), np.float32)
        if thirds := best(gain, BRANCHES):
            shares[thirds] = _shares(gain[thirds])
        return shares
