"""Tables and metrics that every kind of decision suite shares."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from evalrun.base.jsonio import Json
from evalrun.records.metrics import Metric, MetricSpec, Table
from evalrun.records.suite import Case
from evalrun.records.trial import TrialSummary
from evalrun.stats import measure
from evalrun.stats.intervals import Groups

AGREEMENT = MetricSpec(name="agreement", label="Agreement", unit="rate")


class Answered(NamedTuple):
    """A scored trial."""

    case: str
    facts: Json


def answered(trials: Sequence[TrialSummary]) -> list[Answered]:
    return [Answered(trial.case, trial.facts) for trial in trials if trial.scored and trial.facts]


def rate_spec(name: str, label: str, *, headline: bool = False, higher_is_better: bool = True) -> MetricSpec:
    """A rate that each trial has a value of."""
    return MetricSpec(
        name=name, label=label, unit="rate", per_case=True, headline=headline, higher_is_better=higher_is_better
    )


def groups_in(cases: Mapping[str, Case], trials: Iterable[TrialSummary]) -> Groups:
    return measure.groups_of(cases[trial.case] for trial in trials)


def agreement(verdicts: Iterable[tuple[str, Hashable]], groups: Groups) -> Metric:
    """The share of a case's repeats that gave its commonest verdict. One repeat shows nothing."""
    by_case: dict[str, Counter[Hashable]] = defaultdict(Counter)
    for case, verdict in verdicts:
        by_case[case][verdict] += 1
    repeated = {case: seen for case, seen in by_case.items() if seen.total() > 1}
    shares = ((case, max(seen.values()) / seen.total()) for case, seen in repeated.items())
    metric = measure.rate(shares, groups=groups)
    metric.n = sum(seen.total() for seen in repeated.values())
    return metric


def majority_share(labels: Sequence[Hashable]) -> float | None:
    """What always giving the commonest label would score."""
    return max(Counter(labels).values()) / len(labels) if labels else None


def confusion(title: str, pairs: Iterable[tuple[str, str]], outcomes: Sequence[str] = ()) -> Table:
    """A row for each label, and a column for each outcome."""
    counts = Counter(pairs)
    columns = list(dict.fromkeys([*outcomes, *sorted(outcome for _, outcome in counts)]))
    labels = sorted({label for label, _ in counts})
    return Table(
        title=title,
        columns=["label", *columns],
        rows=[[label, *(counts[label, outcome] for outcome in columns)] for label in labels],
        axes=("labelled", "decided"),
    )


def share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


@dataclass
class Hits:
    """For one class: the trials with its label, those in which it was picked, and those with both."""

    labelled: int = 0
    picked: int = 0
    right: int = 0

    @property
    def f1(self) -> float | None:
        return share(2 * self.right, self.labelled + self.picked)

    def figures(self) -> list[float | None]:
        """Labelled, picked, precision, recall and F1."""
        return [self.labelled, self.picked, share(self.right, self.picked), share(self.right, self.labelled), self.f1]


def weakest_first(by_name: Mapping[str, Hits]) -> list[str]:
    """The names by their F1, and those with none last."""

    def rank(name: str) -> tuple[bool, float, int, str]:
        hits = by_name[name]
        return hits.f1 is None, hits.f1 or 0.0, -hits.labelled, name

    return sorted(by_name, key=rank)
