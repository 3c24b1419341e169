"""The five term checks. Each reads its own field of the output, and no other."""

from collections.abc import Sequence
from typing import ClassVar

from evalrun.base.errors import TrialError, listing
from evalrun.contracts.oracle import Oracle, OracleContext
from evalrun.contracts.outputs import Answer
from evalrun.records.suite import Case
from evalrun.records.trial import Check
from evalrun.scoring.folding import fold_recurring
from evalrun.scoring.terms import Folded, Term, find, near_miss, quoted


class TermOracle(Oracle[Answer]):
    decisions = ("question-answering",)
    field: ClassVar[str]
    key: ClassVar[str]

    def __init__(self, context: OracleContext) -> None:
        super().__init__(context)
        match = context.config.get("match", context.options.get("match", "word"))
        if context.config.keys() - {"match"} or match not in ("word", "substring"):
            raise ValueError('its only setting is "match", which is "word" or "substring".')
        self.whole_words = match == "word"

    def texts(self, output: Answer) -> list[Folded]:
        value = self.reported(output, self.field)
        texts = [value] if isinstance(value, str) else value
        return list(map(fold_recurring, texts))

    def require_all_texts(self, output: Answer) -> None:
        """That a term is absent cannot be known while a passage has no text."""
        passages = output.get("passages", ()) if self.field == "context" else ()
        if textless := sum(passage["text"] is None for passage in passages):
            raise TrialError(
                f"{textless} of {len(passages)} passages have no text, so this check cannot tell. "
                f'Correct the target\'s "context" path, or pass --ignore-check {self.name_in_suite}.'
            )

    def missing(self, terms: Sequence[Term], texts: Sequence[Folded]) -> str:
        message = f"missing {listing(map(quoted, terms))}"
        if self.whole_words and (hint := near_miss(terms, texts)):
            message += f" ({hint})"
        return message


class RequiredTerms(TermOracle):
    async def check(self, case: Case, output: Answer) -> Check | None:
        if not (terms := case.expected.get(self.key)):
            return None
        texts = self.texts(output)
        hits = [find(term, texts, whole_words=self.whole_words) for term in terms]
        absent = [term for term, hit in zip(terms, hits, strict=True) if hit is None]
        if absent:
            self.require_all_texts(output)
        return Check(
            passed=not absent,
            score=(len(terms) - len(absent)) / len(terms),
            message=self.missing(absent, texts) if absent else "",
            field=self.field,
            found=tuple(filter(None, hits)),
        )


class UnwantedTerms(TermOracle):
    async def check(self, case: Case, output: Answer) -> Check | None:
        if not (terms := case.expected.get(self.key)):
            return None
        texts = self.texts(output)
        if self.field == "answer" and not any(texts):
            return Check(passed=False, message="the answer is blank", field=self.field)
        hits = tuple(hit for term in terms if (hit := find(term, texts, whole_words=self.whole_words)))
        if not hits:
            self.require_all_texts(output)
        return Check(
            passed=not hits,
            score=(len(terms) - len(hits)) / len(terms),
            message=f"unwanted {listing(map(quoted, hits))}" if hits else "",
            field=self.field,
            found=hits,
            unwanted=True,
        )


class ContextRecall(RequiredTerms):
    """Every required term is in some retrieved passage."""

    name, category, field, key = "context-recall", "CTX", "context", "contextMustMention"


class ContextPrecision(UnwantedTerms):
    """No unwanted term is in any passage."""

    name, category, field, key = "context-precision", "CTX", "context", "contextMustNotMention"


class AnswerContent(RequiredTerms):
    """Every required term is in the answer."""

    name, field, key = "answer-content", "answer", "answerMustMention"


class AnswerNoise(UnwantedTerms):
    """No unwanted term is in the answer, and it is not blank."""

    name, field, key = "answer-noise", "answer", "answerMustNotContain"


class Intents(TermOracle):
    """Each expected intent is among those reported."""

    name, field, key = "intent", "intents", "intents"

    async def check(self, case: Case, output: Answer) -> Check | None:
        if not (expected := case.expected.get(self.key)):
            return None
        reported = self.texts(output)
        problems: list[str] = []
        held = earliest = 0
        found: list[str] = []
        for intent in expected:
            terms, is_ordered = intent["intentMustMention"], not intent.get("orderIndependent", True)
            found += filter(None, (find(term, reported, whole_words=self.whole_words) for term in terms))
            gaps = [self._absent(terms, text) for text in reported]
            eligible = range(earliest if is_ordered else 0, len(reported))
            best = min(eligible, key=lambda index: len(gaps[index]), default=None)
            absent = terms if best is None else gaps[best]
            held += len(terms) - len(absent)
            if absent and [] in gaps:
                problems.append(f"the intent with {listing(map(quoted, terms))} is out of order")
            elif absent:
                nearest = [] if best is None else [reported[best]]
                problems.append(f"intent {self.missing(absent, nearest)}")
            elif is_ordered and best is not None:
                earliest = best
        score = held / sum(len(intent["intentMustMention"]) for intent in expected)
        message = "; ".join(problems)
        return Check(passed=not problems, score=score, message=message, field=self.field, found=tuple(found))

    def _absent(self, terms: Sequence[Term], text: Folded) -> list[Term]:
        return [term for term in terms if not find(term, [text], whole_words=self.whole_words)]
