"""What the wording of a question asks for, and what a sentence offers."""

import re
from typing import Literal

from evalrun.pipeline.stages import Act

Wanted = Literal["number", "time", "name", "place", "reason"]


def _any_case(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


UNSPACED_QUESTION_WORDS = re.compile(
    r"为什么|為什麼|什么时候|什么|什麼|多少|哪[一个里些种位儿]?|如何|怎[么样]|[谁誰吗]|ですか|ますか"
    r"|อะไร|ใคร|ที่ไหน|เมื่อไ[ห]?ร่?|เมื่อใด|อย่างไร|ท(?:ำ|\u0e4d\u0e32)ไม|เท่าไ[ห]?ร่?|เท่าใด|กี่|ใด"
)
AUXILIARY = r"(?:is|are|was|were|do|does|did|can|could|will|would|has|have|had|should|must|may)(?:n['’]t)?"
_WHY = (
    r"\b(?:why|warum|wieso|weshalb|por qué|pourquoi|perché|почему|зачем|γιατί|niçin|لماذا|tại sao|vì sao)\b"
    r"|क्यों(?!कि)|为什么|為什麼|为何|なぜ|どうして|ทำไม"
)
_COMPARE = r"\b(?:compare|contrast|differs?|differences? between|versus|in common)\b|比较|区别|比較|違い"
_DEPTH = _any_case(rf"{_WHY}|{_COMPARE}|\b(?:explain|trace|step by step|in detail|indirectly|ultimately)\b|解释")
_ACTS: list[tuple[Act, re.Pattern[str]]] = [
    ("compare", _any_case(rf"{_COMPARE}|^(?:which|who)\b[^,]*, [^,]+ or ")),
    (
        "explain",
        _any_case(rf"{_WHY}|\b(?:explain|trace|what happens|how {AUXILIARY})\b|解释|如何|どのように"),
    ),
    (
        "verify",
        _any_case(rf"^(?:[^,]{{1,80}}, )?{AUXILIARY}\b(?!.*\b(?:who|what|which|where|when)\W*$)|是否|吗"),
    ),
    ("list", _any_case(r"^(?:list|enumerate|name (?:all|every))\b")),
    ("define", _any_case(r"^define\b|^what does .{1,80} mean\b")),
    ("describe", _any_case(r"^(?:describe|summari[sz]e|outline|tell me about)\b")),
]
_OPEN_QUESTION = _any_case(r"^(?:who|what|which|where|when|how)\b")
_WANTED: list[tuple[Wanted, re.Pattern[str]]] = [
    (
        "time",
        _any_case(
            r"^when\b(?!.*,)|\bwhen\W*$|\b(?:what|which) (?:year|date|day|month|century|decade|time)\b"
            r"|\b(?:wann|welchem jahr|cuándo|qué año|quand|когда|каком году|πότε|ne zaman|hangi yıl\w*|متى|कब"
            r"|khi nào|năm nào)\b|什么时候|何时|哪一?年|いつ|何年|เมื่อใด|เมื่อไ|ปีใด"
        ),
    ),
    (
        "number",
        _any_case(
            r"\bhow (?:many|much|long|old|far|tall|high|large|big|deep|often)\b"
            r"|\bwhat (?:percent\w*|number)\b"
            r"|\b(?:wie ?viele?|cuánt[oa]s?|combien|сколько|πόσ\w+|kaç|كم|कितन\w+|bao nhiêu)\b"
            r"|多少|几|いくつ|何[人個回]|กี่|เท่า"
        ),
    ),
    ("reason", _any_case(_WHY)),
    ("name", _any_case(r"^(?:\w+ )?(?:who|whom|whose)\b|\bwhom?\W*$")),
    ("place", _any_case(r"^where\b|\bwhere\W*$")),
]
_NUMBER_WORDS = (
    "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen"
    "|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundreds?|thousands?|millions?|billions?|dozens?|half|twice"
)
_MONTHS = "January|February|March|April|May|June|July|August|September|October|November|December"
NUMBER = _any_case(rf"\d+(?:[.,:]\d+)*|\b(?:{_NUMBER_WORDS})(?:-(?:{_NUMBER_WORDS}))?\b|[两二三四五六七八九十百千万]+")
TIME = re.compile(
    rf"(?<![\d,.])(?:1\d|20)\d\ds?(?!\d)|\b\d\d?:\d\d\b|\b(?:{_MONTHS}|(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day"
    r"|century|years ago|dawn|dusk|noon|midnight|spring|summer|autumn|winter)s?\b|\d+ ?[年月]|世纪"
)
REASON = _any_case(
    r"\b(?:because|since|due to|so|therefore|thus|as a result|in order to|caus(?:es?|ed)|reason|why|"
    r"leads? to|led to)\b|因为|由于|因此|所以|ため"
)
GIVES_REASON = _any_case(r"\b(?:because|since|due to|so that|in order to)\b|因为|由于|ため")
NEGATION = _any_case(r"\b(?:not(?! only)|no|never|neither|nor|none|nobody|nothing|cannot)\b|n['’]t\b|[不没未]")
LEANS_BACK = re.compile(
    r"(?:[^,]{1,40}, |(?:In|On|At|For|Today|Then|Later|Now) )?"
    r"(?i:he|she|it|they|his|her|its|their|this|these|that|those|such)\b|[他她它这其该彼]"
)
"""Matches a sentence whose subject is named in the one before."""


_ASKING = _any_case(
    r"\b(?:what|which) (?:year|(?:kind|type|sort)s? of|(?:is|was) the name of)\b|\bhow (?:long|often)\b"
    r"|\bwhat happens\b|\bstep by step\b"
    r"|\b(?:in detail|ultimately|indirectly|differs? from|difference between)\b"
)


def without_asking(question: str) -> str:
    """Drops words such as "what year", which the sentence that answers is unlikely to hold."""
    return _ASKING.sub(" ", question)


def asks_for_depth(question: str) -> bool:
    return bool(_DEPTH.search(question))


def act_of(request: str) -> Act:
    for act, cue in _ACTS:
        if cue.search(request) and not (act == "verify" and _OPEN_QUESTION.match(request)):
            return act
    return "identify"


def wanted_by(request: str) -> Wanted | None:
    return next((wanted for wanted, cue in _WANTED if cue.search(request)), None)
