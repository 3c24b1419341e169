"""What the terminal prints by default, with --verbose, and for one case."""

import io

import evalrun
from evalrun.report.tables import TextTable
from evalrun.report.terminal.history import print_history
from evalrun.report.terminal.screen import Screen
from tests.report.pages import Suites, nightly_runs, session
from tests.support.project import answers, question, questions
from tests.support.server import Reply


def failures_in(outcome):
    return [line.split()[1] for line in outcome.out.splitlines() if line.startswith("✗")]


def test_the_examples_fit_180_lines_of_80_columns(project):
    outcome = project.run("suite", "--examples")
    assert outcome.code == 0
    lines = f"{outcome.err}{outcome.out}".splitlines()
    assert sum(len(line) // 81 + 1 for line in lines) <= 180
    assert outcome.text.count("Answer Context Context Latency Cell pass pass F1 Err p50") == 3
    assert "kb-dense" not in outcome.text
    assert "kb-dense" in project.run("validate", "--examples", "suite01").text
    verbose = project.run("show", "latest", "--verbose")
    assert "kb-dense" in verbose.text
    assert max(map(len, verbose.out.splitlines()[:-1])) <= 80


def test_a_wide_table_wraps_between_words_while_there_is_room():
    stream = io.StringIO()
    row = ["chunk=200 + topK=6 + rerank=true", *["0.5 of 87 cases"] * 6]
    Screen(stream).draw(TextTable(["Cell", "Completeness", "Groundedness", "Faithfulness", "mrr", "map", "Err"], [row]))
    assert {"Completeness", "Groundedness", "Faithfulness", "rerank=true"} <= set(stream.getvalue().split())
    assert max(map(len, stream.getvalue().splitlines())) <= 80


def test_a_table_too_wide_for_its_figures_goes_on_below():
    stream = io.StringIO()
    figures = [f"0.{number}0–0.{number}5" for number in range(10)]
    Screen(stream).draw(TextTable(["Cell", *"abcdefghij"], [["my-service", *figures], ["other", "skipped"]]))
    words = stream.getvalue().split()
    assert [word for word in words if word.startswith("0.")] == figures
    assert words.count("my-service") == 2
    assert max(map(len, stream.getvalue().splitlines())) <= 80


def test_a_failure_shows_its_tag_the_term_and_what_was_obtained(project):
    project.suite(questions(9, answerMustMention=["Marta"], contextMustNotMention=["ferry"]))
    project.recorded(answers(*["Jonas"] * 9, context=["The ferry"]))
    short = project.run("suite").text
    assert 'CTX unwanted "ferry" got: The ferry ANS missing "Marta" got: Jonas' in short
    assert short.count("✗") == 3
    assert project.run("suite", "--verbose").text.count("✗") == 9
    quiet = project.run("suite", "--quiet")
    assert quiet.out.count("\n") == 1
    assert not quiet.err


def test_only_what_failed_a_gate_is_listed(project):
    cases = questions(5)
    cases[3]["tags"] = ["billing"]
    project.suite(cases, tagGates={"billing": {"passRate": {"min": 1}}})
    lines = answers("Olaf", "Olaf", "Marta", "Olaf", "Marta", latencyMs=10)
    lines[4]["latencyMs"] = 900
    project.recorded(lines)
    assert failures_in(project.run("suite", "--min", "passRate=0.2")) == ["q3"]
    slow = project.run("suite", "--min", "passRate=0.2", "--max", "latencyP95Ms=100")
    assert sorted(failures_in(slow)) == ["q3", "q4"]
    assert "latencyP95Ms: 900ms" in slow.text
    project.suite(cases)
    passing = project.run("suite", "--min", "passRate=0.2")
    assert not failures_in(passing)
    assert "--verbose, here or to evalrun show, for 3 failures" in passing.text


def test_a_sweep_shows_its_best_rows_in_every_format(project):
    project.suite(questions(2), matrix={"params.k": list(range(30))})
    result = evalrun.run("suites/s", target=lambda request: "Marta", markdown="r.md")
    assert sum(line[1:].startswith("k=") for line in str(result).splitlines()) == 10
    assert "… and 20 more cells" in str(result)
    assert project.run("show", "latest", "--verbose").text.count("Scorecard of") == 30
    for document in ((project.root / "r.md").read_text(), result._repr_html_()):
        shown, _, folded = document.partition("All 30 cells")
        assert "k=29" not in shown.partition("Recommended")[0]
        assert "k=29" in folded


def test_a_figure_from_fewer_cases_says_so_and_the_check_that_erred_is_named(project):
    @evalrun.metric
    def shaky(case, output):
        return 1 / int(case.id[1:])

    project.suite(questions(2))
    result = evalrun.run("suites/s", target=lambda request: "Marta", metric=[shaky])
    assert "1 of 2 cases" in str(result)
    shown = project.run("show", "latest", "--case", "q0").text
    assert "it answered, but scoring failed" in shown
    assert "✓ ANS answer-content ! shaky could not run" in shown


def test_contexts_of_very_different_sizes_get_a_column_and_a_remark(project):
    project.suite(questions(1, documents=["a"]), story=None, cells=[{"label": "few"}, {"label": "many"}])

    def printed(words):
        few = answers("x", cell="few", context=[{"id": "a", "text": "word " * 100}])
        project.recorded(few + answers("x", cell="many", context=[{"id": "a", "text": "word " * words}]))
        return project.run("suite", "--metric", "recall@5").text

    assert "8,000" in printed(8_000)
    assert "Ranks are by document" in printed(8_000)
    assert "words" not in printed(120)


def test_retried_trials_and_the_set_up_are_told(project, serve):
    server = serve(lambda request: Reply(status=503, headers={"retry-after": "0"}) if not request.number else "Marta")
    project.suite(questions(2))
    project.target(type="http", url=server.url, setup=["true"])
    outcome = project.run("suite")
    assert outcome.code == 0
    assert "Retried: 1 trial in default" in outcome.text
    assert "Set-up, apart from the latency: " in outcome.text


def test_show_sums_the_steps_by_name_and_draws_one_trials(project):
    tool_calls = {"type": "tool-calls", "config": {"failedWhen": "^Error"}}
    project.suite(
        [question("q0", forbiddenTools=["erase"]), question("q1", maxSteps=5)], story=None, oracles=[tool_calls]
    )
    usage = {"inputTokens": 90, "outputTokens": 10, "costUsd": 0.25}
    thought = {"kind": "model", "name": "planner", "durationMs": 300, "usage": usage}
    erased = {"kind": "tool", "name": "erase", "arguments": {"id": 7}, "error": "denied", "durationMs": 100}
    untimed = {"kind": "tool", "name": "erase", "result": "Error: gone"}
    project.recorded([answers("Done", steps=[thought, erased])[0], answers(None, "Done", steps=[thought, untimed])[0]])
    assert "got: erase (failed)" in project.run("suite").text
    table = project.run("show", "latest").text
    assert "planner model 2 0 300ms 600ms 200 $0.5000 erase tool 2 2 100ms ≥ 100ms – –" in table
    shown = project.run("show", "latest", "--case", "q0").text
    assert '2 ············████ tool erase · 100ms ← first wrong step arguments: {"id":7} error: denied' in shown
    assert "extra" not in shown


def test_a_session_is_shown_turn_by_turn(project):
    session(Suites(project))
    listed = project.run("suite").text
    assert "Where is it? → Refund it → Thanks" in listed
    assert 'ANS turn 2: missing "refunded" asked: Refund it got: I cannot.' in listed
    shown = project.run("show", "latest", "--case", "chat").text
    assert "turn 1: Where is it? ✓ ANS answer-content answer: It has shipped. steps: 1 tool get_order" in shown
    assert 'turn 2: Refund it ✗ ANS answer-content missing "refunded" answer: I cannot.' in shown


def test_a_run_that_could_not_measure_is_marked_in_the_history(project):
    project.suite(questions(30))
    passing = ["Marta"] * 30
    for texts in (passing, ["Olaf"], [], ["Marta"] * 15 + ["Olaf"] * 15):
        project.recorded([*answers(*texts), {"id": "other", "answer": ""}])
        project.run("suite")
    printed = project.run("history").text
    assert "█!!▁ now 50%" in printed
    assert "from 100% to 50%; 2 runs could not measure" in printed
    assert "– 29 errors could not measure" in printed


def test_a_long_history_lists_what_fell_first():
    print_history(nightly_runs(cells=15, fallen="cell-9"), Screen(stream := io.StringIO(), plain=True), verbose=False)
    lines = stream.getvalue().splitlines()
    assert lines[0].startswith("s / cell-9")
    (fall,) = [line for line in lines if line.startswith("run20")]
    assert fall.split()[3:] == ["00000020+changes", "nightly-2026-03-20-with-a-long-name", "60%", "50–69%", "worse"]
    assert len(lines) < 60


def test_cost_is_a_column_when_it_is_the_objective(project):
    project.suite(questions(1))
    project.recorded(answers("Marta", usage={"inputTokens": 1, "outputTokens": 1, "costUsd": 0.25}))
    assert "Cost" not in project.run("suite").out
    assert "Cost" in project.run("suite", "--objective", "costUsd").out


def test_the_pass_rate_behind_a_recommendation_is_told_from_the_stages_own(project):
    project.suite(
        questions(4, answerMustMention=["Marta"], contextMustMention=["light"]), cells=[{"label": "a"}, {"label": "b"}]
    )
    lines = answers("Olaf", "Marta", "Marta", "Marta", context=["light"])
    lines[1]["context"] = ["dark"]
    project.recorded(lines)
    assert "It passes every check at once in 50% of 4 trials" in project.run("suite", "--no-gate").text


def test_a_verdict_never_stands_unexplained_beside_an_interval_that_crosses_zero(project):
    project.suite(questions(20), repeats=4)
    project.recorded(answers(*["Marta"] * 20))
    project.run("suite", "--json", "before.json")
    project.recorded(answers("Olaf", "Olaf", *["Marta"] * 18))
    assert "100% 90% −10.0 points worse" in project.run("suite", "--baseline", "before.json").text
    assert "and so can cross zero" in project.run("show", "latest", "--verbose").text


def test_steps_are_summed_though_the_first_cases_take_none(project):
    project.suite(questions(25))
    lines = answers(*["Marta"] * 25, steps=[])
    lines[-1]["steps"] = [{"kind": "tool", "name": "look_up"}]
    project.recorded(lines)
    project.run("suite")
    assert "look_up tool 1" in project.run("show", "latest").text


def test_a_race_does_not_crowd_out_the_setting_that_helps(project):
    project.suite(questions(30), matrix={"params.k": [1, 2], "params.colour": ["red", "blue"]})
    cells = ("k=1 + colour=red", "k=1 + colour=blue")
    project.recorded(answers(*["Marta"] * 30) + [line for cell in cells for line in answers(*["Olaf"] * 30, cell=cell)])
    assert "params.k=2 helps" in project.run("suite", "--race").text


def test_figures_wrap_before_a_short_label_does(monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    stream = io.StringIO()
    Screen(stream).draw(TextTable(["Cell", *"abcd"], [["my decision model", *["50% 12/24"] * 3, "100% 24/24"]]))
    assert "\nmy decision model " in stream.getvalue()
    assert max(map(len, stream.getvalue().splitlines())) <= 60


def test_a_large_sweep_gives_each_cell_one_line_best_first(project):
    def system(request):
        params = request.cell.params
        rank = 4 * params["chunkWords"] + 2 * params["overlap"] + (params["topK"] > 3)
        return "Marta" if int(request.case_id[1:]) <= rank else "no"

    matrix = {"params.chunkWords": list(range(4)), "params.overlap": [0, 1], "params.topK": [3, 10]}
    result = evalrun.run({"questions": questions(16), "matrix": matrix}, target=system, min={"passRate": 0.5})
    lines = str(result).splitlines()
    rows = [number for number, line in enumerate(lines) if line.lstrip(" *").startswith("chunkWords=") and "%" in line]
    assert rows == list(range(rows[0], rows[0] + 10))
    assert lines[rows[0]].startswith("*chunkWords=3 + overlap=1 + topK=10")
    assert max(len(lines[row]) for row in rows) <= 80
    (gate,) = [line for line in lines if line.startswith("Gate failed")]
    assert gate.startswith("Gate failed in 7 of 16 cells: passRate ")


def test_a_users_own_completeness_is_told_as_any_check_is(project):
    class Completeness(evalrun.Oracle):
        name = "completeness"

        def check(self, case, output):
            return evalrun.Check(passed=False, advisory=True)

    suite = {"questions": questions(1), "matrix": {"params.k": [1, 2]}, "oracles": [{"type": "completeness"}]}
    result = evalrun.run(suite, target=lambda request: "Marta", plugins=Completeness)
    assert "does not count" not in str(result)
    assert "✗ ANS completeness (advisory)" in project.run("show", "latest", "--case", "q0").text
