"""Where an answer declines to answer. docs/checks.md states the rules."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from evalrun.base.patterns import pattern
from evalrun.scoring.terms import Folded, find, fold
from evalrun.scoring.tokens import keys_of

# The words in which a system declines.

_SOURCE = (
    r"(?:contexts?|documents?|documentation|passages?|texts?|sources?|articles?|excerpts?|snippets?|story|evidence"
    r"|knowledge base|data ?set|handbook|manual|filings?|materials|search results|information|prompt)"
)
_HANDED = r"(?:provided|given|supplied|retrieved|shared|returned)"
_ADVERB = r"(?:(?:[a-z]+ly|just|still|also|even|seem to|appear to) ){0,2}"
_TO_KNOW = (
    r"(?:answer|determine|calculate|compute|assess|conclude|ascertain|derive|work out|(?:say|tell) (?:whether|if)"
    r"|(?:perform|complete) (?:the|this) calculation|(?:provide|give) an? (?:\w+ ){0,2}answer)"
)
_BE_KNOWN = rf"be {_ADVERB}(?:answered|determined|calculated|computed|assessed|derived|worked out)"
_TO_HELP = (
    r"(?:find|locate|confirm|verify|tell|say|provide|give|help(?! but)|assist|share|disclose|comment|discuss|advise"
    r"|access|identify|respond|recall|retrieve|browse|open|see(?! why)|view|look up|check|extract"
    r"|fulfill?|offer (?:an answer|advice))"
)
_TO_STATE = (
    r"(?:say|state|mention|specif|contain|provide|include|address|cover|give|discuss|answer|indicate|ha[sv]|offer"
    r"|list|show|disclose|detail|explain|describe|break)[a-z]*"
)
_FACTS = (
    r"(?:(?:an?|any|the|that|this|such|enough|sufficient|necessary|required|specific|relevant|further|explicit|direct"
    r"|clear|definitive|available|supporting|detailed|exact|financial) ){0,3}"
    r"(?:information|info|mention|details|answer|relevant [a-z]+|(?:data|figures|context) (?:to|on|for|about|needed))"
)
_SOME_WORDS = r"(?: (?!that |says |states |shows )[^ ,;]+(?<![.!?])){0,7}"
_IN_SOURCE = rf"(?:in|within|by|from) (?:the|my|our|these|this) (?:[a-z]+ ){{0,2}}(?:{_SOURCE}|{_HANDED})"
_INPUTS = (
    r"(?:more|th(?:is|at|ese|ose)|the (?:relevant|necessary|missing|correct)) "
    r"(?:information|data|context|figures|numbers|values|filing|(?:financial )?statements)"
)
_WHAT_IS_NEEDED = (
    rf"(?:(?:information|answer|the(?:se)?(?: [a-z]+){{0,3}} (?:data|figures?)){_SOME_WORDS}"
    r"|(?<=we )(?:would )?need [^.;]*, which)"
)
_IS_NEEDED = r"(?:necessary|needed|required) (?:to|for) (?:th[a-z]+ )?(?:calculat|comput|determin|answer)[a-z]*"
_UNABLE = ("unable to", "not able to", "n't able to", "not be able to", "n't be able to")
_IMPOSSIBLE = ("not possible", "n't possible", "impossible", "no way")
_DOES = r"(?:do|does|did) ?"
_CAN = r"(?:can?|could) ?"
_WE_ARE = rf"\bi(?:'m| am| was| will| would| wo)? {_ADVERB}"
_NOT_YOU = r"(?<!you )\b"
_NOT = ("not", "n't")
# What stands before a cue, the cues, and what follows. A cue is far quicker to look for than a whole wording.
_WORDINGS = (
    (rf"\bi {_ADVERB}{_DOES}", _NOT, rf" {_ADVERB}(?:know|have(?! to)|find|see|possess|recall|understand)"),
    (r"\bi ", ("dont",), " (?:know|have(?! to))"),
    (rf"\bwe {_DOES}", _NOT, " know"),
    (rf"\bi(?:'m| am) [^.;]{{0,60}} and {_DOES}", _NOT, " have (?:the ability|access|real-time)"),
    (rf"(?<!your )\b(?:{_SOURCE}|{_HANDED}){_SOME_WORDS} {_ADVERB}{_DOES}", _NOT, rf" {_ADVERB}{_TO_STATE}"),
    (rf"\b(?:it|they|this|these|which) {_ADVERB}{_DOES}", _NOT, rf" {_ADVERB}(?:mention|specify|say|state)"),
    (rf"{_NOT_YOU}{_DOES}", _NOT, rf" {_ADVERB}{_TO_STATE} {_FACTS}"),
    (rf"\bi {_ADVERB}{_CAN}", _NOT, rf" {_ADVERB}{_TO_HELP}"),
    (rf"{_NOT_YOU}{_CAN}", _NOT, rf" {_ADVERB}(?:{_TO_KNOW}|{_BE_KNOWN}|find {_FACTS})"),
    (rf"(?:{_WE_ARE}|\bi wo|\bi was)", _UNABLE, rf" {_ADVERB}{_TO_HELP}"),
    (r"(?<!you are )(?<!you're )", _UNABLE, rf" {_ADVERB}(?:{_TO_KNOW}|find {_FACTS})"),
    ("", _IMPOSSIBLE, rf" (?:to {_ADVERB}(?:{_TO_KNOW}|say|tell|know|provide)|for me to)"),
    (r"\bit(?: is|'s) ", ("difficult", "hard"), rf" to {_ADVERB}{_TO_KNOW}"),
    (_WE_ARE, ("not",), rf" {_ADVERB}(?:sure|certain|aware|familiar|allowed|permitted)"),
    (_WE_ARE, ("unsure", "unaware"), ""),
    (r"\bi(?: have| found| see| had|'ve) ", ("no",), "(?! doubt)"),
    (r"\b(?:there(?: is| are| was|'s)|have|has|contains?|provides?|gives?|makes?) ?", ("no", *_NOT), rf" {_FACTS}"),
    (
        r"(?<![a-z])",
        ("no",),
        rf" {_FACTS}(?: is| was| were| are)? (?:available|found|provided|given|about|on|regarding)",
    ),
    (r"(?:^|(?<=[.,;] ))", ("no",), r" (?:good |matching )?(?:results?|match(?:es)?|documents?)(?: was| were)? found"),
    (rf"\b(?:{_SOURCE}(?: [a-z]+)?|they|it) says? ", ("nothing",), ""),
    (rf"(?<!your )\b{_SOURCE}(?: {_HANDED})? {_TO_STATE} ", ("no",), "(?:ne)?"),
    (rf"{_DOES}", _NOT, rf" {_ADVERB}{_TO_STATE} [^.;]{{0,200}}{_IS_NEEDED}"),
    (r"\b(?:is|are) ?", _NOT, rf" {_ADVERB}(?:included|provided|given|shown|listed) (?:here|above)"),
    ("", ("nothing in", "none of"), rf" the (?:[a-z]+ )?{_SOURCE}"),
    ("", ("not enough", "n't enough", "insufficient"), " (?:information|context|evidence|data to)"),
    (rf"\b(?:{_SOURCE}|{_HANDED}|data) (?:is|are) ", ("not enough", "not sufficient", "insufficient"), " to"),
    ("", _NOT, rf" {_ADVERB}(?:be )?(?:[a-z]+ed |found |given |shown |available |present )?{_IN_SOURCE}"),
    ("", ("missing from", "absent from", "not part of", "n't part of"), rf" the (?:[a-z]+ ){{0,2}}{_SOURCE}"),
    (r"\b(?:is|are|was|were) ?", _NOT, rf" {_ADVERB}(?:mentioned|specified|stated)(?=[.;]|$| here| anywhere)"),
    (rf"\b{_WHAT_IS_NEEDED} (?:is|are|was|were) ?", _NOT, rf" {_ADVERB}(?:available|provided|given|found)"),
    (rf"\b{_WHAT_IS_NEEDED} (?:is|are) ", ("unavailable", "missing"), ""),
    (rf"(?<!your )\b{_SOURCE}{_SOME_WORDS} (?:is|are|(?:seem|appear)s? to be) ", ("incomplete", "missing the"), ""),
    (r"\b(?:info|answer) ", ("not",), " found"),
    (rf"\b{_SOURCE} ", ("lack",), "s?"),
    (r"\bthere(?: is| are|'s) ?", ("no", *_NOT), rf"{_SOME_WORDS} (?:{_IN_SOURCE}|in what you)"),
    (r"^", ("please",), " (?:provide|share|specify) (?:the|more)"),
    (r"(?:[.;] please|\b(?:can|could) you(?: please)?) ", ("provide", "share"), rf"(?: me with)? {_INPUTS}"),
    (r"\byou(?: have|'ve) ?", _NOT, " (?:provided|given|included)"),
    (r"\b(?:i|i will|i'll|(?:i|we)(?: would|'d)) ", ("need",), " (?:more|additional|further|access to)"),
    (rf"\bi(?: would|'d) {_ADVERB}", ("need",), "(?! to (?!know|see))"),
    (r"\bwe(?: would|'d) ", ("need",), " to (?:access|see|know)"),
    (r"\bi(?: will|'ll)? ", ("need",), " to know"),
    (r"\bi (?:must|have to) ", ("decline",), ""),
    (r"\bi ", ("can only",), " (?:answer|help|assist)"),
    (r"\b(?:outside|beyond|out) (?:of )?", ("my ",), "(?:scope|knowledge|expertise)"),
    (r"\b(?:outside|beyond|out) (?:of )?", ("the scope of",), " (?:my|what i|this assistant)"),
)
_CUES = tuple(dict.fromkeys(cue for _, cues, _ in _WORDINGS for cue in cues))
_OTHER_LANGUAGES = pattern(
    r"\b(?:ich weiss (?:es |das )?(?:leider )?nicht|weiss ich (?:leider )?nicht"
    r"|(?:ich kann|kann ich) (?:\w+ ){0,4}nicht (?:beantworten|sagen|helfen|weiterhelfen|finden)"
    r"|keine (?:\w+ )?(?:informationen|angaben|ahnung)"
    r"|je ne (?:sais pas|(?:peux|suis) pas (?:en mesure de )?(?:vous )?(?:répondre|aider)|dispose pas|trouve pas)"
    r"|je n'ai pas (?:trouvé|d'informations?|cette information)|aucune information"
    r"|no (?:lo )?sé|no (?:tengo|dispongo de|hay) (?:esa |suficiente )?información|no puedo (?:responder|ayudar\w*)"
    r"|não sei|não (?:tenho|há) (?:essa )?informaç\w+|não posso (?:responder|ajudar)"
    r"|non lo so|non ho (?:\w+ )?informazion[ei]|non posso rispondere|ik weet het niet|geen informatie"
    r"|не знаю|нет (?:\w+ )?информации|не могу (?:ответить|помочь|найти)|bilmiyorum"
    r"|لا [أا]عرف|لا [أا]علم|لا (?:توجد|تتوفر|[أا]ملك) معلومات|ليست? لدي معلومات"
    r"|لا (?:يمكنني|[أا]ستطيع) ال[إا]جابة)\b"
    r"|不知道|我不清楚|(?:无法|無法|不能)(?:回答|确定|確定|找到)"
    r"|(?:没有|沒有|未)(?:找到|提到|提及|相关|相關|足够的?信息)"
    r"|[わ分]かりません|お答えできません|情報[がは](?:ありません|見つかりません)"
    r"|모르겠습니다|알 수 없습니다|정보가 없습니다"
)
# Each of those has one of these.
_OTHER_CUES = (
    *("nicht", "keine", "je n", "aucune", "no lo ", "no sé", "no tengo", "no disp", "no hay", "no puedo", "não"),
    *("non ", "niet", "geen", "не", "bilmi", "لا ", "ليس", *"不无無没沒未", "ません", "습니다"),
)
_BARE = pattern(
    r"(?:sorry,? )?(?:unknown|unanswerable|no[ _]answer|no idea|not sure|n/a|empty response"
    r"|not (?:found|known|specified|mentioned|provided|stated))[.!]?"
)
_LONGEST_SUBJECT = 120

# What the statements around such words do.

_SENTENCE_END = r"[.!?؟](?<!\b[a-z].)(?<!\b[dm]r.)(?= |$|')|[。;]"
_CONTRAST = (
    r"\b(?:but|however|although|though|that said|nevertheless|nonetheless|aber|jedoch|mais|cependant|pero|sin embargo"
    r"|но|لكن)\b|但|不过"
)
_CLAUSE_END = pattern(rf"{_SENTENCE_END}|{_CONTRAST}|, (?:i|it|we|you|the|so|please|maybe|perhaps|probably)\b")
_STATEMENT_END = pattern(rf"{_SENTENCE_END}|(?={_CONTRAST}|, (?:maybe|perhaps|probably)\b)")
_SUPPOSES = pattern(r"\b(?:if|when|unless|in case) [^.,;]*$")
_CONTRASTS = pattern(rf" ?(?:{_CONTRAST})")
_GOES_ON = pattern(rf"(?:{_CONTRAST})(?!.{{0,60}}\b(?:contact|reach out|help|assist|ask|let me know))")
_DISCLAIMS = pattern(r"personal (?:opinion|belief|preference|experience|feeling)|opinions|real-time|browse|latest")
_COURTESY = pattern(
    r"sorry|apolog|unfortunately|thank|(?<!answer your )question|afraid|wish|understand"
    r"|(?:like|love|happy|glad) to|let me|let's"
    r"|\b(?:hi|hello|hmm|sure|okay|an ai|searched|looked|checked|reviewed|read|went through)\b"
    r"|leid|entschuldig|désolé|siento|desculp|извин|[آا]سف|عذرا|抱歉|对不起|申し訳|すみません|죄송"
)
_METHOD = pattern(
    r"\bto (?:calculate|compute|determine|answer(?! your question,)|find|assess|work out)\b|^ ?calculating\b"
    r"|\b(?:we|i|you)(?:'d| would| will)? need\b|formula"
    r"|\b(?:calculated|computed|defined|obtained) (?:as|by|using|from)\b|="
)
_OF_SOURCES = pattern(rf"\b(?:{_SOURCE}|mentions?|discuss(?:es)?|focus(?:es)?)\b")
_TELLS_WHAT_THERE_IS = pattern(r"\b(?:(?:it|they) (?:only|do|does)|i (?:did find|found)|only (?:covers?|shows?|has))\b")
_AMOUNT = pattern(r"(?<![\w.,])(?!(?:19|20)\d\d\b)\d+(?![\w-])")
_CITES = pattern(r"\b(?:according to|based on|(?:states?|says?|shows?) that|i can tell you)\b")
_ADVISES = pattern(
    r"\byou(?:'d|'ll| can| could| may| might| should| would| will| need| want)|\bif\b|\b(?:i|we)(?:'d|'m| can| could) "
    r"(?!tell|say|confirm)|\b(?:please|recommend|suggest|contact|consult|refer|ask|check|visit|try|feel free|help"
    r"|assist|let me know|found (?:in|on|at|under)|(?:reported|listed|disclosed|available) (?:in|on)"
    r"|depends?|var(?:y|ies))\b"
)
_GUESSES = pattern(
    r"\b(?:probably|likely|maybe|perhaps|presumably|i (?:believe|think|guess|would guess)|my (?:best )?guess"
    r"|general knowledge|the answer is)\b"
)
_POINTS_BACK = pattern(r"^[^,]{0,14},? (?:it|he|she|they)(?:'s| is| was| are| were)\b")
_CONCLUDES = pattern(r"^ ?(?:therefore|thus|so|hence|as a result|unfortunately)\b|(?:,|\band) so\b")
_CANNOT_TELL = pattern(
    r"answer|determine|calculat|compute|assess|derive|work(?:ed)? out|(?:say|tell) (?:whether|if)"
    r"|(?:provide|give(?: you)?) the"
)
_BEYOND_THE_OBJECT = pattern(r"\b(?:without|based|from|with|using|as|because|since|[a-z]+ly)\b")
_SAYS_IT_IS_NEEDED = pattern(r"\b(?:necessary|needed|required)\b")
_GIVES_VERDICT = pattern(r"(?:^|[.;] )(?:yes|no)[,.]|\b(?:therefore|thus|hence)\b")
_CONCLUDES_WITH_A_FIGURE = pattern(r"\b(?:so|therefore|thus)\b[^.;]{0,200} (?:is|be|are) [$€£]?\d[\d,.]*\.?$")
_WORKS_OUT = pattern(r"[=≈] ?[-$€£(]{0,2}[0-9][0-9,.]*+(?! ?[*x×/+] ?[(a-z])")
_GIVES_EXAMPLE = pattern(r"\b(?:for example|for instance|suppose|hypothetical)")
_LIST_ITEM = pattern(r"[.:]?\n\s{0,9}(?:[-*•]|\d\d?[.)]) ")
_CONCEDES = pattern(r" ?(?:while|although|though)\b")
_DENIES = pattern(r"\b(?:not|no|without|cannot)\b|n't")
# No refusal is longer, and what follows would only cost time.
_LONGEST_READ = 4000
_LONGEST_PREFACE = 700
_WORDS_THAT_SHOW_THE_TOPIC = 8


class Declining(NamedTuple):
    """A clause that says what the system does not know, in a folded text."""

    words: str
    start: int
    end: int


def refusal_in(answer: str, phrases: Sequence[str] = (), question: str = "") -> str | None:
    """The words by which the answer declines. The user's own `phrases` count wherever they stand."""
    if phrases and (phrase := find(phrases, [fold(answer)])):
        return phrase
    text = _folded(answer)
    clause = _refusal(text, question)
    return clause.words if clause else None


def only_declines(answer: str, question: str = "") -> bool:
    """Whether it declines, and goes on neither to claim something with a "but" nor to answer the question."""
    text = _folded(answer)
    clause = _refusal(text, "")
    if clause is None or _GOES_ON.search(text, clause.end):
        return False
    return not (question and _answers_anyway(text[clause.end :], _keys(question), is_disclaimer=False))


# Several checks in a row ask this of one answer.
@lru_cache(maxsize=32)
def declining_clauses(text: Folded) -> Sequence[Declining]:
    if _BARE.fullmatch(text):
        return [Declining(text[:], 0, len(text))]
    wordings = list(_english_wordings(text))
    if any(cue in text for cue in _OTHER_CUES):
        wordings += [wording.span() for wording in _OTHER_LANGUAGES.finditer(text)]
    clauses: list[Declining] = []
    for start, end in sorted(wordings):
        if not clauses or start >= clauses[-1].end:
            ending = _CLAUSE_END.search(text, end)
            clauses.append(Declining(text[start:end], start, ending.start() if ending else len(text)))
    return clauses


def _english_wordings(text: str) -> Iterator[tuple[int, int]]:
    for cue in _CUES:
        if cue not in text:
            continue
        any_wording, wordings = _wordings_with(cue)
        for candidate in any_wording.finditer(text):
            at = candidate.start()
            reach = max(0, at - _LONGEST_SUBJECT)
            for before, from_cue in wordings:
                words = from_cue.match(text, at)
                subject = words and before.search(text, reach, at)
                if words and subject and not _SUPPOSES.search(text, reach, subject.start()):
                    yield _start_of_word(text, subject.start()), words.end()
                    break


@cache
def _wordings_with(cue: str) -> tuple[re.Pattern[str], list[tuple[re.Pattern[str], re.Pattern[str]]]]:
    """A pattern for them all from the cue on; and for each, one for what stands before it and one for the rest."""
    own = [(before, after) for before, cues, after in _WORDINGS if cue in cues]
    any_wording = pattern(rf"{cue}(?:{'|'.join(after for _, after in own)})\b")
    return any_wording, [(pattern(f"{before}$"), pattern(rf"{cue}{after}\b")) for before, after in own]


def _start_of_word(text: str, at: int) -> int:
    """As the "n't" of "isn't" is no word of its own."""
    while at and text[at - 1].isalpha() and text[at].isalpha():
        at -= 1
    return at


def _folded(answer: str) -> Folded:
    """A line is a statement, but a list belongs to the one that introduces it."""
    text = answer[:_LONGEST_READ].strip()
    if "\n" in text:
        text = _LIST_ITEM.sub(", ", text).replace("\n", " ; ")
    return fold(text)


def _refusal(text: Folded, question: str) -> Declining | None:
    """A caveat after an answer is no refusal, and nor is a disclaimer before one."""
    clauses = declining_clauses(text)
    if not clauses:
        return None
    asked = _keys(question)
    for clause in clauses:
        if _is_conclusion(clause, text, asked):
            return clause
    first = clauses[0]
    if first.start > _LONGEST_PREFACE:
        return None
    *earlier, lead_in = _statements(text[: first.start])
    topic = len(asked & _keys(lead_in + text[first.start : first.end]))
    if topic < min(3, len(asked) / 2):
        topic = 0
    for statement in filter(str.strip, earlier):
        # What has far less of the question than the declining clause is about something else.
        is_as_near = 2 * len(asked & _keys(statement)) >= topic
        if (is_as_near and not _is_preface(statement)) or _answers(statement, asked):
            return None
    is_disclaimer = _DISCLAIMS.search(text, first.start, first.end) is not None
    rest = text[first.end :]
    if _CONCEDES.match(lead_in):
        rest = f"but {rest}"
    return None if _answers_anyway(rest, asked, is_disclaimer=is_disclaimer) else first


def _is_conclusion(clause: Declining, text: str, asked: frozenset[str]) -> bool:
    """Whether it gives up the question itself, whatever working came before, with at most advice after it."""
    cannot_tell = _CANNOT_TELL.search(text, clause.start, clause.end) is not None
    if not cannot_tell and not _SAYS_IT_IS_NEEDED.search(text, 0, clause.end):
        return False
    rest, *later = _statements(text[clause.end :])
    if not all(_ADVISES.search(one) or _METHOD.search(one) for one in filter(str.strip, later)):
        return False
    if _WORKS_OUT.search(text, clause.end) or _CONCLUDES_WITH_A_FIGURE.search(rest):
        return False
    before = text[: clause.start]
    *statements, lead_in = _statements(before)
    if cannot_tell and _CONCLUDES.search(lead_in):
        return True
    earlier = before.removesuffix(lead_in)
    if not earlier or _GIVES_VERDICT.search(earlier):
        return False
    if any(_answers(statement, asked) for statement in statements):
        return False
    if _SAYS_IT_IS_NEEDED.search(lead_in + text[clause.start : clause.end]):
        return not _WORKS_OUT.search(earlier)
    # "We cannot calculate the ratio" gives it up, and "I cannot determine why it rose" is a caveat.
    untold = _keys(_BEYOND_THE_OBJECT.split(text[clause.start + len(clause.words) : clause.end])[0])
    if not untold and "answer" in clause.words:  # Some systems end every answer so.
        return False
    return cannot_tell and 2 * len(untold & asked) >= len(untold)


def _answers(statement: str, asked: frozenset[str]) -> bool:
    """Whether it has much of the question, and a figure."""
    if not asked or not _AMOUNT.search(statement):
        return False
    is_on_topic = len(asked & _keys(statement)) >= min(len(asked) / 2, _WORDS_THAT_SHOW_THE_TOPIC)
    return is_on_topic and not _METHOD.search(statement)


def _is_preface(statement: str) -> bool:
    if _METHOD.search(statement):
        return not _WORKS_OUT.search(statement)
    is_about_the_task = _COURTESY.search(statement) or _OF_SOURCES.search(statement)
    return bool(is_about_the_task) and not _CITES.search(statement)


def _answers_anyway(rest: str, asked: frozenset[str], *, is_disclaimer: bool) -> bool:
    """Whether a later statement gives an answer, and is no advice, method or account of the sources."""
    if _CONCLUDES_WITH_A_FIGURE.search(rest):
        return True
    has_turned = False
    for statement in filter(str.strip, _statements(rest)):
        if _GIVES_EXAMPLE.search(statement):
            return False
        if _WORKS_OUT.search(statement):
            return True
        has_turned = has_turned or _CONTRASTS.match(statement) is not None
        if any(kind.search(statement) for kind in (_DENIES, _ADVISES, _TELLS_WHAT_THERE_IS)) or _is_preface(statement):
            continue
        keys = _keys(statement)
        has_figure = any(key[-1].isdigit() and key[-1] in statement for key in keys - asked)
        is_on_topic = _POINTS_BACK.match(statement) is not None or 2 * len(asked & keys) >= len(asked) > 0
        if keys - asked and (is_disclaimer or _GUESSES.search(statement)):
            return True
        # After a "but", one sign of an answer is enough.
        if has_turned + has_figure + is_on_topic >= 2:
            return True
    return False


# One answer is read with its question by one check, and without it by another.
@lru_cache(maxsize=16)
def _statements(text: str) -> Sequence[str]:
    return _STATEMENT_END.split(text)


def _keys(text: str) -> frozenset[str]:
    return frozenset(keys_of(text))
