"""How often the audit's interval holds people's rate, and its width beside that of the labels alone."""

import random
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from evalrun.stats.agreement import Confusion, corrected_rate
from evalrun.stats.intervals import wilson

Graded = Sequence[tuple[bool, bool]]
"""One system's answers: the check's verdict and people's, for each."""


class Figures(NamedTuple):
    coverage: float
    relative_width: float


def simulate(graded: Graded, labels: int, audits: int = 1000, seed: int = 0) -> Figures:
    """Audits the system again and again, each time on a new random sample."""
    draw = random.Random(seed)
    passed = sum(verdict for verdict, _ in graded)
    truth = fmean(label for _, label in graded)
    covered, widths, plain_widths = [], [], []
    for _ in range(audits):
        sample = draw.sample(graded, labels)
        rate = corrected_rate(passed, len(graded) - passed, Confusion.of(sample))
        low, high = wilson(fmean(label for _, label in sample), labels)
        covered.append(rate.low <= truth <= rate.high)
        widths.append(rate.high - rate.low)
        plain_widths.append(high - low)
    return Figures(fmean(covered), fmean(widths) / fmean(plain_widths))


def print_audit_figures(systems: Mapping[str, Graded]) -> None:
    for labels in (50, 100):
        figures = [simulate(graded, labels, seed=seed) for seed, graded in enumerate(systems.values())]
        coverages, widths = [one.coverage for one in figures], [one.relative_width for one in figures]
        print(
            f"audit of {len(systems)} systems, {labels} labels each: "
            f"coverage {fmean(coverages):.1%} (lowest {min(coverages):.1%}), "
            f"width {fmean(widths):.2f} of the labels' alone (highest {max(widths):.2f})"
        )
