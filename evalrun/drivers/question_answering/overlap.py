"""Exact match and token F1, as SQuAD 1.1 defines them (Rajpurkar et al., 2016)."""

import re
import string
from collections import Counter

from evalrun.contracts.oracle import Judgement, Oracle
from evalrun.contracts.outputs import Answer
from evalrun.drivers.question_answering.expected import references
from evalrun.records.metrics import MetricSpec
from evalrun.records.suite import Case

_WITHOUT_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLE = re.compile(r"\b(?:a|an|the)\b")


class AnswerOverlap(Oracle[Answer]):
    """SQuAD's exact match and token F1, each the best over the references."""

    name = "answer-overlap"
    decisions = ("question-answering",)
    metrics = (
        MetricSpec(name="exactMatch", label="Exact match", unit="rate"),
        MetricSpec(name="tokenF1", label="Token F1"),
    )

    async def check(self, case: Case, output: Answer) -> Judgement:
        accepted = [squad_tokens(reference) for reference in references(case)]
        if not accepted:
            return None
        answer = squad_tokens(self.reported(output, "answer"))
        return {
            "exactMatch": float(answer in accepted),
            "tokenF1": max(token_f1(answer, reference) for reference in accepted),
        }


def squad_tokens(text: str) -> list[str]:
    return _ARTICLE.sub(" ", text.lower().translate(_WITHOUT_PUNCTUATION)).split()


def token_f1(answer: list[str], reference: list[str]) -> float:
    shared = (Counter(answer) & Counter(reference)).total()
    return 2 * shared / (len(answer) + len(reference)) if shared else 0.0
