"""Whole-word term matching. docs/scoring.md states the rules.

The HTML report marks terms by the same rules, in report/html/assets/terms.js: change the two together.
"""

import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import NewType

import regex

Term = str | Sequence[str]
"""One wording, or alternatives of which any will do."""

Folded = NewType("Folded", str)

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}ー々"
_INVISIBLE = regex.compile(r"[\p{Cf}\p{Default_Ignorable_Code_Point}]+")
_OTHER_WIDTH = regex.compile(r"[\uff00-\uffef]+")
_QUOTE = regex.compile(r"[‘’‚‛′ʼ´“”„‟″«»‹›「」『』]")
_HYPHEN = regex.compile(r"[‐‑‒–—―−﹘﹣]")
# A space before a minus stays, or "温度 -5" would read as a range.
_SPACE_BESIDE_UNSPACED = regex.compile(rf"(?<=[{_UNSPACED}]) (?!-\d)| (?=[{_UNSPACED}])")
_NEEDS_NO_BOUNDARY = regex.compile(rf"[{_UNSPACED}\p{{Hangul}}\p{{Arabic}}\p{{Hebrew}}]")
# Marks count as emphasis only in pairs and not between digits: A*, snake_case and 2*3*4 keep theirs.
_EMPHASIS = regex.compile(
    r"(?<![\d*])(\*{2,3})(?P<text>[^\s*](?:[^*]{0,500}[^\s*])?)\1"
    r"|(?<![A-Za-z\d*])\*(?P<text>[^\s*](?:[^*]{0,500}[^\s*])?)\*(?![A-Za-z\d])"
    r"|(?<![A-Za-z\d_])(?P<low>_{1,3})(?P<text>[^\s_](?:[^_]{0,500}[^\s_])?)(?P=low)(?![A-Za-z\d_])"
    r"|~~(?P<text>[^~]{1,500})~~|`(?P<text>[^`]{1,500})`"
)
_FRACTIONS = "¼½¾⅐⅑⅒⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"


def fold(text: str) -> Folded:
    """The form in which texts and terms are compared."""
    is_ascii = text.isascii()
    if not is_ascii:
        text = _OTHER_WIDTH.sub(lambda run: unicodedata.normalize("NFKC", run[0]), _INVISIBLE.sub("", text))
        text = unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold())
        text = _HYPHEN.sub("-", _QUOTE.sub("'", text)).replace("i\u0307", "i")
    text = text.lower() if is_ascii else text
    while "*" in text or "_" in text or "`" in text or "~~" in text:
        text, removed = _EMPHASIS.subn(r"\g<text>", text)
        if not removed:
            break
    text = " ".join(text.replace('"', "'").split())
    return Folded(text if is_ascii else _SPACE_BESIDE_UNSPACED.sub("", text))


_fold_term = lru_cache(maxsize=4096)(fold)


@lru_cache(maxsize=8192)
def _is_word(character: str) -> bool:
    """Whether the character, beside another such, continues a word."""
    if not character:
        return False
    category = unicodedata.category(character)
    if category == "Nd" or character in _FRACTIONS:
        return True
    return category[0] in "LM" and not _NEEDS_NO_BOUNDARY.match(character)


def _at(text: str, index: int) -> str:
    return text[index] if 0 <= index < len(text) else ""


def _joins(text: str, index: int) -> bool:
    """Whether the character at `index` is a joint, as in 5,000 or user_id."""
    character = _at(text, index)
    if character == "_":
        return _is_word(_at(text, index - 1)) and _is_word(_at(text, index + 1))
    return character in (".", ",", ":") and _at(text, index - 1).isdecimal() and _at(text, index + 1).isdecimal()


def _splits_word(text: str, cut: int) -> bool:
    if _is_word(_at(text, cut - 1)) and _is_word(_at(text, cut)):
        return True
    return _joins(text, cut) or _joins(text, cut - 1)


def _changes_sign(text: str, start: int) -> bool:
    if text[start].isdecimal():
        return _at(text, start - 1) == "-" and _at(text, start - 2) in ("", " ", "(", "[", "{")
    return text[start] == "-" and _at(text, start + 1).isdecimal() and _is_word(_at(text, start - 1))


def _occurs(wording: str, text: Folded, whole_words: bool) -> bool:
    start = text.find(wording) if wording else -1
    while start >= 0 and whole_words:
        if not (_splits_word(text, start) or _splits_word(text, start + len(wording)) or _changes_sign(text, start)):
            break
        start = text.find(wording, start + 1)
    return start >= 0


def wordings(term: Term) -> Sequence[str]:
    return (term,) if isinstance(term, str) else term


def find(term: Term, texts: Sequence[Folded], *, whole_words: bool = True) -> str | None:
    """The first wording of `term` that one of the texts holds."""
    for wording in wordings(term):
        folded = _fold_term(wording)
        for text in texts:
            if _occurs(folded, text, whole_words):
                return wording
    return None


def quoted(term: Term) -> str:
    return " or ".join(f'"{wording}"' for wording in wordings(term))
