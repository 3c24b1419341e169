import random

import pytest

from evalrun.scoring.reference.completeness import completeness

QUESTION = "What is the returns policy?"
SENTENCES = [
    "Unused items go back to any branch within 30 days [1].",
    "Refunds reach the original card after a week.",
    "Postage is paid by the customer, except for faulty goods.",
]
REFERENCE = " ".join(SENTENCES)


def value(answer, references=(REFERENCE,), **options):
    return completeness(QUESTION, references, answer, **options).value


def test_it_grows_with_each_sentence_given():
    values = [value(" ".join(SENTENCES[:count])) for count in range(4)]
    assert values == pytest.approx([0, 1 / 3, 2 / 3, 1], abs=0.05)


def test_order_inflection_and_the_spelling_of_numbers_do_not_matter():
    answer = "Customers pay postage, except for a faulty good. A refund reaches original cards after weeks. "
    assert value(f"{answer}Within thirty days an unused item can go back to branches.") == 1


@pytest.mark.parametrize("answer", ["", QUESTION, "I don't know whether unused items go back to a branch."])
def test_a_blank_an_echo_and_a_refusal_give_nothing(answer):
    assert value(answer, [f"The returns policy is this. {REFERENCE}"]) == 0


def test_the_users_own_refusals_give_nothing():
    assert value("A colleague knows about refunds and postage.", refusals=["a colleague knows"]) == 0


def test_it_names_what_each_sentence_lacks():
    parts = completeness(QUESTION, [REFERENCE], "Unused items go back to a branch within 14 days. Postage!").parts
    assert [part.text for part in parts] == SENTENCES
    assert parts[0].missing == ("30",)
    assert parts[1].given == 0


def test_the_best_reference_counts():
    assert value(SENTENCES[0], [REFERENCE, "Something else entirely.", "30 days"]) == 1


@pytest.mark.parametrize(("answer", "expected"), [("Yes, it is.", 1), ("No.", 0)])
def test_a_reference_with_no_words_to_count_follows_its_verdict(answer, expected):
    assert value(answer, ["Yes"]) == expected


def test_chinese_counts_by_characters():
    reference = "请打开设置页面，然后选择安全选项卡。系统会发送验证邮件。点击链接即可完成重置密码的操作。"
    assert 0.2 < value("打开设置页面，选择安全选项卡。", [reference]) < 0.6


def test_more_words_never_lower_it():
    draw = random.Random(5)
    for _ in range(50):
        words = draw.sample(REFERENCE.split(), 12)
        assert 0 <= value(" ".join(words[:6])) <= value(" ".join(words)) <= 1
