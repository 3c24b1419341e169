import csv
import io
import json
import sys
from decimal import Decimal

import pytest

import evalrun
from tests.support.project import answers, questions
from tests.support.sweeps import SWEEP, constant, given, number, right

METRICS = """
    import numpy
    from evalrun import Check, MetricSpec, Oracle, metric

    @metric(higher_is_better=False)
    def words(case, output):
        return len(output["answer"].split())

    @metric(range=(0, 1))
    def given(case, output):
        return eval(output["answer"])

    class Rank(Oracle):
        name = "mrr"

        def check(self, case, output):
            return Check(passed=True, score=1 / len(output["answer"].split()))

    class Lengths(Oracle):
        name = "lengths"
        metrics = (MetricSpec(name="letters", unit="count"), MetricSpec(name="isShort", unit="rate"))

        def check(self, case, output):
            return {"letters": len(output["answer"]), "isShort": len(output["answer"]) < 6}
"""


def prepare(project, *texts, checked=True, **keys):
    project.write("own.py", METRICS)
    cases = questions(len(texts))
    project.suite(cases if checked else [{"id": case["id"], "input": case["input"]} for case in cases], **keys)
    project.recorded(answers(*texts), {"plugins": ["own:words", "own:given", "own:Rank", "own:Lengths"]})


def columns(outcome):
    return [spec["name"] for spec in outcome.json["suites"][0]["metrics"] if spec["headline"]]


def test_a_function_is_a_metric_with_a_column_a_gate_and_values(project):
    prepare(project, "Marta", "It is Marta", metrics=["WORDS", "answerPassRate"])
    outcome = project.results()
    assert outcome.code == 0
    assert outcome.metric("words") == 2
    assert columns(outcome) == ["words", "answerPassRate"]
    assert [result["values"] for result in outcome.results] == [{"words": 1}, {"words": 3}]
    assert "words is 2.000, over the maximum of 1.500" in project.run("suite", "--max", "Words=1.5").text
    rows = list(csv.DictReader(io.StringIO(project.run("suite", "--csv", "-").out)))
    assert [(row["words"], row["answerPassRate"]) for row in rows] == [("1", "1"), ("3", "1")]


def test_the_default_table_drops_empty_columns_and_adds_the_suites_oracles(project):
    prepare(project, "Marta", "Marta Holm", oracles=[{"type": "mrr"}, {"type": "lengths"}])
    outcome = project.results()
    assert columns(outcome) == ["answerPassRate", "mrr", "letters", "isShort"]
    assert [outcome.metric(name) for name in ("mrr", "letters", "isShort")] == [0.75, 7.5, 0.5]
    assert columns(project.results("--metric", "words")) == ["words"]


def test_a_gate_alone_has_its_metric_computed(project):
    prepare(project, "Marta Holm")
    assert "words" not in project.results().cell()["metrics"]
    assert project.run("suite", "--min", "mrr=0.6").code == 1


def test_repeats_are_averaged_first(project):
    prepare(project, "Marta", "a b c Marta", repeats=3, metrics=["words"])
    lines = [*answers("Marta"), *answers(None, "a b c Marta", repeat=0)]
    project.recorded(lines, {"plugins": ["own:words"]})
    assert project.results("--max", "errorRate=1").metric("words") == 2.5


@pytest.mark.parametrize("flags", [["--metric", "wrods"], ["--min", "wrods=1"], ["--objective", "wrods"]])
def test_an_unknown_metric_is_refused_with_the_nearest(project, flags):
    prepare(project, "Marta")
    outcome = project.run("suite", *flags)
    assert outcome.code == 2
    assert 'Did you mean "words"?' in outcome.text


@pytest.mark.parametrize(
    ("returned", "reason"),
    [
        ("1 / 0", "the oracle given raised ZeroDivisionError"),
        ("float('nan')", "the metric given gave nan"),
        ("1.5", "the metric given gave 1.5, outside its range of 0 to 1"),
        ("'0.5'", "the metric given gave '0.5'"),
        ("[1]", "the metric given gave [1]"),
    ],
)
def test_a_bad_value_is_an_error_that_names_the_metric(project, returned, reason):
    prepare(project, returned, checked=False, metrics=["given"])
    outcome = project.results("--no-gate")
    assert outcome.code == 3
    assert outcome.statuses == ["error"]
    assert outcome.metric("given") is None
    assert reason in outcome.results[0]["reason"]


def test_bools_numpy_values_and_none(project):
    prepare(project, "True", "numpy.float32(0.5)", "numpy.bool_(0)", "None", checked=False, metrics=["given"])
    metric = project.results("--no-gate").cell()["metrics"]["given"]
    assert metric["value"] == 0.5
    assert metric["cases"] == 3


def test_values_alone_are_never_a_pass(project):
    prepare(project, "one", "one two", checked=False)
    outcome = project.results("--metric", "words")
    assert outcome.code == 3
    assert outcome.statuses == ["measured"] * 2
    assert outcome.metric("passRate") is None
    assert "nothing is checked, gated or compared" in outcome.text
    assert project.results("--metric", "words", "--no-gate").json["verdict"]["headline"] == "NOT GATED"
    assert project.run("suite", "--metric", "words", "--baseline", "latest").code == 0
    assert project.run("suite", "--max", "words=2").code == 0


RUDE = """
    import evalrun

    class Rude(evalrun.Oracle):
        name = "{}"

        def check(self, case, output):
            return evalrun.Check(passed=False, message="rude")
"""


def test_a_failing_oracle_is_named(project):
    project.write("own.py", RUDE.format("tone"))
    project.suite(questions(1), oracles=[{"type": "tone"}])
    project.recorded(answers("Marta"), {"plugins": ["own:Rude"]})
    assert "ANS tone: rude" in project.run("suite").text


def test_a_users_oracle_keeps_a_name_that_became_built_in(project):
    project.write("own.py", RUDE.format("refusal"))
    project.recorded(answers("Marta"), {"plugins": ["own:Rude"]})
    project.suite(questions(1))
    assert project.run("suite").code == 0
    project.suite(questions(1), oracles=[{"type": "refusal"}])
    assert project.run("suite").code == 1


@pytest.mark.parametrize("rule", ["any", "significant"])
def test_a_fall_in_an_oracles_score_fails_the_baseline(project, rule):
    prepare(project, *["Marta"] * 12, oracles=[{"type": "mrr"}])
    project.run("suite")
    project.run("baseline", "latest")
    prepare(project, *["I think it is Marta"] * 11, "Marta", oracles=[{"type": "mrr"}])
    outcome = project.results("--baseline", "baseline.json", "--regression", rule)
    moved = outcome.json["comparison"]["cells"][0]["metrics"]
    assert outcome.code == 1
    assert next(iter(moved)) == "mrr"
    assert moved["passRate"]["verdict"] == "same"
    assert moved["mrr"]["before"] == 1
    assert moved["mrr"]["after"] == pytest.approx(3.2 / 12)
    assert moved["mrr"]["low"] < moved["mrr"]["delta"] < moved["mrr"]["high"] < 0
    assert "mrr fell from 1.000 to 0.267" in outcome.json["verdict"]["reason"]


def test_lost_context_fails_though_the_cases_were_failing_anyway(project):
    project.suite(questions(19, contextMustMention=["light"], answerMustMention=["Marta"]))
    project.recorded(answers(*["no"] * 19, context=["the light"]))
    project.run("suite")
    project.run("baseline", "latest")
    project.recorded(answers(*["no"] * 19, context=["the ferry"]))
    outcome = project.results("--baseline", "baseline.json", "--regression", "significant")
    assert outcome.code == 1
    assert "contextPassRate fell from 100% to 0%" in outcome.json["verdict"]["reason"]
    assert "contextRecall" in outcome.json["verdict"]["reason"]


def test_worse_follows_the_direction(project):
    prepare(project, *["Marta"] * 8, metrics=["words"])
    short = project.results().json["runId"]
    prepare(project, *["It is Marta"] * 8, metrics=["words"])
    long = project.results().json["runId"]
    assert "worse: words rose" in project.run("compare", short, long).text
    assert "better: words fell" in project.run("compare", long, short).text
    project.run("baseline", short, "-o", "a.json")
    project.run("baseline", long, "-o", "b.json")
    assert project.run("compare", "a.json", "b.json").code == 1
    assert project.run("compare", "b.json", "a.json").code == 0


def test_the_baseline_has_a_line_a_case_and_rounding_is_no_change(project):
    prepare(project, "Marta", "It is Marta", oracles=[{"type": "mrr"}])
    project.run("suite")
    project.run("baseline", "latest")
    lines = [line for line in (project.root / "baseline.json").read_text().splitlines() if '"q' in line]
    assert json.loads("{" + "".join(lines) + "}") == {
        "q0": "1/1",
        "q1": {"passed": "1/1", "values": {"answerPassRate": 1, "mrr": 0.3333333333, "score": 0.6666666667}},
    }
    assert project.results("--baseline", "baseline.json").json["comparison"]["cells"][0]["verdict"] == "same"


def test_a_first_format_baseline_gates_and_says_what_it_cannot_see(project):
    cells = [{"suite": "s", "label": "default", "cases": {"q0": "1/1"}}]
    project.write("b.json", {"formatVersion": 1, "kind": "baseline", "cells": cells})
    prepare(project, "no", oracles=[{"type": "mrr"}])
    outcome = project.run("suite", "--baseline", "b.json")
    assert outcome.code == 1
    assert "a change in score, answerPassRate, mrr cannot be seen" in outcome.text


def test_broken_cases_show_before_and_after(project):
    prepare(project, "Marta")
    project.run("suite")
    prepare(project, "Jonas")
    outcome = project.results("--baseline", "latest", "--markdown", "r.md")
    assert outcome.json["comparison"]["cells"][0]["outputs"] == [{"case": "q0", "before": "Marta", "after": "Jonas"}]
    assert "before: Marta after: Jonas" in outcome.text
    assert "| q0 | Marta | Jonas |" in (project.root / "r.md").read_text()


def test_groups_count_as_one_unless_there_are_too_few(project):
    def run(groups, text):
        cases = [case | {"group": f"g{number % groups}"} for number, case in enumerate(questions(40))]
        project.suite(cases, gate={"passRate": {"min": 0}})
        project.recorded(answers(*(text if number % groups == 0 else "Marta" for number in range(40))))
        return project.results(*(["--baseline", "latest", "--regression", "significant"] if text == "no" else []))

    run(8, "Marta")
    assert run(8, "no").json["comparison"]["cells"][0]["pValue"] == 1
    assert "under 8 groups" in run(4, "Marta").text
    assert run(4, "no").code == 1


def test_slices_and_their_gates(project):
    cases = [case | {"tags": ["billing" if number < 2 else "shipping"]} for number, case in enumerate(questions(5))]
    project.recorded(answers("Marta", "no", "Marta", "Marta", "Marta"))
    project.suite(cases, tagGates={"billing": {"passRate": {"min": 0.9}}})
    outcome = project.results("--by", "tag", "--markdown", "r.md")
    slices = outcome.cell()["slices"]
    assert [(tag, part["metrics"]["passRate"]["value"]) for tag, part in slices.items()] == [
        ("billing", 0.5),
        ("shipping", 1),
    ]
    assert outcome.code == 1
    assert "billing: passRate is 50%, under" in outcome.json["verdict"]["reason"]
    assert "billing (2) 50% 1/2" in outcome.text
    assert "billing (2) 50% 1/2" in project.run("show", "latest", "--by", "tag").text
    assert "| billing (2) | 50% 1/2" in project.run("report", "latest", "--by", "tag").out
    assert project.run("suite", "--tag", "shipping").code == 0

    project.suite(cases, tagGates={"billing": {"passRate": {"min": 0.5}}})
    assert project.run("suite").code == 0
    project.recorded(answers("Marta", "no", "no", "Marta", "Marta"))
    assert "outside the gated tags (q2)" in project.run("suite").text
    project.suite(cases, tagGates={"biling": {"passRate": {"min": 0.9}}})
    outcome = project.run("suite")
    assert outcome.code == 2
    assert 'Did you mean "billing"?' in outcome.text


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"unit": "words"}, 'unknown unit "words"'),
        ({"higher_is_better": 0}, "higherIsBetter"),
        ({"range": (5, 1)}, "lowest first"),
        ({"unit": "rate", "range": (0, 100)}, "a rate runs from 0 to 1"),
        ({"name": "score"}, "already a metric"),
        ({"name": "context_f1"}, "already a metric"),
    ],
)
def test_an_unsound_declaration_is_refused_before_it_reaches_the_store(project, declared, message):
    with pytest.raises(evalrun.UsageError, match=message):
        evalrun.run(SWEEP, target=right, metrics=[constant(1, **declared)])
    assert not (project.root / ".evalrun").exists()


def test_a_decimal_is_a_value_and_the_largest_float_an_error(project):
    assert evalrun.run(SWEEP, target=right, metrics=constant(Decimal("0.5"))).cells[0].metrics["m"].value == 0.5
    result = evalrun.run(SWEEP, target=right, metrics=constant(sys.float_info.max))
    assert "m gave 1.79769e+308" in result.verdict.reason


def test_errors_are_counted_by_cause_whatever_their_ids(project):
    project.suite(questions(9))
    project.python(
        """
        def answer(request):
            number = int(request.case_id[1:])
            raise RuntimeError(f"request 9f{number}a failed at 12:00:0{number}" if number < 6 else "no disk")
        """
    )
    outcome = project.results()
    assert list(outcome.cell()["errors"].values()) == [6, 3]
    assert outcome.cell()["errorCauses"] == 2
    assert "3 × app:answer raised RuntimeError: no disk" in outcome.json["verdict"]["reason"]


def test_a_check_that_cannot_run_spoils_only_its_own_category(project):
    class Moody(evalrun.Oracle):
        name, category = "moody", "ANS"

        def check(self, case, output):
            if number(case.input) < 3:
                raise RuntimeError("no verdict today")

    def system(request):
        return {"answer": "Marta", "context": ["fog" if request.case_id == "q0" else "Marta"], "given": 0.5}

    cases = questions(4, answerMustMention=["Marta"], contextMustMention=["Marta"])
    suite = {"questions": cases, "oracles": [{"type": "moody"}]}
    result = evalrun.run(suite, target=system, plugins=Moody, metrics=[given], max={"errorRate": 0.75})
    metrics = result.cells[0].metrics
    assert result.cells[0].errored == 3
    assert metrics["given"].cases == metrics["latencyP50Ms"].cases == 4
    assert metrics["contextPassRate"].strict_value == 0.75
    for name in ("answerPassRate", "passRate"):
        assert metrics[name].cases == 1
        assert metrics[name].out_of == 4
        assert metrics[name].strict_value == 0.25
