"""The two scores that papers on question answering report."""

from evalrun.contracts.oracle import Judgement, Oracle
from evalrun.drivers.question_answering.expected import references
from evalrun.records.metrics import MetricSpec
from evalrun.records.suite import Case
from evalrun.records.trial import Output
from evalrun.scoring.squad import squad_tokens, token_f1


class AnswerOverlap(Oracle):
    """SQuAD's exact match and token F1, each the best over the references."""

    name = "answer-overlap"
    decisions = ("question-answering",)
    metrics = (
        MetricSpec(name="exactMatch", label="Exact match", unit="rate"),
        MetricSpec(name="tokenF1", label="Token F1"),
    )

    async def check(self, case: Case, output: Output) -> Judgement:
        accepted = [squad_tokens(reference) for reference in references(case)]
        if not accepted:
            return None
        answer = squad_tokens(self.reported(output, "answer"))
        return {
            "exactMatch": float(answer in accepted),
            "tokenF1": max(token_f1(answer, reference) for reference in accepted),
        }
