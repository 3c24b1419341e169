"""What a comparison says of a case that broke."""

import pytest

from tests.support.project import questions

PREAMBLE = "Thank you for asking about the light. " * 60


def change_between(project, before, after, baseline="before.json"):
    project.recorded([{"id": "q0", **before}])
    project.run("suite", "--json", "before.json")
    project.run("baseline", "latest")
    project.recorded([{"id": "q0", **after}])
    (change,) = project.results("--baseline", baseline).json["comparison"]["cells"][0]["changes"]
    return change


def test_a_long_answer_keeps_the_words_that_changed(project):
    project.suite(questions(1))
    change = change_between(project, {"answer": f"{PREAMBLE}Ask Marta."}, {"answer": f"{PREAMBLE}Ask Olaf."})
    assert change["before"] == "… about the light. Ask Marta."
    assert change["after"] == "… about the light. Ask Olaf."
    assert change["reason"] == 'answer-content: missing "Marta"'


@pytest.mark.parametrize("answers", [({}, {}), ({"answer": "Marta"}, {"answer": "It is Marta"})])
def test_a_failed_retrieval_shows_the_ids(project, answers):
    project.suite(questions(1, documents=["a.md"]), story=None)
    before = {"context": [{"id": "a.md", "text": "A"}], **answers[0]}
    after = {"context": [{"id": "b.md", "text": "B"}, {"id": "c.md", "text": "C"}], **answers[1]}
    change = change_between(project, before, after)
    assert change["part"] == "documents"
    assert change["before"] == "a.md"
    assert change["after"] == "b.md, c.md"


def test_a_session_shows_the_turn_that_failed(project):
    turns = [{"input": "Who?", "expected": {"answerMustMention": ["Marta"]}}, {"input": "Thanks"}]
    project.suite([{"id": "q0", "turns": turns}])
    before, after = ({"turns": [{"answer": name}, {"answer": "Any time."}]} for name in ("Marta", "Olaf"))
    change = change_between(project, before, after)
    assert change["before"] == "Marta"
    assert change["after"] == "Olaf"


def test_a_baseline_file_gives_the_later_answer_and_the_reason(project):
    project.suite(questions(1))
    change = change_between(project, {"answer": "Marta"}, {"answer": "Olaf"}, "baseline.json")
    assert change["before"] is None
    assert change["after"] == "Olaf"
    assert "Marta" in change["reason"]
