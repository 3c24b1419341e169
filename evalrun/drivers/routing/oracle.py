"""Whether the raw likelihood agrees with the label."""

from typing import Literal

from evalrun.base.errors import TrialError
from evalrun.base.schema import Model, Name, Probability
from evalrun.contracts.oracle import Oracle, OracleContext
from evalrun.drivers.decisions.production import TOLERANCE
from evalrun.loading.documents import validated
from evalrun.records.suite import Case, Cell, SuiteHeader
from evalrun.records.trial import Check, Output

NAME = "decision-label-match"


class LabelRule(Model):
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


def _action(output: Output) -> str:
    action: str = output["verdict"]
    if output["decidingConfidence"] is None:
        return action
    calibrated = " calibrated" if output["calibrated"] else ""
    late = ", late" if output["late"] else ""
    return f"{action} ({output['decidingConfidence']:.2f}{calibrated} for a switch{late})"
