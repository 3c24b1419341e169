"""The replies that routers give, and what they are shown."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from evalrun import Option, Question, TrialError
from evalrun.drivers.decisions.answers import AgentChoice, read_answers
from evalrun.drivers.decisions.catalog import Catalog, Roster
from evalrun.drivers.decisions.specs import NONE_LABELS
from tests.drivers.decision_suites import catalog, discovery, point, routing, spoke, user

QUESTIONS = {
    "agent": Question(type="choice", text="", options=tuple(Option(value=id, description="") for id in "ab3")),
    "anyApplies": Question(type="likelihood", text=""),
}
ROSTER = Roster(Catalog.of(catalog({"ID": "x", "Name": "Twin"}, {"ID": "y", "Name": "Twin"})), NONE_LABELS)


def read(reply):
    agents = AgentChoice("agent", ROSTER, "anyApplies", lambda choice: max(choice.shares.values()))
    output = read_answers(QUESTIONS, reply, agents, from_router=True)
    return *output["picks"]["agent"].values(), output["answers"]["anyApplies"]


def ranking(*pairs):
    return [{"name": name, "confidence": confidence} for name, confidence in pairs]


def rasa(*pairs):
    return {"text": "Hi", "intent": ranking(*pairs)[0], "entities": [], "intent_ranking": ranking(*pairs)}


@pytest.mark.parametrize(
    ("reply", "pick", "confidence"),
    [
        *((bare, "b", 1) for bare in ("b", " B\n", "travel", '"b"', ["b"], ["b", "a"], {"agent": "Travel"})),
        ("<think>a?</think>b", "b", 1),
        (3, "3", 1),
        ({"value": 3, "confidence": 0.2}, "3", 0.2),
        ({"value": "b", "confidence": 0.2}, "b", 0.2),
        ('{"value": "b", "confidence": "0.2"}', "b", 0.2),
        ({"value": "b", "confidence": 0}, "b", 0),
        ({"id": "reply-7", "agent": "b", "confidence_score": 0.2}, "b", 0.2),
        ({"agent": {"id": "b"}, "probability": 0.2}, "b", 0.2),
        ({"agent": {"value": "b", "confidence": 0.2}}, "b", 0.2),
        ({"value": "b", "confidence_threshold": 0.9, "config": "v2", "confidence": 0.2}, "b", 0.2),
        ({"answer": "b", "problem": "A late train", "uncertainty": 0.8, "top_score": 0.2}, "b", 0.2),
        ({"prediction": "b", "certainty": 0.2}, "b", 0.2),
        ({"label": "b", "probabilities": {"a": 0.1, "b": 0.2, "3": 0.1}}, "b", 0.2),
        ({"label": "b", "scores": {"a": 0.5, "b": 0.2}}, "b", 0.2),
        ({"label": "b", "confidence": 0.2, "scores": [0.1, 0.2, 0.1]}, "b", 0.2),
        ({"intent": "b", "ranking": ranking(("a", 0.1), ("B", 0.2))}, "b", 0.2),
        ({"intents": ranking(("b", 0.2), ("a", 0.1))}, "b", 0.2),
        ({"scores": {"b": 0.2}}, "b", 0.2),
        (("b", 0.2), "b", 0.2),
        ([["a", 0.1], ["b", 0.2]], "b", 0.2),
        ([[{"label": "b", "score": 0.2}, {"label": "a", "score": 0.1}]], "b", 0.2),
        ({"labels": ["b", "a"], "scores": [0.2, 0.1]}, "b", 0.2),
        (ranking(("b", 0.2), ("a", 0.1), ("3", 0.1)), "b", 0.2),
        (ranking(("b", 0.9), ("a", 0.8)), "b", 0.9),
        (rasa(("b", 0.6), ("out_of_scope", 0.3), ("c", 0.1)), "b", 0.6),
        ({"b": 0.2}, "b", 0.2),
        ({"agent": {"b": 0.2}}, "b", 0.2),
        ({"agent": {"b": 0.2}, "intents": ranking(("b", 0.9))}, "b", 0.2),
        ({"b": 0.2, "a": 0.1, "3": 0.1}, "b", 0.5),
        ({"b": 0.4, "a": 0.1, "3": 0.2, "none": 0.3}, "b", 0.4),
        ({"b": 3, "a": 1}, "b", 0.75),
    ],
)
def test_a_pick_keeps_its_confidence_which_any_applies_follows(reply, pick, confidence):
    assert read(reply) == (pick, approx(confidence), approx(confidence))


@pytest.mark.parametrize(
    "reply",
    [
        "none",
        "Boss",
        [],
        {"value": None, "confidence": None},
        {"agent": None, "anyApplies": 1},
        {"a": 0.3, "oos": 0.7},
        {"value": "c", "confidence": 1},
        rasa(("nlu_fallback", 0.3), ("a", 0.45), ("b", 0.44)),
    ],
)
def test_no_agent_or_one_that_is_not_on_offer_is_no_pick(reply):
    assert read(reply)[:2] == (None, 0)


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        *(
            (reply, '"ghost" is an unknown agent')
            for reply in ("ghost", {"ghost": 0.1, "a": 0.9}, ranking(("a", 0.9), ("ghost", 0.1)))
        ),
        ("Twin", "both x and y"),
        ({"value": "a", "confidence": 87}, "87 is not a number from 0 to 1"),
        ({"value": "a", "confidence": None}, "null is not a number"),
        ({"value": "a", "confidence": float("nan")}, "not a number"),
        ({"agent": "a", "anyApplies": None}, "not answered"),
        ([0.1, 0.2, 0.7], "comes with no agent's name"),
        ({"label": "a", "probabilities": [0.4, 0.3, 0.3]}, "comes with no agent's name"),
        ({"detail": "Not found"}, "not answered"),
        ({"a": 0}, "sum to 0"),
        (" ", "not the name of an agent"),
    ],
)
def test_what_cannot_be_read_is_an_error(reply, reason):
    with pytest.raises(TrialError, match=reason):
        read(reply)


WORDS = st.sampled_from(["a", "b", "none", "agent", "value", "confidence", "labels", "scores", "ranking", "anyApplies"])
LEAVES = WORDS | st.none() | st.booleans() | st.floats() | st.sampled_from([0, 0.5, 1, 3])


@given(st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner), max_leaves=6))
def test_any_reply_is_a_pick_or_an_error(reply):
    try:
        pick, confidence, applies = read(reply)
    except TrialError:
        return
    assert pick in ("a", "b", "3", None)
    assert 0 <= confidence <= 1
    assert 0 <= applies <= 1


@pytest.mark.parametrize("kind", ["python", "http", "recorded"])
def test_each_kind_of_target_passes_the_reply_on(project, serve, kind):
    replies = {"p0": "Travel", "p1": {"value": "b", "confidence": 0.9}, "p2": rasa(("b", 0.9), ("a", 0.1))}
    discovery(project, ["b"] * 3)
    if kind == "python":
        project.python(f"def answer(request):\n    return {replies!r}[request.case_id]\n")
    elif kind == "http":
        project.target(type="http", url=serve(lambda request: replies[request.json["caseId"]]).url)
    else:
        project.recorded([{"id": case, "answers": reply} for case, reply in replies.items()])
    outcome = project.results()
    assert outcome.statuses == ["passed"] * 3
    assert outcome.metric("coverage") == 1


def test_a_low_confidence_is_not_injected(project):
    discovery(project, ["chat", "a"], noneLabels=["smalltalk"])
    replies = [{"agent": {"a": 0.2}, "anyApplies": 1}, "smalltalk"]
    project.recorded([{"id": f"p{number}", "answers": reply} for number, reply in enumerate(replies)])
    outcome = project.results()
    assert outcome.metric("falseInjectionRate") == 0
    assert outcome.results[1]["reason"].endswith("labelled a; picked no agent")


def test_in_routing_an_agent_outside_the_conversation_is_someone_else(project):
    rows = [
        ("Billing", "a", 1, "stay"),
        ("Travel", "boss", 0, "switch"),
        ("someone-else", "boss", 0, "switch"),
        ({"value": "Guest", "confidence": 0.8}, "guest", 0.2, "switch"),
        ({"value": "b", "confidence": 0.6}, "boss", 0.4, "stay"),
        (ranking(("b", 0.7), ("c", 0.2), ("a", 0.1)), "boss", 0.1, "switch"),
        (ranking(("b", 0.5), ("c", 0.3), ("a", 0.1)), "boss", 0.1, "stay"),
        (ranking(("b", 0.5), ("c", 0.4)), "boss", 0.1, "stay"),
        ({"a": 0.4, "b": 0.3, "c": 0.3}, "a", 0.4, "stay"),
    ]
    artifacts = [{"artifactName": "Plan", "versions": [{"versionId": "v1"}]}]
    points = [point(f"p{n}", history=[spoke("guest"), spoke("a")], artifacts=artifacts) for n in range(len(rows))]
    routing(project, ["continue"] * len(rows), points, agents=catalog())
    project.recorded([{"id": f"p{n}", "answers": row[0]} for n, row in enumerate(rows)])
    for (reply, route, continues, verdict), result in zip(rows, project.results().results, strict=True):
        assert result["output"]["picks"]["route"]["value"] == route, reply
        assert result["output"]["answers"]["continues"] == approx(continues), reply
        assert result["output"]["verdict"] == verdict, reply


TELLTALE = point(
    history=[user("Hi", hindsightNote="SECRET"), spoke("a")],
    next_handler={"id": "SECRET"},
    hindsight_route="SECRET",
    meta={"gold": "SECRET", "locale": "nb"},
)


def test_hindsight_reaches_no_target(project, serve):
    server = serve(lambda request: {"answers": "a"})
    routing(project, points=[TELLTALE], hidden=["meta.gold", "glod"])
    project.target(type="http", url=server.url)
    outcome = project.results()
    assert server.requests[0].json["point"] == point(history=[user("Hi"), spoke("a")], meta={"locale": "nb"})
    assert b"SECRET" not in server.requests[0].body
    assert 'no point has a field "glod"' in outcome.text


def test_hindsight_reaches_no_builder(project):
    discovery(project, hidden=["gold"])
    project.write("suites/s/corpus.jsonl", [{"id": "p0", "request": "Hi", "gold": 1, "nextHandler": 2}])
    source = """
        from evalrun import build_discovery_decision

        def build(point, agents):
            return build_discovery_decision({"request": " ".join(point)}, agents)
    """
    project.write("mine.py", source)
    project.write("evalrun.yaml", {"builders": {"agent-discovery": "mine:build"}})
    assert project.results("--combo", "word-overlap").results[0]["trace"][0]["state"] == "id request"


def test_a_field_that_the_decision_needs_cannot_be_hidden(project):
    routing(project, hidden=["latest_*"])
    outcome = project.run("suite")
    assert outcome.code == 2
    assert 'hides a field that "p0" needs' in outcome.text
