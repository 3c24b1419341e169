"""The form in which texts are compared."""

import unicodedata
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from typing import TypeVar

from evalrun.base.patterns import pattern, unicode_pattern
from evalrun.scoring.numbers import Numbers

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}ー々"
_INVISIBLE = unicode_pattern(r"[\p{Cf}\p{Default_Ignorable_Code_Point}]+")
_OTHER_WIDTH = unicode_pattern(r"[\uff00-\uffef]+")
# Normalising sorts each run of marks, in quadratic time. Unicode's stream-safe format allows 30.
_PILE_OF_MARKS = unicode_pattern(r"(\p{M}{30})\p{M}+")
_QUOTE = unicode_pattern(r"[‘’‚‛′ʼ´“”„‟″«»‹›「」『』]")
_HYPHEN = unicode_pattern(r"[‐‑‒–—―−﹘﹣]")
# Arabic and Hebrew may be written with or without their vowels, and Arabic letters may be stretched.
_OPTIONAL_MARK = unicode_pattern(r"[\u064b-\u065f\u0670\u0640\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7]+")
_OTHER_DIGIT = unicode_pattern(r"[^\P{Nd}0-9]")
# A space before a minus stays, or "温度 -5" would read as a range.
_SPACE_BESIDE_UNSPACED = unicode_pattern(rf"(?<=[{UNSPACED}]) (?!-\d)| (?=[{UNSPACED}])")
_ANY_UNSPACED = unicode_pattern(rf"[{UNSPACED}]")
# Marks count as emphasis only in pairs and not between digits: A*, snake_case and 2*3*4 keep theirs.
_EMPHASIS = unicode_pattern(
    r"(?<![\d*])(\*{2,3})(?P<text>[^\s*](?:[^*]{0,500}[^\s*])?)\1"
    r"|(?<![A-Za-z\d*])\*(?P<text>[^\s*](?:[^*]{0,500}[^\s*])?)\*(?![A-Za-z\d])"
    r"|(?<![A-Za-z\d_])(?P<low>_{1,3})(?P<text>[^\s_](?:[^_]{0,500}[^\s_])?)(?P=low)(?![A-Za-z\d_])"
    r"|~~(?P<text>[^~]{1,500})~~|`(?P<text>[^`]{1,500})`"
)
# LaTeX writes 7,250 as 7{,}250 or 7,\!250, and a narrow space as 7\,250.
_LATEX_SEPARATOR = pattern(r"(?<=\d)(?:\{([,.])\}(?:\\!)?|(,)\\!|\\[,;: ]|\{\\,\})(?=\d)")
# A pass removes one layer, so without a limit a run of backticks would take quadratic time.
_DEEPEST_EMPHASIS = 6
_T = TypeVar("_T")


class Folded(str):
    """A text as it is compared."""

    written: str

    @cached_property
    def numbers(self) -> Numbers:
        return Numbers(self, self.written)

    @cached_property
    def as_turkish(self) -> "Folded":
        """In Turkish, the small form of I has no dot."""
        return fold(self.written.replace("I", "ı"))


def remembering(read: Callable[[str], _T], *, texts: int, longest: int) -> Callable[[str], _T]:
    """`read`, with a cache of that many texts. A longer text is read each time, so that memory stays bounded."""
    cached = lru_cache(maxsize=texts)(read)
    return lambda text: cached(text) if len(text) <= longest else read(text)


def _fold(written: str) -> Folded:
    text = written.lower() if written.isascii() else " ".join(map(_plain_word, written.split()))
    for _ in range(_DEEPEST_EMPHASIS):
        if not ("*" in text or "_" in text or "`" in text or "~~" in text):
            break
        text, removed = _EMPHASIS.subn(r"\g<text>", text)
        if not removed:
            break
    if "{" in text or "\\" in text:
        text = _LATEX_SEPARATOR.sub(lambda separator: separator[1] or separator[2] or " ", text)
    text = text.replace('"', "'").strip()
    if "  " in text or not text.isprintable():
        text = " ".join(text.split())
    if has_unspaced(text):
        text = _SPACE_BESIDE_UNSPACED.sub("", text)
    folded = Folded(text)
    folded.written = written
    return folded


def has_unspaced(text: str) -> bool:
    """Whether it holds a script that is written with no spaces between words."""
    return not text.isascii() and _ANY_UNSPACED.search(text) is not None


def count_words(text: str) -> int:
    """In a script with no spaces, two characters count as one."""
    unspaced = 0 if text.isascii() else len(_ANY_UNSPACED.findall(text))
    return len(text.split()) + unspaced // 2


def occurrences(part: str, text: str) -> Iterator[int]:
    """Each place at which the text has that part. They may overlap."""
    place = text.find(part)
    while place >= 0:
        yield place
        place = text.find(part, place + 1)


def _plain_word(word: str) -> str:
    """Most words need only small letters, and the others recur."""
    return word.lower() if word.isascii() else _remembered_plain_letters(word)


def _plain_letters(text: str) -> str:
    text = _OTHER_WIDTH.sub(lambda run: unicodedata.normalize("NFKC", run[0]), _INVISIBLE.sub("", text))
    text = _PILE_OF_MARKS.sub(r"\1", text)
    text = unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold())
    text = _HYPHEN.sub("-", _QUOTE.sub("'", text)).replace("i\u0307", "i")
    text = _OTHER_DIGIT.sub(lambda digit: str(unicodedata.decimal(digit[0], digit[0])), text)
    return _OPTIONAL_MARK.sub("", text).replace("٫", ".").replace("٬", ",")


_remembered_plain_letters = remembering(_plain_letters, texts=32768, longest=40)
fold = remembering(_fold, texts=128, longest=4000)
"""A text without case, emphasis, or any variety of width, spacing, quotes and hyphens. Several checks ask in a row."""
fold_recurring = remembering(_fold, texts=4096, longest=1000)
"""The same, for the terms and passages that many cases share."""
