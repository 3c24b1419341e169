"""The share of the reference that the answer gives, with no model."""

from typing import TYPE_CHECKING

from evalrun.base.text import excerpt
from evalrun.contracts.oracle import Judgement, Oracle, OracleContext
from evalrun.contracts.outputs import Answer
from evalrun.drivers.question_answering.expected import references
from evalrun.drivers.question_answering.refusal import phrases_of_suite
from evalrun.records.metrics import MetricSpec
from evalrun.records.suite import Case
from evalrun.records.trial import Check
from evalrun.scoring.folding import count_words

if TYPE_CHECKING:
    from evalrun.scoring.reference.completeness import Completeness

_MOST_PARTS_SHOWN = 20


class AnswerCompleteness(Oracle[Answer]):
    """How much of the reference the answer gives. That rewards length, so the answer's words are counted too."""

    name = "completeness"
    decisions = ("question-answering",)
    metrics = (
        MetricSpec(name="completeness", label="Completeness"),
        MetricSpec(name="answerWords", label="Answer words", unit="count", quality=False),
    )

    def __init__(self, context: OracleContext) -> None:
        super().__init__(context)
        if context.config:
            raise ValueError('it has no settings. For a pass or fail, give reference-answer a "passAt".')
        # Looking up any metric imports every oracle, and only runs that use this one should pay for its tables.
        from evalrun.scoring.reference.completeness import completeness

        self._completeness = completeness
        self._refusals = phrases_of_suite(context.options)
        self._counts_only_words = all(spec.name != "completeness" for spec in context.metrics)

    async def check(self, case: Case, output: Answer) -> Judgement:
        # An answer that is not reported is for reference-answer to name, which a user may have switched off.
        if (answer := output.get("answer")) is None:
            return None
        if self._counts_only_words or not references(case):
            return {"answerWords": count_words(answer)}
        measured = self._completeness(case.input, references(case), answer, refusals=self._refusals)
        check = completeness_check(measured, passed=measured.value == 1)
        check.advisory = True
        check.values = {"completeness": measured.value, "answerWords": count_words(answer)}
        return check


def completeness_check(measured: "Completeness", *, passed: bool) -> Check:
    """Its details hold the sentences of the reference that lack something, for reports to mark."""
    check = Check(passed=passed, score=measured.value, field="answer")
    check.message = f"the answer gives {measured.value:.2f} of the reference"
    if lacking := [part for part in measured.parts if part.given < 1]:
        least = min(lacking, key=lambda part: part.given)
        check.message += f', and least of "{excerpt(least.text, 120)}"'
        parts = [
            {"text": part.text, "given": round(part.given, 2), "missing": list(part.missing)}
            for part in lacking[:_MOST_PARTS_SHOWN]
        ]
        check.details = {"reference": measured.reference, "parts": parts}
    return check
