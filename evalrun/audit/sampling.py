"""Draws a cell's trials at random, in such a way that an audit can tell a drawn sample from any other."""

import hashlib
import heapq
import math
from collections.abc import Collection, Iterable
from functools import partial
from itertools import zip_longest

from evalrun.audit.verdicts import Slot
from evalrun.base.jsonio import encode

SEEDS = 1000
"""A labels file does not state its seed, so there are few enough to try them all."""
_SAMPLES_TO_TRY_ALL_SEEDS = 100 * SEEDS


def lot(seed: int, slot: Slot) -> bytes:
    """The lowest lots are drawn, so a larger sample holds a smaller one, and any start of a sample is one too."""
    return hashlib.blake2b(encode([seed % SEEDS, *slot]), digest_size=8).digest()


def draw(slots: Iterable[Slot], count: int, seed: int) -> list[Slot]:
    return heapq.nsmallest(count, slots, key=partial(lot, seed))


def seed_of(sample: Collection[Slot], slots: Iterable[Slot]) -> int | None:
    """The seed with which `draw` gives this sample, if there is one."""
    rest = [slot for slot in slots if slot not in sample]
    # Among a handful of trials, some seed would draw any sample by chance.
    smaller_part = min(len(sample), len(rest), 20)
    is_telling = math.comb(len(sample) + len(rest), smaller_part) >= _SAMPLES_TO_TRY_ALL_SEEDS
    return next((seed for seed in range(SEEDS if is_telling else 1) if _draws(seed, sample, rest)), None)


def _draws(seed: int, sample: Iterable[Slot], rest: Iterable[Slot]) -> bool:
    """Takes the two in turn, since a wrong seed then shows within a few lots."""
    highest_drawn, lowest_left = b"", b"\xff" * 9
    for drawn, left in zip_longest(sample, rest):
        if drawn:
            highest_drawn = max(highest_drawn, lot(seed, drawn))
        if left:
            lowest_left = min(lowest_left, lot(seed, left))
        if highest_drawn > lowest_left:
            return False
    return True
