import random

import pytest

from evalrun.scoring.terms import find, fold, near_miss, places


def holds(term, text):
    return find(term, [fold(text)]) is not None


def each(term, *texts):
    return [(term, text) for text in texts]


@pytest.mark.parametrize(
    ("term", "text"),
    [
        *each("7250", "7,250", "$7,250.", "7 250", "7\u202f250", "7\u00a0250", "7'250", "7’250", "7.250,00 €", "٧٬٢٥٠"),
        *each("7250", r"$\boxed{7{,}250}$", r"7\,250", r"7,\!250", r"7{,}\!250", r"7{\,}250", r"7{.}250{,}00"),
        *each("7,250", "7250", "7 250", "7,250.00"),
        *each("1234567", "1,234,567", "1.234.567", "12,34,567", "1 234 567", "1_234_567"),
        *each("46", "$46.00", "46,00 €", "46.0", "USD46", "46EUR", "४६", "۴۶", "４６", "๔๖"),
        *each("4.5", "4.50 euros", "4,5", "4,50", "is 4.50.", "٤٫٥"),
        *each("0.5", ".5", "is .50", "$.50", "0,500", "0.500"),
        *each("1.1", "$1.10", "1.10 euros", "1.10%", "1,10"),
        *each("1.10", "version 1.10", "$1.10", "$1.1"),
        *each("5", "5kg", "5GB", "5ms", "5m tall", "5pm", "5°C", "5кг", "No.5", "wait...5", "3%-5%", "$3-$5", "+/-5"),
        *each("5", "3年-5年", "covid-5", "5\n100", "on May 5 200 came", "5 100-page books", "[5]", "x = [4, 5]"),
        *each("-40", "-$40", "$-40", "x=-40", "−40.0", "気温は-40度"),
        *each("-$40", "$-40", "is -$40.00"),
        *each("$-40", "-$40", "$-40"),
        *each("2031", "09.04.2031", "2031.04.09", "2031-04-09", "9/4/2031", "April 9,2031"),
        *each("5 kg", "5kg", "5.0 kg"),
        *each("5kg", "5 kg"),
        ("12.0", "12 days"),
        (".5", "0.5"),
        ("30", "a 30s timeout"),
        ("$1,000 to $2,000 a year", "from $1000 to $2000.00 a year"),
        ("09.04.2031", "am 09.04.2031."),
        ("123", "call 555 123 4567"),
        ("[3]", "five days [3]"),
        ("doc3", "five days [doc3]"),
        ("2019", "Smith v Jones [2019]"),
        ("3", "3 days [3]"),
    ],
)
def test_found(term, text):
    assert holds(term, text)


@pytest.mark.parametrize(
    ("term", "text"),
    [
        *each(
            "8", "$-8$", "x=-8", "気温は-8度です", "气温是-8度", '"-8"', "(3,-8)", "-€8", ".8", "08", "8k", "$8m", "8th"
        ),
        *each("8", "8m users", "a8kg", "8gb2", "1.8.2"),
        *each("250", "7,250", "7 250", "7\u202f250", "7'250", "7.250"),
        *each("7", "7,250", "7 250", "7'250", "007"),
        *each("$40", "-$40", "$-40", "€40.00"),
        *each("-40", "40", "30-40", "$30-$40"),
        *each("3", "days [3].", "days [ID:3]", "days ##3$$", "days[1][3]", "days [1, 3]", "days [^3]", "天【3】"),
        *each("3", "days【3:0†source】", "days [Source 3]", "days (source 3)", "days<sup>3</sup>", "days [[3]]"),
        ("46", "46.50"),
        ("1990", "the 1990s"),
        ("30", "in her 30s"),
        ("2031", "1.2031"),
        ("7250", "7\n250"),
        ("5 kg", "5 km"),
    ],
)
def test_not_found(term, text):
    assert not holds(term, text)


@pytest.mark.parametrize(
    ("term", "text"),
    [
        ("1.25", "1,250"),
        ("1250", "1.250"),
        ("1.25", "1.250"),
        ("1.1", "Upgrade to 1.10"),
        ("3.10", "Python 3.1"),
        ("4.5", "version 4.50"),
    ],
)
def test_an_ambiguous_form_is_not_taken_and_the_failure_says_so(term, text):
    assert not holds(term, text)
    assert "ambiguous" in near_miss([term], [fold(text)])


def spellings(whole, cents):
    """Every unambiguous way to write an amount."""
    english = f"{whole:,}.{cents:02}"
    yield from (english, f"{whole}.{cents:02}", f"{whole},{cents:02}", english.replace(",", "'"))
    yield english.translate(str.maketrans(",.", ".,"))
    yield english.translate(str.maketrans(",.", "\u202f,"))
    yield english.translate(str.maketrans("0123456789,.", "٠١٢٣٤٥٦٧٨٩٬٫"))


def test_an_amount_is_found_by_its_value_and_by_nothing_else():
    draw = random.Random(11)
    for _ in range(100):
        whole, cents = draw.randrange(10 ** draw.randint(1, 9)), draw.choice([0, 10, 50, draw.randrange(100)])
        sign = draw.choice(["", "-"])
        value = f"{whole}.{cents:02}".rstrip("0").removesuffix(".")
        parts = {value[start:end] for start in range(len(value)) for end in range(start + 1, len(value) + 1)}
        others = [sign + part for part in parts - {value} if part[0] != "." != part[-1] and float(part) != float(value)]
        others += [value if sign else f"-{value}", f"{sign}{whole + 1}"]
        for spelling in spellings(whole, cents):
            text = draw.choice(["It is {}${}.", "({}{} €)", "x={}{}kg", "合计为{}{}€"]).format(sign, spelling)
            assert holds(sign + value, text), text
            assert find(others, [fold(text)]) is None, text


@pytest.mark.parametrize(
    ("term", "text", "written"),
    [
        ("7250", "It holds 7,250 crates", "7,250"),
        ("marta holm", "Ask **Marta** Holm.", "Marta** Holm"),
        ("no", "I know: No.", "No"),
        ("it's", "Straße: It’s so", "It’s"),
        ("46", "هو ٤٦ يوما", "٤٦"),
        ("136 次", "以 136 次", "136 次"),
        ("hayır", "HAYIR, yok", "HAYIR"),
        ("$5", "Not $50,  but $5.", "$5"),
        ("c++", "**In**  C++.", "C++"),
        ("café", "ß cafe\u0301!", "cafe\u0301"),
        ("It is so.", "Yes.\n\nIt is **so**. No", "It is **so"),
    ],
)
def test_a_match_is_placed_in_the_text_as_written(term, text, written):
    assert [text[start:end] for start, end in places([term], text)] == [written]
