"""Whether a text says Yes or No."""

import re
from typing import NamedTuple

from evalrun.scoring.patterns import pattern
from evalrun.scoring.reference.exchange import Answer, Question
from evalrun.scoring.tokens import SENTENCE_ENDS, is_content, key
from evalrun.scoring.vocabulary import AUXILIARIES, NEGATIONS, words

_YES = "yes|yeah|yep|true|correct|ja|oui|s[iíì]|sim|evet|tak|да|نعم|是的?|对|可以|はい|네|예"
_NO = "no|nope|false|incorrect|nein|non|não|nee|hayır|hayir|nie|нет|لا|كلا|否|不是?|不可以|不能|いいえ|아니요"
_WORD = rf"(?:(?P<yes>{_YES})|{_NO})"
_OPENING = pattern(rf"'?{_WORD}'?(?:$|[,;:!。،]|\.(?! ?\d)| -| (?=\())")
_STANDING_ALONE = pattern(
    rf"(?:^|[.,;:!?(。] ?|\b(?:answer is|unfortunately|sadly|so|say|afraid) )'?{_WORD}'?"
    r"(?= ?(?:$|[,;:!?)。،]|\.(?! ?\d)|-(?: |you|it|we|the))| (?:you|it|we|they|i|he|she|there|that|the|but)\b)"
)
_BOTH = pattern(r"\b(?:yes,? (?:or|and|maybe) no|no,? (?:or|and|maybe) yes)\b|yes ?[/?] ?no\b")
_ASSENT = words("absolutely certainly definitely sure course indeed")
_COURTESIES = _ASSENT | words("unfortunately sorry afraid sadly")


class Opening(NamedTuple):
    is_yes: bool
    rest: str


def opening_of(reference: str, folded: str, question: Question) -> Opening | None:
    """For a reference that says or implies Yes or No, and perhaps says why."""
    if opening := _OPENING.match(folded):
        rest = re.split(r"[,;:!.。，،(]| [-–—]", reference, maxsplit=1)[1:]
        return Opening(opening["yes"] is not None, "".join(rest).strip())
    is_yes = implied(Answer(reference, question)) if question.asks_yes_or_no else None
    return None if is_yes is None else Opening(is_yes, reference)


def says_both(answer: Answer) -> bool:
    return _BOTH.search(answer.text) is not None


def stated(answer: Answer) -> bool | None:
    """True for Yes."""
    said = _STANDING_ALONE.search(answer.text)
    return None if said is None else said["yes"] is not None


def implied(answer: Answer) -> bool | None:
    """From a first sentence that turns the question into a statement, or is as short as "You can't"."""
    asked = answer.question.tokens
    topic = {key(word) for word in asked.words if is_content(word)}
    sentence = _first_sentence(answer)
    if not sentence or answer.question.is_negative or sentence[:2] == asked.words[:2]:
        return None
    is_negative = not NEGATIONS.isdisjoint(sentence)
    own = {key(word) for word in sentence if is_content(word) and word not in NEGATIONS and word not in _COURTESIES}
    if not own:
        is_reply = not AUXILIARIES.isdisjoint(sentence) or not _ASSENT.isdisjoint(sentence)
        return False if is_negative else is_reply or None
    covered = len(own & topic) / max(1, len(topic))
    if is_negative:
        return False if covered > 0.5 or own <= topic else None
    return True if covered == 1 else None


def _first_sentence(answer: Answer) -> list[str]:
    """Past any "Sure!" or "Sorry.", unless that is all."""
    sentence: list[str] = []
    for word in answer.words:
        if word not in SENTENCE_ENDS:
            sentence.append(word)
        elif len(sentence) > 3 or _COURTESIES.isdisjoint(sentence):
            break
    return sentence
