"""Whether a suite's story or documents hold a term."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

import regex

from evalrun.records.suite import Suite
from evalrun.scoring.terms import Folded, Term, find, fold, wordings

# In other scripts a term may match inside a run of letters.
_SPACED_WORD = regex.compile(r"[\p{Latin}\p{Cyrillic}\p{Greek}]+")
_FEW_TEXTS = 20


class Sources:
    def __init__(self, texts: Iterable[str], *, whole_words: bool) -> None:
        self._texts = [fold(text) for text in texts]
        self._whole_words = whole_words
        self._held: dict[str, bool] = {}
        # Reading 10,000 documents for each failure would hold up the trials in flight.
        is_indexed = whole_words and len(self._texts) > _FEW_TEXTS
        self._texts_by_word = _texts_by_word(self._texts) if is_indexed else None

    def hold(self, term: Term) -> bool:
        return any(map(self._hold_wording, wordings(term)))

    def _hold_wording(self, wording: str) -> bool:
        if wording not in self._held:
            self._held[wording] = find(wording, self._candidates(wording), whole_words=self._whole_words) is not None
        return self._held[wording]

    def _candidates(self, wording: str) -> Sequence[Folded]:
        words = _words(fold(wording))
        if self._texts_by_word is None or not words:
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


def sources_of(suite: Suite) -> Sources | None:
    """None when the suite has neither story nor documents, or some of its documents cannot be read."""
    whole_words = suite.options["match"] == "word"
    if suite.corpus is None:
        return Sources([suite.data["story"]], whole_words=whole_words) if suite.data["story"] else None
    from evalrun.loading.corpus.reading import readable_documents

    documents = readable_documents(suite.corpus, lambda warning: None)
    if suite.corpus.problems:
        return None
    return Sources((f"{document.title}\n{document.text}" for document in documents), whole_words=whole_words)
