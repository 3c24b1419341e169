"""One cell's counts, metrics, slices and scorecard."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from evalrun.analysis.metrics import SuiteMeasurer
from evalrun.analysis.values import cell_values
from evalrun.base.errors import listing
from evalrun.records.outcomes import CellValues
from evalrun.records.run import CellSummary, Slice
from evalrun.records.trial import STATUSES, TrialSummary
from evalrun.stats.intervals import FEWEST_GROUPS

_MOST_CAUSES = 50
_MOST_SLICES = 200
# Ids, times and ports: any word with a digit, but for an HTTP status.
_VARYING = re.compile(r"(HTTP \d{3})\b|(?<![\w.:+-])(?=[\w.:+-]{0,200}?\d)[\w.:+-]+")


def summarise_cell(
    cell: CellSummary, measurer: SuiteMeasurer, trials: Sequence[TrialSummary], planned: int
) -> CellValues:
    """Fills in `cell`, and returns the values behind it. A planned trial that was never stored counts as not run."""
    values = cell_values(trials, measurer.suite.metrics)
    scored = [trial for trial in trials if trial.scored]
    statuses = Counter(trial.status for trial in trials)
    statuses["skipped"] += planned - len(trials)
    cell.counts = {status: statuses[status] for status in (*STATUSES, *statuses)}
    cell.not_run = planned - len(trials) + sum(trial.skip_reason == "notRun" for trial in trials)
    cell.flaky = tuple(case for case, outcome in values.outcomes.items() if outcome.is_flaky)
    cell.blame = dict(Counter(trial.blame for trial in scored if trial.blame).most_common())
    causes = error_causes([trial.reason or "" for trial in trials if trial.errored])
    cell.errors, cell.error_causes = dict(causes[:_MOST_CAUSES]), len(causes)
    cell.routes = _routes(scored)
    cell.cached, cell.reused = sum(trial.cached for trial in scored), sum(trial.reused for trial in scored)
    cell.retried = sum(bool(trial.retries) for trial in trials)
    cell.free = bool(scored) and all(trial.model_calls == 0 for trial in scored)

    card = measurer.scorecard(cell, trials, values)
    cell.metrics, cell.tables, cell.curves = card.metrics, tuple(card.tables), tuple(card.curves)
    cell.no_skill = card.no_skill
    cell.warnings, cell.notes = (*card.warnings, *card.notes), tuple(card.notes)
    if scored and measurer.has_too_few_groups:
        cell.warnings += (
            f"there are under {FEWEST_GROUPS} groups, so intervals and tests take the cases as independent",
        )
    if scored and (empty := [name for name in measurer.suite.columns if cell.metrics[name].value is None]):
        cell.warnings += (f"no case has a value of {listing(empty)}: none expects or reports what that needs",)
    if strayed := sum(bool(trial.ran.get("failedOver")) for trial in scored):
        cell.warnings += (f"{strayed} of {len(scored)} trials failed over to another model",)
    cell.slices = _slices(cell, measurer, trials, values) if scored else {}
    return values


def error_causes(reasons: Sequence[str]) -> list[tuple[str, int]]:
    """The first message and the count of each cause, commonest first."""
    first: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for reason, count in Counter(reasons).items():
        counts[first.setdefault(_VARYING.sub(r"\1", reason), reason)] += count
    return counts.most_common()


def _routes(trials: Sequence[TrialSummary]) -> dict[str, dict[str, int]]:
    routes: dict[str, Counter[str]] = defaultdict(Counter)
    for trial in trials:
        for key, value in trial.ran.items():
            if isinstance(value, str):
                routes[key][value] += 1
    return {key: dict(seen.most_common()) for key, seen in routes.items()}


def _slices(
    cell: CellSummary, measurer: SuiteMeasurer, trials: Sequence[TrialSummary], values: CellValues
) -> dict[str, Slice]:
    by_tag: dict[str, list[TrialSummary]] = defaultdict(list)
    for trial in trials:
        if cell.partial and trial.status == "skipped":
            continue
        for tag in dict.fromkeys(measurer.cases[trial.case].tags):
            by_tag[tag].append(trial)
    largest = sorted(by_tag, key=lambda tag: -len(by_tag[tag]))[:_MOST_SLICES]
    if len(by_tag) > _MOST_SLICES:
        cell.warnings += (f"of {len(by_tag):,} tags, only the {_MOST_SLICES} largest and those gated have a slice",)
    slices = {
        tag: Slice(
            cases=len({trial.case for trial in tagged}),
            errors=sum(trial.errored for trial in tagged),
            metrics=measurer.metrics(cell, tagged, values),
        )
        for tag, tagged in by_tag.items()
        if tag in largest or tag in measurer.suite.tag_gates
    }
    return dict(sorted(slices.items(), key=lambda item: measurer.suite.strength(item[1].metrics)))
