import itertools
import random

import pytest
from msgspec.structs import replace

import evalrun
from evalrun.analysis.contrasts import CellPairs
from evalrun.analysis.recommendation import Chooser
from evalrun.records.metrics import PASS_RATE
from tests.support.project import answers, questions
from tests.support.sweeps import (
    SUITE,
    SWEEP,
    constant,
    effects_of,
    given,
    number,
    performance,
    recommendation_of,
    right,
)

MODELS = {
    "models": {
        name: {"model": name, "pricing": {"inputPricePerMillion": price, "outputPricePerMillion": 0}}
        for name, price in (("cheap", 1), ("dear", 9))
    }
}


def sweep(project, *flags, size=12, suite=None, **cells):
    """Each cell is given as (cases passed, model, milliseconds)."""
    project.suite(questions(size), cells=[{"label": label} for label in cells], **(suite or {}))
    usage = {"inputTokens": 10, "outputTokens": 1}
    lines = [
        line
        for label, (passing, model, ms) in cells.items()
        for line in answers(
            *["Marta"] * passing, *["no"] * (size - passing), cell=label, model=model, usage=usage, latencyMs=ms
        )
    ]
    project.recorded(lines, MODELS)
    return project.results(*flags)


def advice(outcome):
    return outcome.json["suites"][0]["recommendation"]


def test_quality_is_not_given_up_for_speed_on_a_few_cases(project):
    outcome = sweep(project, size=8, fast=(4, "cheap", 1), good=(8, "dear", 900))
    assert advice(outcome)["cell"] == "good"
    assert advice(outcome)["indistinguishable"] == ["fast"]
    assert "cannot tell it from fast; about 18 cases would" in outcome.text
    assert "No gate is set. To set one, pass --min passRate=0.67" in outcome.text


def test_no_gate_is_suggested_where_a_baseline_is_the_gate(project):
    sweep(project, size=8, fast=(4, "cheap", 1), good=(8, "dear", 900))
    project.run("baseline", "latest")
    outcome = project.run("suite", "--baseline", "baseline.json")
    assert "Recommended: good" in outcome.text
    assert "No gate is set" not in outcome.text


def test_ties_go_by_cost_then_latency_also_on_a_rescore(project):
    cells = {"unpriced": (9, "other", 1), "dear": (9, "dear", 1), "slow": (9, "cheap", 50), "quick": (9, "cheap", 20)}
    assert advice(sweep(project, **cells))["cell"] == "quick"
    assert advice(project.run("rescore", "latest", "--json", "-"))["cell"] == "quick"


@pytest.mark.parametrize(
    ("passing", "cost", "latency", "margin", "chosen"),
    [
        (299, 1, 50, 0.02, "rival"),
        (299, 9, 40, 0.02, "rival"),
        (299, 8.5, 49, 0.02, "best"),
        (290, 1, 50, 0.02, "best"),
        (290, 1, 50, 0.1, "rival"),
    ],
)
def test_a_rival_must_save_a_tenth_and_be_shown_within_the_margin(passing, cost, latency, margin, chosen):
    best = performance("best", [True] * 300, cost=9)
    rival = performance("rival", [case < passing for case in range(300)], cost)
    best.cell.metrics["latencyP50Ms"].value = 50
    rival.cell.metrics["latencyP50Ms"].value = latency
    found = Chooser(replace(SUITE, margin=margin), CellPairs([best, rival], PASS_RATE, {})).recommend(heed_gates=True)
    assert found.cell == chosen
    assert found.best == "best"


def test_a_suite_sets_its_margin(project):
    cells = {"best": (12, "dear", 50), "rival": (11, "cheap", 50)}
    assert advice(sweep(project, suite={"margin": 0.5}, **cells))["cell"] == "rival"


def test_gates_rule_cells_out(project):
    cells = {"good": (12, "dear", 90), "quick": (9, "dear", 10)}
    assert advice(sweep(project, "--max", "latencyP50Ms=50", **cells))["cell"] == "quick"
    found = advice(sweep(project, "--min", "passRate=0.9", a=(3, "cheap", 1), b=(6, "dear", 1)))
    assert found["cell"] is None
    assert found["reason"] == "no cell meets its gate; the best, b, passes 50% of 12 trials"


def test_any_metric_can_be_the_objective_but_one_with_no_value(project):
    cells = {"good": (12, "dear", 90), "quick": (9, "dear", 10)}
    assert advice(sweep(project, suite={"objective": "latencyP50Ms"}, **cells))["cell"] == "quick"
    outcome = sweep(project, "--objective", "contextF1", "--no-gate", **cells)
    assert outcome.code == 3
    assert advice(outcome)["cell"] is None
    assert "the objective contextF1 has no value" in outcome.text


@pytest.mark.parametrize("size", [8, 30, 150, 400])
def test_a_cell_ten_points_worse_seldom_replaces_the_best_on_price(size):
    draw, replaced = random.Random(size), 0
    for _ in range(200):
        luck = [draw.random() for _ in range(size)]
        cells = [performance("best", [one < 0.9 for one in luck], 9), performance("cheap", [one < 0.8 for one in luck])]
        found = recommendation_of(cells)
        replaced += found.cell != found.best
    assert replaced / 200 <= 0.05


@pytest.mark.parametrize("shape", [(12,), (3, 2, 2)])
def test_noise_seldom_yields_an_effect(shape):
    draw, claims = random.Random(2), 0
    for _ in range(150):
        chances = [draw.uniform(0.2, 1) for _ in range(40)]
        cells = [
            performance(
                str(levels), [draw.random() < chance for chance in chances], **dict(zip("abc", levels, strict=False))
            )
            for levels in itertools.product(*map(range, shape))
        ]
        claims += any(effect.significant or effect.interactions for effect in effects_of(cells))
    assert claims / 150 <= 0.05


def test_effects_are_pooled_and_a_reversal_is_named(project):
    def passes(case, k, stem, chunk):
        return case < 20 + 20 * (k == 9) + 20 * (stem == (chunk == 50))

    matrix = {"params.k": [1, 9], "params.stem": [False, True], "params.chunk": [50, 200]}
    project.suite(questions(80), matrix=matrix)
    lines = [
        line
        for k, stem, chunk in itertools.product(*matrix.values())
        for line in answers(
            *("Marta" if passes(case, k, stem, chunk) else "no" for case in range(80)),
            cell=f"k={k} + stem={str(stem).lower()} + chunk={chunk}",
        )
    ]
    project.recorded(lines)
    outcome = project.results("--no-gate")
    effects = {effect["setting"]: effect for effect in outcome.json["suites"][0]["effects"]}
    assert [effect["significant"] for effect in effects.values()] == [True, False, False]
    best = effects["params.k"]["levels"][0]
    assert best["value"] == "9"
    assert best["effect"] == 0.125
    assert best["low"] > 0
    assert "params.k=9 helps: against 1 it wins 40 cases and loses 0 (passRate +25 points" in outcome.text
    assert "params.stem=false helps with params.chunk=200 and hurts with params.chunk=50" in outcome.text


def test_cells_that_send_the_same_requests_are_named(project, serve):
    server = serve(lambda request: {"answer": "Marta"})
    project.suite(questions(1), matrix={"params.topK": [1, 3]})
    project.target(type="http", url=server.url, body={"q": "{{input}}"})
    assert "topK=1, topK=3 send the same requests" in project.run("suite").text
    project.target(type="http", url=server.url, body={"q": "{{input}}"}, headers={"k": "{{params.topK}}"})
    assert "same requests" not in project.run("suite").text


def test_an_effects_interval_allows_for_a_rare_case_that_the_setting_decides():
    """With only the largest lift that was seen to go by, it would cover about seven times in ten."""
    draw, covered = random.Random(3), 0
    for _ in range(60):
        chances = [(0, 1) if draw.random() < 0.05 else (0.98, 0.98) for _ in range(24)]
        cells = [
            performance(f"{k} {other}", [draw.random() < chance[k] for chance in chances], k=k, other=other)
            for k, other in itertools.product(range(2), range(16))
        ]
        effect = next(effect for effect in effects_of(cells) if effect.setting == "params.k")
        covered += any(level.value == "1" and level.low <= 0.025 <= level.high for level in effect.levels)
    assert covered / 60 >= 0.9


@pytest.mark.parametrize("declared", [{"range": (0, 1)}, {}, {"higher_is_better": False}])
def test_a_cell_gains_nothing_by_erring_on_the_hard_cases(project, declared):
    def system(request):
        is_hard, is_second = number(request.input) < 15, request.cell.params["k"] == 2
        if is_hard and is_second:
            raise RuntimeError("too hard")
        return {"answer": "Marta", "given": 0.2 if is_hard else 0.8 if is_second else 0.9}

    sign = 1 if declared.get("higher_is_better", True) else -1
    objective = evalrun.metric(name="m", **declared)(lambda case, output: sign * given(case, output))
    result = evalrun.run(SWEEP, target=system, objective=objective, max={"errorRate": 0.5})
    assert result.suites[0].recommendation.cell == "k=1"
    assert [spec.name for spec in result.suites[0].headline_metrics] == ["answerPassRate", "m"]


def test_a_cell_that_leads_only_by_its_missing_values_is_not_called_measurably_better(project):
    def system(request):
        values = {1: (0.2, 0.9), 2: (None, 0.8)}[request.cell.params["k"]]
        return {"answer": "Marta", "given": values[number(request.input) >= 15], "other": 1}

    objective = evalrun.metric(name="m")(lambda case, output: output["extra"].get("given"))
    reason = evalrun.run(SWEEP, target=system, objective=objective).suites[0].recommendation.reason
    assert reason.endswith("But on the cases for which both have a value, it is behind k=1")


@pytest.mark.parametrize(
    ("value", "higher", "hint"), [(104, False, "--max m=110,"), (1289, True, "--min m=1200,"), (-1.21, True, "m=-1.3,")]
)
def test_the_suggested_gate_is_one_that_the_cell_meets(project, value, higher, hint):
    assert hint in str(evalrun.run(SWEEP, target=right, objective=constant(value, higher_is_better=higher)))
