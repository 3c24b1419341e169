"""Finds a message's intents by rule."""

from collections.abc import Sequence

import regex

from evalrun.pipeline.stages import Form, Intent, Query, SeedDetector, Unsure
from evalrun.pipeline.text.cues import AUXILIARY, UNSPACED_QUESTION_WORDS, act_of
from evalrun.pipeline.text.sentences import split_sentences

_ONE_WORD = r"(?:(?:just|only|exactly) )?(?:one|1|a single|a|single)[- ](?:single )?(?:word|number|name)"
_YES_NO = r"""(?:a )?["'“]?yes["'”]? ?(?:or|/) ?["'“]?no\b["'”]?"""
_BRIEFLY = r"briefly|(?:one|a single|a short) (?:sentence|phrase)|a few words"
_SHAPE = rf"(?:(?P<word>{_ONE_WORD})|(?P<yes_no>{_YES_NO})|{_BRIEFLY})"
_VERB = r"(?:please,? )?(?:answer|reply|respond|say|give(?: the answer)?|use)(?: only| just)?"
# An instruction is a clause of its own: in "Who wrote a word?" the same words are part of the question.
_FORM_INSTRUCTION = regex.compile(
    rf"(?:^|(?<=[.?!,;:(—–\n])|(?<= -)| (?=in (?:one|a single) word\b))\s?(?:and )?"
    rf"(?:{_VERB}:? )?(?:(?:with|in|using) )?(?:only |just )?{_SHAPE}(?: answer)?(?: only)?(?:,? please)?"
    r"\s?(?:[.!,:;)]+|(?=[?(\n])|$)"
    r"|[请請]?(?:只?用(?P<word>一个[词字]|一個[詞字])回答|回答(?P<yes_no>是或否))[。：，]?"
    r"|(?P<word>一言|一語)で答えて(?:ください)?。?",
    regex.IGNORECASE,
)
_QUESTION_WORD = r"(?:who|whom|whose|what|which|where|when|why|how)"
_COMMAND = (
    r"(?:explain|describe|compare|contrast|list|name|define|trace|summari[sz]e|identify|tell me|give|find)"
)
_REQUEST = regex.compile(
    rf"[?？؟;\u037e]\W*$|^(?:please |\w+ (?=wh))?(?:{_QUESTION_WORD}|{_COMMAND}|{AUXILIARY})\b",
    regex.IGNORECASE,
)
_NEXT_REQUEST = regex.compile(
    rf"(?:,? and(?: also| then)?|;|, then) (?=(?:{_QUESTION_WORD}(?: \w+){{0,2}} {AUXILIARY}|{_COMMAND}"
    rf"|who \w+s) \w)|, and (?={_QUESTION_WORD} \w+ \w|{AUXILIARY} (?:the|it|he|she|they) )"
)
_REFERS_BACK = regex.compile(r"\b(?:he|she|it|they|him|his|her|its|them|their|there|that one)\b|[他她它]")
_PLEASANTRY = regex.compile(r"(?:hi|hello|hey|thanks|thank you|please)\W*", regex.IGNORECASE)
_POLITE_OPENING = regex.compile(
    r"^(?:please,? |(?:can|could|would) you (?:please )?|do you know )(?:tell me (?!about))?",
    regex.IGNORECASE,
)
_FEWEST_WORDS = 3


def without_form(message: str) -> tuple[str, Form]:
    """The message less its instructions on the shape of the answer, and the shape that they ask for."""
    form: Form = "free"
    for instruction in _FORM_INSTRUCTION.finditer(message):
        if instruction["yes_no"]:
            form = "yes-no"
        elif instruction["word"] and form == "free":
            form = "word"
    rest, removed = _FORM_INSTRUCTION.subn("", message)
    return (rest.strip(" \n(,;:-—–") if removed else message.strip()), form


def _is_request(sentence: str) -> bool:
    return bool(_REQUEST.search(sentence) or UNSPACED_QUESTION_WORDS.search(sentence))


def _requests(sentence: str) -> list[str]:
    parts = _NEXT_REQUEST.split(sentence)
    # "How and when did it start?" is one question, and so is a statement that ends in one.
    stands_alone = _REQUEST.match(parts[0]) and all(len(part.split()) >= _FEWEST_WORDS for part in parts)
    return parts if stands_alone else [sentence]


class SymbolicDetector(SeedDetector):
    """Splits a message into intents by rule."""

    name = "sd-symbolic"

    def detect(self, query: Query) -> Sequence[Intent] | Unsure[Sequence[Intent]]:
        message, form = without_form(query.question)
        requests: list[str] = []
        statements: list[str] = []
        for sentence in split_sentences(message):
            if _is_request(sentence):
                requests += _requests(sentence)
            elif not _PLEASANTRY.fullmatch(sentence):
                statements.append(sentence)
        if not requests:
            guess = [Intent(message, "verify" if form == "yes-no" else "identify", form)] if message else []
            return Unsure(guess, "the message holds no question or request that the rules know")
        intents = []
        for number, request in enumerate(requests):
            leans_back = number and (_REFERS_BACK.search(request) or len(request.split()) < _FEWEST_WORDS)
            background = " ".join([*statements, requests[number - 1]] if leans_back else statements)
            act = "verify" if form == "yes-no" else act_of(_POLITE_OPENING.sub("", request))
            intents.append(Intent(request, act, form, background))
        if len(intents) == 1 and statements:
            # "Yahoo! was founded by whom?" may have been cut wrongly, and the statements belong to it anyway.
            return [Intent(message, intents[0].act, form)]
        return intents
