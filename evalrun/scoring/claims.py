"""An answer as the sentences that claim something, and any text as the keys by which it is compared."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from evalrun.base.patterns import pattern
from evalrun.scoring.citations import Marker
from evalrun.scoring.folding import fold
from evalrun.scoring.refusals import declining_clauses
from evalrun.scoring.tokens import content_key, split, without_list_numbers, words_in

_MASK = "\0"
# A marker that follows a full stop belongs to the sentence before it.
_SENTENCE_END = pattern(
    r"[.!?؟。！？\n](?:(?<=\n)|(?<=[。！？])\0*+"
    r"|(?<!\b[A-Z]\.)[\"”’)*]{0,3}+(?: ?\0++(?! [a-z]))*+(?=\s++[^a-z]))"
)
# These lead on to a name, or to a number.
_ABBREVIATION = pattern(
    r"\b(?:Mrs?|Ms|Dr|Prof|St|Mt|Gen|Sen|Gov|Rev|Capt|Lt|Sgt|Bros|vs?|e\.g|i\.e|cf|approx)\. "
    r"|\b(?i:no|nr|art|sec|fig|vol|ch|pp?|ca|jan|feb|mar|apr|aug|sept?|oct|nov|dec)\. \d"
)
_LONGEST_ABBREVIATION = len("approx.")
_ORDINAL = pattern(r"(?:(?P<line>(?<![^\n])[ \t]*)|(?<= ))(?P<number>\d\d?)\.$")
_DEEPEST_INDENT = 12
_BULLET = pattern(r"(?:[-*•+>]|#{1,6}|\d\d?[.)])\s+")
_LEFTOVERS = pattern(r"\(\0[\0\s,;]*+\)| ?\0[\0\s,;]*(?=[.!?]|$)|\0++,?|\*\*|[\[`]")
_FRAMING = pattern(
    r"(?i)^(?:based on|according to) (?:\w+ ){0,3}(?:passage|context|document|information|text|article|source)s?"
    r"(?: \w+){0,4}, "
)
_INTRODUCTION = pattern(r"(?i)\bhere(?:['’]s| is| are)\b[^:]{0,200}:$")
_COURTESY = pattern(
    r"(?i)(?:(?:please |just )?(?:let (?:me|us) know|feel free to (?:ask|reach))|(?:i )?hope (?:this|that|it) help"
    r"|(?:i(?:['’]m| am|['’]d be) )?(?:happy|glad) to (?:help|assist)|(?:great|good) question|you['’]re welcome"
    r"|thanks? (?:you )?for (?:asking|your question)|of course|certainly|if you have any (?:\w+ )?questions,)"
    r"(?:[^\d,:;]{0,60}\b(?:questions?|else|help|ask|information|details|assistance))?\w*[.!]?"
)
# Most numbers can be read apart from the words around them. "7 250", "version 1.10" and "May 5,2031" cannot.
_NUMBER_IN_CONTEXT = pattern(r"[0-9](?:\s\d{3}|\.\d*0\b|,\d{4})")
_DIGIT = pattern(r"\d")
_LONGEST_WORD = 40
_MOST_REMEMBERED = 250_000


@dataclass(slots=True)
class Claim:
    text: str
    """As the answer has it."""
    plain: str
    """Without its markers, its bullet, and such words as "Based on the passages,"."""
    keys: list[str]
    cited: list[str]
    """The labels of its markers."""


def sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each sentence, which may have white space around it. A line's end ends one too."""
    start = item = 0
    has_list = " 2. " in text
    for end in _SENTENCE_END.finditer(text):
        if _is_abbreviation(text, end.start()):
            continue
        ordinal = None
        if text[end.start() - 1].isdigit():
            ordinal = _ORDINAL.search(text, max(start, end.end() - _DEEPEST_INDENT), end.end())
        # The number of a list's item opens a line, or counts on from 1 within one.
        if ordinal and (ordinal["line"] is not None or (has_list and int(ordinal["number"]) == item + 1)):
            item = int(ordinal["number"])
            continue
        yield start, end.end()
        start = end.end()
    if start < len(text):
        yield start, len(text)


def _is_abbreviation(text: str, stop: int) -> bool:
    found = _ABBREVIATION.search(text, max(0, stop - _LONGEST_ABBREVIATION), stop + len(". 1"))
    return found is not None and found.start() < stop < found.end()


def claims(answer: str, markers: Sequence[Marker] = (), *, may_decline: bool = True) -> list[Claim]:
    """Each sentence, but for questions, courtesies, lists of sources, and what says that something is not known.

    `may_decline` is off where the caller knows that no sentence says so, which saves a look at each.
    """
    masked = _masked(answer, markers)
    starts = [marker.start for marker in markers]
    found: list[Claim] = []
    for start, end in sentence_spans(masked):
        cited: list[str] = []
        for marker in markers[bisect_left(starts, start) : bisect_left(starts, end)]:
            cited += marker.labels
        plain = _plain(masked[start:end])
        if keys := _claimed_keys(_less_what_declines(plain) if may_decline else plain):
            found.append(Claim(answer[start:end].strip(), plain, keys, cited))
        elif found and not any(map(str.isalnum, plain)):
            found[-1].cited += cited
    return found


def is_blank(answer: str, markers: Sequence[Marker] = ()) -> bool:
    """Whether it has no word or number beside its markers."""
    return not any(map(str.isalnum, _masked(answer, markers)))


def _masked(answer: str, markers: Sequence[Marker]) -> str:
    pieces, at = [], 0
    for marker in markers:
        pieces += [answer[at : marker.start], _MASK * (marker.end - marker.start)]
        at = marker.end
    return "".join(pieces) + answer[at:]


def without_bullet(sentence: str) -> str:
    sentence = sentence.strip()
    bullet = _BULLET.match(sentence)
    return sentence[bullet.end() :] if bullet else sentence


def _plain(sentence: str) -> str:
    sentence = without_bullet(sentence)
    if _MASK in sentence or "*" in sentence:
        sentence = " ".join(_LEFTOVERS.sub("", sentence).split())
    if sentence.endswith(":"):
        sentence = _INTRODUCTION.sub("", sentence)
    framing = _FRAMING.match(sentence)
    return sentence[framing.end() :] if framing else sentence


def _less_what_declines(sentence: str) -> str:
    folded = fold(sentence)
    clause = next(declining_clauses(folded), None)
    return f"{folded[: clause.start]} {folded[clause.end :]}" if clause else sentence


def _claimed_keys(sentence: str) -> list[str]:
    if not sentence or sentence.endswith(("?", "？", "؟")) or _COURTESY.fullmatch(sentence):
        return []
    return keys_of(without_list_numbers(sentence))


def keys_of(text: str) -> list[str]:
    """The stems of the words that carry meaning, and the numbers by value."""
    if _NUMBER_IN_CONTEXT.search(text):
        return _read_keys(text)
    return list(chain.from_iterable(map(_keys_of_word, text.split())))


class _KeysByWord(dict[str, tuple[str, ...]]):
    """Texts share most of their words, so each is read once, with whatever punctuation clings to it."""

    def __missing__(self, word: str) -> tuple[str, ...]:
        keys: tuple[str, ...]
        bare = word.rstrip(".,")
        if bare.isalpha() and bare.isascii():
            key = content_key(bare.lower())
            keys = (key,) if key else ()
        else:
            keys = tuple(_read_keys(word))
        if len(self) > _MOST_REMEMBERED:
            self.clear()
        if len(word) <= _LONGEST_WORD:
            self[word] = keys
        return keys


_keys_of_word = _KeysByWord().__getitem__


def _read_keys(text: str) -> list[str]:
    folded = fold(text)
    words = words_in(folded) if _DIGIT.search(folded) else split(folded, 0, len(folded))
    return list(filter(None, map(content_key, words)))
