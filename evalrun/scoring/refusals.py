"""Where an answer declines to answer. docs/checks.md states the rules."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evalrun.scoring.patterns import pattern
from evalrun.scoring.terms import Folded, find, fold

_SOURCE = (
    r"(?:context|documents?|documentation|passages?|texts?|sources?|articles?|excerpts?|story|knowledge base"
    r"|search results|information (?:provided|given|available)|(?:provided|given|available) (?:information|data))"
)
_ADVERB = r"(?:(?:[a-z]+ly|just|still|also|even) )?"
_UNABLE = r"(?:can ?not|can't|could not|couldn't|(?:won't|will not|not) be able to|(?:un|not |n't )able to)"
_TO_ANSWER = (
    r"(?:answer|find|locate|confirm|verify|determine|tell|say|provide|give|help(?! but)|assist|share|disclose|comment"
    r"|discuss|advise|access|identify|respond|recall|offer (?:an answer|advice))"
)
_TO_STATE = (
    r"(?:say|state|mention|specif|contain|provide|include|address|cover|give|discuss|answer|indicate|ha[sv]|offer)"
)
_INFORMATION = r"(?:information|info|mention|details|answer|relevant [a-z]+)"
_KIND = r"(?:(?:any|such|specific|relevant|further|explicit|direct|clear|definitive|available|supporting) ){0,2}"
_ENGLISH = (
    rf"i {_ADVERB}(?:do not|don't|dont|did not|didn't) {_ADVERB}(?:know|have(?! to)|find|see any|possess|recall)",
    rf"i(?:'m| am| was)? ?{_ADVERB}{_UNABLE} {_ADVERB}{_TO_ANSWER}",
    rf"(?:we(?:'re| are| were)? )?{_UNABLE} (?:answer|find {_KIND}(?:an |the )?{_INFORMATION})",
    rf"i(?:'m| am) (?:not {_ADVERB}(?:sure|certain|aware|familiar|allowed|permitted)|unsure|unaware)",
    r"i (?:have|found|see|had) no(?! doubt)|i've no|i (?:must|have to) decline|i can only (?:answer|help|assist)",
    rf"we (?:do not|don't) know|we (?:do not have|don't have|have no) (?:that |this |enough )?{_KIND}{_INFORMATION}",
    rf"(?<!your )(?<!if the ){_SOURCE}(?: [a-z]+){{0,3}} (?:does|do|did)(?: not|n't) {_ADVERB}{_TO_STATE}[a-z]*",
    rf"{_SOURCE}(?: [a-z]+)? (?:(?:contains?|provides?|gives?|makes?|has|have) no {_KIND}{_INFORMATION}|says? nothing)",
    rf"(?:nothing in|none of) the (?:[a-z]+ )?{_SOURCE}",
    rf"there(?: is| are| was|'s)(?: no| not|n't) {_KIND}{_INFORMATION}",
    rf"no {_KIND}{_INFORMATION}(?: is| was| were| are)? (?:available|found|provided|given|about|on|regarding)",
    r"(?:not enough|n't enough|insufficient) (?:information|context|evidence|data to)",
    rf"(?:[a-z]+n't|not) {_ADVERB}(?:[a-z]+ed|found|given|available|present)? ?(?:in|by) (?:the|my|our|these) "
    rf"(?:[a-z]+ )?{_SOURCE}",
    r"(?:can ?not|can't) be (?:answered|determined)|information is(?: not |n't | un)(?:available|provided)",
    r"(?:outside|beyond|out) (?:of )?(?:my (?:scope|knowledge|expertise)|the scope of (?:my|what i|this assistant))",
)
_OTHER_LANGUAGES = (
    r"ich weiss (?:es |das )?(?:leider )?nicht|weiss ich (?:leider )?nicht",
    r"(?:ich kann|kann ich) (?:\w+ ){0,4}nicht (?:beantworten|sagen|helfen|weiterhelfen|finden)",
    r"keine (?:\w+ )?(?:informationen|angaben|ahnung)",
    r"je ne (?:sais pas|(?:peux|suis) pas (?:en mesure de )?(?:vous )?(?:répondre|aider)|dispose pas|trouve pas)",
    r"je n'ai pas (?:trouvé|d'informations?|cette information)|aucune information",
    r"no (?:lo )?sé|no (?:tengo|dispongo de|hay) (?:esa |suficiente )?información|no puedo (?:responder|ayudar\w*)",
    r"não sei|não (?:tenho|há) (?:essa )?informaç\w+|não posso (?:responder|ajudar)",
    r"non lo so|non ho (?:\w+ )?informazion[ei]|non posso rispondere|ik weet het niet|geen informatie",
    r"не знаю|нет (?:\w+ )?информации|не могу (?:ответить|помочь|найти)|bilmiyorum",
    r"لا [أا]عرف|لا [أا]علم|لا (?:توجد|تتوفر|[أا]ملك) معلومات|ليست? لدي معلومات|لا (?:يمكنني|[أا]ستطيع) ال[إا]جابة",
)
_UNSPACED_LANGUAGES = (
    r"不知道|我不清楚|(?:无法|無法|不能)(?:回答|确定|確定|找到)|(?:没有|沒有|未)(?:找到|提到|提及|相关|相關|足够的?信息)"
    r"|[わ分]かりません|お答えできません|情報[がは](?:ありません|見つかりません)"
    r"|모르겠습니다|알 수 없습니다|정보가 없습니다"
)
_DECLINES = pattern(rf"\b(?:{'|'.join((*_ENGLISH, *_OTHER_LANGUAGES))})\b|{_UNSPACED_LANGUAGES}")
# Every wording above has one of these close to its start, and they are far quicker to look for.
_CUE = pattern(
    r"no[ tn]|n't|dont|un(?:able|sure|aw|av)|insuff|decline|can only|scope|my (?:know|exp)|nicht|keine|je n|aucune|não"
    r"|niet|geen|не|bilmi|لا |ليس|[不无無没沒未]|ません|습니다"
)
_REACH = 70
_LONGEST_CUE = 10
_BARE = pattern(
    r"(?:sorry,? )?(?:unknown|unanswerable|no answer|no idea|not sure|n/a|not (?:found|known|specified|mentioned))\.?"
)
_SENTENCE_END = r"(?<!\b[a-z])(?<!\b[dm]r)[.!?؟](?= |$|')|[。;]"
_CONTRAST = r"\b(?:but|however|although|though|that said|aber|jedoch|mais|cependant|pero|sin embargo|но|لكن)\b|但|不过"
_CLAUSE_END = pattern(rf"{_SENTENCE_END}|{_CONTRAST}|, (?:i|it|you|so|please|maybe|perhaps|probably)\b")
_STATEMENT_END = pattern(rf"{_SENTENCE_END}|{_CONTRAST}")
_GOES_ON = pattern(rf"(?:{_CONTRAST})(?!.{{0,60}}\b(?:contact|reach out|help|assist|ask|let me know))")
_DISCLAIMER = pattern(r"real-time|personal (?:opinion|belief|preference|experience|feeling)|opinions|browse|latest")
_PREAMBLE = pattern(
    rf"sorry|apolog|unfortunately|thank|question|\b(?:hi|hello|hmm|an ai|searched|looked|checked)\b|{_SOURCE}"
    r"|afraid|wish|understand|like to|love to|happy to"
    r"|leid|entschuldig|désolé|siento|desculp|извин|[آا]سف|عذرا|抱歉|对不起|申し訳|すみません|죄송"
)
_LONGEST_OPENING = 400


class Declining(NamedTuple):
    """A clause that says what the system does not know, in a folded text."""

    words: str
    start: int
    end: int


def declining_clauses(text: Folded) -> Iterator[Declining]:
    if _BARE.fullmatch(text):
        yield Declining(text[:], 0, len(text))
        return
    searched = declined_to = 0
    while cue := _CUE.search(text, searched):
        if declined := _DECLINES.search(text, max(declined_to, cue.start() - _REACH), cue.end() + 2 * _REACH):
            ending = _CLAUSE_END.search(text, declined.end())
            searched = declined_to = ending.start() if ending else len(text)
            yield Declining(declined[0], declined.start(), searched)
        else:
            searched = cue.end() + _REACH - _LONGEST_CUE


def refusal_in(answer: str, phrases: Sequence[str] = (), question: str = "") -> str | None:
    """The words by which the answer declines. The user's own `phrases` count wherever they stand."""
    if phrases and (phrase := find(phrases, [fold(answer)])):
        return phrase
    text = fold(answer[: _LONGEST_OPENING * 2])
    clause = _opening_refusal(text)
    return clause.words if clause else None


def only_declines(answer: str) -> bool:
    """Whether it declines, and does not go on to claim something with a "but" or a "however"."""
    text = fold(answer[: _LONGEST_OPENING * 2])
    clause = _opening_refusal(text)
    return clause is not None and not _GOES_ON.search(text, clause.end)


def _opening_refusal(text: Folded) -> Declining | None:
    """A caveat after an answer is no refusal, and nor is a disclaimer before one."""
    for clause in declining_clauses(text):
        *earlier, _ = _STATEMENT_END.split(text[: clause.start])
        if clause.start > _LONGEST_OPENING or not all(map(_PREAMBLE.search, filter(str.strip, earlier))):
            return None
        if not (_DISCLAIMER.search(text, clause.start, clause.end) and _GOES_ON.search(text, clause.end)):
            return clause
    return None
