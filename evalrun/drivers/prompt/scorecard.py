"""A prompt cell's metrics, table and warnings."""

from collections import Counter
from collections.abc import Mapping, Sequence

from evalrun.drivers import tallies
from evalrun.drivers.prompt.cases import expected_kinds
from evalrun.drivers.prompt.oracles import ResponseWellFormed
from evalrun.drivers.tallies import rate_spec
from evalrun.records.metrics import Scorecard
from evalrun.records.suite import Case, Cell
from evalrun.records.trial import TrialSummary
from evalrun.stats import measure

SPECS = (
    rate_spec("passRate", "Pass rate", headline=True),
    rate_spec("kindAccuracy", "Right kind", headline=True),
    rate_spec("wellFormedRate", "Well formed", headline=True),
    rate_spec("validArgumentsRate", "Valid arguments", headline=True),
    tallies.AGREEMENT,
)


def trial_values(case: Case, trial: TrialSummary) -> dict[str, float]:
    if not trial.facts:
        return {}
    values: dict[str, float] = {"kindAccuracy": int(trial.facts["kind"] in expected_kinds(case.expected))}
    for check in trial.checks:
        if check.oracle == ResponseWellFormed.name:
            values["wellFormedRate"] = int(check.passed)
    if "validArguments" in trial.facts:
        values["validArgumentsRate"] = int(trial.facts["validArguments"])
    return values


def summarise(cell: Cell, cases: Mapping[str, Case], trials: Sequence[TrialSummary]) -> Scorecard:
    steps = [(trial.case, trial.facts) for trial in trials if trial.scored and trial.facts]
    if not steps:
        return Scorecard({})
    groups = tallies.groups_in(cases, trials)
    wanted = {trial.case: expected_kinds(cases[trial.case].expected) for trial in trials}
    erred = [trial.case for trial in trials if trial.errored]
    unchecked = [step["unchecked"] for _, step in steps if "unchecked" in step]

    right_kinds = ((case, step["kind"] in wanted[case]) for case, step in steps)
    kind_accuracy = measure.rate(right_kinds, errors=len(erred), groups=groups)
    accepted = Counter(kind for case, _ in steps for kind in wanted[case])
    kind_accuracy.chance = max(accepted.values()) / len(steps)
    valid = ((case, step["validArguments"]) for case, step in steps if "validArguments" in step)
    # A call that could not be checked counts against a gate, as an error does.
    unknown = len(unchecked) + sum("action" in wanted[case] for case in erred)
    metrics = {
        "kindAccuracy": kind_accuracy,
        "validArgumentsRate": measure.rate(valid, errors=unknown, groups=groups),
        "agreement": tallies.agreement(((case, (step["kind"], *step["called"])) for case, step in steps), groups),
    }
    matrix = tallies.confusion("Confusion matrix", ((" or ".join(wanted[case]), step["kind"]) for case, step in steps))
    card = Scorecard(metrics, [matrix])
    sends_tools = cell.config.get("toolCallingMode") != "envelope"
    if sends_tools and "action" in accepted and not any(step["called"] for _, step in steps):
        card.warnings.append("it never called a tool; some servers silently drop tools that the model cannot use")
    if unchecked:
        card.warnings.append(f"the arguments of {len(unchecked)} of {len(steps)} trials are unchecked: {unchecked[0]}")
    return card
