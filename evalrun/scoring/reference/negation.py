"""Whether an answer denies what it mentions."""

from evalrun.scoring.reference.exchange import Answer
from evalrun.scoring.reference.mentions import Span
from evalrun.scoring.reference.wanted import Wanted
from evalrun.scoring.tokens import SENTENCE_ENDS, is_content
from evalrun.scoring.vocabulary import NEGATIONS, words

# "Not only", "no more than" and "not until" deny nothing that follows them.
_ENDS_NEGATION = words(
    """but only just than until till exceed exceeding beyond before after within unless if except because when since
    and doubt other sondern mais sino nur"""
)
_REPLACED = (("rather", "than"), ("instead", "of"))
_DENIALS = NEGATIONS | words("rather instead wrong incorrect")
_COPULAS = words("is are was were does did has ist sind est")
_FINITE_VERBS = _COPULAS | words("have can will must")
_OPINES = words("think believe say")
_VERDICTS = words("correct right true answer it .")
_LONGEST_SCOPE = 7
# "Non-stop flights" denies no flights.
_SHORT_SCOPES = {"non": 1, "without": 2}


def has_denial(answer: Answer) -> bool:
    """Most answers deny nothing, which is quick to see."""
    return not _DENIALS.isdisjoint(answer.words)


def is_denied(span: Span, wanted: Wanted, answer: Answer) -> bool:
    """As in "not in Paris", "rather than Paris" and "Paris is not the capital"."""
    # "Not located in Paris" denies it, but in "not damaged have 30 days" another clause has begun.
    other_words_left = 0 if wanted.is_unspaced else 1
    for place in range(span.first - 1, max(-1, span.first - _LONGEST_SCOPE), -1):
        word, word_key = answer.words[place], answer.keys[place]
        if word in NEGATIONS and (word, answer.words[place + 1]) != ("no", "1"):
            return span.first - place <= _SHORT_SCOPES.get(word, _LONGEST_SCOPE)
        if (answer.word(place - 1), word) in _REPLACED:
            return True
        if word in _FINITE_VERBS:
            other_words_left = 0
        elif is_content(word) and not (word in _OPINES or word_key in wanted.keys or word_key in answer.question.keys):
            other_words_left -= 1
        if word in _ENDS_NEGATION or word in ",.;:!?()-" or other_words_left < 0:
            break
    return _is_denied_afterwards(span, answer)


def _is_denied_afterwards(span: Span, answer: Answer) -> bool:
    at = span.last + 1 + (answer.word(span.last + 1) in _COPULAS)
    if answer.word(at) not in ("not", "nicht"):
        return answer.word(at) in ("wrong", "incorrect") and at > span.last + 1
    at += 1 + (answer.word(at + 1) in ("the", "a", "an", "die", "der", "das"))
    return answer.word(at) in _VERDICTS or (is_content(answer.word(at)) and answer.keys[at] in answer.question.keys)


def has_negation_near(span: Span, answer: Answer) -> bool:
    """In the same sentence."""
    for step in (-1, 1):
        for distance in range(1, 2 * _LONGEST_SCOPE):
            word = answer.word(span.first + step * distance)
            if word in NEGATIONS or word == "free":
                return True
            if word in SENTENCE_ENDS:
                break
    return False
