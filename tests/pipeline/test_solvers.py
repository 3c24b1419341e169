import pytest

from evalrun.base.errors import TrialError
from evalrun.contracts.chat import ChatReply
from tests.pipeline.fakes import FakeServices, ScriptedModels, ask, attempts, pinned

STORY = """
Marta keeps the north light. The tower was built in 1742 and has 143 steps and 9 windows.

The south light is automatic and has no keeper. The ferry does not carry sheep. The ferry is green.

The clinic was opened by Dr. Pike for Edda. He breeds pigeons.

Tern uses Skua. Skua depends on Auk. Auk provides heat. Heat is relevant for drying.

Silt causes clogging. Clogging causes low pressure. Low pressure triggers a shutdown.

The school closed in May. Its roof had fallen in.
"""


def answer(question, kb="kb-thinkingdb"):
    return ask(STORY, question, pinned(kb))[0]["answer"]


@pytest.mark.parametrize(
    ("question", "word"),
    [
        ("Who keeps the north light?", "Marta"),
        ("When was the tower built?", "1742"),
        ("How many windows does the tower have?", "9"),
        ("Who opened the clinic?", "Pike"),
        ("What does Auk provide?", "heat"),
        ("Is the south light automatic?", "Yes"),
        ("Does the south light have a keeper?", "No"),
        ("Does the ferry carry sheep?", "No"),
        ("Does Tern depend on Auk?", "Yes"),
        ("Does Tern provide heat?", "Yes"),
        ("Is Skua relevant for drying?", "Yes"),
        ("Does silt cause a shutdown?", "Yes"),
    ],
)
def test_one_word_when_the_evidence_settles_it(question, word):
    assert answer(f"{question} Answer with one word.") == word


@pytest.mark.parametrize(
    "question",
    ["Is the ferry red?", "Does Skua use Tern?", "Is the ferry green or red?", "Is the ferry not green?"],
)
def test_no_verdict_is_guessed(question):
    output, log = ask(STORY, f"{question} Answer with one word.", pinned("kb-thinkingdb"))
    assert output["answer"] not in ("Yes", "No")
    assert attempts(log, "goal-solver") == [("gs-symbolic", "insufficient")]


@pytest.mark.parametrize(
    ("story", "question"),
    [
        ("Marta hired Jonas.", "Did Jonas hire Marta?"),
        ("Marta did not hire Jonas.", "Did Jonas hire Marta?"),
        ("Jonas was hired by Marta.", "Did Jonas hire Marta?"),
        ("Jonas failed to repair the lamp.", "Did Jonas repair the lamp?"),
        ("Jonas should repair the lamp.", "Did Jonas repair the lamp?"),
        ("The ferry sails daily, except in winter.", "Does the ferry sail in winter?"),
        ("The pump needs oil except in winter.", "Does the pump need oil in winter?"),
        ("The ferry sails before noon.", "Does the ferry sail after noon?"),
        ("The ferry sails from Oban to Mull.", "Does the ferry sail to Oban from Mull?"),
    ],
)
def test_a_sentence_with_all_the_words_of_a_claim_need_not_state_it(story, question):
    output, log = ask(story, question)
    assert output["answer"] == story
    assert attempts(log, "goal-solver") == [("gs-symbolic", "insufficient")]


@pytest.mark.parametrize(
    ("story", "outcome"),
    [
        ("Marta hired Jonas.", "success"),
        ("Anna pretended that Marta hired Jonas.", "insufficient"),
        ("Marta hired Jonas's brother.", "insufficient"),
    ],
)
def test_yes_is_sure_only_when_the_sentence_says_no_more_than_the_claim(story, outcome):
    assert attempts(ask(story, "Did Marta hire Jonas?")[1], "goal-solver") == [("gs-symbolic", outcome)]


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Who keeps the north light?", "Marta keeps the north light."),
        ("Does the ferry carry sheep?", "No. The ferry does not carry sheep."),
        ("Who breeds pigeons?", "The clinic was opened by Dr. Pike for Edda. He breeds pigeons."),
        ("Why did the school close?", "The school closed in May. Its roof had fallen in."),
        (
            "How does silt lead to a shutdown?",
            "Silt causes clogging. Clogging causes low pressure. Low pressure triggers a shutdown.",
        ),
        (
            "Who keeps the north light? What does Auk provide?",
            "Marta keeps the north light. Auk provides heat.",
        ),
    ],
)
def test_answers_are_the_storys_sentences(question, expected):
    assert answer(question) == expected


def test_one_stray_word_in_common_is_no_evidence():
    assert "not contain enough evidence" in answer("Which Brazilian airline flies green jets to Lisbon and Oslo?")


@pytest.mark.parametrize("solver", ["gs-symbolic", "gs-llm-fast", "gs-llm-deep"])
def test_with_no_evidence_no_model_is_called(solver):
    models = ScriptedModels(fast=[], deep=[])
    output, log = ask(STORY, "Which airline flies to Lisbon?", pinned(solver=solver), FakeServices(models))
    assert "not contain enough evidence" in output["answer"]
    assert output["context"] == []
    assert log.model_calls == 0
    assert log.ran["goalSolverPlugin"] == solver


def test_the_fast_model_sees_the_passages_and_the_question_alone():
    models = ScriptedModels(fast=["Marta does."])
    output, _ = ask(STORY, "Who keeps the north light?", pinned(solver="gs-llm-fast"), FakeServices(models))
    prompt = models.calls[0][1].messages[-1]["content"]
    assert output["answer"] == "Marta does."
    assert "Marta keeps the north light." in prompt
    assert "Who keeps the north light?" in prompt
    assert "pigeons" not in prompt


@pytest.mark.parametrize(("supported", "outcome"), [(True, "success"), (False, "insufficient")])
def test_the_deep_model_checks_its_answer_and_its_reasoning_stays_out(supported, outcome):
    models = ScriptedModels(deep=[{"reasoning": "Not Pike.", "answer": "Marta"}, {"supported": supported}])
    output, log = ask(STORY, "Who keeps the north light?", pinned(solver="gs-llm-deep"), FakeServices(models))
    assert output["answer"] == "Marta"
    assert log.model_calls == 2
    assert attempts(log, "goal-solver") == [("gs-llm-deep", outcome)]
    for _, request in models.calls:
        assert request.json_schema["required"] == list(request.json_schema["properties"])
        assert request.json_schema["additionalProperties"] is False


@pytest.mark.parametrize(
    ("reply", "reason"), [(ChatReply(text="Mar", finish="length"), "cut off"), (ChatReply(text=" "), "empty")]
)
def test_a_defective_reply_is_no_answer(reply, reason):
    with pytest.raises(TrialError, match=reason) as raised:
        ask(
            STORY,
            "Who keeps the light?",
            pinned(solver="gs-llm-fast"),
            FakeServices(ScriptedModels(fast=[reply])),
        )
    assert raised.value.output == {"reply": reply.text}
