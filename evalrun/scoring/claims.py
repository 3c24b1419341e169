"""An answer as the sentences that claim something."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evalrun.base.patterns import pattern
from evalrun.scoring.citations import Marker
from evalrun.scoring.folding import fold
from evalrun.scoring.refusals import declining_clauses
from evalrun.scoring.tokens import keys_of, without_list_numbers

_MASK = "\0"
_BEFORE_A_NAME = r"Mr Mrs Ms Dr Prof St Mt Gen Sen Gov Rev Capt Lt Sgt Bros v vs e\.g i\.e cf approx"
_BEFORE_A_NUMBER = "no nr art sec fig vol ch p pp ca jan feb mar apr aug sep sept oct nov dec"


def _after_any(abbreviations: str) -> str:
    return "|".join(rf"(?<=\b{abbreviation}\.)" for abbreviation in abbreviations.split())


_ABBREVIATED = rf"(?= )(?:{_after_any(_BEFORE_A_NAME)})|(?= \d)(?i:{_after_any(_BEFORE_A_NUMBER)})"
# A marker that follows a full stop belongs to the sentence before it, unless it touches the next word.
_SENTENCE_END = pattern(
    r"[.!?؟。！？\n](?:(?<=\n)|(?<=[。！？])\0*+"
    rf"|(?<!\b[A-Z]\.)(?!{_ABBREVIATED})[\"”’)*]{{0,3}}+(?: ?\0++(?! [a-z]|\w))*+(?=\s++[^a-z]))"
)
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
_QUESTION_MARKS = ("?", "？", "؟")
_OPENS_A_QUESTION = pattern(
    r"(?i)(?:wh(?:at|ich|o|om|ose|en|ere|y)|how|is|are|was|were|do|does|did|has|have|can|could|may|will|would|should)\b"
)
# "It is free; shall I book it?", "it is free. shall i book it?" and "It is free, right?" each claim something.
_STATEMENT_BEFORE_A_QUESTION = pattern(
    r"(?i)(.+)(?:(?<=\w{3})[.!] |(?<=\d)[.!] |; | [-–] |—|, (?=(?:right|ok(?:ay)?|correct|[a-z]+n['’]t [a-z]+)\?$))"
)
_RHETORICAL_OPENING = pattern(r"(?i)did you know (?:that )?")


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
        asserted = _without_declining_clause(plain) if may_decline else plain
        if keys := _claimed_keys(asserted):
            found.append(Claim(answer[start:end].strip(), plain, keys, cited))
        elif found and not any(map(str.isalnum, plain)):
            # Markers that stand alone belong to the claim before them.
            found[-1].cited += cited
    return found


def is_blank(answer: str, markers: Sequence[Marker] = ()) -> bool:
    """Whether it has no word or number beside its markers."""
    return not any(map(str.isalnum, _masked(answer, markers)))


def _masked(answer: str, markers: Sequence[Marker]) -> str:
    """The answer with its markers blanked out, so that every place stays where it is."""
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
    """Without its markers, its bullet and the words that only introduce it."""
    sentence = without_bullet(sentence)
    if _MASK in sentence or "*" in sentence:
        sentence = " ".join(_LEFTOVERS.sub("", sentence).split())
    if sentence.endswith(":"):
        sentence = _INTRODUCTION.sub("", sentence)
    framing = _FRAMING.match(sentence)
    return sentence[framing.end() :] if framing else sentence


def _without_declining_clause(sentence: str) -> str:
    folded = fold(sentence)
    if clauses := declining_clauses(folded):
        return f"{folded[: clauses[0].start]} {folded[clauses[0].end :]}"
    return sentence


def _claimed_keys(sentence: str) -> list[str]:
    if sentence.endswith(_QUESTION_MARKS):
        sentence = _stated_in(sentence)
    if not sentence or _COURTESY.fullmatch(sentence):
        return []
    return keys_of(without_list_numbers(sentence))


def _stated_in(question: str) -> str:
    """What it asserts, which is mostly nothing. A closing question mark must not hide an invention."""
    if opening := _RHETORICAL_OPENING.match(question):
        return question[opening.end() :]
    statement = _STATEMENT_BEFORE_A_QUESTION.match(question)
    return statement[1] if statement and not _OPENS_A_QUESTION.match(question) else ""
