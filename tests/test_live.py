"""Needs a real model at EVALRUN_BASE_URL, and the extras embeddings and local. Run with `make test-live`."""

import os
from pathlib import Path

import pytest

from evalrun.contracts.entailment import DEFAULT_MODEL, Pair
from evalrun.models.local import LocalModel
from tests.support.project import answers, question, questions

pytestmark = pytest.mark.live
BASE_URL, MODEL = os.environ.get("EVALRUN_BASE_URL"), os.environ.get("EVALRUN_MODEL", "smollm2")


@pytest.fixture
def model():
    assert BASE_URL, "set EVALRUN_BASE_URL to an OpenAI-compatible server, and EVALRUN_MODEL to its model"
    return "--base-url", BASE_URL, "--model", MODEL, "--concurrency", "1", "--no-gate"


def test_all_five_default_cells_run_and_a_second_run_needs_no_call(project, model):
    flags = (*model, "--examples", "--suite", "suite01", "--limit", "3")
    first = project.results(*flags, "--cache")
    assert all(cell["counts"]["passed"] + cell["counts"]["failed"] for cell in first.json["cells"])
    assert first.metric("inputTokens", "llm-fast-balanced") > 0
    second = project.results(*flags, "--cache-only")
    assert [(one["status"], one["output"]) for one in second.results if one["status"] != "error"] == [
        (one["status"], one["output"]) for one in first.results if one["status"] != "error"
    ]


def test_the_judge_gives_a_verdict(project, model):
    project.suite([question(rubric="The answer names a person.")])
    (result,) = project.results(*model, "--combo", "symbolic-fast").results
    assert [check["oracle"] for check in result["checks"]] == ["llm-judge"]
    assert result["judge"]["usage"]["outputTokens"] > 0


@pytest.mark.parametrize(
    ("suite", "cell"), [("routing", "decision-model"), ("discovery", "decision-model"), ("prompt", "envelope")]
)
def test_decisions(project, model, suite, cell):
    outcome = project.results(*model, "--examples", "--suite", suite, "--combo", cell, "--limit", "4")
    assert {"passed", "failed"} & set(outcome.statuses)


def test_local_embeddings_find_a_paraphrase(project):
    project.write("evalrun.yaml", "embeddings: {provider: local}")
    story = "Marta bakes bread.\n\nThe physician lives uphill.\n\nGulls nest on the cliff."
    project.suite(
        [question(text="Where is a doctor?", contextMustMention=["physician"])],
        story=story,
        matrix={"kbPlugin": ["kb-fast", "kb-dense"], "params.topK": [1]},
    )
    assert project.results().statuses == ["failed", "passed"]


def test_the_local_judge_tells_a_paraphrase_from_a_contradiction(project):
    context = ["Marta keeps the north light. The ferry leaves the harbour at seven. " + "渡轮很大，" * 300]
    texts = ["The ferry departs from the harbour at seven.", "The ferry does not leave the harbour at seven."]
    project.suite(questions(2, answerMustMention=["ferry"]), metrics=["faithfulness"])
    project.recorded(answers(*texts, context=context))
    paraphrase, denial = (result["values"]["faithfulness"] for result in project.results("--judge", "local").results)
    assert paraphrase > 0.8
    assert denial < 0.2


def test_the_local_judge_fails_a_contradiction_in_the_references_own_words(project):
    project.suite(questions(2, answer="Acme acquired Globex in 2019."))
    project.recorded(
        answers("In 2019, Globex was acquired by Acme.", "Acme tried and failed to acquire Globex in 2019.")
    )
    assert project.results("--judge", "local").statuses == ["passed", "failed"]


def test_the_local_model_reads_past_its_length():
    premise = "Gulls nest on the cliff. " * 100 + "The ferry leaves at seven."
    (inference,) = LocalModel(DEFAULT_MODEL, "", Path(), print).infer([Pair(premise, "The ferry leaves at seven.")])
    assert inference.entailment > 0.5
