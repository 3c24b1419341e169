import asyncio

import pytest

from evalrun.base.errors import TrialError
from evalrun.pipeline.detectors.symbolic import SymbolicDetector
from evalrun.pipeline.stages import Query
from evalrun.runtime.log import TrialLog
from tests.pipeline.fakes import FakeServices, ScriptedModels, ask, pinned

STORY = "Marta keeps the light. Ines sails the ferry. She breeds pigeons.\n\nThe word of the day is dulse."


def detect(message):
    async def run():
        return SymbolicDetector().detect(Query(message, TrialLog(pinned()), FakeServices()))

    return asyncio.run(run())


@pytest.mark.parametrize(
    ("message", "text", "form"),
    [
        ("Who came? Answer with one word.", "Who came?", "word"),
        ("Who came? Reply with a single word", "Who came?", "word"),
        ("Answer in one word: who came?", "who came?", "word"),
        ("In one word, who came?", "who came?", "word"),
        ("Who came? (one word)", "Who came?", "word"),
        ("Who came? One word only.", "Who came?", "word"),
        ("Did she come? Answer Yes or No.", "Did she come?", "yes-no"),
        ("Did she come? Answer with one word: yes or no.", "Did she come?", "yes-no"),
        ("Did she come? Answer with a single word (Yes/No).", "Did she come?", "yes-no"),
        ("Who came (answer with one word)?", "Who came?", "word"),
        ("Who came? Give a one-word answer.", "Who came?", "word"),
        ("Did she come, yes or no?", "Did she come?", "yes-no"),
        ("Did she come? Yes or No?", "Did she come?", "yes-no"),
        ("Who came? Answer with the surname alone.", "Who came?", "free"),
        ("Who came? Answer briefly.", "Who came?", "free"),
        ("谁来了？请用一个词回答。", "谁来了？", "word"),
        ("Who wrote one word on the wall?", "Who wrote one word on the wall?", "free"),
    ],
)
def test_an_instruction_is_a_form_and_no_intent(message, text, form):
    assert [(intent.text, intent.form) for intent in detect(message)] == [(text, form)]


def test_a_form_is_no_search_term():
    output, _ = ask(STORY, "Who keeps the light? Answer with one word.")
    assert not any("dulse" in passage for passage in output["context"])


@pytest.mark.parametrize(
    ("message", "acts"),
    [
        ("Who came? Why did she leave?", ["identify", "explain"]),
        ("Who owns the bakery, and is it open?", ["identify", "verify"]),
        ("Compare the two lights and explain why one is dark.", ["compare", "explain"]),
        ("How and when did the storm begin?", ["identify"]),
        ("How many boats and sheds are there?", ["identify"]),
        ("Could you tell me who came?", ["identify"]),
        ("Hello! The ferry is late. Is it broken?", ["verify"]),
        ("List the boats.", ["list"]),
    ],
)
def test_intents_and_their_acts(message, acts):
    assert [intent.act for intent in detect(message)] == acts


def test_a_pronoun_is_searched_for_with_the_request_before():
    assert "bakery" in detect("Who owns the bakery, and when does it open?")[1].search_text


def test_a_model_detector_reports_the_models_intents_and_keeps_the_form():
    reply = '```json\n{"intents": [{"question": "Who keeps it?", "act": "identify"}]}\n```'
    models = ScriptedModels(fast=[reply])
    cell = pinned(detector="sd-llm-fast", temperature=0.3, seed=7)
    output, log = ask(STORY, "Who keeps the light? Answer with one word.", cell, FakeServices(models))
    assert output["intents"] == ["Who keeps it?"]
    assert output["answer"] == "Marta"
    assert log.model_calls == 1
    request = models.calls[0][1]
    assert request.temperature == 0.3
    assert request.seed == 7


def test_the_deep_detectors_steps_are_searched_too():
    intent = {"question": "Who keeps the light?", "act": "identify", "steps": ["Who sails the ferry?"]}
    models = ScriptedModels(deep=[{"intents": [intent]}])
    output, _ = ask(STORY, "Who keeps the light?", pinned(detector="sd-llm-deep"), FakeServices(models))
    assert output["context"] == ["Marta keeps the light.", "Ines sails the ferry."]
    assert models.calls[0][1].temperature is None


@pytest.mark.parametrize("reply", ["Marta.", '{"intents": []}', '{"intents": [{"question": 5}]}', '{"intents": 1}'])
def test_a_pinned_detectors_unreadable_reply_is_an_error_that_keeps_it(reply):
    with pytest.raises(TrialError, match="sd-llm-fast") as raised:
        ask(STORY, "Who?", pinned(detector="sd-llm-fast"), FakeServices(ScriptedModels(fast=[reply])))
    assert raised.value.output == {"reply": reply}


def test_a_model_that_reads_the_story_adds_to_the_index_and_not_to_the_passages():
    question = "What is the hobby of the captain?"
    assert ask(STORY, question)[0]["context"] == []
    models = ScriptedModels(fast=[{"1": "", "2": "", "3": "The captain's hobby is that she breeds pigeons."}])
    output, log = ask(STORY, question, services=FakeServices(models), ingest="sd-llm-fast")
    assert output["context"] == ["She breeds pigeons."]
    assert len(models.calls) == 1
    assert log.model_calls == 0


@pytest.mark.parametrize("reply", ["no JSON", TrialError("connection refused")])
def test_a_failed_reading_of_the_story_is_an_error(reply):
    with pytest.raises(TrialError, match="could not read the story"):
        ask(STORY, "Who?", services=FakeServices(ScriptedModels(fast=[reply])), ingest="sd-llm-fast")
