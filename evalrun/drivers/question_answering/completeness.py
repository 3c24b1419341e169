"""The share of the reference that the answer gives: by its words, less what the local judge finds contradicted."""

from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING

from evalrun.base.errors import listing
from evalrun.base.jsonio import Json
from evalrun.base.text import excerpt
from evalrun.contracts.entailment import Infer
from evalrun.contracts.oracle import Judgement, OracleContext
from evalrun.contracts.outputs import Answer
from evalrun.drivers.question_answering.expected import references
from evalrun.drivers.question_answering.judging import Judge, JudgeConfig
from evalrun.drivers.question_answering.refusal import phrases_of_suite
from evalrun.records.metrics import MetricSpec
from evalrun.records.suite import Case
from evalrun.records.trial import Check
from evalrun.scoring.folding import count_words

if TYPE_CHECKING:
    from evalrun.scoring.reference.completeness import Completeness, ReferenceSentence

_MOST_PARTS_SHOWN = 20
# The model also calls a sentence contradicted that is merely about something else.
_LEAST_GIVEN_TO_ASK = 0.5


class AnswerCompleteness(Judge):
    """How much of the reference the answer gives. That rewards length, so the answer's words are counted too."""

    name = "completeness"
    takes_local_model = True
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
        self.settings = JudgeConfig.read({})
        self._refusals = phrases_of_suite(context.options)
        self._counts_only_words = all(spec.name != "completeness" for spec in context.metrics)

    async def check(self, case: Case, output: Answer) -> Judgement:
        # An answer that is not reported is for reference-answer to name, which a user may have switched off.
        if (answer := output.get("answer")) is None:
            return None
        if self._counts_only_words or not references(case):
            return {"answerWords": count_words(answer)}
        return self._as_check(self._by_words(case, answer), answer)

    def may_judge(self, case: Case) -> bool:
        return self.offline and not self._counts_only_words and bool(references(case))

    def local_inputs(self, case: Case, output: Answer) -> object:
        answer = output.get("answer")
        return None if answer is None else [references(case), answer, self._refusals]

    def judge_locally(self, case: Case, output: Answer, infer: Infer) -> Check:
        answer = output["answer"]
        return self._as_check(less_what_is_contradicted(self._by_words(case, answer), case, answer, infer), answer)

    def _by_words(self, case: Case, answer: str) -> "Completeness":
        return self._completeness(case.input, references(case), answer, refusals=self._refusals)

    def _as_check(self, measured: "Completeness", answer: str) -> Check:
        check = completeness_check(measured, passed=measured.value == 1)
        check.advisory = True
        check.values = {"completeness": measured.value, "answerWords": count_words(answer)}
        return check


def less_what_is_contradicted(measured: "Completeness", case: Case, answer: str, infer: Infer) -> "Completeness":
    """A sentence of the reference that the answer contradicts is not given, however many words they share."""
    from evalrun.scoring.entailment import contradicted

    given = [part.text for part in measured.parts if part.given >= _LEAST_GIVEN_TO_ASK]
    denied = set(compress(given, contradicted(case.input, given, answer, infer)))
    parts = [replace(part, given=0, is_contradicted=True) if part.text in denied else part for part in measured.parts]
    return replace(measured, parts=tuple(parts))


def completeness_check(measured: "Completeness", *, passed: bool) -> Check:
    """Its details hold the sentences of the reference that lack something, for reports to mark."""
    check = Check(passed=passed, score=measured.value, field="answer")
    check.message = f"the answer gives {measured.value:.2f} of the reference"
    if lacking := [part for part in measured.parts if part.given < 1]:
        least = min(lacking, key=lambda part: (not part.is_contradicted, part.given))
        if least.is_contradicted:
            check.message += f', and contradicts "{excerpt(least.text, 120)}"'
        elif len(measured.parts) > 1:
            check.message += f', and least of "{excerpt(least.text, 120)}"'
        elif least.missing:
            check.message += f", without {listing(least.missing, 8)}"
        check.details = {"reference": measured.reference, "parts": list(map(_shown, lacking[:_MOST_PARTS_SHOWN]))}
    return check


def _shown(part: "ReferenceSentence") -> Json:
    shown: Json = {"text": part.text, "given": round(part.given, 2), "missing": list(part.missing)}
    if part.is_contradicted:
        shown["contradicted"] = True
    return shown
