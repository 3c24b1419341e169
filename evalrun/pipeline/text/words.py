"""Turns text into search terms and names, in whatever script it is written."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import chain, pairwise

import regex
import Stemmer
from bm25s import stopwords

from evalrun.pipeline.text.cues import UNSPACED_QUESTION_WORDS

# Those that bm25s lacks. Question words matter most: a story seldom holds them, so they would pass for telling terms.
STOP_WORDS = {
    "english": "whose many much would could might must shall also please tell explain describe compare trace "
    "whether what's who's cannot",
    "german": "wer wen wem wessen wann warum wieso weshalb wodurch womit wofür worauf woher wohin wovon "
    "worin viele wurde wurden",
    "spanish": "quién quiénes cuál cuáles cuándo dónde cómo cuánto cuánta cuántos cuántas",
    "french": "quel quelle quels quelles quoi quand où comment pourquoi combien",
    "portuguese": "quais onde quanto quanta quantos quantas porque",
    "italian": "cosa quando quali qual",
    "turkish": "hangi hangisi hangisidir nedir neydi nelerdir neyi neye kimdir kimdi kimin kaç kaçtır nereye",
    "vietnamese": "ai gì nào đâu sao bao nhiêu là của và các những được đã có một cho với này đó thì mà",
    "russian": "какая какое какие каких каком какую какого каким какому каков какова каково каковы сколько "
    "почему кем кого кому откуда",
    "greek": "ο η το οι τα του της των τον την τη τους τις και να σε στο στη στην στον στα στις στους με για "
    "από που ότι είναι ήταν ένα μια ένας τι ποιος ποια ποιο ποιοι ποιες ποιον ποιου ποιους πότε πού πώς "
    "γιατί πόσο πόσα πόσοι πόσες πόσους",
    "arabic": "في من على إلى عن أن إن التي الذي هو هي ما ماذا متى أين كيف لماذا كم هل أي كان كانت مع "
    "هذا هذه ذلك و أو تم",
    "hindi": "का के की को में से पर ने और है हैं था थे थी एक यह वह लिए किया गया क्या कौन कब कहाँ कहां क्यों कैसे "
    "किस किसने किसे किसके किसका किसकी किन कितने कितना कितनी सा सी",
}


_SYLLABIC = r"\p{Han}\p{Hiragana}\p{Katakana}ー々\p{Hangul}"
_UNSPACED = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(
    rf"\d+(?:[.,]\d+)+|[{_SYLLABIC}]+|[[{_UNSPACED}]--\d]+"
    rf"|[[\p{{L}}\p{{M}}\d]--[{_SYLLABIC}{_UNSPACED}]]+(?:\+\+|#)?(?:['’]\p{{Latin}}+)?",
    regex.V1,
)
_ASCII_WORD = re.compile(r"[0-9]+(?:[.,][0-9]+)+|[A-Za-z0-9]+(?:\+\+|#)?(?:'[A-Za-z]+)?")
_IS_SYLLABIC = regex.compile(rf"[{_SYLLABIC}]")
_IS_UNSPACED = regex.compile(rf"[{_UNSPACED}]")
_MEANS_ALONE = regex.compile(r"[\p{Han}\p{Hangul}--[的了是在和与及]]", regex.V1)
_HIRAGANA = regex.compile(r"\p{Hiragana}+")
_CLUSTER = regex.compile(r"[เ-ไ]?\X[ะา]?")
_INVISIBLE = regex.compile(r"[\p{Cf}ـ\u064b-\u0652\u05b0-\u05c7]")
_ACCENT = regex.compile(r"[\u0300-\u036f]")
_VIETNAMESE = regex.compile(r"[ơưđ\u1ea0-\u1ef9]")
_ARABIC_ARTICLE = regex.compile(r"^(?:[وف]?[بك]?ال|و?لل)(?=...)")
_ONE_SPELLING = str.maketrans("ıςأإآى", "iσاااي")

_LATIN_STOP_WORDS = {
    "english": stopwords.STOPWORDS_EN_PLUS,
    "german": stopwords.STOPWORDS_GERMAN,
    "spanish": stopwords.STOPWORDS_SPANISH,
    "french": stopwords.STOPWORDS_FRENCH,
    "portuguese": stopwords.STOPWORDS_PORTUGUESE,
    "italian": stopwords.STOPWORDS_ITALIAN,
    "dutch": stopwords.STOPWORDS_DUTCH,
    "swedish": stopwords.STOPWORDS_SWEDISH,
    "norwegian": stopwords.STOPWORDS_NORWEGIAN,
    "danish": stopwords.STOPWORDS_DANISH,
    "turkish": stopwords.STOPWORDS_TURKISH,
}
_LANGUAGE_OF_SCRIPT = {
    "CYRILLIC": "russian",
    "GREEK": "greek",
    "ARABIC": "arabic",
    "DEVANAGARI": "hindi",
    "ARMENIAN": "armenian",
    "TAMIL": "tamil",
}
# The library's lists hold these for the sake of "won't" and "fue un estado".
_CONTENT_WORDS = frozenset({"won", "don", "haven", "ma", "estado", "estados", "sentido"})
_SAMPLE_CHARACTERS = 20_000
_REMEMBERED = 1 << 16
GRAM = 4

_CAPITALISED = r"\p{Lu}[\w&]*(?:[-'’.]\w{2,})*"
_JOINT = r"(?: (?:of|of the|de|del|da|di|van|von|der|la|le|du)|(?<=\b\p{Lu})\.)"
_NAME = regex.compile(
    rf"(?<!\w){_CAPITALISED}(?:{_JOINT}? {_CAPITALISED}"
    r"| \d{1,3}\b(?![,.]\d))*"
    r"|[\p{Katakana}ー]{3,}|(?<=[《「])[^《》「」]{2,20}(?=[》」])"
)
_FUNCTION_WORDS = regex.compile(
    r"^(?:(?:The|An?|In|On|At|By|For|From|With|As|Of|To|After|Before|When|While|Since|Although|Because|If|But"
    r"|And|So|Then|It|Its|He|His|She|Her|They|Their|We|I|This|That|These|Those|There|Each|Every|All|Both|No|Only"
    r"|Who|What|Which|Where|Why|How|Is|Are|Was|Were|Do|Does|Did|Can|Has|Have|During|However"
    r"|Without|Dr|Mr|Mrs|Ms|Prof)(?: |$))+"
)


def words(text: str) -> list[str]:
    """Words as written. A run of a script without spaces counts as one."""
    if text.isascii():
        return _ASCII_WORD.findall(text)
    return _WORD.findall(_INVISIBLE.sub("", unicodedata.normalize("NFKC", text)))


def by_word(convert: Callable[[str], Sequence[str]]) -> Callable[[str], list[str]]:
    """Applies `convert` to each word of a text. Most words recur, so the results are remembered."""
    of_word = lru_cache(_REMEMBERED)(convert)

    @lru_cache(_REMEMBERED)
    def of_chunk(chunk: str) -> Sequence[str]:
        if chunk.isascii() and chunk.isalnum():
            return of_word(chunk)
        return tuple(chain.from_iterable(map(of_word, words(chunk))))

    return lambda text: list(chain.from_iterable(map(of_chunk, text.split())))


def _lower(word: str) -> str:
    return word.lower().replace("i\u0307", "i").replace("’", "'")


def latin_language(text: str) -> str:
    """The language of the text's Latin-script words, told by its stop words."""
    sample = [_lower(word) for word in words(text[:_SAMPLE_CHARACTERS])]
    if sum(bool(_VIETNAMESE.search(word)) for word in sample) > len(sample) / 5:
        return "vietnamese"
    counts = Counter(word for word in sample if len(word) > 1)
    return max(_LATIN_STOP_WORDS, key=lambda name: sum(counts[word] for word in set(_LATIN_STOP_WORDS[name])))


@lru_cache
def _stemmer(language: str) -> Callable[[str], str]:
    return Stemmer.Stemmer(language, 0).stemWord if language in Stemmer.algorithms() else str


def _pairs(units: list[str]) -> list[str]:
    return [first + second for first, second in pairwise(units)] or units


class Analyzer:
    """Stems by script, so a story may mix languages. For Latin script the story's language decides."""

    def __init__(self, story: str) -> None:
        self.language = latin_language(story)
        listed = {*_LATIN_STOP_WORDS.get(self.language, ()), *stopwords.STOPWORDS_RUSSIAN}
        for language in (self.language, *_LANGUAGE_OF_SCRIPT.values()):
            listed.update(STOP_WORDS.get(language, "").split())
        self._stop_words = listed - _CONTENT_WORDS
        self._terms = by_word(self._terms_of_word)
        self._grams = by_word(self._grams_of_word)

    def terms(self, text: str) -> list[str]:
        return self._terms(text)

    def grams(self, text: str) -> list[str]:
        """Character n-grams, which match across compounds, endings and misspellings."""
        if self.language == "vietnamese":
            # Its spaces part syllables, and most words have two.
            return self._grams(text) + _pairs(self._terms(text))
        return self._grams(text)

    def _plain(self, word: str) -> str:
        if word.isascii() or self.language == "vietnamese":
            return word
        return _ACCENT.sub("", unicodedata.normalize("NFD", word)).translate(_ONE_SPELLING)

    def _content(self, word: str) -> str:
        """The word in lower case without its clitic, or nothing for a stop word."""
        lowered = _lower(word)
        if "'" in lowered and lowered not in self._stop_words:
            head, _, tail = lowered.partition("'")
            lowered = tail if len(head) == 1 and len(tail) > 2 else head
        is_acronym = 1 < len(word) < 4 and word.isupper()
        return "" if lowered in self._stop_words and not is_acronym else lowered

    def _terms_of_word(self, word: str) -> tuple[str, ...]:
        if not word.isascii():
            if _IS_SYLLABIC.match(word):
                runs = [run for run in UNSPACED_QUESTION_WORDS.split(word) if run]
                pairs = [pair for run in runs if len(run) > 1 for pair in _pairs(list(run))]
                # Hiragana alone is mostly grammar, unless it is all that there is.
                pairs = [pair for pair in pairs if not _HIRAGANA.fullmatch(pair) or _HIRAGANA.fullmatch(word)]
                return (*_MEANS_ALONE.findall("".join(runs)), *pairs)
            if _IS_UNSPACED.match(word):
                runs = UNSPACED_QUESTION_WORDS.split(word)
                return tuple(pair for run in runs for pair in _pairs(_CLUSTER.findall(run)))
        content = self._content(word)
        if not content:
            return ()
        script = "LATIN" if content.isascii() else unicodedata.name(content[0], "").partition(" ")[0]
        stem = _stemmer(_LANGUAGE_OF_SCRIPT.get(script, self.language))
        bare = _ARABIC_ARTICLE.sub("", content) if script == "ARABIC" else content
        return (self._plain(stem(bare) or content),)

    def _grams_of_word(self, word: str) -> tuple[str, ...]:
        if not word.isascii() and _IS_SYLLABIC.match(word):
            return self._terms_of_word(word)
        if not word.isascii() and _IS_UNSPACED.match(word):
            runs = UNSPACED_QUESTION_WORDS.split(word)
        else:
            content = self._plain(_ARABIC_ARTICLE.sub("", self._content(word)))
            runs = [f" {content} "] if content else []
        return tuple([run[at : at + GRAM] for run in runs if run for at in range(max(1, len(run) - GRAM + 1))])


def names(text: str) -> list[str]:
    """The text's names in order. A common word that opens a sentence may be among them."""
    found = (_FUNCTION_WORDS.sub("", phrase) for phrase in _NAME.findall(text))
    return [name for name in found if len(name) > 1]
