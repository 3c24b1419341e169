"""The oracles of SQuAD's scores and of refusals."""

import pytest

from evalrun.drivers.question_answering.overlap import squad_tokens, token_f1
from tests.support.project import question

PASSAGES = ["Returns are accepted within 30 days of delivery. Express shipping costs $1,250.", "Marta keeps the light."]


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
    assert outcome.metric("refusalRate") == 0.5
    assert outcome.metric("falseRefusalRate") == 0.25


def test_a_product_has_its_own_phrases(project):
    recorded(project, REFUSALS, oracles=[{"type": "refusal", "config": {"phrases": ["fetch a colleague"]}}])
    outcome = project.results("--metric", "groundedness")
    assert outcome.metric("refusalRate") == 1
    assert outcome.metric("groundedness") == 1
    recorded(project, REFUSALS, oracles=[{"type": "refusal", "config": {"phrases": "colleague"}}])
    outcome = project.run("suite")
    assert outcome.code == 2
    assert '"phrases", a list' in outcome.text
