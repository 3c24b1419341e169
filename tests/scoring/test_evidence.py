import random

import pytest

from evalrun.scoring.evidence import rank_passages

QUOTE = "The first ferry leaves the north harbour at seven, and a ticket costs 40 euros on weekdays."


def found_at(passages, quote=QUOTE):
    return rank_passages(passages, [[quote]]).found_at.get(0)


@pytest.mark.parametrize(
    "passage",
    [
        f"It is busy in summer. {QUOTE} Dogs ride free.",
        QUOTE.upper().replace(" ", "\n  "),
        QUOTE.replace("harbour", "har-\nbour").replace("first ferry", "ﬁrstferry"),
        QUOTE.replace("north", "old"),
        QUOTE.replace("seven,", "seven (but never in a storm),"),
        QUOTE.removeprefix("The first "),
        "Filler about the north and the harbour. " * 300 + QUOTE.replace("leaves", "departs"),
    ],
)
def test_a_passage_holds_most_of_a_quote_in_order(passage):
    assert found_at(["Marta keeps the light.", passage]) == 2


@pytest.mark.parametrize(
    "passages",
    [
        [],
        [""],
        [QUOTE[:50]],
        [" ".join(reversed(QUOTE.split()))],
        ["A ticket costs 40 euros on weekdays, and the first ferry leaves the north harbour at seven."],
        [QUOTE.replace("40", "55")],
        [(" Other words." * 40).join(["The first ferry leaves", " the north harbour at seven", QUOTE[50:]])],
        [QUOTE[:50] + " or at nine.", QUOTE[50:]],
    ],
)
def test_a_part_or_a_likeness_is_not_the_quote(passages):
    assert found_at(passages) is None


def test_a_short_quote_with_another_last_word_is_not_held():
    assert found_at(["The ferry leaves at nine."], "The ferry leaves at seven") is None


@pytest.mark.parametrize(
    ("quote", "passage", "is_held"),
    [
        ("5 days after delivery", "It ends 15 days after delivery.", False),
        ("A ticket costs $45", "A ticket costs $450.", False),
        ("50 euros a day", "It is 4.50 euros a day.", False),
        ("It holds 7", "It holds 7,250 crates.", False),
        ("1999", "Some 19995 people came.", False),
        ("5 days after delivery", "Not 15 days after delivery, but 5 days after delivery.", True),
        ("It was built in 1742", "It was built in 1742. 30 men worked on it.", True),
        ("7,250 crates", "See page 3. 7250 crates came.", True),
        ("It holds 7250", "It holds 7 250", True),
    ],
)
def test_a_number_at_either_end_of_a_quote_must_be_whole(quote, passage, is_held):
    assert bool(found_at([passage], quote)) == is_held


def test_a_quote_with_no_words_is_never_held():
    assert found_at(["Marta keeps the light."], "…") is None


def test_chinese_is_found_by_its_characters():
    assert found_at(["灯塔很高。", "渡轮 每天早上七点从北港出发，票价另计。"], "渡轮每天早上七点从北港出发") == 2


def test_a_quote_survives_any_chunking():
    dice, text = random.Random(0), f"Marta keeps the light all year. {QUOTE} Dogs ride free, and so do children."
    for _ in range(200):
        size, overlap = dice.randint(45, 200), dice.choice([0, 0, 15])
        chunks = [f"Ferries\n{text[start : start + size]}" for start in range(0, len(text), size - overlap)]
        dice.shuffle(chunks)
        assert found_at(chunks), chunks


def test_a_cut_quote_is_found_at_the_rank_that_completes_it():
    ranked = rank_passages([QUOTE[:50], "Dogs ride free.", QUOTE[50:]], [[QUOTE]])
    assert ranked.found_at == {0: 3}
    assert ranked.relevant_ranks == [1, 3]
