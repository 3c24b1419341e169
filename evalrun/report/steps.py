"""The turns and steps of an agent's output: one trial's on a time line, and a cell's summed by name."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple, cast

from evalrun.base.jsonio import Json, to_text
from evalrun.contracts.outputs import reported_steps
from evalrun.records.metrics import TOOL_CHECKS, Unit, show_value
from evalrun.records.trial import Check, Trial
from evalrun.report.tables import ERRORS, Entry, Row, TextTable

# A cell whose first outputs do not report steps is taken to have none, so that the rest need not be read.
_OUTPUTS_TRIED = 20


def turns_of(output: Json | None) -> list[Json]:
    """Empty unless the trial was a session. A user's own driver may mean something else by `turns`."""
    turns = (output or {}).get("turns")
    if isinstance(turns, list) and all(isinstance(turn, dict) and "input" in turn for turn in turns):
        return turns
    return []


def steps_of(output: Json | None) -> list[Json]:
    """Those of a single output, or of all the turns of a session."""
    if turns := turns_of(output):
        return [step for turn in turns for step in steps_of(turn)]
    return cast("list[Json]", reported_steps(output or {}) or [])


def without_raw_steps(output: Json) -> Json:
    """`extra` keeps the steps and the agent as the target gave them, which a time line would only repeat."""
    if not steps_of(output) or not isinstance(output.get("extra"), dict):
        return output
    shown = dict(output)
    extra = {name: value for name, value in shown.pop("extra").items() if name not in ("steps", "agent")}
    return shown | {"extra": extra} if extra else shown


def describe_calls(output: Json) -> str:
    """What was called, in order, on one line."""
    names = []
    for step in steps_of(output):
        if step["kind"] != "model":
            names.append(step["name"] + (" (failed)" if step.get("error") else ""))
    return ", ".join(names)


def step_figures(step: Json) -> list[str]:
    figures = [show_value(step["durationMs"], "ms")] if step.get("durationMs") is not None else []
    usage = step.get("usage") or {}
    if usage.get("inputTokens") is not None:
        figures.append(f"{usage['inputTokens']:,} tokens in, {show_value(usage.get('outputTokens'), 'count')} out")
    if usage.get("costUsd") is not None:
        figures.append(show_value(usage["costUsd"], "usd"))
    return figures


def result_text(step: Json) -> str:
    """A retrieval's passages go by their ids, where they have any."""
    result = step["result"]
    if step["kind"] == "retrieval" and isinstance(result, list) and all(isinstance(one, dict) for one in result):
        return ", ".join(to_text(passage.get("id") or passage.get("text")) for passage in result) or "(nothing)"
    return to_text(result)


class Faults(NamedTuple):
    """What the checks on tools found, by the steps' places."""

    first_wrong: int | None
    """One past the last step when a call is missing."""
    failed: set[int]


def faults_in(steps: Sequence[Json], checks: Iterable[Check]) -> Faults:
    details = [check.details for check in checks if check.category == TOOL_CHECKS and check.details]
    first_wrong = min((one["firstWrongStep"] for one in details if "firstWrongStep" in one), default=None)
    failed = {place for place, step in enumerate(steps) if step.get("error")}
    failed.update(place for one in details for place in one.get("failedSteps", ()))
    return Faults(first_wrong, failed)


def other_details(check: Check) -> Json:
    """Those that a time line does not show."""
    shown = ("firstWrongStep", "failedSteps", "blame") if check.category == TOOL_CHECKS else ()
    return {name: value for name, value in (check.details or {}).items() if name not in shown}


class Span(NamedTuple):
    """Where a step lies on its time line, which runs from 0 to 1."""

    start: float
    end: float


def time_line(steps: Sequence[Json]) -> list[Span | None]:
    """None for a step with no time. One that has a length but no start is put after the step before it."""
    times: list[tuple[float, float] | None] = []
    reached = 0.0
    for step in steps:
        start, length = step.get("startMs"), step.get("durationMs")
        if start is None and length is None:
            times.append(None)
            continue
        start = reached if start is None else start
        reached = start + max(length or 0.0, 0.0)
        times.append((start, reached))
    known = [time for time in times if time]
    first = min((start for start, _ in known), default=0.0)
    whole = max((end for _, end in known), default=0.0) - first or 1.0
    return [time and Span((time[0] - first) / whole, (time[1] - first) / whole) for time in times]


@dataclass
class _Tally:
    calls: int = 0
    errors: int = 0
    durations: list[float] = field(default_factory=list)
    tokens: list[float] = field(default_factory=list)
    costs: list[float] = field(default_factory=list)

    def add(self, step: Json, *, has_failed: bool) -> None:
        self.calls += 1
        self.errors += has_failed
        if step.get("durationMs") is not None:
            self.durations.append(step["durationMs"])
        usage = step.get("usage") or {}
        if usage.get("inputTokens") is not None:
            self.tokens.append(usage["inputTokens"] + (usage.get("outputTokens") or 0))
        if usage.get("costUsd") is not None:
            self.costs.append(usage["costUsd"])

    def total(self, amounts: list[float], unit: Unit) -> str:
        """Unknown is not zero, so a sum over only some of the calls is a lower bound."""
        if not amounts:
            return show_value(None, unit)
        return ("≥ " if len(amounts) < self.calls else "") + show_value(sum(amounts), unit)


def steps_table(trials: Iterable[Trial]) -> TextTable | None:
    """Time, cost and errors by the steps' names, the longest in all first."""
    tallies: dict[tuple[str, str], _Tally] = {}
    reports_steps = False
    for number, trial in enumerate(trial for trial in trials if trial.output):
        if number == _OUTPUTS_TRIED and not reports_steps:
            break
        for output, checks in outputs_with_checks(trial):
            reports_steps |= "steps" in output
            steps = steps_of(output)
            failed = faults_in(steps, checks).failed
            for place, step in enumerate(steps):
                tallies.setdefault((step["name"], step["kind"]), _Tally()).add(step, has_failed=place in failed)
    rows: list[Row] = []
    for (name, kind), tally in sorted(tallies.items(), key=lambda item: (-sum(item[1].durations), -item[1].calls)):
        errors = Entry(f"{tally.errors:,}", tone="unmeasured" if tally.errors else "")
        typical = show_value(median(tally.durations) if tally.durations else None, "ms")
        totals = tally.total(tally.durations, "ms"), tally.total(tally.tokens, "count"), tally.total(tally.costs, "usd")
        rows.append([name, kind, f"{tally.calls:,}", errors, typical, *totals])
    columns = ["Step", "Kind", "Calls", ERRORS, "p50", "Time", "Tokens", "Cost"]
    return TextTable(columns, rows, word_columns=2) if rows else None


def outputs_with_checks(trial: Trial) -> Iterator[tuple[Json, Sequence[Check]]]:
    """The trial's output, or that of each turn of a session, with the checks that judged it."""
    turns = turns_of(trial.output)
    for number, turn in enumerate(turns, start=1):
        yield turn, [check for check in trial.checks if check.turn == number]
    if not turns:
        yield trial.output or {}, trial.checks
