import pytest

from tests.support.comparisons import run_with
from tests.support.project import answers, questions


def test_history_marks_steps_and_keeps_other_cases_apart(project):
    def run(name, passing, size=20):
        project.suite(questions(size))
        project.recorded(answers(*["Marta"] * passing, *["no"] * (size - passing)))
        project.run("suite", "--name", name)

    assert "No finished run" in project.run("history").text
    for name, passing in (("first", 20), ("slip", 19), ("new [prompt]", 8), ("mended", 20)):
        run(name, passing)
    run("grown", 30, size=30)
    same, grown = project.run("history", "--json", "-", "--html", "h.html").json["series"]
    assert [point["value"] for point in same["points"]] == [1, 0.95, 0.4, 1]
    assert [point["step"] for point in same["points"]] == [None, None, "worse", "better"]
    assert [point["name"] for point in grown["points"]] == ["grown"]
    assert "new [prompt] 40% 22–61% worse" in project.run("history", "--suite", "s", "--combo", "default").text
    assert "new [prompt] s passRate 40% 20 1" in project.run("runs").text
    assert project.run("history", "--metric", "SCORE", "--json", "-").json["series"][0]["metric"]["name"] == "score"
    for flag in ("--suite", "--combo", "--metric"):
        assert project.run("history", flag, "nope").code == 2, flag


def test_an_outage_is_marked_and_no_step_is_tested_against_it(project):
    project.suite(questions(40))
    healthy = ["no"] * 4 + ["Marta"] * 36
    for texts in (healthy, healthy[:6], [], healthy[:6], ["no"] * 16 + ["Marta"] * 24):
        project.recorded([*answers(*texts), {"id": "other", "answer": ""}])
        project.run("suite")
    (series,) = project.run("history", "--json", "-").json["series"]
    assert [point["step"] for point in series["points"]] == [None, None, None, None, "worse"]
    assert [point["errors"] for point in series["points"]] == [0, 34, 40, 34, 0]
    assert [bool(point["unmeasured"]) for point in series["points"]] == [False, True, True, True, False]
    (errors,) = project.run("history", "--metric", "errorRate", "--json", "-").json["series"]
    assert not any(point["unmeasured"] for point in errors["points"])


def test_a_few_tolerated_errors_are_no_outage(project):
    project.suite(questions(10))
    project.recorded(answers(*["Marta"] * 9))
    project.run("suite", "--max", "errorRate=0.1")
    (series,) = project.run("history", "--json", "-").json["series"]
    assert series["points"][0]["unmeasured"] is None


@pytest.mark.parametrize(("repeats", "step"), [(1, None), (10, "worse")])
def test_repeats_count_in_a_step_as_they_do_against_a_baseline(project, repeats, step):
    for failing in ((), (1, 2)):
        run_with(project, failing, "--repeats", repeats, size=12)
    (series,) = project.run("history", "--json", "-").json["series"]
    assert [point["step"] for point in series["points"]] == [None, step]
