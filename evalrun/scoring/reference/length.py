"""Which references are too long for the rules. Loading a suite asks this, and so it needs none of their tables."""

from evalrun.base.patterns import pattern
from evalrun.scoring.folding import count_words

# By the number of sentences: one, two, and more.
_MOST_WORDS = (40, 20, 12)
_MOST_CHARACTERS = 1000
_SENTENCE_BREAK = pattern(r"[^\W\d]{3}[.!?؟]\s+\w|[。！？].")


def is_long(reference: str) -> bool:
    """Whether the reference is prose, which the rules cannot compare."""
    if len(reference) > _MOST_CHARACTERS:
        return True
    length = count_words(reference)
    if length <= _MOST_WORDS[-1]:
        return False
    breaks = len(_SENTENCE_BREAK.findall(reference))
    return length > _MOST_WORDS[min(breaks, 2)]
