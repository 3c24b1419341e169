import asyncio
import re
import threading

import pytest

from evalrun.base.errors import TrialError, UsageError
from evalrun.pipeline.runner import Pipeline
from evalrun.pipeline.stages import GoalSolver, KnowledgeBase, Plan, Planner, SeedDetector
from evalrun.runtime.log import TrialLog
from tests.pipeline.fakes import FakeServices, ScriptedModels, ask, attempts, pinned, planned, ready

STORY = "Sheep graze. Marta keeps the north light."
QUESTION = "Who keeps the north light?"


def stage(base, **methods):
    return type("Own", (base,), {"name": "own", **methods})


def run_with(plugin, models=None):
    cell = {
        "planner": planned("own"),
        "seed-detector": pinned(detector="own"),
        "kb": pinned("own"),
        "goal-solver": pinned(solver="own"),
    }[plugin.kind]
    return ask(STORY, QUESTION, cell, FakeServices(models, plugins=[plugin]))


def test_the_manuals_example_works(pytestconfig):
    manual = (pytestconfig.rootpath / "docs/pipeline.md").read_text(encoding="utf-8")
    namespace = {"__name__": "my_stages"}
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], namespace)
    services = FakeServices(plugins=[namespace["OverlapKb"]])
    output, log = ask(STORY, QUESTION, pinned("kb-overlap", params={"topK": 1}), services)
    assert output["context"] == ["Marta keeps the north light."]
    assert output["answer"] == "Marta keeps the north light."
    assert log.ran["kbPlugin"] == "kb-overlap"


def test_plain_strings_will_do_for_intents_and_passages():
    assert run_with(stage(SeedDetector, detect=lambda self, query: ["sheep"]))[0]["context"] == ["Sheep graze."]
    elsewhere = stage(KnowledgeBase, retrieve=lambda self, query: ["Cows moo.", "Ines keeps the north light."])
    assert run_with(elsewhere)[0]["answer"] == "Ines keeps the north light."


def test_a_planner_orders_the_usable_plugins():
    def plan(self, query, usable):
        return Plan(usable.seed_detectors, ["kb-balanced"], usable.goal_solvers)

    assert attempts(run_with(stage(Planner, plan=plan))[1], "kb") == [("kb-balanced", "success")]


def test_an_async_stage_asks_a_model_on_the_engines_loop():
    own_loops = set()

    async def solve(self, query):
        own_loops.add(asyncio.get_running_loop())
        return await query.chat("fast", [{"role": "user", "content": query.question}])

    models = ScriptedModels(fast=["Marta"])
    output, log = run_with(stage(GoalSolver, role="fast", solve=solve), models)
    assert output["answer"] == "Marta"
    assert log.model_calls == 1
    assert own_loops.isdisjoint(models.loops)


def test_planners_never_choose_a_users_stage():
    own = stage(KnowledgeBase, retrieve=lambda self, query: ["x"])
    _, log = ask(STORY, "Which airline flies?", planned(), FakeServices(plugins=[own]))
    assert list(dict(attempts(log, "kb"))) == ["kb-fast", "kb-balanced", "kb-thinkingdb"]


@pytest.mark.parametrize(
    ("plugin", "message"),
    [
        (
            stage(KnowledgeBase, retrieve=lambda self, query: "text"),
            "expected a list of strings or Sentences",
        ),
        (stage(SeedDetector, detect=lambda self, query: [1]), "expected a list of strings or Intents"),
        (stage(GoalSolver, solve=lambda self, query: None), "own.solve returned None; expected a string"),
        (stage(Planner, plan=lambda self, query, usable: ["kb-fast"]), "expected a Plan"),
        (
            stage(Planner, plan=lambda self, query, usable: Plan(["sd-llm-fast"], [], [])),
            "more of: sd-symbolic",
        ),
        (stage(GoalSolver, solve=lambda self, query: 1 / 0), "own.solve raised ZeroDivisionError"),
        (stage(GoalSolver, solve=str, index=lambda self, story: 1 / 0), "own could not index the story"),
    ],
)
def test_a_faulty_stage_is_an_error_that_says_what_was_expected(plugin, message):
    with pytest.raises(TrialError, match=message):
        run_with(plugin)


def test_a_stage_without_its_method_is_refused_before_any_trial():
    with pytest.raises(UsageError, match="must define the method `retrieve`"):
        Pipeline(STORY, None, FakeServices(plugins=[stage(KnowledgeBase)])).unavailable_plugins(pinned("own"))


def test_a_blocked_stage_does_not_block_the_engine():
    entered, release = threading.Event(), threading.Event()

    def solve(self, query):
        entered.set()
        return "released" if release.wait(10) else "never released"

    async def run():
        cell = pinned(solver="own")
        pipeline = await ready(STORY, cell, FakeServices(plugins=[stage(GoalSolver, solve=solve)]))
        trial = asyncio.create_task(pipeline.answer(QUESTION, TrialLog(cell)))
        await asyncio.to_thread(entered.wait, 10)
        release.set()
        return await trial

    assert asyncio.run(run())["answer"] == "released"
