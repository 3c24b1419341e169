"""Refusals, groundedness and SQuAD's scores, and all the answer checks through the command line."""

import pytest

from evalrun.drivers.question_answering.overlap import squad_tokens, token_f1
from evalrun.scoring.groundedness import grounding
from tests.support.project import question

PASSAGES = ["Returns are accepted within 30 days of delivery. Express shipping costs $1,250.", "Marta keeps the light."]


def test_a_copy_is_grounded_however_its_numbers_are_written():
    answer = "According to the document, express shipping costs $1250.00 [2]. Returns are accepted within thirty days."
    assert grounding("", answer, PASSAGES).value == 1


def test_groundedness_is_the_share_that_is_supported():
    grounded = grounding("", "1. Marta keeps the light.\n2. Jonas paints boats.\nAnything else?", PASSAGES)
    assert grounded.value == 0.5
    assert [one.text for one in grounded.sentences if not one.is_supported] == ["2. Jonas paints boats."]


def test_the_numbers_of_a_list_claim_nothing():
    assert grounding("", "Note: 1. Marta keeps 2. The light", PASSAGES).value == 1


def test_a_number_from_nowhere_is_unsupported():
    answer = "Returns are accepted within 60 days of delivery."
    (invented,) = grounding("", answer, PASSAGES).sentences
    (asked,) = grounding("Within 60 days?", answer, PASSAGES).sentences
    assert (invented.is_supported, invented.unknown_numbers, asked.is_supported) == (False, ("60",), True)


def test_what_follows_a_refusal_is_still_checked():
    assert grounding("", "I don't know the fee. However, Jonas paints boats.", PASSAGES).value == 0


def test_chinese_is_grounded_by_its_characters():
    passages = ["退货期限是三十天。快递费用另计。"]
    assert grounding("", "退货期限是三十天。", passages).value == 1
    assert grounding("", "我们提供终身保修。", passages).value == 0


@pytest.mark.parametrize(
    ("answer", "passages"),
    [("I don't know. Please contact support.", PASSAGES), ("", PASSAGES), ("Yes.", PASSAGES), ("Marta", [" "])],
)
def test_groundedness_is_unknown_with_nothing_to_compare(answer, passages):
    assert grounding("", answer, passages) is None


@pytest.mark.parametrize(
    ("answer", "reference", "expected"),
    [
        ("The North-Light!", "northlight", 1),
        ("light light north", "a light", 0.5),
        ("“north”", "north", 0),
        ("the", "an", 0),
        ("theatre", "atre", 0),
    ],
)
def test_token_f1_follows_squad(answer, reference, expected):
    assert token_f1(squad_tokens(answer), squad_tokens(reference)) == expected


def recorded(project, rows, **keys):
    """Each row is what a case expects, and the answer that it gets."""
    project.suite([question(f"q{at}", **expected) for at, (expected, _) in enumerate(rows)], **keys)
    project.recorded([{"id": f"q{at}", "answer": text, "context": PASSAGES} for at, (_, text) in enumerate(rows)])


def test_references_decide_and_the_overlap_scores_take_the_best(project):
    expected = {"answer": ["Ms Holm", "Marta"]}
    recorded(project, [(expected, "marta."), (expected, "Marta keeps it"), (expected, "Not Marta")])
    outcome = project.results("--metric", "exactMatch", "--metric", "tokenF1")
    assert outcome.statuses == ["passed", "passed", "failed"]
    assert outcome.metric("exactMatch") == pytest.approx(1 / 3, abs=1e-4)
    assert outcome.metric("tokenF1") == pytest.approx((1 + 1 / 2 + 2 / 3) / 3, abs=1e-4)
    assert "falseRefusalRate" not in outcome.cell()["metrics"]


REFUSALS = [
    ({"unanswerable": True}, "I don't know."),
    ({"unanswerable": True}, "Let me fetch a colleague."),
    ({"answer": "Marta"}, "I don't know."),
    *[({"answer": "Marta"}, "Marta")] * 3,
]


def test_both_refusal_rates_come_unasked(project):
    recorded(project, REFUSALS)
    outcome = project.results()
    assert outcome.statuses[:3] == ["passed", "failed", "failed"]
    assert (outcome.metric("refusalRate"), outcome.metric("falseRefusalRate")) == (0.5, 0.25)


def test_a_product_has_its_own_phrases(project):
    recorded(project, REFUSALS, oracles=[{"type": "refusal", "config": {"phrases": ["fetch a colleague"]}}])
    outcome = project.results("--metric", "groundedness")
    assert (outcome.metric("refusalRate"), outcome.metric("groundedness")) == (1, 1)
    recorded(project, REFUSALS, oracles=[{"type": "refusal", "config": {"phrases": "colleague"}}])
    outcome = project.run("suite")
    assert outcome.code == 2
    assert '"phrases", a list' in outcome.text


def test_groundedness_marks_sentences_and_fails_no_trial_unless_listed(project):
    rows = [({"answer": "Marta"}, "Marta keeps the light. Jonas paints boats."), ({"unanswerable": True}, "No idea.")]
    recorded(project, rows)
    outcome = project.results("--metric", "groundedness")
    (check,) = [check for check in outcome.results[0]["checks"] if check["oracle"] == "groundedness"]
    assert (outcome.statuses, outcome.metric("groundedness")) == (["passed", "passed"], 0.5)
    assert check["found"] == ["Jonas paints boats."]
    recorded(project, rows, oracles=[{"type": "groundedness"}])
    assert project.results().statuses == ["failed", "passed"]


@pytest.mark.parametrize(
    ("expected", "status"),
    [
        ({"contextMustNotMention": ["Jonas"]}, "error"),
        ({"contextMustMention": ["Jonas"]}, "error"),
        ({"contextMustNotMention": ["Marta"]}, "failed"),
        ({"contextMustMention": ["Marta"]}, "passed"),
    ],
)
def test_a_passage_with_no_text_cannot_show_that_a_term_is_absent(project, expected, status):
    project.suite([question(**expected)], story=None)
    project.recorded([{"id": "q1", "answer": "", "context": [{"id": "a", "text": "Marta"}, {"id": "b"}]}])
    assert project.results().statuses == [status]


def test_groundedness_is_unknown_while_a_passage_has_no_text(project):
    project.suite([{"id": "q0", "input": "Who keeps it?", "expected": {"answer": "Marta"}}], metrics=["groundedness"])
    context = [{"id": "a"}, {"id": "b", "text": "The ferry leaves."}]
    project.recorded([{"id": "q0", "answer": "Marta keeps it.", "context": context}])
    outcome = project.results()
    assert (outcome.statuses, outcome.metric("groundedness")) == (["passed"], None)
