import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalrun.pipeline.text.sentences import PASSAGE_CHARACTERS, split_documents, split_story
from evalrun.records.corpus import Document
from evalrun.runtime.log import TrialLog
from tests.pipeline.fakes import FakeServices, ScriptedModels, SynonymEmbedder, ask, pinned, ready

DOCUMENTS = [
    Document("tower", "The north light", "Marta keeps it. It was built in 1742."),
    Document("ferry", "The ferry", "It leaves the harbour at seven. It was built in 1990 in Oban."),
    Document("school", "The school", "It closed in May. Its roof had fallen in."),
]
ABOUT_THE_FERRY = [
    {"role": "user", "content": "When does the ferry leave the harbour?"},
    {"role": "assistant", "content": "The ferry leaves at seven."},
]


def follow_up(question, history, cell, models=None):
    async def run():
        pipeline = await ready(DOCUMENTS, cell, FakeServices(models, SynonymEmbedder(["built"], ["closed", "close"])))
        return await pipeline.answer(question, TrialLog(cell), history)

    return asyncio.run(run())


@pytest.mark.parametrize("kb", ["kb-fast", "kb-balanced", "kb-dense", "kb-thinkingdb"])
def test_history_settles_a_follow_up_and_gives_way_to_a_new_subject(kb):
    about_the_light = [{"role": "user", "content": "Does Marta keep the north light?"}]
    asked = [
        ("When was it built?", ABOUT_THE_FERRY),
        ("When was it built?", about_the_light),
        ("When did the school close?", ABOUT_THE_FERRY),
    ]
    first = [follow_up(question, history, pinned(kb))["passages"][0]["id"] for question, history in asked]
    assert first == ["ferry", "tower", "school"]


def test_a_model_sees_the_history():
    models = ScriptedModels(fast=["1990"])
    follow_up("When was it built?", ABOUT_THE_FERRY, pinned(solver="gs-llm-fast"), models)
    assert "assistant: The ferry leaves at seven." in models.calls[0][1].messages[-1]["content"]


def test_one_long_document_can_fill_every_place_but_does_not_crowd_out_another():
    manual = Document("manual", "", "".join(f"# Part {letter}\n\nOil the pump well.\n" for letter in "KLMN"))
    note = Document("note", "", "# Part P\n\nOil the pump very well indeed.")
    output, _ = ask([manual, note], "How do I oil the pump?", pinned(params={"topK": 4}))
    assert [passage["id"] for passage in output["passages"]] == ["manual", "note", "manual", "manual"]


PIECES = st.sampled_from(["# Title\n", "\n\n", "- item\n", "A short one. ", "word " * 90, "灯塔。", "| a | b\n"])


@given(st.lists(st.lists(PIECES, max_size=30).map("".join), max_size=3))
def test_passages_keep_every_sentence_in_its_own_document(texts):
    passages = split_documents([Document(str(number), "", text) for number, text in enumerate(texts)])
    assert [passage.position for passage in passages] == list(range(len(passages)))
    for number, text in enumerate(texts):
        own = [passage.text.split("\n") for passage in passages if passage.document == str(number)]
        assert [line for lines in own for line in lines] == [sentence.text for sentence in split_story(text)]
        assert all(sum(map(len, lines)) <= PASSAGE_CHARACTERS for lines in own)
