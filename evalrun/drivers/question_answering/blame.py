"""Which stage is at fault in a failed trial, as far as the passages and the suite's own sources show."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain

from evalrun.base.patterns import unicode_pattern
from evalrun.contracts.outputs import Answer
from evalrun.drivers.question_answering.expected import evidence, references, relevant_documents, same_form
from evalrun.drivers.question_answering.retrieval import has_bare_ids
from evalrun.records.metrics import TOOL_CHECKS
from evalrun.records.suite import Case, Suite
from evalrun.records.trial import Check
from evalrun.scoring.folding import count_words
from evalrun.scoring.terms import Folded, Term, find, fold, wordings

# A passage that settles a yes-no question need not hold the word, and one that holds it may settle nothing.
_VERDICT_WORDS = frozenset({"yes", "no", "true", "false"})
# A reference of so many words of its own is seldom a quotation, and is held where this share of them is.
_FEWEST_WORDS_IN_PROSE = 4
_LEAST_SHARE_OF_PROSE = 0.6
# In other scripts a term may match inside a run of letters.
_SPACED_WORD = unicode_pattern(r"[\p{Latin}\p{Cyrillic}\p{Greek}]+")
_FEW_TEXTS = 20


def needs_sources(case: Case) -> bool:
    """Whether blaming a failure of this case may take a look into the story or documents."""
    return "contextMustMention" in case.expected or bool(_answer_terms(case))


class Blame:
    def __init__(self, suite: Suite) -> None:
        self.suite = suite
        self._whole_words = suite.options["match"] == "word"

    def prepare(self) -> None:
        """Reads and indexes what the cases may need, which mid-run would hold up the trials in flight."""
        cases = filter(needs_sources, self.suite.cases)
        if self._texts and any("contextMustMention" in case.expected or not relevant_documents(case) for case in cases):
            _ = self._index

    def impossible_terms(self, case: Case) -> list[Term]:
        """Those that the context must mention, and no source does."""
        terms = case.expected.get("contextMustMention", ())
        return [term for term in terms if self._texts and not self._index.hold(term)]

    def impossible_quotes(self, cases: Sequence[Case]) -> Iterator[tuple[Case, str]]:
        """The evidence that no source holds. Of alternatives, the first stands for all."""
        if not any(map(evidence, cases)) or not self._texts:
            return
        from evalrun.scoring.evidence import QuoteSearch

        sources = QuoteSearch(self._texts.values())
        for case in cases:
            for alternatives in evidence(case):
                if not sources.hold(alternatives):
                    yield case, alternatives[0]

    def stage(self, case: Case, output: Answer, checks: Sequence[Check]) -> str:
        binding = [check for check in checks if not check.advisory and check.category != TOOL_CHECKS]
        failed = [check for check in binding if not check.passed]
        # That nothing unwanted was retrieved does not show that the answer was.
        met = {check.oracle for check in binding if check.category == "CTX" and check.passed and not check.unwanted}
        if self.impossible_terms(case):
            return "suite"
        if any(check.oracle == "intent" for check in failed):
            return "intent"
        answer_failed = any(check.category != "CTX" for check in failed)
        if failed and not answer_failed:
            return "retrieval"
        if answer_failed and "evidence-recall" in met:
            return "answer"
        terms = _answer_terms(case)
        lacking = self._lacking(terms, case, output.get("context") or ())
        if answer_failed and terms and not lacking:
            return "answer"
        if any(check.category == "CTX" for check in failed):
            return "retrieval"
        if case.expected.get("unanswerable") or "context-recall" in met:
            return "answer"
        if self._missed_the_answer(case, output, lacking, has_the_document="document-recall" in met):
            return "retrieval"
        return "answer" if met else "unknown"

    def _missed_the_answer(self, case: Case, output: Answer, lacking: list[Term], *, has_the_document: bool) -> bool:
        """Whether the passages lack an answer that was there to be found."""
        context = output.get("context")
        if context is None or has_bare_ids(output):
            return False
        if not any(text.strip() for text in context):
            return True
        if not lacking:
            return False
        if not self._texts:
            # The case says that the document has the answer, so these are its wrong passages.
            return has_the_document
        if relevant := relevant_documents(case):
            documents = [self._texts[one] for one in map(same_form, relevant) if one in self._texts]
            if not documents:
                return has_the_document
            return len(self._lacking(_answer_terms(case), case, documents)) < len(lacking)
        return any(map(self._index.hold, lacking))

    def _lacking(self, terms: Sequence[Term], case: Case, texts: Sequence[str]) -> list[Term]:
        """The terms that the texts hold neither as they stand nor in other words."""
        absent = list(terms)
        for text in texts:
            if not absent:
                break
            folded = [fold(text)]
            absent = [term for term in absent if not find(term, folded, whole_words=self._whole_words)]
        return [term for term in absent if not (_is_prose(term) and _is_paraphrased(term, case.input, texts))]

    @cached_property
    def _texts(self) -> dict[str, str]:
        """By id. Empty when the suite has neither story nor documents, or some of its documents cannot be read."""
        corpus = self.suite.corpus
        if corpus is None:
            return {"": self.suite.data["story"]} if self.suite.data["story"] else {}
        from evalrun.loading.corpus.reading import readable_documents

        documents = readable_documents(corpus, lambda warning: None)
        if corpus.problems:
            return {}
        return {same_form(document.id): f"{document.title}\n{document.text}" for document in documents}

    @cached_property
    def _index(self) -> "TermIndex":
        return TermIndex(self._texts.values(), whole_words=self._whole_words)


def _answer_terms(case: Case) -> list[Term]:
    """What the passages must hold to hold the expected answer."""
    terms: list[Term] = [*case.expected.get("answerMustMention", ())]
    if accepted := references(case):
        terms.append([reference.strip().rstrip(".。") or reference for reference in accepted])
    return [term for term in terms if _VERDICT_WORDS.isdisjoint(map(fold, wordings(term)))]


def _is_prose(term: Term) -> bool:
    return any(count_words(wording) >= _FEWEST_WORDS_IN_PROSE for wording in wordings(term))


def _is_paraphrased(term: Term, question: str, texts: Sequence[str]) -> bool:
    """Whether the texts have its every number, and most of its words beyond the question's own."""
    from evalrun.scoring.claims import sentence_spans
    from evalrun.scoring.reference.grading import is_sentence
    from evalrun.scoring.tokens import keys_of

    for wording in wordings(term):
        own = set(keys_of(wording)).difference(keys_of(question))
        if len(own) >= _FEWEST_WORDS_IN_PROSE:
            if _mostly_among(own, chain.from_iterable(map(keys_of, texts))):
                return True
        elif len(own) > 1 and is_sentence(wording):
            # So few words could meet by chance, unless they stand in one sentence.
            sentences = (text[start:end] for text in texts for start, end in sentence_spans(text))
            if any(_mostly_among(own, keys_of(sentence)) for sentence in sentences):
                return True
    return False


def _mostly_among(wanted: set[str], keys: Iterable[str]) -> bool:
    unknown = wanted.difference(keys)
    return len(unknown) <= (1 - _LEAST_SHARE_OF_PROSE) * len(wanted) and not any(key[-1].isdigit() for key in unknown)


class TermIndex:
    """Whether any of many texts holds a term, without reading them all for each."""

    def __init__(self, texts: Iterable[str], *, whole_words: bool) -> None:
        self._texts = [fold(text) for text in texts]
        self._whole_words = whole_words
        self._held: dict[str, bool] = {}
        is_indexed = whole_words and len(self._texts) > _FEW_TEXTS
        self._texts_by_word = _texts_by_word(self._texts) if is_indexed else None

    def hold(self, term: Term) -> bool:
        return any(map(self._hold_wording, wordings(term)))

    def _hold_wording(self, wording: str) -> bool:
        if wording not in self._held:
            self._held[wording] = find(wording, self._candidates(wording), whole_words=self._whole_words) is not None
        return self._held[wording]

    def _candidates(self, wording: str) -> Sequence[Folded]:
        if self._texts_by_word is None or not (words := _words(fold(wording))):
            return self._texts
        return min((self._texts_by_word.get(word, []) for word in words), key=len)


def _words(folded: str) -> list[str]:
    """Turkish "ı" matches "I", which folds to "i"."""
    return _SPACED_WORD.findall(folded.replace("ı", "i"))


def _texts_by_word(texts: Sequence[Folded]) -> dict[str, list[Folded]]:
    found: dict[str, list[Folded]] = defaultdict(list)
    words_in: dict[str, list[str]] = {}
    for text in texts:
        chunks = set(text.split())
        words_in.update((chunk, _words(chunk)) for chunk in chunks.difference(words_in))
        for word in set(chain.from_iterable(map(words_in.__getitem__, chunks))):
            found[word].append(text)
    return found
