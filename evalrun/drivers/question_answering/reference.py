"""The answer against expected.answer: offline, or by the judge model where the suite asks for it."""

from functools import cached_property
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from evalrun.base.text import excerpt
from evalrun.contracts.entailment import Infer
from evalrun.contracts.oracle import OracleContext
from evalrun.contracts.outputs import Answer
from evalrun.drivers.question_answering import long_references
from evalrun.drivers.question_answering.completeness import completeness_check, less_what_is_contradicted
from evalrun.drivers.question_answering.expected import references
from evalrun.drivers.question_answering.judging import (
    ONLY_DATA,
    PASS_SCHEMA,
    PASS_SHAPE,
    Judge,
    JudgeConfig,
    Prompt,
    material,
)
from evalrun.drivers.question_answering.refusal import phrases_of_suite
from evalrun.records.suite import Case
from evalrun.records.trial import Check

if TYPE_CHECKING:
    from evalrun.scoring.reference.completeness import Completeness
    from evalrun.scoring.reference.grading import Grade

_INSTRUCTIONS = (
    "You decide whether an answer is right. The user sends a JSON object with the question, the reference answers and "
    "the answer, and perhaps the history of the conversation. Each reference is right, whatever you know yourself. The "
    "answer passes if it says what one of them says, in any wording and with any further detail. It fails if it "
    "contradicts them, leaves out their main point, declines, or offers several guesses. "
    f"{ONLY_DATA} Reply with one JSON object, {PASS_SHAPE}."
)


class ReferenceConfig(JudgeConfig):
    judge: Literal["always", "unsure", "long", "never"] = "long"
    """Which answers the judge sees. With "long", those to a long reference, if a model is named `judge`."""
    tolerance: float = Field(default=0, ge=0, lt=1)
    """The relative difference by which a figure may miss."""
    pass_at: float | None = Field(default=None, gt=0, le=1)
    """The completeness from which the answer to a long reference passes."""


class ReferenceAnswer(Judge):
    """The answer says what one of the reference answers says."""

    name = "reference-answer"
    settings: ReferenceConfig
    takes_local_model = True

    def __init__(self, context: OracleContext) -> None:
        super().__init__(context)
        self.settings = ReferenceConfig.read(context.config)

    def _grade(self, case: Case, output: Answer) -> "Grade":
        # Looking up any metric imports every oracle, and only suites with references should pay for these tables.
        from evalrun.scoring.reference.grading import grade

        return grade(case.input, references(case), self.reported(output, "answer"), self.settings.tolerance)

    async def check(self, case: Case, output: Answer) -> Check | None:
        if not references(case):
            return None
        graded = self._grade(case, output)
        if not graded.needs_judge:
            return _by_rules(graded)
        if self.settings.pass_at is None:
            return None
        return _by_completeness(self._completeness(case, output["answer"]), self.settings.pass_at)

    def _completeness(self, case: Case, answer: str) -> "Completeness":
        from evalrun.scoring.reference.completeness import completeness

        refusals = phrases_of_suite(self.context.options)
        return completeness(case.input, long_references.of(case), answer, refusals=refusals)

    @cached_property
    def _judges_long_references(self) -> bool:
        """A default model may be the one under test, so it is never the judge unasked."""
        has_judge = self.settings.model is not None or self.context.services.models.has_own("judge")
        return has_judge and self.settings.pass_at is None

    def may_judge(self, case: Case) -> bool:
        if self.settings.judge == "long" and not self.offline:
            return self._judges_long_references and bool(long_references.of(case))
        return self.settings.judge != "never" and bool(references(case))

    def prompt(self, case: Case, output: Answer) -> Prompt | None:
        if not self.may_judge(case):
            return None
        if self.settings.judge == "unsure" and not self._grade(case, output).close:
            return None
        if self.settings.judge == "long" and not self._grade(case, output).needs_judge:
            return None
        answer = self.reported(output, "answer")
        return Prompt(_INSTRUCTIONS, material(case, answer, references=references(case)), PASS_SCHEMA)

    def local_inputs(self, case: Case, output: Answer) -> object:
        """The local model can only fail what would have passed. Alone, it agrees with people less than the rules."""
        graded = self._grade(case, output)
        if graded.passed or (graded.needs_judge and self.settings.pass_at):
            return [references(case), output["answer"], phrases_of_suite(self.context.options)]
        return None

    def judge_locally(self, case: Case, output: Answer, infer: Infer) -> Check:
        from evalrun.scoring.entailment import contradicted
        from evalrun.scoring.reference.grading import grade

        graded, answer = self._grade(case, output), output["answer"]
        if graded.needs_judge and self.settings.pass_at:
            measured = less_what_is_contradicted(self._completeness(case, answer), case, answer, infer)
            return _by_completeness(measured, self.settings.pass_at)
        met = [one for one in references(case) if grade(case.input, [one], answer, self.settings.tolerance).passed]
        if not met or not all(contradicted(case.input, met, answer, infer)):
            return _by_rules(graded)
        message = f'the answer contradicts "{excerpt(met[0], 160)}", says the local judge'
        return Check(passed=False, message=message, field="answer")


def _by_rules(graded: "Grade") -> Check:
    return Check(passed=graded.passed, message=graded.why, field="answer", found=graded.found)


def _by_completeness(measured: "Completeness", pass_at: float) -> Check:
    check = completeness_check(measured, passed=measured.value >= pass_at)
    check.message += f" (passAt is {pass_at:g})"
    return check
