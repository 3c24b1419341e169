"""Which stage is at fault in a failed trial, as far as the evidence goes."""

from collections.abc import Sequence
from functools import cached_property

from evalrun.drivers.question_answering.expected import references, relevant_documents
from evalrun.drivers.question_answering.sources import Sources, sources_of
from evalrun.records.suite import Case, Suite
from evalrun.records.trial import Check, Output
from evalrun.scoring.terms import Term, find, fold, wordings

# A passage that settles a yes-no question need not hold the word, and one that holds it may settle nothing.
_VERDICT_WORDS = frozenset({"yes", "no", "true", "false"})


def needs_sources(case: Case) -> bool:
    """Whether blaming a failure of this case may take a look into the story or documents."""
    return "contextMustMention" in case.expected or (not relevant_documents(case) and bool(_answer_terms(case)))


def _answer_terms(case: Case) -> list[Term]:
    """What a passage must hold to hold the expected answer."""
    terms: list[Term] = [*case.expected.get("answerMustMention", ())]
    if accepted := references(case):
        terms.append([reference.strip().rstrip(".。") or reference for reference in accepted])
    return [term for term in terms if _VERDICT_WORDS.isdisjoint(map(fold, wordings(term)))]


class Blame:
    def __init__(self, suite: Suite) -> None:
        self.suite = suite

    @cached_property
    def sources(self) -> Sources | None:
        return sources_of(self.suite)

    def impossible_terms(self, case: Case) -> list[Term]:
        """Those that the context must mention, and no source does."""
        terms = case.expected.get("contextMustMention", ())
        return [term for term in terms if self.sources and not self.sources.hold(term)]

    def stage(self, case: Case, output: Output, checks: Sequence[Check]) -> str:
        binding = [check for check in checks if not check.advisory]
        failed = [check for check in binding if not check.passed]
        if self.impossible_terms(case):
            return "suite"
        if any(check.oracle == "intent" for check in failed):
            return "intent"
        if any(check.category == "CTX" for check in failed):
            return "retrieval"
        # That nothing unwanted was retrieved does not show that the answer was.
        if any(check.category == "CTX" and not check.unwanted for check in binding):
            return "answer"
        return "answer" if case.expected.get("unanswerable") else self._by_passages(case, output)

    def _by_passages(self, case: Case, output: Output) -> str:
        context, passages = output.get("context"), output.get("passages") or ()
        if context is None:
            return "unknown"
        has_bare_ids = any(passage["text"] is None for passage in passages)
        if not has_bare_ids and not any(text.strip() for text in context):
            return "retrieval"
        if not (terms := _answer_terms(case)):
            return "unknown"
        texts, whole_words = [fold(text) for text in context], self.suite.options["match"] == "word"
        absent = [term for term in terms if not find(term, texts, whole_words=whole_words)]
        if not absent:
            return "answer"
        was_there_to_find = not has_bare_ids and self.sources and any(map(self.sources.hold, absent))
        return "retrieval" if was_there_to_find else "unknown"
