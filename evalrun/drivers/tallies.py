"""Tables and metrics that every kind of decision suite shares."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence

from evalrun.records.metrics import Metric, MetricSpec, Table
from evalrun.scoring import measure

AGREEMENT = MetricSpec(name="agreement", label="Agreement", unit="rate")


def agreement(verdicts: Iterable[tuple[str, Hashable]]) -> Metric:
    """The share of a case's repeats that gave its commonest verdict. One repeat shows nothing."""
    by_case: dict[str, Counter[Hashable]] = defaultdict(Counter)
    for case, verdict in verdicts:
        by_case[case][verdict] += 1
    repeated = {case: seen for case, seen in by_case.items() if seen.total() > 1}
    metric = measure.rate((case, max(seen.values()) / seen.total()) for case, seen in repeated.items())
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
    )


def share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
