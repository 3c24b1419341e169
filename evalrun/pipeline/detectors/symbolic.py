"""Finds a message's intents by rule."""

import re
from collections.abc import Sequence

from evalrun.pipeline.stages import Form, Intent, Query, SeedDetector, Unsure
from evalrun.pipeline.text.cues import AUXILIARY, UNSPACED_QUESTION_WORDS, act_of
from evalrun.pipeline.text.sentences import split_sentences

_ONE_WORD = r"(?:(?:just|only|exactly) )?(?:(?:an? )?one|1|a single|a|single)[- ](?:single )?(?:word|number|name)"
_YES_NO = r"""(?:a )?["'“]?yes["'”]? ?(?:or|/) ?["'“]?no\b["'”]?"""
_BRIEFLY = r"briefly|(?:one|a single|a short) (?:sentence|phrase)|a few words"
_SHAPE = rf"(?:(?P<word>{_ONE_WORD})|(?P<yes_no>{_YES_NO})|{_BRIEFLY})"
_VERB = r"(?:please,? )?(?:answer|reply|respond|say|give(?: the answer)?|use)(?: only| just)?"
# An instruction is a clause of its own: in "Who wrote a word?" the same words are part of the question.
_FORM_INSTRUCTION = re.compile(
    rf"(?:^|(?<=[.?!,;:(—–\n])|(?<= -)| (?=in (?:one|a single) word\b))\s?(?:and )?"
    rf"(?:{_VERB}:? )?(?:(?:with|in|using) )?(?:only |just )?{_SHAPE}(?: answer)?(?: only)?(?:,? please)?"
    r"\s?(?:[.!,:;)]+|(?=[?(\n])|$)"
    r"|(?:^|(?<=[.?!] ))(?:please )?(?:answer|reply|respond) (?:only )?(?:with|in|using) [^.?!:,]{1,60}\."
    r"|[请請]?(?:只?用(?P<chinese>一个[词字]|一個[詞字])回答|回答(?P<chinese_yes_no>是或否))[。：，]?"
    r"|(?P<japanese>一言|一語)で答えて(?:ください)?。?",
    re.IGNORECASE,
)
_LEFT_DANGLING = re.compile(r" ?[(,?](?= ?\?)")
_QUESTION_WORD = r"(?:who|whom|whose|what|which|where|when|why|how)"
_COMMAND = r"(?:explain|describe|compare|contrast|list|name|define|trace|summari[sz]e|identify|tell me|give|find)"
_REQUEST = re.compile(
    rf"[?？؟;\u037e]\W*$|^(?:please |\w+ (?=wh))?(?:{_QUESTION_WORD}|{_COMMAND}|{AUXILIARY})\b",
    re.IGNORECASE,
)
_NEXT_REQUEST = re.compile(
    rf"(?:,? and(?: also| then)?|;|, then) (?=(?:{_QUESTION_WORD}(?: \w+){{0,2}} {AUXILIARY}|{_COMMAND}"
    rf"|who \w+s) \w)|, and (?={_QUESTION_WORD} \w+ \w|{AUXILIARY} (?:the|it|he|she|they) )"
)
REFERS_BACK = re.compile(r"\b(?:he|she|it|they|him|his|her|its|them|their|there|that one)\b|[他她它]")
_PLEASANTRY = re.compile(r"(?:hi|hello|hey|thanks|thank you|please)\W*", re.IGNORECASE)
_POLITE_OPENING = re.compile(
    r"^(?:please,? |(?:can|could|would) you (?:please )?|do you know )(?:tell me (?!about))?",
    re.IGNORECASE,
)
_FEWEST_WORDS = 3


def without_form(message: str) -> tuple[str, Form]:
    """The message less its instructions on the shape of the answer, and the shape that they ask for."""
    form: Form = "free"
    instructions = list(_FORM_INSTRUCTION.finditer(message))
    for instruction in instructions:
        if instruction["yes_no"] or instruction["chinese_yes_no"]:
            form = "yes-no"
        elif form == "free" and any(instruction.group("word", "chinese", "japanese")):
            form = "word"
    if not instructions:
        return message.strip(), form
    return _LEFT_DANGLING.sub("", _FORM_INSTRUCTION.sub("", message)).strip(" \n(,;:-—–"), form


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
            leans_back = number and (REFERS_BACK.search(request) or len(request.split()) < _FEWEST_WORDS)
            background = " ".join([*statements, requests[number - 1]] if leans_back else statements)
            act = "verify" if form == "yes-no" else act_of(_POLITE_OPENING.sub("", request))
            intents.append(Intent(request, act, form, background))
        if len(intents) == 1 and statements:
            # "Yahoo! was founded by whom?" may have been cut wrongly, and the statements belong to it anyway.
            return [Intent(message, intents[0].act, form)]
        return intents
