"""Whether a question that a model drafted may be kept. A model's word for it counts for nothing."""

import re
from typing import NamedTuple

from evalrun.scoring.reference.length import is_long
from evalrun.scoring.terms import find, fold

_SHARED_WORDS = 0.8
_LEANS_ON_PASSAGE = re.compile(r"\b(?:the|this) (?:passage|excerpt|snippet)\b|\b(?:in|to) (?:the|this) text\b")
_WORD = re.compile(r"\w+")


class Drafted(NamedTuple):
    question: str
    answer: str
    quote: str

    @property
    def bare_quote(self) -> str:
        return self.quote.strip("\"'“”„«» ")


def _words(text: str) -> frozenset[str]:
    words = _WORD.findall(fold(text))
    # A script with no spaces gives one long word, so its pairs of characters are compared.
    return frozenset(words if len(words) > 2 else re.findall(r"(?=(\w\w))", "".join(words)) or words)


class Keeper:
    def __init__(self) -> None:
        self._questions: list[frozenset[str]] = []
        self._facts: set[tuple[str, str]] = set()

    def fault(self, drafted: Drafted, passage: str) -> str | None:
        """Why it is not kept. With None, it counts against later duplicates."""
        question, quote = fold(drafted.question), fold(drafted.bare_quote.rstrip(".。"))
        answer = drafted.answer.strip("\"'“” ").rstrip(".。")
        if not all(map(_WORD.search, (question, answer, quote))):
            return "a part is empty"
        if not find(quote, [fold(passage)]):
            return "the quote is not in the document"
        if not find(answer, [quote]):
            return "the quote does not hold the answer"
        if is_long(answer):
            return "the answer is too long to check"
        if find(answer, [question]):
            return "the question gives the answer away"
        # A model that is held to JSON ends the text at its first quotation mark. Scripts with no case may end bare.
        if question[-1].islower():
            return "the question is unfinished"
        if _LEANS_ON_PASSAGE.search(question):
            return "the question makes no sense without its passage"
        words, fact = _words(question), (quote, fold(answer))
        if fact in self._facts or any(
            len(words & kept) >= _SHARED_WORDS * len(words | kept) for kept in self._questions
        ):
            return "it is a duplicate"
        self._questions.append(words)
        self._facts.add(fact)
        return None
