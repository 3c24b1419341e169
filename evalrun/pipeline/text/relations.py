"""Reads relations that an English sentence states outright, such as "A depends on B"."""

from dataclasses import dataclass

import regex

_BE = r"(?:is|are|was|were)(?: also)?"
_STATED = {
    "uses": r"uses|use|relies on|rely on|calls|runs on|run on",
    "provides": r"provides?|supplies|supply|offers?|gives?|produces?|feeds?|powers",
    "depends on": r"depends? (?:up)?on|depended on|requires?|needs?",
    "part of": rf"{_BE} (?:a )?(?:part|component|member) of|belongs? to",
    "is a": rf"{_BE} an?(?: (?:kind|type|sort) of)?",
    "causes": r"causes?|caused|leads? to|led to|results? in|resulted in|triggers?|triggered",
    "supports": r"supports?|enables?",
    "relevant for": rf"{_BE} (?:relevant|useful|important|needed) (?:for|to)|matters? (?:for|to)",
}
_REVERSED = {
    "uses": rf"{_BE} used by",
    "provides": rf"{_BE} (?:provided|supplied|produced|powered|fed) by",
    "depends on": rf"{_BE} (?:required|needed) by",
    "part of": r"contains?|includes?|consists? of",
    "causes": rf"{_BE} (?:caused|triggered) by|results? from",
    "supports": rf"{_BE} supported by",
}
_FORMS = [(kind, cue, False) for kind, cue in _STATED.items()] + [(kind, cue, True) for kind, cue in _REVERSED.items()]
_ANY_FORM = "|".join(f"({cue})" for _, cue, _ in _FORMS)
_VERB = regex.compile(rf"(?<= )(?<!\b(?:[Tt]he|[Aa]n?|its|their|to|of) )(?:{_ANY_FORM})\b(?! by\b)")
# A question moves its "is" away from the rest of the verb: "Is A part of B?"
_MOVED_BE = regex.compile(r"^(.*?\b(?:[Ii]s|[Aa]re|[Ww]as|[Ww]ere) .+?) (?=part of|relevant|useful|an? |\w+ed by)")
_DENIED = regex.compile(r"(?:\b(?:not|never|no longer|cannot)|n['’]t)\s*$")
_BEFORE_SUBJECT = regex.compile(r"(?r)[,;:(]|\b(?:because|while|when|if|but|so|although)\b")
_AFTER_OBJECT = regex.compile(
    r"[;:(]|\.(?!\w)|\b(?:to|for|that|which|who|because|when|while|so|in|on|at|with|from|by|during|but|as|if)\b"
)
_OBJECTS = regex.compile(r",| and | or ")
_RELATIVE = regex.compile(r"\b(?:which|that|who)(?: in turn| also)?\s*$")
_SAME_SUBJECT = regex.compile(r"(?:\b(?:and|but)|(?:^|\W)(?:[Ii]t|[Tt]hey))(?: also| does| do)?\s*$")
LONGEST_PHRASE = 6
_LONGEST_QUESTION = 500


@dataclass(frozen=True, slots=True)
class Relation:
    subject: str
    kind: str
    object: str


def _asked_verbs(question: str) -> "list[regex.Match[str]]":
    return list(_VERB.finditer(_MOVED_BE.sub(r"\1 is ", question[:_LONGEST_QUESTION])))


def verbs_in(question: str) -> list[str]:
    return [verb[0] for verb in _asked_verbs(question)]


def kinds_in(question: str) -> set[str]:
    return {_FORMS[(verb.lastindex or 1) - 1][0] for verb in _asked_verbs(question)}


def relations(sentence: str, topic: str = "") -> list[Relation]:
    """A denied relation is left out. `topic` is what an opening "It" stands for."""
    found: list[Relation] = []
    verbs = list(_VERB.finditer(sentence))
    subject, objects = topic, [topic]
    for number, verb in enumerate(verbs):
        before = sentence[verbs[number - 1].end() if number else 0 : verb.start()]
        after = sentence[verb.end() : verbs[number + 1].start() if number + 1 < len(verbs) else None]
        before, denials = _DENIED.subn("", before)
        if _RELATIVE.search(before):
            subject = objects[-1] if number and objects else _last_clause(_RELATIVE.sub("", before).rstrip(", "))
        elif not _SAME_SUBJECT.search(before):
            subject = _last_clause(before)
        phrases = (phrase.strip() for phrase in _OBJECTS.split(_AFTER_OBJECT.split(after, 1)[0]))
        objects = [phrase for phrase in phrases if _is_short(phrase)]
        kind, _, is_reversed = _FORMS[(verb.lastindex or 1) - 1]
        if denials or not _is_short(subject) or subject.lower().startswith("no "):
            continue
        for target in objects:
            if not target.startswith("no "):
                found.append(Relation(target, kind, subject) if is_reversed else Relation(subject, kind, target))
    return found


def _last_clause(text: str) -> str:
    boundary = _BEFORE_SUBJECT.search(text)
    return text[boundary.end() if boundary else 0 :].strip()


def _is_short(phrase: str) -> bool:
    return 0 < len(phrase.split()) <= LONGEST_PHRASE
