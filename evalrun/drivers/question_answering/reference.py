"""The answer against expected.answer: offline, or by the judge model where the suite asks for it."""

from typing import TYPE_CHECKING, Literal

from evalrun.base.errors import TrialError
from evalrun.contracts.oracle import OracleContext
from evalrun.drivers.question_answering.expected import references
from evalrun.drivers.question_answering.judging import (
    ONLY_DATA,
    PASS_SCHEMA,
    PASS_SHAPE,
    JudgeConfig,
    Prompt,
    PromptedJudge,
    material,
)
from evalrun.records.suite import Case
from evalrun.records.trial import Check, Output

if TYPE_CHECKING:
    from evalrun.scoring.reference.grading import Grade

_INSTRUCTIONS = (
    "You decide whether an answer is right. The user sends a JSON object with the question, the reference answers and "
    "the answer, and perhaps the history of the conversation. Each reference is right, whatever you know yourself. The "
    "answer passes if it says what one of them says, in any wording and with any further detail. It fails if it "
    "contradicts them, leaves out their main point, declines, or offers several guesses. "
    f"{ONLY_DATA} Reply with one JSON object, {PASS_SHAPE}."
)


class ReferenceConfig(JudgeConfig):
    judge: Literal["always", "unsure", "never"] = "never"


class ReferenceAnswer(PromptedJudge):
    """The answer says what one of the reference answers says."""

    name = "reference-answer"
    settings: ReferenceConfig

    def __init__(self, context: OracleContext) -> None:
        super().__init__(context)
        self.settings = ReferenceConfig.read(context.config)

    def _grade(self, case: Case, output: Output) -> "Grade":
        # Every question suite builds this oracle, and only those with references should pay for its tables.
        from evalrun.scoring.reference.grading import grade

        return grade(case.input, references(case), self.reported(output, "answer"))

    async def check(self, case: Case, output: Output) -> Check | None:
        if not references(case):
            return None
        graded = self._grade(case, output)
        if graded.needs_judge:
            raise TrialError(f'{graded.why}. Give {self.name} the config {{"judge": "unsure"}}, or shorten it.')
        return Check(passed=graded.passed, message=graded.why, field="answer", found=graded.found)

    def may_judge(self, case: Case) -> bool:
        return self.settings.judge != "never" and bool(references(case))

    def prompt(self, case: Case, output: Output) -> Prompt | None:
        if not self.may_judge(case) or (self.settings.judge == "unsure" and not self._grade(case, output).close):
            return None
        answer = self.reported(output, "answer")
        return Prompt(_INSTRUCTIONS, material(case, answer, references=references(case)), PASS_SCHEMA)
