"""The answer against expected.answer."""

from evalrun.base.errors import TrialError
from evalrun.contracts.oracle import Oracle
from evalrun.drivers.question_answering.expected import references
from evalrun.records.suite import Case
from evalrun.records.trial import Check, Output


class ReferenceAnswer(Oracle):
    """The answer says what one of the reference answers says."""

    name = "reference-answer"
    decisions = ("question-answering",)

    async def check(self, case: Case, output: Output) -> Check | None:
        if not (accepted := references(case)):
            return None
        # Every question suite builds this oracle, and only those with references should pay for its tables.
        from evalrun.scoring.reference.grading import grade

        graded = grade(case.input, accepted, self.reported(output, "answer"))
        if graded.needs_judge:
            raise TrialError(f'{graded.why}. Give {self.name} the config {{"judge": "unsure"}}, or shorten it.')
        return Check(passed=graded.passed, message=graded.why, field="answer", found=graded.found)
