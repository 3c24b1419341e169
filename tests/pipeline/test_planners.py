import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from evalrun.base.errors import TrialError, Unavailable, UsageError
from evalrun.pipeline.runner import Pipeline
from evalrun.records.cell_config import CellConfig
from evalrun.runtime.log import TrialLog
from tests.pipeline.fakes import (
    FakeServices,
    ScriptedModels,
    SynonymEmbedder,
    ask,
    attempts,
    pinned,
    planned,
    ready,
)

STORY = """
# Tern

The Tern is a ferry built by Quill Marine. It is green.

# Quill Marine

The yard was founded in 1996.

# Lights

Marta keeps the north light.
"""
EASY = "Who keeps the north light?"
TWO_HOPS = "When was the builder of the Tern founded?"
INTENTS = {"intents": [{"question": EASY, "act": "identify"}]}


def winners(log):
    return [log.ran[key] for key in ("seedDetectorPlugin", "kbPlugin", "goalSolverPlugin")]


def test_default_settles_an_easy_question_cheaply_even_with_models_at_hand():
    _, log = ask(STORY, EASY, planned(), FakeServices(ScriptedModels(fast=[], deep=[])))
    assert winners(log) == ["sd-symbolic", "kb-fast", "gs-symbolic"]
    assert log.ran["plannerPlugin"] == "planner-default"
    assert log.model_calls == 0
    assert log.effort == 3
    assert all({"stage", "plugin", "outcome", "durationMs", "modelCalls"} <= entry.keys() for entry in log.trace)


def test_default_moves_on_when_the_passages_leave_part_uncovered():
    output, log = ask(STORY, TWO_HOPS, planned())
    assert [plugin for plugin, _ in attempts(log, "kb")] == ["kb-fast", "kb-balanced", "kb-thinkingdb"]
    assert log.ran["kbPlugin"] == "kb-thinkingdb"
    assert log.effort == 9
    assert "1996" in output["answer"]


def test_default_starts_deeper_for_why():
    models = ScriptedModels(fast=["It is her job."])
    _, log = ask(STORY, "Why does Marta keep the north light?", planned(), FakeServices(models))
    assert attempts(log, "kb") == [("kb-thinkingdb", "success")]
    assert attempts(log, "goal-solver") == [("gs-llm-fast", "success")]


def test_default_escalates_to_a_model_when_the_rules_cannot_answer():
    models = ScriptedModels(fast=["Unknown."], deep=[{"reasoning": "", "answer": "No"}, {"supported": True}])
    output, log = ask(STORY, "Is the Tern red?", planned(), FakeServices(models))
    assert output["answer"] == "No"
    assert [(entry["plugin"], entry["outcome"], entry["modelCalls"]) for entry in log.trace[-3:]] == [
        ("gs-symbolic", "insufficient", 0),
        ("gs-llm-fast", "insufficient", 1),
        ("gs-llm-deep", "success", 2),
    ]


def test_default_escalates_to_a_model_when_the_rules_find_no_request():
    output, log = ask(STORY, "north light keeper pls", planned(), FakeServices(ScriptedModels(fast=[INTENTS, "M"])))
    assert attempts(log, "seed-detector") == [("sd-symbolic", "insufficient"), ("sd-llm-fast", "success")]
    assert output["intents"] == [EASY]


def test_depth_starts_heavy_and_falls_back_from_unreadable_replies():
    models = ScriptedModels(deep=["hm", "hm"], fast=[INTENTS, ""])
    output, log = ask(STORY, EASY, planned("planner-depth"), FakeServices(models))
    assert attempts(log, "seed-detector") == [("sd-llm-deep", "unreadable"), ("sd-llm-fast", "success")]
    assert winners(log) == ["sd-llm-fast", "kb-thinkingdb", "gs-symbolic"]
    assert output["answer"] == "Marta keeps the north light."
    assert log.model_calls == 4


@pytest.mark.parametrize("planner", ["planner-default", "planner-depth"])
def test_no_planner_hides_a_dead_model(planner):
    models = ScriptedModels(fast=[TrialError("connection refused")])
    with pytest.raises(TrialError, match="connection refused"):
        ask(STORY, "Is the Tern red?", planned(planner), FakeServices(models))


def test_a_pin_is_an_order_of_one_and_the_default_planner_does_the_rest():
    _, log = ask(STORY, TWO_HOPS, CellConfig(kbPlugin="kb-fast"))
    assert attempts(log, "kb") == [("kb-fast", "insufficient")]
    assert log.ran["plannerPlugin"] == "planner-default"
    assert log.ran["kbPlugin"] == "kb-fast"


def test_a_fully_pinned_cell_runs_no_planner():
    assert "plannerPlugin" not in ask(STORY, EASY, pinned())[1].ran


def test_check_names_what_the_planner_passes_over():
    pipeline = Pipeline(STORY, None, FakeServices(ScriptedModels(fast=[])))
    assert pipeline.unavailable_plugins(planned()) == ["sd-llm-deep", "kb-dense", "gs-llm-deep"]
    assert pipeline.unavailable_plugins(pinned()) == []


def test_dense_is_planned_and_embedded_only_where_a_cell_can_reach_it():
    embedder = SynonymEmbedder(["ferry"])
    ask(STORY, TWO_HOPS, pinned(), FakeServices(embedder=embedder))
    assert embedder.embedded == []
    _, log = ask(STORY, TWO_HOPS, planned(), FakeServices(embedder=embedder))
    assert "kb-dense" in dict(attempts(log, "kb"))


@pytest.mark.parametrize(
    ("cell", "ingest"),
    [(pinned("kb-dense"), None), (pinned(solver="gs-llm-deep"), None), (pinned(), "sd-llm-fast")],
)
def test_a_pin_that_is_not_configured_is_unavailable(cell, ingest):
    with pytest.raises(Unavailable):
        Pipeline(STORY, ingest, FakeServices()).unavailable_plugins(cell)


def test_a_misspelt_plugin_does_not_hide_behind_a_missing_model():
    with pytest.raises(UsageError, match='Did you mean "kb-fast"'):
        Pipeline(STORY, None, FakeServices()).unavailable_plugins(pinned("kb-fats", detector="sd-llm-fast"))


@pytest.mark.parametrize("top_k", [0, -1, 2.5, "3", True])
def test_a_bad_top_k_is_refused(top_k):
    with pytest.raises(UsageError, match="topK"):
        Pipeline(STORY, None, FakeServices()).unavailable_plugins(pinned(params={"topK": top_k}))


def test_identity_changes_with_the_models_that_a_cell_can_reach():
    without = Pipeline(STORY, None, FakeServices())
    with_model = Pipeline(STORY, None, FakeServices(ScriptedModels(fast=[])))
    assert without.identity(planned()) != with_model.identity(planned())
    assert without.identity(pinned()) == with_model.identity(pinned())


def test_trials_share_no_changing_state():
    questions = [EASY, TWO_HOPS, "Is the Tern green?"]

    async def together():
        pipeline = await ready(STORY, planned())
        return await asyncio.gather(*(pipeline.answer(one, TrialLog(planned())) for one in questions * 2))

    assert asyncio.run(together()) == [ask(STORY, one, planned())[0] for one in questions] * 2


def answers_to_an_example():
    folder = Path(__file__).parents[2] / "suites/suite03"
    questions = json.loads((folder / "eval.json").read_text(encoding="utf-8"))["questions"]

    async def run():
        pipeline = await ready((folder / "story.nl").read_text(encoding="utf-8"), planned())
        return [await pipeline.answer(question["input"], TrialLog(planned())) for question in questions]

    return asyncio.run(run())


def test_results_do_not_depend_on_the_hash_seed(pytestconfig):
    script = "import json, tests.pipeline.test_planners as tests; print(json.dumps(tests.answers_to_an_example()))"
    other_seed = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    printed = subprocess.check_output(
        [sys.executable, "-c", script], cwd=pytestconfig.rootpath, env=os.environ | {"PYTHONHASHSEED": other_seed}
    )
    outputs = answers_to_an_example()
    assert outputs[0]["context"]
    assert json.loads(printed) == outputs
