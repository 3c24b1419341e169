import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalrun.scoring.terms import find, fold


def holds(term, text, **options):
    return find(term, [fold(text)], **options) is not None


@pytest.mark.parametrize(
    ("term", "text"),
    [
        ("No", "No, it does not."),
        ("marta", "MARTA's light"),
        ("Holm", "the Vik-Holm family"),
        ("Marta", "Marta¹ keeps it"),
        ("Marta Holm", "**Marta** \n _Holm_"),
        ("Marta Holm", "***Marta*** `Holm`"),
        ("Marta Holm", "**see *Marta* Holm**"),
        ("Marta", "Ma\u00adr\u200bta"),
        ("café", "cafe\u0301"),
        ("STRASSE", "Straße"),
        ("istanbul", "İstanbul"),
        ("abc 12", "ＡＢＣ\u3000１２"),
        ("ガス", "ｶﾞｽ"),
        ("it's", "it’s"),
        ('"north"', "“north”"),
        ("1990-1995", "1990–1995"),
        ("C++", "in C++."),
        ("$5", "costs $5, or so"),
        ("5", "(5)."),
        ("5", "5%"),
        ("5", "1-5"),
        ("5", "25 or 5"),
        ("-5", "down to −5 degrees"),
        ("5,000", "5,000."),
        ("北京", "我住在北京市"),
        ("308", "丢了308分"),
        ("136 次", "以136次擒杀"),
        ("NFL", "成为NFL职业"),
        ("แมว", "ฉันรัก แมวมาก"),
        ("서울", "서울에서"),
        ("كتاب", "والكتاب"),
        ("ספר", "הספר"),
        ("Москва", "МОСКВА!"),
        ("A*", "the A* search"),
        (["Vik", "Holm"], "Mrs Holm"),
        ("non-refundable", "It is non‑refundable"),
        ("refundable", "One is non-refundable, one refundable"),
        ("can't", "You can’t"),
        ("ılık", "Ilık su"),
        ("hayır", "HAYIR, yok"),
        ("HAYIR", "hayır"),
        ("İzmir", "izmir"),
        ("كتب", "كَتَبَ"),
        ("مُحَمَّد", "محـــمد"),
        ("لا", "لا، ولا"),
        ("كتاب", "بكتابهم"),
        ("کتاب", "کتاب\u200cها"),
        ("שלום", "שָׁלוֹם"),
    ],
)
def test_found(term, text):
    assert holds(term, text)


@pytest.mark.parametrize(
    ("term", "text"),
    [
        ("No", "I do not know."),
        ("No", "technology"),
        ("light", "lights"),
        ("cafe", "cafe\u0301"),
        ("क", "का"),
        *(("5", text) for text in ("25", "-5", "is -5", "(-5)", "5.5", "0.5", "5,000", "5th", "5:30", "5½", "温度 -5")),
        ("-5", "1-5"),
        ("$5", "$50"),
        ("2", "x²"),
        ("234", "2*3*4"),
        ("id", "user_id"),
        ("A*", "a search"),
        ("да", "вода"),
        ("refundable", "It is non-refundable"),
        ("can", "You can’t"),
        ("won", "It won't"),
        ("ılık", "ilik"),
        *(("لا", text) for text in ("ثلاثة", "خلال", "لاعب", "إلا")),
        ("نعم", "نعمة"),
        ("علم", "معلم"),
        ("לא", "מלא"),
    ],
)
def test_not_found(term, text):
    assert not holds(term, text)


def test_substring_mode_turns_boundaries_off():
    assert holds("No", "I do not know", whole_words=False)


words = st.text(st.sampled_from("abcéñßЖяΩ"), min_size=1, max_size=8)


@given(st.lists(words, min_size=1, max_size=6), st.data())
def test_any_run_of_words_is_found_however_it_is_dressed(sentence, data):
    start = data.draw(st.integers(0, len(sentence) - 1))
    term = " ".join(sentence[start : data.draw(st.integers(start + 1, len(sentence)))])
    dressed = data.draw(st.sampled_from([" ", "\n", " \t", "\u00a0"])).join(f"**{word.upper()}**" for word in sentence)
    assert holds(term, unicodedata.normalize("NFD", dressed))


@given(words, words)
def test_a_part_of_a_word_is_not_found(term, rest):
    assert not holds(term, term + rest)
    assert not holds(term, rest + term)


@given(st.text())
def test_any_text_holds_itself(text):
    assert holds(text, text) == bool(fold(text))
