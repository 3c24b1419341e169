from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from types import SimpleNamespace

import jmespath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from evalrun.base.errors import RetryableError, TrialError
from evalrun.replies.paths import ReplyPath
from evalrun.replies.reader import ReplySpec, under_our_names
from tests.support.replies import returned, sent
from tests.support.server import completion


class Document(BaseModel):
    page_content: str
    id: str | None = None
    metadata: dict = {}
    type: str = "Document"


class Message(BaseModel):
    content: str | list
    type: str = "ai"
    response_metadata: dict = {}
    tool_calls: list = []


class Node(BaseModel):
    id_: str
    text: str
    metadata: dict = {}
    embedding: list = [0.1]

    @property
    def ref_doc_id(self):
        return "whole"


@dataclass
class Scored:
    node: Node
    score: float


@dataclass
class Result:
    response: str
    source_nodes: list


@dataclass
class Stored:
    id: str
    content: str
    score: float
    meta: dict = field(default_factory=dict)


class Role(str, Enum):  # noqa: UP042 - as the libraries have it
    USER = "user"
    ASSISTANT = "assistant"


@dataclass
class Turn:
    _role: Role
    _content: str
    role = property(lambda self: self._role)
    text = property(lambda self: self._content)


SOURCE = {"source": "a.md"}
HIT = Scored(Node(id_="7", text="north", metadata=SOURCE), 0.5)


@pytest.mark.parametrize(
    "item",
    [
        {"id": 7, "text": "north", "score": 0.5, "metadata": SOURCE},
        {"id": 7.0, "content": "north", "score": 0.5, "embedding": [1], **SOURCE},
        (Document(page_content="north", id="7", metadata=SOURCE), np.float32(0.5)),
        [0.5, {"lc": 1, "id": ["x", "Document"], "kwargs": {"id": "7", "page_content": "north", "metadata": SOURCE}}],
        HIT,
        {"node": {"id_": "7", "text_resource": {"text": "north"}, "metadata": SOURCE}, "score": 0.5},
        Stored("7", "north", 0.5, SOURCE),
        SimpleNamespace(id="7", text="north", score=0.5, meta=SOURCE, client="not read"),
    ],
)
def test_a_passage_in_any_shape(item):
    output = returned({"context": [item]})
    assert output == {
        "context": ["north"],
        "passages": [{"id": "7", "text": "north", "score": 0.5, "metadata": SOURCE}],
    }
    assert returned({"context": [item]}, documentId="metadata.source")["passages"][0]["id"] == "a.md"


def test_bare_strings_are_texts_unless_the_target_calls_them_ids():
    assert returned({"context": ["d1", {"text": "d2"}]}) == {"context": ["d1", "d2"]}
    output = returned({"context": ["d1", 2, ("d3", 0.5)]}, documentId="@")
    assert output["context"] == []
    assert [(hit["id"], hit["score"]) for hit in output["passages"]] == [("d1", None), ("2", None), ("d3", 0.5)]


def test_a_bare_list_holds_ids_only_when_the_target_says_so():
    assert [hit["id"] for hit in returned(["d1", {"id": "d2"}], documentId="@")["passages"]] == ["d1", "d2"]
    for unclear in (["d1"], [{"doc": "d1"}]):
        with pytest.raises(TrialError, match="documentId"):
            returned(unclear)


@pytest.mark.parametrize("other", [3, [{"page": 1}]])
def test_beside_a_context_the_key_passages_may_hold_anything(other):
    assert returned({"context": ["a"], "passages": other}) == {"context": ["a"], "extra": {"passages": other}}


def test_ids_may_stand_beside_the_texts():
    output = returned({"context": ["a", "b"], "passages": [{"id": 1}, {"id": 2}]})
    assert [(hit["id"], hit["text"]) for hit in output["passages"]] == [("1", "a"), ("2", "b")]
    output = returned({"context": ["a", "b"], "passages": [{"id": 1}]})
    assert output["context"] == ["a", "b"]
    assert [hit["id"] for hit in output["passages"]] == ["1"]


@pytest.mark.parametrize(
    "found",
    [
        {"ids": [["1", "2"]], "documents": [["a", "b"]], "metadatas": [[SOURCE, SOURCE]], "distances": [[0.1, 0.2]]},
        {"ids": ["1", "2"], "documents": ["a", "b"], "metadatas": [SOURCE, SOURCE], "embeddings": None},
        [{"document": [text], "metadata": [SOURCE], "source": {"id": "all"}} for text in "ab"],
    ],
)
def test_parallel_lists_are_one_passage_a_row(found):
    output = returned({"context": found}, documentId="metadata.source")
    assert [(hit["id"], hit["text"]) for hit in output["passages"]] == [("a.md", "a"), ("a.md", "b")]
    assert returned(found)["context"] == ["a", "b"]


def test_parallel_lists_of_unlike_length_are_an_error():
    with pytest.raises(TrialError, match="differ in length"):
        returned({"context": {"ids": ["1"], "documents": ["a", "b"]}})


def test_results_of_frameworks_need_no_paths():
    output = returned(Result("Marta", [HIT]), documentId="ref_doc_id")
    assert output["answer"] == "Marta"
    assert output["passages"][0]["id"] == "whole"
    assert returned([Document(page_content="north")]) == {"context": ["north"]}
    assert (
        returned({"messages": [Message(type="human", content="Who?"), Message(content="Marta")]})["answer"] == "Marta"
    )


def test_an_item_that_a_path_misses_keeps_its_place():
    reply = {"answer": "x", "sources": [{"body": "a"}, {"text": "b"}], "steps": [{}, {"hits": [{"text": "c"}]}]}
    assert [hit["text"] for hit in sent(reply, context="sources[].text")["passages"]] == [None, "b"]
    assert "passages" not in sent(reply, context="sources[?text].text")
    assert "passages" not in sent(reply, context="steps[].hits[].text")


@pytest.mark.parametrize(
    "answer",
    [
        Message(content=[{"type": "thinking", "thinking": "Oslo"}, {"type": "text", "text": "Ber"}, "gen"]),
        [{"type": "reasoning", "text": "Oslo"}, {"type": "text", "text": "Bergen"}],
        [{"text": "Oslo", "thought": True}, {"text": "Bergen"}],
        [Turn(Role.USER, "Oslo?"), Turn(Role.ASSISTANT, "Bergen")],
        [("user", "Oslo?"), ("assistant", "Bergen")],
        [{"type": "human", "data": {"content": "Oslo?"}}, {"type": "ai", "data": {"content": "Bergen"}}],
        [{"type": "reasoning"}, {"role": "assistant", "content": [{"type": "output_text", "text": "Bergen"}]}],
        Result("Bergen", [HIT]),
    ],
)
def test_only_the_final_answer_is_taken(answer):
    assert returned({"answer": answer})["answer"] == "Bergen"


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ([Message(content="Bergen"), Message(type="tool", content="Bergen")], "the tool's"),
        ([Turn(Role.USER, "Bergen?")], "the user's"),
        (Message(content="Bergen, I think", tool_calls=[{"name": "look"}]), "ends with a tool call"),
        (Message(content="Berg", response_metadata={"finish_reason": "length"}), "cut off"),
        ({"question": "Bergen?", "text": "no"}, "an object"),
        (object(), "cannot be read"),
    ],
)
def test_what_is_no_answer(answer, reason):
    with pytest.raises(TrialError, match=reason):
        returned({"answer": answer})


@pytest.mark.parametrize(
    ("fields", "reason", "retried"),
    [
        ({"answer": False, "error": "db down"}, "db down", False),
        ({"error": {"code": 502, "message": "upstream"}}, "upstream", True),
        ({"status": "ERROR"}, "ERROR", False),
        ({"status": "failed"}, "failed", False),
        ({"status": "INTERNAL_ERROR"}, "INTERNAL_ERROR", False),
        ({"status": "timeout"}, "timeout", True),
        ({"status": "500"}, "500", True),
        ({"errors": "db down"}, "db down", False),
        ({"success": False}, '"success" is false', False),
        ({"ok": "false"}, '"ok" is false', False),
        ({"errors": [{"message": "db down"}]}, "db down", False),
        ({"statusCode": 503}, "503", True),
        ({"choices": [{"error": {"code": 400}}]}, "reports an error", False),
        ({"choices": [{"finish_reason": "insufficient_system_resource"}]}, "ended in an error", True),
        ({"choices": [{"finish_reason": "model_length"}]}, "cut off", False),
        ({"candidates": [{"finishReason": "MAX_TOKENS"}]}, "cut off", False),
        ({"stop_reason": "max_tokens"}, "cut off", False),
        ({"done_reason": "length"}, "cut off", False),
        ({"status": "incomplete"}, "cut off", False),
        ({"finish_reason": "tired"}, "unknown reason", False),
    ],
)
def test_a_reply_that_did_not_end_well(fields, reason, retried):
    with pytest.raises(TrialError, match=reason) as raised:
        sent({"answer": "x"} | fields)
    assert isinstance(raised.value, RetryableError) == retried


@pytest.mark.parametrize(
    ("fields", "settings"),
    [
        ({"error": None, "stop_reason": "end_turn"}, {}),
        ({"error": {"code": 0, "message": ""}}, {}),
        ({"error": "None"}, {}),
        ({"errors": [], "success": True, "status": 200}, {}),
        ({"success": False, "status": "failed"}, {"error": "fault"}),
        ({"finish_reason": "FinishReason.STOP"}, {}),
        ({"choices": [{"finish_reason": "stop", "stop_reason": 128009}]}, {}),
        ({"error": "fine", "code": 0}, {"error": "code != `0`"}),
        ({"stop_reason": "answered"}, {"finish": "llm.finish"}),
    ],
)
def test_a_reply_that_ended_well(fields, settings):
    assert sent({"answer": "x"} | fields, **settings)["answer"] == "x"


def test_a_failure_in_the_wrapper_around_the_answer():
    with pytest.raises(TrialError, match="failed"):
        sent({"data": {"status": "failed", "outputs": {"text": "x"}}}, answer="data.outputs.text")
    with pytest.raises(TrialError, match="success"):
        sent([{"text": "x", "success": False}], answer="[0].text")
    assert sent({"order": {"status": "failed", "text": "x"}}, answer="order.text")["answer"] == "x"


def test_extra_is_what_no_path_took():
    reply = {"data": {"text": "x", "sure": 0}, "sources": [{"text": "a", "url": "u"}], "session_token": "a1b2c3d4e5"}
    assert sent(reply, answer="data.text", context="sources[].text")["extra"] == {
        "data": {"sure": 0},
        "sources": [{"url": "u"}],
        "session_token": "[secret]",
    }
    paths = {"answer": "choices[0].message.content", "usage": "usage", "model": "model"}
    assert sent(completion("x", refusal=None), **paths) == {"answer": "x"}
    output = sent(completion("x", reasoning_content="hm"), **paths)
    assert output["extra"] == {"choices": [{"message": {"reasoning_content": "hm"}}]}


def test_no_extra_spoils_the_answer():
    loop = []
    loop.append(loop)
    output = returned({"answer": "x", "loop": loop, "client": object(), "big": "x" * (2 << 20), "steps": 3})
    assert output["answer"] == "x"
    assert output["extra"]["steps"] == 3
    assert "big" not in output["extra"]
    assert output["unreported"]["extra"].endswith("left out: big")


_NAMES = """answer context passages text content id role type error choices usage status node kwargs lc data message
finish_reason parts score metadata intents delta event"""
_KEYS = st.sampled_from(_NAMES.split())
_SCALARS = st.none() | st.integers() | st.floats() | st.sampled_from(["", "x", "ai", "user", "text", "error", True])
VALUES = st.recursive(
    _SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_KEYS, inner, max_size=4), max_leaves=8
)


@given(
    st.dictionaries(_KEYS, VALUES, max_size=5), st.sampled_from([{}, {"documentId": "@"}, {"context": "data[].text"}])
)
def test_any_value_gives_typed_fields_or_a_trial_error(value, settings):
    for read in (returned, sent):
        with suppress(TrialError):
            output = read(value, **settings)
            assert isinstance(output.get("answer", ""), str)
            assert all(isinstance(text, str) for text in output.get("context", ()))


@given(VALUES, st.sampled_from(["@", "text", "data.text", "data[0]", "[-1].id", "choices[1].delta.content"]))
def test_a_plain_path_finds_what_jmespath_finds(value, path):
    assert ReplyPath(path).find(value) is jmespath.search(path, value)


def test_a_confidence_beside_a_named_pick_is_kept():
    read = under_our_names({"answers": "a0", "confidence": 0.3}, ReplySpec(type="python"), "decision")
    assert read == {"answers": {"value": "a0", "confidence": 0.3}}
