"""Discovery's metrics."""

from collections.abc import Mapping, Sequence

from evalrun.base.jsonio import Json
from evalrun.drivers import tallies
from evalrun.drivers.decisions import production
from evalrun.drivers.tallies import rate_spec
from evalrun.records.metrics import Metric, MetricSpec
from evalrun.records.suite import Case
from evalrun.records.trial import TrialSummary
from evalrun.stats import measure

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


def trial_values(expected: Json, facts: Json) -> dict[str, float]:
    injects = int(facts["injects"])
    if expected["label"] == "agent":
        return {"top1Accuracy": int(facts["right"]), "coverage": injects, "notOfferedRate": int(not facts["offered"])}
    values: dict[str, float] = {"falseInjectionRate": injects}
    if kind := expected.get("kind"):
        values[FALSE_INJECTION_BY_KIND[kind]] = injects
    return values


def cell_metrics(cases: Mapping[str, Case], trials: Sequence[TrialSummary]) -> dict[str, Metric]:
    """Those that are more than the mean of the trials' values."""
    answers, groups = production.answered(trials), tallies.groups_in(cases, trials)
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
