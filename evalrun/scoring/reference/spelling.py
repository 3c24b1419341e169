"""Whether two words with different stems are still one word."""

from functools import lru_cache

from evalrun.scoring.patterns import pattern
from evalrun.scoring.terms import find, fold
from evalrun.scoring.vocabulary import FUNCTION_WORDS, NICKNAMES

_VOWELS = frozenset("aeiouy")
_SAME_SOUNDS = tuple(map(frozenset, ("ck", "cs", "sz", "vw", "fv", "kq", "ij", "mn")))
_ENDINGS = frozenset(("e", "n", "s", "en", "es", "er", "em", "ern"))
_FEMININE_ENDINGS = frozenset(("le", "la", "ine", "ina", "ette", "etta", "na", "ne", "ia", "ie"))
_RUN_ON_WORDS = frozenset(("and", "for", "was", "who", "the", "from", "with", "after"))
_NEGATING_PREFIX = pattern(
    r"\b(?:[Nn]on(?=[a-z]{5})|[Uu]n(?!i[tfv]|der)(?=[a-z]{2,20}(?:able|ible|ed)\b|paid|safe|necessary)"
    r"|[Ii][nm](?=eligible|valid|active|compatible|complete|possible|sufficient))"
)


@lru_cache(maxsize=16384)
def is_variant(wanted: str, given: str) -> bool:
    """An ending that the stemmer lacks, a spelt-out umlaut, or one slip of the kind that people make."""
    shorter, longer = sorted((wanted, given), key=len)
    if len(shorter) < 4 or len(longer) > 40:
        return False
    if longer.startswith(shorter) and longer[len(shorter) :] in _ENDINGS:
        return len(shorter) > 4 or longer.endswith(("s", "en"))
    if len(shorter) > 4 and longer.removeprefix(shorter) in _RUN_ON_WORDS:
        return True
    if longer.replace("ae", "a").replace("oe", "o").replace("ue", "u") == shorter:
        return True
    return len(longer) >= 5 and _is_one_slip(shorter, longer)


def is_derived(one: str, other: str, least_shared: int) -> bool:
    """Long words that differ only at the end, such as "legislature" and "legislative"."""
    if one[:least_shared] != other[:least_shared] or len(one) < least_shared or "less" in (one[-4:], other[-4:]):
        return False
    shared = _shared_start(one, other)
    return max(len(one), len(other)) - shared <= 4 and {one[-2:], other[-2:]} != {"er", "ee"}


def _shared_start(one: str, other: str) -> int:
    differences = (index for index, (mine, theirs) in enumerate(zip(one, other, strict=False)) if mine != theirs)
    return next(differences, min(len(one), len(other)))


def _is_one_slip(shorter: str, longer: str) -> bool:
    """The first and last letters must stay: Gambia is not Zambia, nor an employer an employee."""
    at = _shared_start(shorter, longer)
    if at == 0:
        return False
    if len(longer) == len(shorter) + 1 and longer[at + 1 :] == shorter[at:]:
        is_doubled = longer[at] == longer[at - 1]
        is_inside = at < len(shorter)
        return is_doubled or (is_inside and len(shorter) >= (5 if longer[at] in "aeiouh" else 7))
    if len(longer) != len(shorter) or longer[-1] != shorter[-1]:
        return False
    if longer[at + 1 :] == shorter[at + 1 :]:
        swapped = {longer[at], shorter[at]}
        return (len(shorter) >= 6 or swapped == {"i", "y"}) and (swapped <= _VOWELS or swapped in _SAME_SOUNDS)
    return longer[at + 2 :] == shorter[at + 2 :] and longer[at : at + 2] == shorter[at : at + 2][::-1]


def takes_affixes(word: str) -> bool:
    """Arabic, Hebrew and Korean join particles to a word."""
    return "\u05d0" <= word < "\u06d4" or "\uac00" <= word < "\ud7b0"


def is_with_affixes(wanted: str, given: str) -> bool:
    bare = wanted.removeprefix("ال") if len(wanted) > 4 else wanted
    return bare in given and find(bare, [fold(given)]) is not None


def is_same_first_name(one: str, other: str) -> bool:
    """Such as J., Jon and Jonathan, or Bill and William."""
    shorter, longer = sorted((one, other), key=len)
    if one.replace("y", "i") == other.replace("y", "i"):
        return True
    rest = longer.removeprefix(shorter)
    is_short_form = rest != longer and (len(shorter) == 1 or (len(rest) > 1 and rest not in _FEMININE_ENDINGS))
    return is_short_form or NICKNAMES.get(one, one) == NICKNAMES.get(other, other)


def is_same_surname(one: str, other: str) -> bool:
    shorter, longer = sorted((one, other), key=len)
    rest = longer.removeprefix(shorter)
    return len(shorter) >= 4 and (len(rest) == 1 or rest in FUNCTION_WORDS or rest in _RUN_ON_WORDS)


def with_negations_apart(text: str) -> str:
    """So that "unavailable" reads as "not available" does."""
    return _NEGATING_PREFIX.sub("non-", text)
