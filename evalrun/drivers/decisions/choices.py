"""Turns what a router stated into a share for each option, and a pick."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from evalrun.base.errors import nearest
from evalrun.base.text import excerpt
from evalrun.drivers.decisions.catalog import Roster, folded
from evalrun.drivers.decisions.router_replies import Named, Stated


@dataclass
class Choice:
    shares: dict[str, float]
    """For every option, in order."""
    pick: str | None
    """None when the router's first choice is no agent, or one that is not on offer."""
    confidence: float
    """The pick's own. The share of an option that stands for several agents is higher."""
    named: set[str]
    """The options that the router gave a number for."""


def settle(stated: Stated, options: Sequence[str], roster: Roster | None, rest: str | None = None) -> Choice:
    """`rest` is the option that stands for all agents but those on offer. Raises ValueError.

    With no `roster` the options are not agents, and unknown names are dropped.
    """
    by_id = _by_id(tuple(options))
    weights: dict[str, float] = {}
    outside: list[float] = []
    first_choice: Named | None = None
    for entry in stated.entries:
        option = _option_called(entry, by_id, roster, must_be_known=bool(entry.weight) or stated.shape != "map")
        if option is not None:
            weights[option] = max(entry.weight, weights.get(option, 0.0))
        elif roster is None:
            continue
        elif entry.weight or stated.shape != "map":
            outside.append(entry.weight)
        if first_choice is None or entry.weight > first_choice.weight:
            first_choice = Named(option, entry.weight)
    scale = _scale(weights, outside, len(options)) if stated.shape == "map" else 1.0
    shares = {option: weights.get(option, 0.0) / scale for option in options}
    if first_choice is None:
        raise ValueError("it names no option")

    pick = first_choice.name
    if stated.shape == "map" and max(weights.values(), default=0.0) == first_choice.weight:
        pick = max(shares, key=shares.__getitem__)
    elif roster and stated.shape == "ranking" and roster.means_none(stated.entries[0].name):
        # Rasa puts its fallback first, with the threshold as its confidence.
        pick = by_id.get(folded(stated.entries[0].name or ""))
    confidence = 0.0 if pick is None else shares[pick]
    if rest is not None and outside:
        shares[rest] = _joined(shares, rest, [weight / scale for weight in outside])
        if pick is None:
            pick, confidence = rest, max(outside) / scale
    return Choice(shares, pick, confidence, set(weights))


@lru_cache(maxsize=64)
def _by_id(options: tuple[str, ...]) -> dict[str, str]:
    return {folded(option): option for option in options} | {option: option for option in options}


def _option_called(entry: Named, by_id: dict[str, str], roster: Roster | None, *, must_be_known: bool) -> str | None:
    if entry.name is None:
        return None
    if option := by_id.get(entry.name) or by_id.get(folded(entry.name)):
        return option
    if roster is None:
        return None
    if agent_id := roster.id_of(entry.name):
        return by_id.get(folded(agent_id))
    if must_be_known and not roster.means_none(entry.name):
        name = excerpt(entry.name, 60)
        match = nearest(name, by_id.values(), cutoff=0.8)
        remedy = f'the nearest is "{match}"' if match else 'add it to the catalog, or to "noneLabels"'
        raise ValueError(f'"{name}" is an unknown agent ({remedy})')
    return None


def _scale(weights: dict[str, float], outside: list[float], options: int) -> float:
    """Only a map of just the options can be scaled up: any other leaves the remainder to what it does not list."""
    total = math.fsum([*weights.values(), *outside])
    if not total:
        raise ValueError("its options sum to 0")
    return total if len(weights) == options and not outside else max(total, 1.0)


def _joined(shares: dict[str, float], rest: str, outside: list[float]) -> float:
    """Confidences that are no distribution may add up to more than the other options leave."""
    parts = [shares[rest], *outside]
    left = 1 - math.fsum(share for option, share in shares.items() if option != rest)
    return min(math.fsum(parts), max(*parts, left))
