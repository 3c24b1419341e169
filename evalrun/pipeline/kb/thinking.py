"""Multi-hop retrieval."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evalrun.pipeline.kb.base import ENOUGH_COVERAGE, Ranking, SentenceKb
from evalrun.pipeline.kb.graph import DEPTH, RelationGraph
from evalrun.pipeline.kb.lexical import Fusion
from evalrun.pipeline.kb.titles import Titles
from evalrun.pipeline.kb.words import Positions, Scores, Search, WordIndex, best
from evalrun.pipeline.stages import Query, Sentence, Story, Unsure
from evalrun.pipeline.text.words import names

SHARED_NAME = 0.6
"""The most that a shared name is worth as a link, where naming a section's subject is worth 1."""
MOST_MENTIONS = 30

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

KEPT_FOR_HOPS = 3


@dataclass(frozen=True, slots=True)
class _Name:
    terms: frozenset[str]
    mentions: list[int]
    strength: float


class _Links:
    """Which sentences lead to which, through the things that they name."""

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


class _Hops:
    """Looks for chains of sentences that cover a question together and are joined by what they name."""

    def __init__(self, story: Story) -> None:
        self._fusion = story.derived(Fusion)
        self._titles = story.derived(Titles)
        self._links = _Links(story)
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


class ThinkingKb(SentenceKb):
    """Follows names and chains relations; at most 8."""

    name = "kb-thinkingdb"
    weight = 4
    limit = 8

    def index(self, story: Story) -> None:
        super().index(story)
        self._hops = _Hops(story)
        self._graph = RelationGraph(story.sentences, self.words.analyzer)

    def _chained(self, search: Search, room: int) -> list[int]:
        """The sentences behind as many whole chains as fit."""
        positions: dict[int, None] = {}
        for chain in self._graph.chains(search):
            longer = positions | {edge.sentence.position: None for edge in chain.edges}
            if len(longer) <= room:
                positions = longer
        return list(positions)

    def _rank(self, search: Search, limit: int) -> Ranking:
        scores = self._hops.scores(search, limit)
        hopped = self.rank(scores, limit)
        chained = self._chained(search, max(limit - KEPT_FOR_HOPS, min(limit, DEPTH)))
        positions = list(dict.fromkeys([*chained, *hopped]))[:limit]
        return {position: hopped.get(position, float(scores[position])) for position in positions}

    def retrieve(self, query: Query) -> Sequence[Sentence] | Unsure[Sequence[Sentence]]:
        searches, limit = self.searches(query), self.size_limit(query)
        return self.gather(query, searches, [self._rank(search, limit) for search in searches])

    def doubt(self, search: Search, passages: Sequence[Sentence]) -> str | None:
        covered = search.share(self.words.terms_of(passages))
        return f"the passages cover {covered:.0%} of the question" if covered < ENOUGH_COVERAGE else None
