import pytest

from tests.support.project import answers, question, questions


def labels(outcome):
    return [cell["label"] for cell in outcome.json["cells"]]


def test_the_five_defaults_run_and_those_without_a_model_are_skipped(project):
    project.suite([question()])
    outcome = project.results()
    assert labels(outcome) == [
        "planner-default (auto)",
        "planner-depth (auto)",
        "symbolic-fast",
        "llm-fast-balanced",
        "llm-deep-thinkingdb",
    ]
    assert [result["skipReason"] for result in outcome.results] == [None, None, None, "unavailable", "unavailable"]
    assert outcome.code == 0
    assert "--base-url" in outcome.text


def test_another_target_gets_one_cell(project):
    project.suite(questions(1))
    project.recorded(answers("Marta"))
    assert labels(project.results()) == ["default"]


def test_combos_plus_the_matrix(project):
    project.suite(
        [question()],
        cells=[{"label": "own"}],
        matrix={"kbPlugin": ["kb-fast", "kb-balanced"], "params.topK": [1, 2]},
        modes=["llm-assisted"],
    )
    outcome = project.results()
    assert labels(outcome) == [
        "own",
        "kb-fast + topK=1",
        "kb-fast + topK=2",
        "kb-balanced + topK=1",
        "kb-balanced + topK=2",
    ]
    assert outcome.cell("kb-balanced + topK=2")["config"] == {"kbPlugin": "kb-balanced", "params": {"topK": 2}}
    assert "are ignored beside" in outcome.text


def test_a_matrix_is_counted_before_it_is_built(project):
    project.suite(questions(12), matrix={"params.a": list(range(300)), "params.b": list(range(300))})
    assert "makes 90,000 cells and at least 1,080,000 trials" in project.run("suite").text


def test_a_filled_in_mode_may_be_skipped_and_a_named_one_may_not(project):
    project.suite([question()], profiles=["fast"])
    outcome = project.results()
    assert labels(outcome) == ["symbolic-only + fast", "llm-assisted + fast"]
    assert outcome.code == 0
    project.suite([question()], profiles=["fast"], modes=["symbolic-only", "llm-assisted"])
    assert project.results().code == 3


def test_an_explicit_plugin_beats_an_alias(project):
    project.suite([question()], cells=[{"label": "c", "retrievalProfile": "fast", "kbPlugin": "kb-balanced"}])
    assert project.results().results[0]["ran"]["kbPlugin"] == "kb-balanced"


@pytest.mark.parametrize(
    ("filters", "chosen"),
    [
        ("--planner-plugin planner-depth", ["planner-depth (auto)"]),
        ("--mode symbolic-only --profile fast", ["symbolic-fast"]),
        ("--mode llm-assisted", ["llm-fast-balanced", "llm-deep-thinkingdb"]),
        ("--kb-plugin kb-fast --kb-plugin kb-thinkingdb", ["symbolic-fast", "llm-deep-thinkingdb"]),
        ("--seed-detector-plugin sd-llm-deep --goal-solver-plugin gs-llm-deep", ["llm-deep-thinkingdb"]),
    ],
)
def test_cell_filters(project, filters, chosen):
    project.suite([question()])
    assert labels(project.results(*filters.split())) == chosen


def test_selecting_only_skipped_cells_is_not_green(project):
    project.suite([question()])
    outcome = project.run("suite", "--mode", "llm-assisted")
    assert outcome.code == 3
    assert "nothing was scored" in outcome.text


def test_an_emptied_suite_is_left_out_with_a_note(project):
    project.suite([question() | {"tags": ["smoke"]}, question("q2")], name="a", suiteId="first")
    project.suite([question()], name="b")
    outcome = project.results("--tag", "smoke")
    assert [(case["suite"], case["id"]) for case in outcome.json["cases"]] == [("first", "q1")]
    assert "b is left out" in outcome.text
    for name in ("a", "first", "suites/a", "suites/a/eval.json"):
        assert {case["suite"] for case in project.results("--suite", name).json["cases"]} == {"first"}


def test_limit_picks_by_id_whatever_the_order(project):
    def picked(listed, limit):
        project.suite(listed, cells=[{"label": "c"}])
        return {case["id"] for case in project.results("--limit", limit).json["cases"]}

    five = picked(questions(30), 5)
    assert len(five) == 5
    assert five == picked(questions(30)[::-1], 5)
    assert five < picked(questions(30), 10)


def test_a_suite_may_bring_recorded_outputs_of_its_own_which_a_flag_overrides(project):
    project.suite([{"id": "q", "input": "Who?", "expected": {"answerMustMention": ["Marta"]}}], target="runs.jsonl")
    project.write("suites/s/runs.jsonl", [{"id": "q", "answer": "Marta"}])
    assert project.results().statuses == ["passed"]
    project.recorded([{"id": "q", "answer": "Jonas"}])
    assert project.results().statuses == ["passed"]
    assert project.results("--target", "t").statuses == ["failed"]


def test_a_suites_recorded_outputs_may_not_lie_outside_the_suites_folder(project):
    project.suite([{"input": "Who?", "expected": {"answer": "Marta"}}], target="../../outputs.jsonl")
    project.write("outputs.jsonl", [{"input": "Who?", "answer": "Marta"}])
    outcome = project.run("suite")
    assert outcome.code == 2
    assert "outside the suites folder" in outcome.text
