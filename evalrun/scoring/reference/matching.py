"""Where an answer mentions each part of a reference, in any spelling, and whether it asserts or denies it."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import filterfalse, pairwise, takewhile
from typing import NamedTuple

from evalrun.scoring.reference.figures import meets
from evalrun.scoring.reference.quantities import Amount, Date, Quantity, is_ordinal, is_vaguer
from evalrun.scoring.reference.texts import Answer, Part, Reading
from evalrun.scoring.terms import find, fold
from evalrun.scoring.tokens import SENTENCE_ENDS, is_content, key, places_in
from evalrun.scoring.vocabulary import FUNCTION_WORDS, NEGATIONS, NICKNAMES, RANKS, SAME_WORDS, TITLES, words

_WIDEST_GAP = 3
_NO_NAMES = TITLES | RANKS | {"called", "named"}
# More mentions than these of one word tell nothing new, and would cost time.
MOST_MENTIONS = 20
# "Not only", "no more than" and "not until" deny nothing that follows them.
_ENDS_NEGATION = words(
    """but only just than until till exceed exceeding beyond before after within unless if except because when since
    and doubt other sondern mais sino nur"""
)
_REPLACED = (("rather", "than"), ("instead", "of"))
_DENIALS = NEGATIONS | words("rather instead wrong incorrect")
_COPULAS = words("is are was were does did has ist sind est")
_FINITE_VERBS = _COPULAS | words("have can will must")
_OPINES = words("think believe say")
_VERDICTS = words("correct right true answer it .")
_LONGEST_SCOPE = 7
# "Non-stop flights" denies no flights.
_SHORT_SCOPES = {"non": 1, "without": 2}
_VOWELS = frozenset("aeiouy")
_SAME_SOUNDS = tuple(map(frozenset, ("ck", "cs", "sz", "vw", "fv", "kq", "ij", "mn")))
_ENDINGS = frozenset(("e", "n", "s", "en", "es", "er", "em", "ern"))
_FEMININE_ENDINGS = frozenset(("le", "la", "ine", "ina", "ette", "etta", "na", "ne", "ia", "ie"))
_RUN_ON_WORDS = frozenset(("and", "for", "was", "who", "the", "from", "with", "after"))


class Span(NamedTuple):
    first: int
    last: int


class Match:
    """The parts of one reading of a reference that an answer asserts, denies and lacks."""

    def __init__(self, wanted: Reading, answer: Answer) -> None:
        self.wanted, self.answer = wanted, answer
        self.found: dict[Part, list[Span]] = {}
        self.denied: list[Part] = []
        """The parts that the answer mentions only to deny them."""
        # Where the reference or the question has a negation, one in the answer is to be expected.
        expects_negation = wanted.is_negative or answer.question.is_negative
        may_deny = not expects_negation and not _DENIALS.isdisjoint(answer.words)
        for part, spans in zip(wanted.parts, _mentions(wanted, answer), strict=True):
            asserted = spans[:MOST_MENTIONS]
            if may_deny and not part.is_negated:
                asserted = [span for span in asserted if not _is_denied(span, wanted, answer)]
            if asserted:
                self.found[part] = asserted
            elif spans:
                self.denied.append(part)
        self.news = [part for part in wanted.parts if not answer.question.holds(part)] or wanted.parts
        """The parts that the question does not give away."""
        self.missing = [part for part in self.news if part not in self.found]

    @property
    def has_news(self) -> bool:
        """Whether the answer has any part that the question does not give away."""
        return len(self.missing) < len(self.news)

    @property
    def lacks_quantity(self) -> bool:
        return any(part.quantity for part in self.missing)

    @property
    def has_what_was_asked(self) -> bool:
        """Whether it gives the quantity asked for: "30 days" for "How long?", where the reference is a sentence."""
        has_quantity = any(part.quantity for part in self.news)
        return self.answer.question.asks_for_quantity and has_quantity and not self.lacks_quantity

    @property
    def has_enough(self) -> bool:
        """Whether it has the least that a partial answer must have, whatever else speaks for it."""
        share = 1 - len(self.missing) / len(self.news)
        says_nothing_else = self.places.issuperset(self.answer.news)
        if self.wanted.is_unspaced:
            # One character says little, and Chinese has no spaces to show that a word was cut.
            return says_nothing_else and share >= 0.5 and len(self.places) > 1
        has_key_fact = any(part.quantity or part.is_name for part in self.news if part in self.found)
        return says_nothing_else or has_key_fact or share > 1 / 3

    @property
    def has_rival(self) -> bool:
        """Whether the answer has another measure too, or leads with another quantity of the same kind."""
        wanted = (part.quantity for part in self.news if part.quantity)
        rivals = (given for quantity in wanted for given in self.other_quantities(quantity))
        first = min(self.places)
        return any(given.first < first or given.kind == "measure" for given in rivals)

    def other_quantities(self, wanted: Quantity) -> Iterator[Quantity]:
        """The answer's quantities of that kind that neither the reference nor the question has."""
        for given in self.answer.quantities:
            is_alike = given.kind == wanted.kind or {given.kind, wanted.kind} == {"measure", "number"}
            is_new = given.first not in self.places and not any(map(given.says, self.answer.question.quantities))
            if is_alike and is_new and not (is_ordinal(given) and not is_ordinal(wanted)):
                yield given

    def as_answered(self) -> tuple[str, ...]:
        """The answer's own words for the new parts."""
        return tuple(self.answer.shown(*self.found[part][0]) for part in self.news if part in self.found)

    @cached_property
    def places(self) -> set[int]:
        """The places of the answer's tokens that say a new part."""
        spans = (span for part in self.news for span in self.found.get(part, ()))
        return {place for span in spans for place in range(span.first, span.last + 1)}

    @cached_property
    def is_whole(self) -> bool:
        """Whether every part is there, each beside the next in its item."""
        if self.wanted.is_unspaced and find(self.wanted.written, [self.answer.text]):
            return True
        if len(self.found) < len(self.wanted.parts):
            return False
        return all(
            self.are_together(one, other) for one, other in pairwise(self.wanted.parts) if one.item == other.item
        )

    def are_together(self, one: Part, following: Part) -> bool:
        pairs = ((mine, theirs) for mine in self.found.get(one, ()) for theirs in self.found.get(following, ()))
        gap = following.first - one.last
        if self.wanted.is_unspaced:
            return any(0 < theirs.first - mine.last <= gap for mine, theirs in pairs)
        return any(-_WIDEST_GAP <= theirs.first - mine.last <= gap + _WIDEST_GAP - 1 for mine, theirs in pairs)

    @cached_property
    def replacements(self) -> dict[Part, str]:
        """For a missing word, the one that stands in its place, as "sales" in "the sales team"."""
        replaced = {}
        for before, after in pairwise(self.wanted.parts):
            gap = after.first - before.last
            are_names = before.is_name and after.is_name
            is_address = gap == 2 and are_names and self.wanted.tokens.words[before.last + 1] == ","
            if not (gap == 1 or (is_address and not self.wanted.is_list)) or self.are_together(before, after):
                continue
            # A name that is found elsewhere is someone else's: "Venus Williams, the sister of Serena".
            is_lost = before in self.missing or (before in self.news and are_names and not is_address)
            if is_lost and (word := self._word_beside(after, -gap)):
                replaced[before] = word
            if after in self.missing and (word := self._word_beside(before, gap)):
                replaced[after] = word
        return replaced

    def _word_beside(self, part: Part, step: int) -> str:
        """The other word that stands `step` places from the part's first mention. A step of two is over a comma.

        Empty if the reference's own word stands beside any mention.
        """
        places = [span.first if step < 0 else span.last for span in self.found.get(part, ())]
        if abs(step) > 1:
            places = [place for place in places if self.answer.word(place + step // 2) == ","]
        beside = [place + step for place in places]
        if beside and self._is_other_word(beside[0]) and not any(map(self._is_in_reference, beside)):
            return self.answer.words[beside[0]]
        return ""

    def _is_in_reference(self, place: int) -> bool:
        if not is_content(self.answer.word(place)):
            return False
        return place in self.places or self.answer.keys[place] in self.wanted.keys

    def _is_other_word(self, place: int) -> bool:
        word = self.answer.word(place)
        if len(word) == 1 and word.isalpha() and place > 0:
            return is_content(word) or self.answer.word(place + 1) == "."
        return is_content(word) and word not in _NO_NAMES and self.answer.keys[place] not in self.answer.question.keys


def _mentions(wanted: Reading, answer: Answer) -> list[list[Span]]:
    """For each part of the reference, in order, the places where the answer has it."""
    found = [_of_part(part, wanted, answer) for part in wanted.parts]
    if not all(found):
        _add_compounds(wanted, answer, found)
        _add_acronyms(wanted, answer, found)
        _add_first_names(wanted, answer, found)
        _add_surnames(wanted, answer, found)
    return found


def _of_part(part: Part, wanted: Reading, answer: Answer) -> list[Span]:
    if part.quantity:
        # "The first" does not answer "how many", but "the ninth season" is season 9.
        needs_count = len(wanted.parts) == 1 and not is_ordinal(part.quantity)
        same = [quantity for quantity in answer.quantities if quantity.says(part.quantity)]
        if part.is_figure and isinstance(part.quantity, Amount) and not answer.question.asks_for_label:
            wanted_figure = part.quantity
            same = [one for one in answer.quantities if one.says(wanted_figure) or meets(one, wanted_figure, answer)]
        same = same or _vaguer_dates(part.quantity, answer)
        return [Span(one.first, one.last) for one in same if not (needs_count and is_ordinal(one))]
    if part.key in FUNCTION_WORDS and part.text in wanted.tokens.acronyms and part.key not in answer.acronyms:
        return []  # "US" is not in "contact us".
    places = answer.places(part.key) or _spelt_otherwise(part, answer)
    return [Span(place, place) for place in places]


def _spelt_otherwise(part: Part, answer: Answer) -> list[int]:
    if _takes_affixes(part.text):
        return [place for place, word in enumerate(answer.words) if _is_with_affixes(part.text, word)]
    # Alexander is not Alexandra.
    least_shared = 9 if part.is_name else 7
    found = []
    for word in answer.starting_with(part.text[0]):
        if _is_variant(part.text, word) or _is_derived(part.text, word, least_shared):
            found += places_in(answer.words, word)
    if not found and not answer.text.isascii():
        # A file that was saved in the wrong encoding has lost its accented letters.
        for word in filterfalse(str.isascii, set(answer.folded)):
            if word.encode("ascii", "ignore").decode() == part.text:
                found += places_in(answer.folded, word)
    return sorted(found)


def _vaguer_dates(wanted: Quantity, answer: Answer) -> list[Quantity]:
    """Of an event in the past, people accept the year or the month alone, unless another day is named."""
    if not isinstance(wanted, Date) or not answer.question.asks_for_history:
        return []
    if any(isinstance(given, Date) and not is_vaguer(given, wanted) for given in answer.quantities):
        return []
    return [given for given in answer.quantities if is_vaguer(given, wanted)]


def _add_compounds(wanted: Reading, answer: Answer, found: list[list[Span]]) -> None:
    """Such as "e-mail" for "email", and the reverse."""
    for index, part in enumerate(wanted.parts):
        if found[index] or part.quantity:
            continue
        before, after = wanted.tokens.word(part.first - 1), wanted.tokens.word(part.first + 1)
        for joined in (before + part.text, part.text + after):
            if joined.isalpha():
                found[index] += [Span(place, place) for place in answer.places(key(joined))]
        for word in answer.starting_with(part.text[0]):
            if part.text.startswith(word):
                places = places_in(answer.words, word)
                found[index] += [Span(at, at + 1) for at in places if key(word + answer.word(at + 1)) == part.key]


def _add_acronyms(wanted: Reading, answer: Answer, found: list[list[Span]]) -> None:
    """Such as "UK" for "United Kingdom", and the reverse."""
    for item in {part.item for part in wanted.parts}:
        indexes = [index for index, part in enumerate(wanted.parts) if part.item == item]
        initials = "".join(wanted.parts[index].text[0] for index in indexes)
        is_there = len(initials) > 1 and initials in answer.text.replace(".", "") and initials in answer.acronyms
        if is_there and initials not in answer.question.keys and not any(found[index] for index in indexes):
            for index in indexes:
                found[index] = _spelt_by_initials(initials, answer, whole_words=False)
    for index, part in enumerate(wanted.parts):
        if not found[index] and part.text in wanted.tokens.acronyms:
            found[index] = _spelt_by_initials(SAME_WORDS.get(part.text, part.text), answer, whole_words=True)


def _spelt_by_initials(acronym: str, answer: Answer, *, whole_words: bool) -> list[Span]:
    """The acronym itself, with or without full stops; or with `whole_words` the names that it stands for."""
    spans = [] if whole_words else [Span(place, place) for place in answer.places(key(acronym))]
    for word in answer.starting_with(acronym[0]):
        if len(word) > 1 and not (whole_words and word in answer.capitalised):
            continue
        for place in places_in(answer.words, word):
            run = [at for at in range(place, place + len(acronym) + 1) if answer.word(at) not in ("of", "and")]
            names = [answer.word(at) for at in run[: len(acronym)]]
            if "".join(word[0] for word in names) == acronym and answer.capitalised.issuperset(names):
                spans.append(Span(place, run[len(acronym) - 1]))
    return spans


def _add_first_names(wanted: Reading, answer: Answer, found: list[list[Span]]) -> None:
    """An initial or a short form counts where it stands before the rest of the name."""
    for index in reversed(range(len(wanted.parts) - 1)):
        part = wanted.parts[index]
        if part.is_name and not found[index]:
            following = found[index + 1] or found[-1]
            found[index] = [
                Span(place, place)
                for span in following[:MOST_MENTIONS]
                for place in _names_before(span.first, answer)
                if _is_same_first_name(part.text, answer.words[place])
            ]


def _add_surnames(wanted: Reading, answer: Answer, found: list[list[Span]]) -> None:
    """After the right first name, a letter more or less is the same surname."""
    last = wanted.parts[-1]
    if len(found) > 1 and last.is_name and not found[-1]:
        following = [span.last + 1 for span in found[-2]]
        found[-1] = [Span(place, place) for place in following if _is_same_surname(last.text, answer.word(place))]


def _names_before(place: int, answer: Answer) -> Iterator[int]:
    return takewhile(lambda at: answer.word(at) in answer.capitalised, range(place - 1, place - 4, -1))


def _is_denied(span: Span, wanted: Reading, answer: Answer) -> bool:
    """As in "not in Paris", "rather than Paris" and "Paris is not the capital"."""
    # "Not located in Paris" denies it, but in "not damaged have 30 days" another clause has begun.
    other_words_left = 0 if wanted.is_unspaced else 1
    for place in range(span.first - 1, max(-1, span.first - _LONGEST_SCOPE), -1):
        word, word_key = answer.words[place], answer.keys[place]
        if word in NEGATIONS and (word, answer.words[place + 1]) != ("no", "1"):
            return span.first - place <= _SHORT_SCOPES.get(word, _LONGEST_SCOPE)
        if (answer.word(place - 1), word) in _REPLACED:
            return True
        if word in _FINITE_VERBS:
            other_words_left = 0
        elif is_content(word) and not (word in _OPINES or word_key in wanted.keys or word_key in answer.question.keys):
            other_words_left -= 1
        if word in _ENDS_NEGATION or word in ",.;:!?()-" or other_words_left < 0:
            break
    return _is_denied_afterwards(span, answer)


def _is_denied_afterwards(span: Span, answer: Answer) -> bool:
    at = span.last + 1 + (answer.word(span.last + 1) in _COPULAS)
    if answer.word(at) not in ("not", "nicht"):
        return answer.word(at) in ("wrong", "incorrect") and at > span.last + 1
    at += 1 + (answer.word(at + 1) in ("the", "a", "an", "die", "der", "das"))
    return answer.word(at) in _VERDICTS or (is_content(answer.word(at)) and answer.keys[at] in answer.question.keys)


def has_negation_near(span: Span, answer: Answer) -> bool:
    """Whether a negation stands a few words away, in the same sentence."""
    for step in (-1, 1):
        for distance in range(1, 2 * _LONGEST_SCOPE):
            word = answer.word(span.first + step * distance)
            if word in NEGATIONS or word == "free":
                return True
            if word in SENTENCE_ENDS:
                break
    return False


@lru_cache(maxsize=16384)
def _is_variant(wanted: str, given: str) -> bool:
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


def _is_derived(one: str, other: str, least_shared: int) -> bool:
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


def _takes_affixes(word: str) -> bool:
    """Arabic, Hebrew and Korean join particles to a word."""
    return "\u05d0" <= word < "\u06d4" or "\uac00" <= word < "\ud7b0"


def _is_with_affixes(wanted: str, given: str) -> bool:
    bare = wanted.removeprefix("ال") if len(wanted) > 4 else wanted
    return bare in given and find(bare, [fold(given)]) is not None


def _is_same_first_name(one: str, other: str) -> bool:
    """Such as J., Jon and Jonathan, or Bill and William."""
    shorter, longer = sorted((one, other), key=len)
    if one.replace("y", "i") == other.replace("y", "i"):
        return True
    rest = longer.removeprefix(shorter)
    is_short_form = rest != longer and (len(shorter) == 1 or (len(rest) > 1 and rest not in _FEMININE_ENDINGS))
    return is_short_form or NICKNAMES.get(one, one) == NICKNAMES.get(other, other)


def _is_same_surname(one: str, other: str) -> bool:
    shorter, longer = sorted((one, other), key=len)
    rest = longer.removeprefix(shorter)
    return len(shorter) >= 4 and (len(rest) == 1 or rest in FUNCTION_WORDS or rest in _RUN_ON_WORDS)
