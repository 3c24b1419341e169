"""Looks for chains of sentences that cover a question together and are joined by the things that they name."""

import numpy as np

from evalrun.pipeline.kb.bm25 import Scores, best
from evalrun.pipeline.kb.entities import Entities
from evalrun.pipeline.kb.fusion import Fusion
from evalrun.pipeline.kb.words import Search
from evalrun.pipeline.stages import Story

# Worth is counted in units of one rare word.
NAMED = 1.0
LINKED = 1.5
ON_TOPIC = 0.15
TEMPERATURE = 0.7
FIRST_HITS = 5
BRANCHES = 8
EXTENDED = 2
THIRD_HOP = 0.4
OPENING = 0.5
DIRECT = 0.5


def _shares(worth: Scores) -> Scores:
    odds = np.exp((worth - worth.max()) / TEMPERATURE)
    shares: Scores = odds / odds.sum()
    return shares


class Hops:
    def __init__(self, story: Story) -> None:
        self._fusion = story.derived(Fusion)
        self._entities = Entities(self._fusion.words)
        self._rare_word = self._fusion.words.bm25.idf("")

    def scores(self, search: Search) -> Scores:
        """Each sentence's share in the best chains."""
        if not self._fusion.matches_anything(search):
            return np.zeros(len(self._entities.opening_of), np.float32)
        by_term = self._fusion.by_term(search)
        direct = self._fusion.scores(search, by_term) / self._rare_word
        by_term /= self._rare_word
        named = self._entities.named_by(search) * NAMED
        opening_of = self._entities.opening_of
        alone = by_term.sum(axis=0) + named
        own_worth = named + ON_TOPIC * direct
        links: dict[int, Scores] = {}

        def gains(chain: tuple[int, ...]) -> Scores:
            """What each sentence would add to the chain."""
            for member in chain:
                if member not in links:
                    links[member] = self._entities.links_from(member, search) * LINKED
            covered = by_term[:, chain].max(axis=1, keepdims=True)
            gain: Scores = np.maximum(by_term, covered).sum(axis=0) - covered.sum()
            gain += np.maximum.reduce([links[member] for member in chain]) + own_worth
            for member in chain:
                together = opening_of == opening_of[member]
                gain[together] -= named[together]
            gain[list(chain)] = 0
            return gain

        pairs: dict[tuple[int, ...], float] = {}
        for first in best(direct + named * 2, FIRST_HITS):
            gain = gains((first,))
            for second in best(gain, BRANCHES):
                pair = (min(first, second), max(first, second))
                worth = float(alone[first] + ON_TOPIC * direct[first] + gain[second])
                pairs[pair] = max(worth, pairs.get(pair, 0.0))
        if not pairs:
            return direct
        chains = sorted(pairs, key=pairs.__getitem__, reverse=True)
        shares = _shares(np.array([pairs[chain] for chain in chains], np.float32))
        mass = np.bincount(np.ravel(chains), np.repeat(shares, 2), len(direct)).astype(np.float32)
        for chain, share in zip(
            chains[:EXTENDED], _shares(np.array([pairs[c] for c in chains[:EXTENDED]])), strict=True
        ):
            gain = gains(chain)
            if thirds := best(gain, BRANCHES):
                mass[thirds] += THIRD_HOP * share * _shares(gain[thirds])
        mass += OPENING * np.bincount(opening_of, mass * (named > 0), len(mass))
        hits = best(direct, 8)
        mass[hits] += DIRECT * _shares(direct[hits])
        return mass
