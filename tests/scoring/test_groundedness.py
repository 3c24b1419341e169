import random

import pytest

from evalrun.scoring.claims import sentence_spans
from evalrun.scoring.folding import fold
from evalrun.scoring.groundedness import grounding
from evalrun.scoring.tokens import content_key, keys_of, words_in

PASSAGES = ["Returns are accepted within 30 days of delivery. Express shipping costs $1,250.", "Marta keeps the light."]


@pytest.mark.parametrize(
    "answer",
    [
        "According to the document, express shipping costs $1250.00 [2]. Returns are accepted within thirty days.",
        "Note: 1. Marta keeps 2. The light",
        "Based on the given passages, here is a summary in 4 words:\n- **Marta** keeps the light.",
        "Great question! Marta keeps the light. Let me know if you need anything else.",
    ],
)
def test_a_copy_is_grounded_however_it_is_dressed(answer):
    assert grounding("", answer, PASSAGES).value == 1


def test_groundedness_is_the_share_that_is_supported():
    grounded = grounding("", "1. Marta keeps the light.\n2. Jonas paints boats.\nAnything else?", PASSAGES)
    assert grounded.value == 0.5
    assert [one.claim.text for one in grounded.sentences if not one.is_supported] == ["2. Jonas paints boats."]


def test_a_number_from_nowhere_is_unsupported():
    answer = "Returns are accepted within 60 days of delivery."
    (invented,) = grounding("", answer, PASSAGES).sentences
    assert not invented.is_supported
    assert invented.unknown_numbers == ("60",)
    assert grounding("Within 60 days?", answer, PASSAGES).sentences[0].is_supported


def test_a_pair_of_words_does_not_reach_from_one_passage_to_the_next():
    assert grounding("", "Marta paints.", ["Ask Marta", "Paint dries"]).value == 0.5


def test_chinese_is_grounded_by_its_characters():
    passages = ["退货期限是三十天。快递费用另计。"]
    assert grounding("", "退货期限是三十天。", passages).value == 1
    assert grounding("", "我们提供终身保修。", passages).value == 0


@pytest.mark.parametrize(
    "answer",
    [
        "I don't know. Please contact support.",
        "Yes.",
        "Which light do you mean?",
        "Do you mean the north light - or the south one?",
        "If you bought it online, do you have a receipt?",
        "Meinen Sie z.B. das Nordlicht?",
        "Great question! Let me know if you need anything else.",
    ],
)
def test_an_answer_that_needs_no_passage_has_no_value(answer):
    assert grounding("", answer, PASSAGES) is None


@pytest.mark.parametrize(
    ("answer", "passages"),
    [
        ("", PASSAGES),
        (" … [1]", PASSAGES),
        ("Marta", []),
        ("Marta", [" "]),
        ("the fare is 40 euros. which ferry do you mean?", PASSAGES),
        ("The fare is 40 euros — shall I book it?", PASSAGES),
        ("The fare is 40 euros; anything else?", PASSAGES),
        ("The fare is 40 euros, isn't it?", PASSAGES),
        ("Did you know that the fare is 40 euros?", PASSAGES),
        ("I don't know the fee. However, Jonas paints boats.", PASSAGES),
    ],
)
def test_no_answer_leaves_the_metric_by_being_bad(answer, passages):
    assert grounding("", answer, passages).value == 0


@pytest.mark.parametrize("disclaimer", ["I don't know.", "The documents don't state the salary."])
def test_a_disclaimer_does_not_hide_an_invented_answer(disclaimer):
    question = "What does the manager earn?"
    assert grounding(question, f"{disclaimer} The manager earns 85,000 euros.", PASSAGES).value == 0
    assert grounding(question, f"{disclaimer} Please ask the manager.", PASSAGES) is None


@pytest.mark.parametrize(
    "sentence",
    [
        "It was filmed at Warner Bros. Studios.",
        "It reached No. 1 on Sept. 28.",
        "Prof. Holm climbed Mt. Fuji.",
        "See Fig. 3, i.e. Roe v. Wade.",
        "Dr. St. John came.",
        "The answer is no.",
    ],
)
def test_an_abbreviation_ends_no_sentence(sentence):
    text = f"{sentence} That is all."
    assert [text[start:end].strip() for start, end in sentence_spans(text)] == [sentence, "That is all."]


def test_sentences_end_at_stops_and_lines():
    text = 'Dr. J. Holm said "No." It costs 4.50, e.g. on St. Kilda\n1. Go at 7. Why? 好。是'
    sentences = [text[start:end].strip() for start, end in sentence_spans(text)]
    assert sentences == [
        'Dr. J. Holm said "No."',
        "It costs 4.50, e.g. on St. Kilda",
        "1. Go at 7.",
        "Why?",
        "好。",
        "是",
    ]


def test_a_text_read_word_by_word_has_the_keys_of_the_whole():
    dice = random.Random(0)
    words = ["Marta's", "the", "isn't", "café", "U.S.", "well-kept", "twenty", "kg", "version", "May"]
    words += ["-5", "$1,250.50", "7", "250", "1.10", "5,2031", "(3.5%)"]
    for _ in range(500):
        text = " ".join(dice.choices(words, k=6))
        assert keys_of(text) == list(filter(None, map(content_key, words_in(fold(text))))), text
