"""When a figure meets one that is written otherwise, and which figures are the result of a worked answer."""

from collections.abc import Iterator
from decimal import Decimal

from evalrun.base.patterns import pattern
from evalrun.scoring.reference.quantities import Amount, Quantity
from evalrun.scoring.reference.texts import Answer
from evalrun.scoring.reference.units import UNITS
from evalrun.scoring.vocabulary import FALLS, words

_PERCENT = UNITS["%"]
_CONCLUDES = pattern(
    r"(?:^|[.;:,] )(?:so(?! far)|giving)\b|\b(?:therefore|thus(?! far)|hence|comes to)\b"
    r"|\b(?:answer|result|total|average)(?: is|:)|(?P<sign>[=≈])"
)
# "So it is below 1" and "for every $1" set a result beside something, and are none.
_YARDSTICKS = words("than below above every")
_FEWEST_DIGITS_AT_A_LARGER_SCALE = 3
_WIDEST_RIVAL = 4


def meets(given: Quantity, wanted: Amount, answer: Answer) -> bool:
    """Whether they are one figure: at the question's scale, as a share, with more digits, or within the tolerance."""
    if not isinstance(given, Amount) or given.is_ordinal or given.may_be_version:
        return False
    for value, figure, step in _on_one_scale(given, wanted, answer):
        rounds_to_it = given.step > 0 and value * figure > 0 and -step <= 2 * (abs(value) - abs(figure)) < step
        if value == figure or rounds_to_it or abs(value - figure) <= abs(figure) * Decimal(str(answer.tolerance)):
            return True
    return _is_rounded_to_its_scale(given, wanted, answer)


def _is_rounded_to_its_scale(given: Amount, wanted: Amount, answer: Answer) -> bool:
    """As $5.41 billion is $5,409 million. One who writes billions leaves out the last millions."""
    if not (given.has_scale and given.step) or _factors(given, wanted) is None:
        return False
    figure = wanted.values[0] if wanted.has_scale else wanted.values[0] * (answer.question.scale or 1)
    has_enough_digits = abs(given.values[0]) / given.step >= 10 ** (_FEWEST_DIGITS_AT_A_LARGER_SCALE - 1)
    is_larger_scale = given.scale > (wanted.scale if wanted.has_scale else answer.question.scale or 1)
    return is_larger_scale and has_enough_digits and 2 * abs(given.values[0] - figure) <= given.step


def rival_figures(wanted: Amount, others: list[Amount], expected: int) -> list[Amount]:
    """Of the answer's other figures, those that stand in the place of one of the `expected` that the reference has.

    A ratio, a share or a sum in millions is worked out from other figures. Where an answer has more than the
    reference, only one of about the same size is a rival.
    """
    if wanted.unit not in (None, _PERCENT) and not wanted.has_scale:
        return others
    alike = [given for given in others if not _is_an_input_to(wanted, given)]
    if len(alike) <= expected:
        return alike
    size = abs(wanted.values[0])
    return [given for given in alike if size / _WIDEST_RIVAL <= abs(given.values[0]) <= size * _WIDEST_RIVAL]


def _is_an_input_to(wanted: Amount, given: Amount) -> bool:
    """Sums and counts give a percentage, and any measure gives a bare ratio."""
    if wanted.unit == _PERCENT:
        return given.has_scale or given.unit is None
    return given.unit == _PERCENT or (wanted.unit is None and given.unit is not None)


def is_rounded(given: Amount, wanted: Amount, answer: Answer) -> bool:
    """Whether it is the wanted figure with fewer digits."""
    return meets(wanted, given, answer)


def nearest(figures: list[Amount], wanted: Amount, answer: Answer) -> Amount:
    def distance(given: Amount) -> Decimal:
        gaps = [abs(value - figure) / (abs(figure) or 1) for value, figure, _ in _on_one_scale(given, wanted, answer)]
        return min(gaps, default=Decimal("Infinity"))

    return min(figures, key=distance)


def new_figures(wanted: Amount, answer: Answer) -> list[Amount]:
    """The answer's amounts, less ordinals. A year or an amount of the question counts only if it is the wanted one."""
    figures = []
    for given in answer.quantities:
        if not isinstance(given, Amount) or given.is_ordinal:
            continue
        is_year = given.year and not answer.text.endswith(("= ", "≈ "), 0, _start_in_text(given, answer))
        if given.says(wanted) or not (is_year or any(map(given.says, answer.question.quantities))):
            figures.append(given)
    return figures


def results(wanted: Amount, answer: Answer) -> list[Amount]:
    """The figures of the wanted kind after the last "=" or "therefore" that has any. Empty if there is no such."""
    conclusions = [conclusion.start() for conclusion in _CONCLUDES.finditer(answer.text)]
    if not conclusions:
        return []
    alike = [given for given in new_figures(wanted, answer) if _factors(given, wanted)]
    alike = [given for given in alike if answer.word(given.first - 1) not in _YARDSTICKS]
    starts = [_start_in_text(given, answer) for given in alike]
    last_start = max(starts, default=-1)
    conclusion = max((start for start in conclusions if start < last_start), default=last_start)
    return [given for given, start in zip(alike, starts, strict=True) if start > conclusion]


def concludes_in_words(answer: Answer, after: Amount) -> bool:
    conclusions = _CONCLUDES.finditer(answer.text, _start_in_text(after, answer) + 1)
    return any(not conclusion["sign"] for conclusion in conclusions)


def _start_in_text(given: Amount, answer: Answer) -> int:
    """Where its digits start in the answer's text. -1 for a figure in words, which is then no result."""
    for place in range(given.first, given.last + 1):
        if place in answer.numbers:
            return answer.numbers[place].start
    return -1


def _on_one_scale(given: Amount, wanted: Amount, answer: Answer) -> Iterator[tuple[Decimal, Decimal, Decimal]]:
    """Each way to set the two side by side: the given value, the wanted one, and the step of its last digit."""
    factors = _factors(given, wanted)
    if factors is None:
        return
    # Under "in millions", 875 and 875 million are one figure.
    if scale := answer.question.scale:
        if not wanted.has_scale:
            factors.append(1 / Decimal(scale))
        elif not given.has_scale:
            factors.append(Decimal(scale))
    figure, value = wanted.values[0], given.values[0]
    if figure < 0 < value and _reads_as_negative(given, answer):
        value = -value
    # Ten days do not round to a week.
    is_converted = given.unit and wanted.unit and given.unit != wanted.unit
    for factor in factors:
        yield value * factor, figure, Decimal(0) if is_converted else wanted.step


def _reads_as_negative(given: Amount, answer: Answer) -> bool:
    """As in "fell by 3%", or in the parentheses of accounts."""
    if answer.word(given.first - 1) == "(" and answer.word(given.last + 1) == ")":
        return True
    return not FALLS.isdisjoint(answer.words[max(0, given.first - 4) : given.last + 2])


def _factors(given: Amount, wanted: Amount) -> list[Decimal] | None:
    """What takes the given value into the wanted unit. None for figures of different things."""
    if given.per and wanted.per and given.per != wanted.per:
        return None
    if given.unit and wanted.unit:
        return [given.unit.size / wanted.unit.size] if given.unit.dimension == wanted.unit.dimension else None
    if wanted.unit and given.counts_something:
        return None
    factors = [Decimal(1)]
    if given.unit == _PERCENT and wanted.unit is None and wanted.step < 1:
        factors.append(Decimal("0.01"))
    if wanted.unit == _PERCENT and given.unit is None and given.step < 1:
        factors.append(Decimal(100))
    return factors
