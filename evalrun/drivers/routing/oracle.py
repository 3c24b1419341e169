"""Whether the raw likelihood agrees with the label, and whether the message went to the labelled agent."""

from typing import Literal

from evalrun.base.errors import TrialError
from evalrun.base.schema import Model, Name, Probability
from evalrun.contracts.oracle import Oracle, OracleContext
from evalrun.drivers.decisions.catalog import folded, same_id
from evalrun.loading.validation import validated
from evalrun.records.limits import TOLERANCE
from evalrun.records.metrics import MetricSpec
from evalrun.records.suite import Case, Cell, SuiteHeader
from evalrun.records.trial import Check, Output

NAME = "decision-label-match"


class LabelRule(Model):
    """The oracle's config: a likelihood of `threshold` or more under `question` means `positive_label`."""

    question: Name = "continues"
    positive_label: Literal["continue", "switch"] = "continue"
    threshold: Probability = 0.5

    @classmethod
    def of(cls, suite: SuiteHeader, cell: Cell) -> "LabelRule":
        """The rule of the cell's oracle, which its metrics follow too."""
        written = [oracle for oracle in (*cell.oracles, *suite.options["oracles"]) if oracle["type"] == NAME]
        return cls.model_validate(written[0].get("config", {}) if written else {})

    def likelihood(self, output: Output) -> float:
        value = output["answers"].get(self.question)
        if not isinstance(value, float):
            raise TrialError(f'the decision has no likelihood "{self.question}", which {NAME} reads')
        return value

    def says_positive(self, likelihood: float) -> bool:
        return likelihood >= self.threshold - TOLERANCE

    def verdict(self, likelihood: float) -> str:
        return "continue" if self.says_positive(likelihood) == (self.positive_label == "continue") else "switch"


class DecisionLabelMatch(Oracle):
    """The likelihood of continuing agrees with the label."""

    name = NAME
    category = "DEC"
    decisions = ("conversation-routing",)

    def __init__(self, context: OracleContext) -> None:
        super().__init__(context)
        self._rule = validated(LabelRule, context.config, "config")

    async def check(self, case: Case, output: Output) -> Check:
        rule, label = self._rule, case.expected["label"]
        likelihood = rule.likelihood(output)
        verdict = rule.verdict(likelihood)
        message = f"labelled {label}; {rule.question} {likelihood:.2f} means {verdict} at {rule.threshold:g}"
        return Check(
            passed=label in (verdict, "ambiguous"),
            advisory=label == "ambiguous",
            message=f"{message}; production would {_action(output)}",
        )


class DestinationMatch(Oracle):
    """The labelled agent is the pick, where the router could have picked it."""

    name = "destination-match"
    category = "DEC"
    decisions = ("conversation-routing",)
    metrics = (
        MetricSpec(name="destinationAccuracy", label="Right agent", unit="rate", conditional=True, on_demand=True),
    )

    def __init__(self, context: OracleContext) -> None:
        super().__init__(context)
        self._active_agents = set(map(folded, context.options.get("activeAgents", ())))

    async def check(self, case: Case, output: Output) -> Check | None:
        wanted, pick = case.expected.get("agentId"), output["picks"].get("route")
        if wanted is None or pick is None:
            return None
        picked = pick.get("agent") or pick["value"]
        if not self._could_have_picked(wanted, picked, output):
            return None
        is_right = same_id(picked, wanted)
        return Check(
            passed=is_right,
            message=f"labelled {wanted}; picked {picked or 'no agent'}",
            # Most messages continue, and would drown the switches.
            values={"destinationAccuracy": float(is_right) if case.expected["label"] == "switch" else None},
        )

    def _could_have_picked(self, wanted: str, picked: str | None, output: Output) -> bool:
        """A chat model has only the options. A user's router that names an agent has the whole catalog."""
        if any(same_id(option, wanted) for option in output["answers"]["route"]):
            return True
        is_own_router = "implied" in output
        names_an_agent = picked is not None and not same_id(picked, self.context.options["elsewhere"])
        return is_own_router and names_an_agent and folded(wanted) in self._active_agents


def _action(output: Output) -> str:
    action: str = output["verdict"]
    if output["decidingConfidence"] is None:
        return action
    calibrated = " calibrated" if output["calibrated"] else ""
    late = ", late" if output["late"] else ""
    return f"{action} ({output['decidingConfidence']:.2f}{calibrated} for a switch{late})"
