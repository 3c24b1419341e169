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
    answered = tallies.answered(trials)
    if not answered:
        return Scorecard({})
    groups = tallies.groups_in(cases, trials)
    wanted = {trial.case: expected_kinds(cases[trial.case].expected) for trial in trials}
    erred = [trial.case for trial in trials if trial.errored]
    unchecked = [facts["unchecked"] for _, facts in answered if "unchecked" in facts]

    right_kinds = ((case, facts["kind"] in wanted[case]) for case, facts in answered)
    kind_accuracy = measure.rate(right_kinds, errors=len(erred), groups=groups)
    accepted = Counter(kind for case, _ in answered for kind in wanted[case])
    kind_accuracy.chance = max(accepted.values()) / len(answered)
    valid = ((case, facts["validArguments"]) for case, facts in answered if "validArguments" in facts)
    # A call that could not be checked counts against a gate, as an error does.
    unknown = len(unchecked) + sum("action" in wanted[case] for case in erred)
    metrics = {
        "kindAccuracy": kind_accuracy,
        "validArgumentsRate": measure.rate(valid, errors=unknown, groups=groups),
        "agreement": tallies.agreement(((case, (facts["kind"], *facts["called"])) for case, facts in answered), groups),
    }
    kinds = ((" or ".join(wanted[case]), facts["kind"]) for case, facts in answered)
    card = Scorecard(metrics, [tallies.confusion("Confusion matrix", kinds)])
    sends_tools = cell.config.get("toolCallingMode") != "envelope"
    if sends_tools and "action" in accepted and not any(facts["called"] for _, facts in answered):
        card.warnings.append("it never called a tool; some servers silently drop tools that the model cannot use")
    if unchecked:
        card.warnings.append(
            f"the arguments of {len(unchecked)} of {len(answered)} trials are unchecked: {unchecked[0]}"
        )
    return card
