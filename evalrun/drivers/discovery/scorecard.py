"""The metrics, tables and warnings of a discovery cell."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from evalrun.base.jsonio import Json
from evalrun.drivers import tallies
from evalrun.drivers.decisions import production
from evalrun.drivers.decisions.thresholds import NEVER, Candidate, Floats, Formula, Rate, Sweep, Tally, Threshold
from evalrun.drivers.discovery.oracle import DiscoveryLabelMatch
from evalrun.drivers.tallies import Answered, rate_spec
from evalrun.records.metrics import Metric, MetricSpec, Scorecard, Table
from evalrun.records.suite import Case, Cell
from evalrun.records.trial import TrialSummary
from evalrun.stats import measure
from evalrun.stats.calibration import case_means

FALSE_INJECTION_BY_KIND = {kind: f"falseInjectionRate{kind.capitalize()}" for kind in ("chat", "direct", "workflow")}
SPECS = (
    rate_spec("top1Accuracy", "Top-1 accuracy", headline=True),
    rate_spec("coverage", "Coverage", headline=True),
    MetricSpec(name="injectionPrecision", label="Injection precision", unit="rate"),
    rate_spec("falseInjectionRate", "False injection", headline=True, higher_is_better=False),
    *(
        rate_spec(name, f"False injection: {kind}", higher_is_better=False)
        for kind, name in FALSE_INJECTION_BY_KIND.items()
    ),
    rate_spec("notOfferedRate", "Labelled agent not offered", higher_is_better=False),
    tallies.AGREEMENT,
    production.ON_TIME,
)
_USUAL_CONFIDENCES = [step / 100 for step in range(50, 96, 5)]
# Cosine similarities of a request and a description run lower than probabilities.
_USUAL_SIMILARITIES = [step / 100 for step in range(10, 96, 5)]
_OUTCOMES = ("injected right", "injected wrong", "not injected")
# The kinds of candidate in the sweep: picks on agent labels, and the kinds of none label.
_AGENT = ("right", "wrong")
_NONE = ("none", *FALSE_INJECTION_BY_KIND)


def trial_values(expected: Json, facts: Json) -> dict[str, float]:
    injects = int(facts["injects"])
    if expected["label"] == "agent":
        return {"top1Accuracy": int(facts["right"]), "coverage": injects, "notOfferedRate": int(not facts["offered"])}
    values: dict[str, float] = {"falseInjectionRate": injects}
    if kind := expected.get("kind"):
        values[FALSE_INJECTION_BY_KIND[kind]] = injects
    return values


def cell_metrics(cases: Mapping[str, Case], trials: Sequence[TrialSummary]) -> dict[str, Metric]:
    """The metrics that are more than the mean of the trials' values."""
    answers, groups = tallies.answered(trials), tallies.groups_in(cases, trials)
    on_agents = [answer for answer in answers if cases[answer.case].expected["label"] == "agent"]
    errors = sum(trial.errored and cases[trial.case].expected["label"] == "agent" for trial in trials)
    top1 = measure.rate(((case, facts["right"]) for case, facts in on_agents), errors=errors, groups=groups)
    top1.chance = tallies.majority_share([cases[case].expected["agentId"] for case, _ in on_agents])
    injected = ((case, facts["right"]) for case, facts in on_agents if facts["injects"])
    return {
        "top1Accuracy": top1,
        "injectionPrecision": measure.rate(injected, groups=groups),
        "agreement": tallies.agreement(((case, (facts["pick"], facts["injects"])) for case, facts in answers), groups),
        "onTimeRate": production.on_time(answers, groups),
    }


def summarise(policy: Json, cell: Cell, cases: Mapping[str, Case], trials: Sequence[TrialSummary]) -> Scorecard:
    card, answers = Scorecard(cell_metrics(cases, trials)), tallies.answered(trials)
    if not answers:
        return card
    on_agents = [answer for answer in answers if cases[answer.case].expected["label"] == "agent"]
    outcomes = ((_label(cases[case].expected), _outcome(facts)) for case, facts in answers)
    matrix = tallies.confusion("Confusion matrix", outcomes, _OUTCOMES)
    card.tables = [table for table in (matrix, _by_agent(answers, cases), _mix_ups(on_agents, cases)) if table.rows]
    production.add_warnings(card, answers, policy)
    if on_agents and not any(facts["injects"] for _, facts in on_agents):
        card.warnings.append("it never injects on agent labels, so it passes every none label for free")
        card.no_skill = "never offers an agent"
    if tied := sum(facts["tied"] for _, facts in on_agents):
        card.warnings.append(
            f"{tied} of {len(on_agents)} picks on agent labels were ties, which go to the first option"
        )
    sweep = Sweep(_threshold(policy, cell, trials), _candidates(cases, trials), tallies.groups_in(cases, trials))
    sweep.add_to(card, cell.gate)
    production.add_calibration(card, case_means((case, facts["samples"]) for case, facts in answers))
    return card


def _label(expected: Json) -> str:
    return f"none: {expected['kind']}" if expected.get("kind") else str(expected["label"])


def _outcome(facts: Json) -> str:
    if not facts["injects"]:
        return "not injected"
    return "injected right" if facts["right"] else "injected wrong"


def _by_agent(answers: Sequence[Answered], cases: Mapping[str, Case]) -> Table:
    """Precision and recall are those of the picks on agent labels, whether or not they would be injected."""
    hits: dict[str, tallies.Hits] = defaultdict(tallies.Hits)
    false_injections: Counter[str] = Counter()
    for case, facts in answers:
        if wanted := cases[case].expected.get("agentId"):
            hits[wanted].labelled += 1
            hits[wanted].right += facts["right"]
            if facts["pick"] is not None:
                hits[wanted if facts["right"] else facts["pick"]].picked += 1
        elif facts["injects"]:
            false_injections[facts["pick"]] += 1
            hits.setdefault(facts["pick"], tallies.Hits())
    return Table(
        title="By agent, weakest first",
        columns=["agent", "labelled", "picked", "precision", "recall", "F1", "false injections"],
        rows=[[agent, *hits[agent].figures(), false_injections[agent]] for agent in tallies.weakest_first(hits)],
    )


def _mix_ups(on_agents: Sequence[Answered], cases: Mapping[str, Case]) -> Table:
    wrong = Counter((cases[case].expected["agentId"], facts["pick"]) for case, facts in on_agents if not facts["right"])
    return Table(
        title="Commonest mix-ups",
        columns=["labelled", "picked", "trials"],
        rows=[[labelled, picked or "no agent", count] for (labelled, picked), count in wrong.most_common(5)],
    )


def _candidates(cases: Mapping[str, Case], trials: Sequence[TrialSummary]) -> list[Candidate]:
    candidates = []
    for trial in trials:
        expected = cases[trial.case].expected
        if trial.scored and (facts := trial.facts):
            kind = expected.get("kind") or "none"
            if expected["label"] == "agent":
                kind = "right" if facts["right"] else "wrong"
            candidates.append(Candidate(trial.case, kind, facts["strength"] if facts["eligible"] else NEVER))
        elif trial.errored and expected["label"] == "agent":
            candidates.append(Candidate(trial.case, "wrong", NEVER, erred=True))
    return candidates


def _injected(*kinds: str) -> Formula:
    return lambda tally: tally.acted(*kinds) / tally.total(*kinds)


def _precision(tally: Tally) -> Floats:
    return tally.acted("right") / tally.acted(*_AGENT)


def _pass_rate(tally: Tally) -> Floats:
    return (tally.total("right") + tally.held(*_NONE)) / tally.total(*_AGENT, *_NONE)


def _merit(tally: Tally) -> Floats:
    """Coverage less false injection, where a label that the suite lacks counts for nothing."""
    return tally.acted(*_AGENT) / max(tally.total(*_AGENT), 1) - tally.acted(*_NONE) / max(tally.total(*_NONE), 1)


def _threshold(policy: Json, cell: Cell, trials: Sequence[TrialSummary]) -> Threshold:
    rates = [
        Rate(_injected(*_AGENT), "coverage", "coverage", favours="low"),
        Rate(_precision, "precision", "injectionPrecision", favours="high"),
        Rate(_injected(*_NONE), "false injection", "falseInjectionRate", favours="high"),
        *(Rate(_injected(kind), metric=name, favours="high") for kind, name in FALSE_INJECTION_BY_KIND.items()),
    ]
    # With another oracle at work, the pass rate does not follow from the threshold.
    if all(check.advisory or check.oracle == DiscoveryLabelMatch.name for trial in trials for check in trial.checks):
        rates.append(Rate(_pass_rate, metric="passRate", favours="high"))
    setting, usual = "minConfidence", _USUAL_CONFIDENCES
    if "baseline" in cell.config:
        setting, usual = "similarityFloor", _USUAL_SIMILARITIES
    return Threshold("Threshold sweep", f"policy.{setting}", policy[setting], rates, _merit, usual)
