"""The page as it is written. What needs a browser is in test_html_browser.py."""

import io
import re
import tracemalloc
from pathlib import Path

import pytest

from evalrun.records.audit import Audit, CellAudit, Disagreement, Estimate
from evalrun.records.history import HistoryPoint, HistorySeries
from evalrun.records.metrics import PASS_RATE, Curve, MetricSpec, Table
from evalrun.records.trial import Check
from evalrun.report.html import data
from evalrun.report.html.excerpts import marked, script_json, shorten
from evalrun.report.html.history import write_history
from evalrun.report.html.plots import Axis
from tests.drivers.decision_suites import discovered, discovery
from tests.report.pages import HOSTILE, Document, MadeUpResults, Suites, read_report, two_cells, write_report
from tests.support.project import answers, questions


def test_the_verdict_and_cells_need_no_script(project):
    project.suite(questions(4))
    project.recorded(answers("Marta", "Marta", "Olaf", None))
    page = read_report(project)
    assert "COULD NOT MEASURE" in page.text
    assert "66.7% 2/3 21–94% from 3 of 4 cases 50% if errors fail" in page.text
    assert "1 error: outputs.jsonl has no line" in page.text
    assert page.count("band")


def test_the_banner_has_the_tables_figure_and_nothing_is_said_twice(project):
    project.suite(questions(24), cells=[{"label": label} for label in "abc"], metrics=["mrr"])
    project.recorded(answers(*["Marta"] * 13, *["Olaf"] * 11))
    page = read_report(project, "--min", "answerPassRate=0.9")
    banner, _, rest = page.text.partition("bands and ranges")
    assert banner.count("answerPassRate is 54.2%, under the minimum of 90%") == 3
    assert "under the minimum" not in rest.partition("Gates, settings and notes")[0]
    assert page.text.count("no case has a value of mrr") == 1


def test_in_a_race_only_the_winner_would_fail(project):
    project.suite(questions(2), cells=[{"label": label, "params": {"k": label}} for label in "abc"])
    project.recorded(answers("Marta", "Olaf"))
    page = read_report(project, "--race", "--no-gate")
    banner, _, rest = page.text.partition("bands and ranges")
    counted = int(re.search(r"(\d+) would fail", banner)[1])
    assert rest.partition("All metrics")[0].count("would fail") == counted


def test_planners_and_skipped_cells_are_explained(project):
    page = read_report(project, "--examples", "--suite", "suite01")
    assert "Skipped llm-fast-balanced, llm-deep-thinkingdb: needs a model" in page.text
    for words in ("Blame", "kb-thinkingdb", "Failed where a pinned cell passed", "Head to head", "No cell made a"):
        assert words in page.text
    assert page.text.count("Recommended:") == 1
    assert not re.search("(?<!adjusted) p = ", page.text)


def test_unknown_cost_and_latency_are_not_plotted(project):
    project.suite(questions(1), cells=[{"label": "priced"}, {"label": "silent"}])
    priced = {"cell": "priced", "model": "gpt-4o", "usage": {"inputTokens": 1000, "outputTokens": 10}, "latencyMs": 40}
    project.recorded(answers("Marta") + answers("Marta", **priced))
    page = read_report(project)
    assert page.count("plot") == 2
    assert page.count("point") == 2
    assert page.text.count("silent 100% of 1 · unknown") == 2


def test_any_scorecard_is_drawn(project, monkeypatch):
    results = MadeUpResults(project, monkeypatch, 1)
    cell = results.run.cells[0]
    cell.tables = (Table(title="Mix-ups", columns=["label", "<b>", "share"], rows=[["x", 3, None], ["y", 0, 0.25]]),)
    cell.curves = (Curve("Fit", "stated", "seen", {"raw": [(0, 0), (1, 0.5)], "empty": []}, diagonal=True),)
    cell.metrics["answerPassRate"].chance = 0.8
    page = Document(results.write(project.root / "report.html").read_text(encoding="utf-8"))
    assert "Mix-ups label <b> share x 3 – y 0 0.250" in page.text
    assert "majority 80%" in page.text
    assert page.count("diagonal") == 1
    assert page.count("series-1")


def test_a_stored_run_gives_the_same_page(project):
    two_cells(Suites(project))
    first = write_report(project).read_bytes()
    project.run("report", "latest", "--html", "again.html")
    assert (project.root / "again.html").read_bytes() == first


def test_memory_and_size_do_not_follow_the_replies(project, monkeypatch):
    monkeypatch.setattr(data, "_TRIAL_BYTES", 300_000)
    results = MadeUpResults(project, monkeypatch, 50, "Marta " + f"<{'long' * 25}> " * 1_000)
    tracemalloc.start()
    try:
        path = results.write(project.root / "report.html")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 3_000_000
    assert path.stat().st_size < 500_000


@pytest.mark.parametrize(
    "value",
    [
        "é<\0" * 50_000,
        ["passage " * 50] * 2_000,
        list(range(50_000)),
        {f"key{number}" * 100: "text" for number in range(1_000)},
        [[["deep " * 200] * 10] * 10] * 10,
    ],
    ids=["text", "texts", "numbers", "keys", "nested"],
)
def test_values_of_any_shape_are_shortened(value):
    short = script_json(shorten(value, len(script_json(value)), 5_000))
    assert len(short) < 12_000
    assert "\ufdd0" in short.decode()


def test_results_of_the_first_format_are_drawn(project):
    released = Path(__file__).parents[1] / "store/formats/1/results.json"
    project.run("report", released, "--html", "report.html")
    page = Document((project.root / "report.html").read_text(encoding="utf-8"))
    assert page.count("suite") == 4
    assert "Confusion matrix" in page.text


def test_a_decisions_tables_name_their_axes_and_its_plots_mark_the_threshold(project):
    page = read_report(project, "--examples", "--suite", "routing")
    assert re.search(r"Confusion matrix[^→]* → [^↓]* ↓", page.text)
    assert "in use: " in page.text


def test_a_broken_decision_and_a_baseline_file_are_told_in_words(project):
    discovery(project, ["a"])
    project.recorded([discovered(0, "a", 0.9, 0.9)])
    project.run("suite", "--json", "before.json")
    project.run("baseline", "latest")
    project.recorded([discovered(0, "b", 0.9, 0.9)])
    assert "pick: a pick: b" in read_report(project, "--baseline", "before.json").text
    against_file = read_report(project, "--baseline", "baseline.json").text
    assert re.search("keeps no outputs. pick: b .*labelled a; picked b", against_file)


def test_the_audit_shows_the_corrected_rate_and_leads_to_disagreements(project, monkeypatch):
    results = MadeUpResults(project, monkeypatch, 2)
    cell = CellAudit(
        suite="s",
        label="default",
        labelled=50,
        agreement=0.98,
        kappa=0.9,
        false_passes=1,
        false_fails=0,
        pass_rate=1.0,
        corrected_pass_rate=Estimate(value=0.9, low=0.8, high=0.96),
        disagreements=[Disagreement(case="q1", repeat=0, label=False, oracles=["answer-content"])],
    )
    results.run.audit = Audit(labels="labels.csv", cells=[cell], notes=["The sample is not random."])
    page = Document(results.write(project.root / "report.html").read_text(encoding="utf-8"))
    assert "default 100% 90% 80–96% 50 98% 0.900 1 q1 0" in page.text
    assert "The sample is not random. answer-content: 1 disagreement" in page.text
    assert "#suite=s&case=q1&in=default&repeat=0&from=answer-content" in [
        attributes.get("href") for _, attributes in page.elements
    ]


def test_an_interaction_stands_under_its_setting(project):
    project.suite(questions(30), matrix={"params.stem": [0, 1], "params.size": ["small", "large"]})
    project.python("""
        def answer(request):
            params = request.cell.params
            return "Marta" if params["stem"] == (params["size"] == "small") else "Olaf"
    """)
    _, _, effects = read_report(project).text.partition("What each setting does")
    assert re.search(r"params.stem .* helps with params.size=\w+ and hurts with params.size=\w+", effects)


def test_text_cannot_pass_for_a_mark():
    found = [Check(passed=True, found=("7250",))]
    assert marked("\ufdd2Olaf\ufdd4 owes 7,250", found, whole_words=True) == "\\ufdd2Olaf\\ufdd4 owes \ufdd27,250\ufdd4"


@pytest.mark.parametrize("values", [[0], [5, 5], [-3, 12], [1e-7, 3e-7], [0.999, 1], [1e9, 1e9 + 1], [-2, -2]])
def test_an_axis_holds_its_values(values):
    axis = Axis.holding("words", values, "number")
    assert all(-1e-6 <= axis.share(value) <= 1 + 1e-6 for value in [*values, *axis.ticks])
    assert 2 <= len(set(axis.ticks.values())) == len(axis.ticks) <= 7


def history_page(*series):
    write_history(list(series), stream := io.StringIO())
    return Document(stream.getvalue())


def test_history_has_a_line_a_series_and_marks_the_steps():
    first = HistoryPoint("run1", HOSTILE, "2026-01-01", "abcdef0123456789", 0.9, 0.8, 0.95, 100)
    second = HistoryPoint("run2", None, "2026-01-02", None, 0.6, 0.5, 0.7, 100, "worse")
    alone = HistoryPoint("run3", None, "2026-01-03", None, 12.0, None, None, 1)
    words = MetricSpec(name="words", unbounded=True, higher_is_better=False)
    page = history_page(HistorySeries("s", "a", PASS_RATE, [first, second]), HistorySeries("s", "b", words, [alone]))
    assert [page.count(style) for style in ("plot", "band", "step")] == [2, 2, 1]
    assert f"run2 60% 50–70% ✗ worse – 2026-01-02 1 {HOSTILE} run1 90% 80–95% abcdef0123 2026-01-01" in page.text
    assert "lower is better" in page.text
    assert not {"script", "img"} & {name for name, _ in page.elements}
    assert "No stored run" in history_page().text
