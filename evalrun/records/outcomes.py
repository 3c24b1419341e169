"""How each case fared: all that a paired comparison needs, and all that a baseline keeps."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from evalrun.records.metrics import PASS_RATE, MetricSpec
from evalrun.records.run import Results
from evalrun.records.trial import TrialSummary


class Outcome(NamedTuple):
    """Of a case's repeats, how many passed and how many were checked."""

    passed: int
    checked: int

    @property
    def rate(self) -> float:
        return self.passed / self.checked

    @property
    def verdicts(self) -> list[float]:
        return [0.0] * (self.checked - self.passed) + [1.0] * self.passed

    @property
    def always_passes(self) -> bool:
        return self.passed == self.checked

    @property
    def mostly_passes(self) -> bool:
        return 2 * self.passed > self.checked

    @property
    def mostly_fails(self) -> bool:
        return 2 * self.passed < self.checked

    @property
    def is_flaky(self) -> bool:
        return 0 < self.passed < self.checked


Outcomes = dict[str, Outcome]
CellKey = tuple[str, str]
"""A suite's id and a cell's label."""


@dataclass
class CellValues:
    outcomes: Outcomes = field(default_factory=dict)
    by_metric: dict[str, dict[str, float]] = field(default_factory=dict)
    """Each case's mean over its repeats."""
    by_repeat: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    """The values behind those means, for the cases that have more than one."""
    means_alone: frozenset[str] = frozenset()
    """The metrics whose repeats an early baseline file did not keep."""

    def __post_init__(self) -> None:
        if self.outcomes and PASS_RATE.name not in self.by_metric:
            rates = {case: outcome.rate for case, outcome in self.outcomes.items()}
            self.by_metric = {PASS_RATE.name: rates} | self.by_metric
            repeated = {case: outcome.verdicts for case, outcome in self.outcomes.items() if outcome.checked > 1}
            self.by_repeat = {PASS_RATE.name: repeated} | self.by_repeat

    def cases(self) -> dict[str, None]:
        """Those with an outcome or a value, as an ordered set."""
        return dict.fromkeys(case for values in self.by_metric.values() for case in values)

    def repeats(self, metric: str, case: str) -> list[float]:
        return self.by_repeat.get(metric, {}).get(case) or [self.by_metric[metric][case]]

    def repeats_of(self, metric: str, cases: Iterable[str]) -> list[tuple[float, ...]]:
        repeated, means = self.by_repeat.get(metric, {}), self.by_metric[metric]
        return [tuple(repeated[case]) if case in repeated else (means[case],) for case in cases]


@dataclass
class SuiteCases:
    ids: set[str]
    """All its cases, scored or not."""
    metrics: dict[str, MetricSpec] = field(default_factory=dict)
    groups: dict[str, str] = field(default_factory=dict)
    repeats: int | None = None
    """An early baseline file does not say."""
    objective: str = PASS_RATE.name
    expectations: Callable[[], dict[str, str]] = dict
    """Gives a digest of what each case expects, where that is known. Few comparisons need it."""


@dataclass
class Baseline:
    """One side of a comparison."""

    name: str
    cells: dict[CellKey, CellValues]
    suites: dict[str, SuiteCases]
    has_values: bool = True
    """False for format version 1, which kept no metric's values."""
    results: Results | None = None
    """The run behind it, unless it is a baseline file."""


def tally(verdicts: Iterable[tuple[str, bool]]) -> Outcomes:
    outcomes: Outcomes = {}
    for case, verdict in verdicts:
        passed, scored = outcomes.get(case, (0, 0))
        outcomes[case] = Outcome(passed + verdict, scored + 1)
    return outcomes


def outcomes_of(trials: Iterable[TrialSummary]) -> Outcomes:
    return tally((trial.case, trial.status == "passed") for trial in trials if trial.checked)
