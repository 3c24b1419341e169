"""The local judge through the command line, with a fake in place of the network."""

import pytest

from evalrun.models import local
from tests.support.entailment import install_fake_network
from tests.support.project import answers, question, questions

CONTEXT = ["In summer the ferry does leave at seven.", "All year Marta keeps the north light."]
PLAIN = [{"id": f"q{number}", "input": "Tell me."} for number in range(4)]
LONG = "Returns are free within thirty days. Postage is refunded to the buyer. Gift cards can be swapped in any shop."


@pytest.fixture
def network(monkeypatch):
    return install_fake_network(monkeypatch)


def faithfulness(outcome):
    return [result["values"].get("faithfulness") for result in outcome.results]


def test_each_sentence_gets_a_verdict_and_the_unsupported_are_marked(project, network):
    denial, invention = "The ferry does not leave at seven.", "A cafe serves hot soup."
    texts = ["The ferry does leave at seven [1].", f"Marta keeps the light. {denial} {invention}", "", "I don't know."]
    project.suite(PLAIN, metrics=["faithfulness"])
    project.recorded(answers(*texts, context=CONTEXT))
    outcome = project.results("--judge", "local")
    faithful, mixed, blank, refusal = faithfulness(outcome)
    assert faithful > 0.9
    assert 0.1 < mixed < 0.4
    assert blank == 0
    assert refusal is None
    assert outcome.results[1]["checks"][0]["found"] == [denial, invention]
    assert len(network.loads) == 1


def test_verdicts_are_kept_and_a_rescore_may_ask_for_new_ones(project, network):
    project.suite(PLAIN[:1], metrics=["groundedness"])
    project.recorded(answers("The ferry does not leave at seven.", context=CONTEXT))
    project.run("suite")
    judged = project.run("rescore", "latest", "--judge", "local", "--metric", "faithfulness", "--json", "-")
    assert faithfulness(judged) == [0]
    network.asked.clear()
    network.loads.clear()
    assert faithfulness(project.run("rescore", "latest", "--json", "-")) == [0]
    assert network.loads == []
    resumed = project.results("--resume", judged.json["runId"], "--judge", "local", "--metric", "faithfulness")
    assert faithfulness(resumed) == [0]
    assert network.asked == []


def test_it_fails_a_contradiction_and_overrules_the_rules_no_further(project, network):
    reference = "Sale items can be returned by post."
    denial = "Sale items can be returned by post, some say, but that is just not so."
    project.suite(questions(3, answer=reference))
    project.recorded(answers(denial, "Sale items can be returned by post today.", "Mail back anything discounted."))
    assert project.results().statuses == ["passed", "passed", "failed"]
    outcome = project.results("--judge", "local")
    assert outcome.statuses == ["failed", "passed", "failed"]
    assert "contradicts" in outcome.results[0]["reason"]


def test_a_contradicted_part_of_a_long_reference_is_not_complete(project, network):
    project.suite([question("q0", "How do returns work?", answer=LONG)])
    project.recorded(answers("Postage is not refunded to the buyer."))
    assert project.results().metric("completeness") > 0.2
    outcome = project.results("--judge", "local")
    assert outcome.metric("completeness") == 0
    assert outcome.code == 3
    (contradicted,) = [part for part in outcome.results[0]["checks"][0]["details"]["parts"] if "contradicted" in part]
    assert contradicted["text"] == "Postage is refunded to the buyer."
    project.suite(questions(1, answer=LONG), oracles=[{"type": "reference-answer", "config": {"passAt": 0.2}}])
    assert project.results().statuses == ["passed"]
    assert project.results("--judge", "local").statuses == ["failed"]


@pytest.mark.parametrize(
    ("expected", "model", "has_extra", "message"),
    [
        ({"rubric": "Is polite"}, {}, True, "llm-judge needs a chat model"),
        ({"answer": "Marta"}, {}, False, 'pip install ".[local]"'),
        ({"answer": "Marta"}, {"model": "team/missing"}, True, 'the model "team/missing" cannot be loaded'),
    ],
)
def test_what_it_cannot_do_is_said_before_any_call(
    project, network, serve, monkeypatch, expected, model, has_extra, message
):
    monkeypatch.setattr(local, "find_spec", lambda name: has_extra)
    server = serve(lambda request: {"answer": "Marta"})
    project.suite([question(**expected)])
    project.target({"models": {"judge": {"provider": "local", **model}}}, type="http", url=server.url)
    outcome = project.run("suite")
    assert outcome.code == 2
    assert message in outcome.text
    assert server.requests == []


def test_no_model_is_loaded_without_need(project, network):
    project.suite([question("q0", answer="Marta")])
    project.recorded(answers("Marta"))
    assert project.run("validate", "--judge", "local").code == 0
    assert project.run("suite", "--judge", "local", "--dry-run").code == 0
    project.suite([question("q0", answerMustMention=["Marta"])])
    assert project.run("suite", "--judge", "local").code == 0
    assert network.loads == []
