"""Discovery metrics, by trial."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from evalrun.base.jsonio import Json
from evalrun.drivers import tallies
from evalrun.drivers.decisions import notes
from evalrun.drivers.decisions.classification import calibration_report, sweep_curve
from evalrun.drivers.decisions.driver import TOLERANCE
from evalrun.records.metrics import Metric, Scorecard, Table
from evalrun.records.suite import Case
from evalrun.records.trial import TrialSummary
from evalrun.scoring import measure
from evalrun.stats.calibration import case_means

NONE_KINDS = ("chat", "direct", "workflow")
_THRESHOLDS = [step / 100 for step in range(50, 96, 5)]
# Cosine similarities of a request and a description run lower than probabilities.
_SEARCH_THRESHOLDS = [step / 100 for step in range(10, 96, 5)]
_OUTCOMES = ("injected right", "injected wrong", "not injected")


def summarise(policy: Json, cases: Mapping[str, Case], trials: Sequence[TrialSummary], *, is_search: bool) -> Scorecard:
    decisions = notes.decided(trials)
    expected = {case: cases[case].expected for case, _ in decisions}
    agents = [(case, facts) for case, facts in decisions if expected[case]["label"] == "agent"]
    nones = [(case, facts) for case, facts in decisions if expected[case]["label"] == "none"]
    lost = sum(trial.errored and cases[trial.case].expected["label"] == "agent" for trial in trials)

    def rates(injects: Callable[[Json], bool]) -> dict[str, Metric]:
        return {
            "coverage": measure.rate(((case, injects(facts)) for case, facts in agents), errors=lost),
            "injectionPrecision": measure.rate((case, facts["right"]) for case, facts in agents if injects(facts)),
            "falseInjectionRate": measure.rate((case, injects(facts)) for case, facts in nones),
        }

    metrics = {"top1Accuracy": measure.rate(((case, facts["right"]) for case, facts in agents), errors=lost)}
    metrics["top1Accuracy"].chance = tallies.majority_share([expected[case]["agentId"] for case, _ in agents])
    metrics |= rates(lambda facts: facts["injects"])
    for kind in NONE_KINDS:
        of_kind = ((case, facts["injects"]) for case, facts in nones if expected[case].get("kind") == kind)
        metrics[f"falseInjectionRate{kind.capitalize()}"] = measure.rate(of_kind)
    metrics["notOfferedRate"] = measure.rate((case, not facts["offered"]) for case, facts in agents)
    metrics["agreement"] = tallies.agreement((case, (facts["pick"], facts["injects"])) for case, facts in decisions)
    metrics["onTimeRate"] = notes.on_time(decisions)
    if not decisions:
        return Scorecard(metrics)

    sweep = Table(title="Threshold sweep", columns=["threshold", "coverage", "precision", "false injection"], rows=[])
    for threshold in _SEARCH_THRESHOLDS if is_search else _THRESHOLDS:
        sweep.rows.append([threshold, *(metric.value for metric in rates(_injects_at(threshold)).values())])
    outcomes = ((_label(expected[case]), _outcome(facts)) for case, facts in decisions)
    tables = [tallies.confusion("Confusion matrix", outcomes, _OUTCOMES), _mix_ups(agents, expected), sweep]
    calibration, curves = calibration_report(case_means((case, facts["samples"]) for case, facts in decisions))
    warnings = notes.production_warnings(decisions, policy)
    if metrics["coverage"].value == 0:
        warnings.append("it never injects on agent labels, so it passes every none label for free")
    if tied := sum(facts["tied"] for _, facts in agents):
        warnings.append(f"{tied} of {len(agents)} picks on agent labels were ties, which go to the first option")
    curves.append(sweep_curve(sweep, sweep.columns[1:]))
    return Scorecard(metrics, [table for table in (*tables, calibration) if table.rows], curves, warnings)


def _injects_at(threshold: float) -> Callable[[Json], bool]:
    return lambda facts: facts["eligible"] and facts["strength"] >= threshold - TOLERANCE


def _label(expected: Json) -> str:
    return f"none: {expected['kind']}" if expected.get("kind") else str(expected["label"])


def _outcome(facts: Json) -> str:
    if not facts["injects"]:
        return "not injected"
    return "injected right" if facts["right"] else "injected wrong"


def _mix_ups(agents: notes.Decided, expected: Mapping[str, Json]) -> Table:
    wrong = Counter((expected[case]["agentId"], facts["pick"]) for case, facts in agents if not facts["right"])
    return Table(
        title="Commonest mix-ups",
        columns=["labelled", "picked", "trials"],
        rows=[[labelled, picked, count] for (labelled, picked), count in wrong.most_common(5)],
    )
