"""One answer to each question: the recommendation, the effects, the pairs and the findings agree."""

import itertools
import random

import pytest

import evalrun
from evalrun.records.choice import Outraced
from tests.drivers.decision_suites import routed, routing
from tests.support.project import answers, questions
from tests.support.sweeps import concluded, effects_of, performance, recommendation_of


def first(passing, size=40):
    return [case < passing for case in range(size)]


def test_every_sentence_and_table_reads_one_test_of_a_pair():
    draw, verdicts = random.Random(0), set()
    for _ in range(60):
        luck = [draw.random() for _ in range(40)]
        chances = [draw.uniform(0.5, 1) for _ in range(draw.randint(2, 5))]
        suite = concluded([performance(str(k), [one < p for one in luck], k=k) for k, p in enumerate(chances)])
        advice, (effect,) = suite.recommendation, suite.effects
        pairs = {pair.other_cell: pair for pair in suite.head_to_head if pair.cell == advice.cell}
        assert set(advice.indistinguishable) == {other for other, pair in pairs.items() if not pair.significant}
        assert set(effect.indistinguishable) == set(advice.indistinguishable)
        assert effect.adjusted_p_value == pairs[effect.against].adjusted_p_value
        said = " ".join([advice.reason, *suite.findings])
        assert not ("measurably worse" in said and "not clearly" in said)
        assert "p =" not in said
        verdicts.add(effect.significant)
    assert verdicts == {True, False}


def test_a_pair_is_corrected_within_its_own_suite(project):
    for name in "abc":
        project.suite(questions(6), name, matrix={"params.k": [1, 2]})
    project.recorded([*answers(*["no"] * 6, cell="k=1"), *answers(*["Marta"] * 6, cell="k=2")])
    for suite in project.results().json["suites"]:
        assert suite["effects"][0]["adjustedPValue"] == suite["headToHead"][0]["adjustedPValue"] == 2 / 2**6
        assert suite["recommendation"]["reason"].endswith("Every other cell is measurably worse")


def test_a_level_that_helps_and_is_not_the_recommended_one_is_explained():
    passing = {(100, 1): 5, (100, 2): 5, (200, 1): 30, (200, 2): 30, (400, 1): 27, (400, 2): 31}
    cells = [performance(f"{chunk} {k}", first(n), chunk=chunk, k=k) for (chunk, k), n in passing.items()]
    suite = concluded(cells)
    assert suite.recommendation.cell == "400 2"
    assert suite.findings[0].startswith("params.chunk=200 helps")
    assert suite.findings[0].endswith("These cases cannot tell it from params.chunk=400, which is recommended.")
    cells[4] = performance("400 1", first(0), chunk=400, k=1)
    assert concluded(cells).findings[0].endswith("chunk=400, which does at least as well beside its other settings.")


def test_a_level_that_helps_but_fails_a_gate_is_explained(project):
    project.suite(questions(12), matrix={"params.k": [1, 9]})
    quick = answers("Marta", *["no"] * 11, cell="k=1", latencyMs=1)
    project.recorded([*quick, *answers(*["Marta"] * 12, cell="k=9", latencyMs=90)])
    findings = project.results("--max", "latencyP50Ms=50").json["suites"][0]["findings"]
    assert any(line.endswith("The recommended cell has params.k=1, since k=9 does not qualify.") for line in findings)


@pytest.mark.parametrize(("wins", "losses", "size", "others"), [(4, 0, 14, 3), (4, 0, 8, 0), (6, 2, 30, 1)])
def test_so_many_cases_would_tell_four_times_in_five(wins, losses, size, others):
    def advice(rows):
        best, rival = zip(*rows, strict=True)
        poor = [performance(f"poor {number}", [False] * len(rows)) for number in range(others)]
        return recommendation_of([performance("best", best), performance("rival", rival), *poor])

    rows = [(True, False)] * wins + [(False, True)] * losses + [(True, True)] * (size - wins - losses)
    needed, draw = advice(rows).cases_to_tell, random.Random(0)
    told = sum("rival" not in advice(draw.choices(rows, k=needed)).indistinguishable for _ in range(150))
    assert 0.78 <= told / 150 <= 0.97


def test_a_slow_cell_is_not_the_fastest_beside_a_quick_one_of_unknown_cost():
    slow, quick = performance("slow", first(30)), performance("quick", first(30), cost=None)
    slower = performance("slower", first(30))
    for one, ms in ((slow, 3000), (quick, 500), (slower, 4000)):
        one.cell.metrics["latencyP50Ms"].value = ms
    advice = recommendation_of([slow, quick, slower])
    assert advice.cell == "slow"
    assert advice.reason.endswith("level with quick, slower, at the lowest known cost")


@pytest.mark.parametrize(
    ("flags", "columns"),
    [
        ("", ["answerPassRate"]),
        ("--objective score", ["answerPassRate", "score"]),
        ("--objective latencyP95Ms", ["answerPassRate", "latencyP95Ms"]),
        ("--metric errorRate", ["errorRate", "passRate"]),
    ],
)
def test_the_objective_is_a_column(project, flags, columns):
    project.suite(questions(2), matrix={"params.k": [1, 2]})
    project.recorded(answers("Marta", "no", latencyMs=5))
    specs = project.results(*flags.split()).json["suites"][0]["metrics"]
    assert [spec["name"] for spec in specs if spec["headline"]] == columns


def test_effects_use_the_cases_that_were_run_after_a_cell_was_stopped():
    """Only 8 cases ran everywhere, and on those the second setting makes no difference."""
    cells = [
        performance(f"{k} {stem}", [case < 8 or stem or case % 2 for case in range(100)], k=k, stem=stem)
        for k, stem in itertools.product((2, 3), (False, True))
    ]
    for stem in (False, True):
        cells.append(performance(f"1 {stem}", [False] * 8, k=1, stem=stem))
        cells[-1].cell.outraced = Outraced(by="2 True", after_cases=8)
    stemming = next(effect for effect in effects_of(cells) if effect.setting == "params.stem")
    assert stemming.significant
    assert stemming.cases == 100


def test_the_line_on_what_to_try_names_a_setting_that_retrieves_the_failures(project):
    def system(request):
        case, top_k = int(request.case_id[1:]), request.cell.params["topK"]
        found = case >= 11 or (top_k == 10 and case < 9)
        is_right = found and (top_k == 3 or 11 <= case < 19)
        return {"answer": "Marta" if is_right else "no", "context": ["Marta" if found else "fog"]}

    cases = questions(20, answerMustMention=["Marta"], contextMustMention=["Marta"])
    (suite,) = evalrun.run({"matrix": {"params.topK": [3, 10]}, "questions": cases}, target=system).suites
    assert suite.findings[0] == (
        "To try: retrieval is at fault in 11 cases of topK=3; a cell with topK=10 retrieves 9 of these 11, "
        "though it passes no more in all."
    )


def test_nothing_is_offered_to_try_where_another_cell_loses_as_many_as_it_wins():
    cells = [performance(str(k), [(case + k) % 2 for case in range(20)], k=k) for k in (0, 1)]
    for one in cells:
        one.blame = {case: "answer" for case in one.values.outcomes if not one.passes(case)}
    assert not [line for line in concluded(cells).findings if line.startswith("To try")]


def test_a_router_that_never_routes_is_not_recommended(project):
    routing(project, ["switch"] + ["continue"] * 7, cells=[{"label": "inert"}, {"label": "eager"}])
    inert = [routed(number, 0.9, cell="inert") for number in range(8)]
    project.recorded([*inert, *(routed(number, 0.1 if number < 3 else 0.9, cell="eager") for number in range(8))])
    advice = project.results("--no-gate").json["suites"][0]["recommendation"]
    assert advice["cell"] == "eager"
    assert "Left out: inert" in advice["reason"]
