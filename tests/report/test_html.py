import asyncio
import os
import re
import shutil
import tracemalloc
from html.parser import HTMLParser

import pytest
from playwright.sync_api import expect, sync_playwright

from evalrun.records.metrics import Curve, Table
from evalrun.records.run import Layout
from evalrun.report.html import data
from evalrun.report.html.page import HtmlReport
from evalrun.report.html.shorten import script_json, shorten
from tests.support.project import answers, question, questions

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
BROWSER_REQUIRED = bool(os.environ.get("EVALRUN_REQUIRE_BROWSER"))
HOSTILE = "</script><script>document.title='run'</script><!--<script><img src=x onerror=alert(1)>\"'&amp;"


class Document(HTMLParser):
    """A page as a reader without JavaScript has it."""

    def __init__(self, source):
        super().__init__()
        self.elements, self._texts = [], []
        self.feed(source)
        self.text = " ".join(" ".join(self._texts).split())

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, text):
        if not self.cdata_elem:
            self._texts.append(text)

    def count(self, style):
        return sum(style in attributes.get("class", "").split() for _, attributes in self.elements)


def write_report(project, *arguments):
    # Playwright leaves its event loop marked as running between calls, and evalrun starts one of its own.
    parked = asyncio._get_running_loop()
    asyncio._set_running_loop(None)
    try:
        outcome = project.run("suite", "--quiet", "--html", "report.html", *arguments)
    finally:
        asyncio._set_running_loop(parked)
    assert outcome.code != 2, outcome.text
    return project.root / "report.html"


def read_report(project, *arguments):
    return Document(write_report(project, *arguments).read_text(encoding="utf-8"))


def two_cells(project):
    """q0 passes in both, q1 only in a, q2 is flaky in b, and q3 fails on retrieval in a and errs in b."""
    cases = questions(4, answerMustMention=["Marta"], contextMustMention=["light"])
    cases[1] |= {"tags": ["ferry"], "input": "When does the boat go?"}
    project.suite(cases, repeats=2, cells=[{"label": label, "params": {"k": label}} for label in "ab"])
    good = {"answer": "Marta", "context": ["the light"]}
    project.recorded(
        [
            *({"id": case, **good} for case in ("q0", "q1", "q2")),
            {"id": "q1", "cell": "b", **good, "answer": "Olaf"},
            {"id": "q2", "cell": "b", "repeat": 1, **good, "answer": "Ines"},
            {"id": "q3", "cell": "a", **good, "context": []},
        ]
    )


class MadeUpResults:
    """The run of a small suite, with its first case and trial copied as often as asked."""

    def __init__(self, project, monkeypatch, count, answer="Marta"):
        project.suite(questions(1))
        project.recorded(answers("Marta"))
        with monkeypatch.context() as patch:
            patch.setattr(HtmlReport, "write", lambda _, results, stream: self._copy(results, count))
            write_report(project)
        self.answer = answer

    def _copy(self, results, count):
        self.run, self._trial = results.run, next(results.trials(results.run.cells[0]))
        case = results.layout.cases["s"][0]
        self.layout = Layout(self.run, [type(case)(suite="s", **question(f"q{n}")) for n in range(count)])

    def trials(self, cell):
        for number, case in enumerate(self.layout.cases["s"]):
            self._trial.case, self._trial.output = case.id, {"answer": f"{self.answer} {number}"}
            yield self._trial

    def write(self, path):
        with path.open("w", encoding="utf-8") as stream:
            HtmlReport().write(self, stream)
        return path


def test_the_verdict_and_cells_need_no_script(project):
    project.suite(questions(4))
    project.recorded(answers("Marta", "Marta", "Olaf", None))
    page = read_report(project)
    assert "COULD NOT MEASURE" in page.text
    assert "66.7% 2/3 21–94% 50% if errors fail" in page.text
    assert "1 error: outputs.jsonl has no line" in page.text
    assert page.count("band")


def test_planners_and_skipped_cells_are_explained(project):
    page = read_report(project, "--examples", "--suite", "suite01")
    assert "Skipped llm-fast-balanced, llm-deep-thinkingdb: needs a model" in page.text
    for words in ("Blame", "kb-thinkingdb", "Failed where a pinned cell passed", "Head to head", "No cell made a"):
        assert words in page.text
    assert page.text.count("Recommended:") == 1


def test_unknown_cost_and_latency_are_not_plotted(project):
    project.suite(questions(1), cells=[{"label": "priced"}, {"label": "silent"}])
    priced = {"cell": "priced", "model": "gpt-4o", "usage": {"inputTokens": 1000, "outputTokens": 10}, "latencyMs": 40}
    project.recorded(answers("Marta") + answers("Marta", **priced))
    page = read_report(project)
    assert (page.count("plot"), page.count("point")) == (2, 2)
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
    two_cells(project)
    first = write_report(project).read_bytes()
    project.run("report", "latest", "--html", "again.html")
    assert (project.root / "again.html").read_bytes() == first


def test_memory_and_size_do_not_follow_the_replies(project, monkeypatch):
    monkeypatch.setattr(data, "_TRIAL_BYTES", 1_000_000)
    results = MadeUpResults(project, monkeypatch, 200, "Marta " + "<long> " * 15_000)
    tracemalloc.start()
    try:
        path = results.write(project.root / "report.html")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 4_000_000
    assert path.stat().st_size < 1_300_000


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


@pytest.fixture(scope="module")
def browser():
    if not BROWSER:
        (pytest.fail if BROWSER_REQUIRED else pytest.skip)("no chromium, chromium-browser or google-chrome on PATH")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=BROWSER, args=["--disable-gpu", "--disable-quic"])
        yield launched
        launched.close()


@pytest.fixture
def visit(browser):
    """Opens a report. Every test also holds it to asking for nothing but itself, and to a quiet console."""
    pages, surprises = [], []

    def open_page(path, **options):
        pages.append(page := browser.new_page(**options))
        page.on("request", lambda request: request.url == path.as_uri() or surprises.append(request.url))
        page.on("console", lambda message: surprises.append(message.text))
        page.on("pageerror", lambda error: surprises.append(str(error)))
        page.goto(path.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not surprises


def listed(page):
    return page.locator(".grid tbody th b").all_text_contents()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def open_case(page, row=0):
    page.get_by_role("gridcell").nth(row).press("Enter")
    return page.get_by_role("dialog")


def test_filters(project, visit):
    two_cells(project)
    page = visit(write_report(project))
    assert listed(page) == ["q0", "q1", "q2", "q3"]
    for text, rows in (("BOAT", ["q1"]), ("no line", ["q3"]), ("nowhere", []), ("", ["q0", "q1", "q2", "q3"])):
        page.get_by_label("Search").fill(text)
        assert listed(page) == rows
    for name, choice, rows in (
        ("Status", "error", ["q3"]),
        ("Tag", "ferry", ["q1"]),
        ("Blame", "answer", ["q1", "q2"]),
    ):
        menu = page.get_by_role("combobox", name=name)
        menu.select_option(choice)
        assert listed(page) == rows
        menu.select_option(index=0)
    page.get_by_label("Cells disagree").press("Space")
    assert listed(page) == ["q1", "q2"]
    page.get_by_label("Flaky").press("Space")
    assert listed(page) == ["q2"]
    page.get_by_role("combobox", name="Cell").select_option("a")
    assert listed(page) == []


def test_the_baseline_leads_to_its_cases(project, visit):
    project.suite(questions(3))
    project.recorded(answers("Marta", "Marta", "Olaf"))
    write_report(project, "--json", "before.json")
    project.recorded(answers("Marta", "Olaf", "Marta"))
    page = visit(write_report(project, "--baseline", "before.json"))
    expect(page.locator(".baseline")).to_contain_text("1 broken and 1 fixed of 3")
    page.get_by_label("Broken since baseline").press("Space")
    assert listed(page) == ["q1"]
    page.get_by_role("link", name="1 q2").press("Enter")
    assert listed(page) == ["q2"]
    expect(page.locator(":focus")).to_contain_text("fixed")
    page.get_by_role("button", name="Show all").press("Enter")
    assert listed(page) == ["q0", "q1", "q2"]


def test_a_trial_opens_and_closes_by_keyboard(project, visit):
    two_cells(project)
    page = visit(write_report(project))
    page.get_by_label("Flaky").focus()
    press(page, "Tab", "ArrowDown", "ArrowDown", "ArrowRight")
    cell = page.get_by_role("gridcell", name="flaky, 1/2 passed")
    expect(cell).to_be_focused()
    assert page.locator(".grid [tabindex='0']").count() == 1
    press(page, "Enter")
    answer = page.get_by_role("dialog").locator("[data-field=answer]")
    expect(answer).to_have_text("Ines")
    press(page, "Tab", "Tab", "Tab", "Enter")
    expect(page.get_by_role("button", name="repeat 0: passed")).to_be_focused()
    expect(answer.locator("mark.wanted")).to_have_text("Marta")
    press(page, "Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(cell).to_be_focused()


def test_terms_are_marked_as_they_were_matched(project, visit):
    wanted = ["no", "5", "north light", "strasse", "o'neil", "灯台", "café", "C++"]
    project.suite([question("q0", answerMustMention=wanted, contextMustNotMention=["ferry"])])
    answer = "I know: NO. 25, -5, 5,000 or (5). **North**\n light, Straße, O’Neil, 北の灯台, cafe\u0301, c++, ferry"
    project.recorded(answers(answer, context=["No ferryman.", "The Ferry left."]))
    trial = open_case(visit(write_report(project)))
    marked = trial.locator("[data-field=answer] mark.wanted").all_text_contents()
    assert marked == ["NO", "5", "North**\n light", "Straße", "O’Neil", "灯台", "cafe\u0301", "c++"]
    unwanted = trial.locator("[data-field=context] mark.unwanted")
    assert unwanted.all_text_contents() == ["Ferry"]
    assert trial.locator(".field mark").count() == len(marked) + 1
    line = "mark => getComputedStyle(mark).textDecorationStyle"
    assert unwanted.evaluate(line) != trial.locator("mark.wanted").first.evaluate(line)


def test_a_substring_match_marks_parts_of_words(project, visit):
    project.suite(questions(1, answerMustMention=["no"]), match="substring")
    project.recorded(answers("No, I know."))
    assert open_case(visit(write_report(project))).locator(".field mark").all_text_contents() == ["No", "no"]


def test_hostile_text_stays_text(project, visit):
    cases = [question(name, HOSTILE, answerMustMention=[HOSTILE]) for name in ("__proto__", "constructor", HOSTILE)]
    cases[0] |= {"tags": ["__proto__", HOSTILE], "metadata": {"__proto__": {"polluted": HOSTILE}}}
    project.suite(cases, title=HOSTILE, cells=[{"label": HOSTILE}])
    project.recorded([{"id": "__proto__", "answer": f"{HOSTILE} \0\x1b[31m\u202e\u2028\\n"}])
    path = write_report(project)
    assert not re.search("[\0\x1b]|<!--|<img", path.read_text(encoding="utf-8"))
    page = visit(path)
    assert listed(page) == ["__proto__", "constructor", HOSTILE]
    expect(page.locator(".suite h2")).to_contain_text(HOSTILE)
    trial = open_case(page)
    assert trial.locator("[data-field=answer]").text_content() == f"{HOSTILE} \\x00\\x1b[31m\\u202e\u2028\\n"
    assert page.title().startswith("COULD NOT MEASURE")
    assert page.evaluate("[document.images.length, 'polluted' in {}]") == [0, False]
    policy = page.locator("meta[http-equiv=Content-Security-Policy]").get_attribute("content")
    assert policy.startswith("default-src 'none'")
    assert "unsafe" not in policy


def test_a_long_text_is_cut_around_its_terms(project, visit):
    project.suite(questions(1, answerMustNotContain=["maybe"]))
    project.recorded(answers("First. " + "words " * 30_000 + "Maybe " + "words " * 30_000 + "Last."))
    answer = open_case(visit(write_report(project))).locator("[data-field=answer]")
    expect(answer.locator("mark.unwanted")).to_have_text("Maybe")
    expect(answer.locator(".gap").first).to_have_text(
        re.compile(r"characters left out: see evalrun show \w+ --case q0")
    )
    assert re.fullmatch(r"First\. .{1000,70000} Last\.", answer.locator(".text").text_content())


def test_a_crowded_page_keeps_the_failures(project, visit, monkeypatch):
    monkeypatch.setattr(data, "_TRIAL_BYTES", 3_000)
    project.suite(questions(2))
    project.recorded(answers("Marta", "Olaf"))
    page = visit(write_report(project))
    expect(open_case(page, 0)).to_contain_text("too large for the page to hold this")
    press(page, "Escape")
    expect(open_case(page, 1).locator("[data-field=answer]")).to_have_text("Olaf")


def test_a_shard_leaves_each_trial_in_its_place(project, visit):
    project.suite(questions(3))
    project.recorded(answers("Marta 0", "Marta 1", "Marta 2"))
    page = visit(write_report(project, "--shard", "2/2"))
    assert page.get_by_role("gridcell").all_text_contents() == ["–not run", "✓passed", "–not run"]
    expect(open_case(page, 1).locator("[data-field=answer]")).to_have_text("Marta 1")


def test_it_follows_dark_mode_and_fits_a_phone(project, visit):
    page = visit(write_report(project, "--examples", "--suite", "suite01"), viewport={"width": 360, "height": 700})
    brightness = "Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])"
    assert page.evaluate(brightness) > 200
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(brightness) < 50
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_ten_thousand_trials_keep_the_document_small(project, visit, monkeypatch):
    page = visit(MadeUpResults(project, monkeypatch, 10_000).write(project.root / "report.html"))
    page.get_by_role("button", name="Next").press("Enter")
    assert listed(page)[0] == "q25"
    page.get_by_role("gridcell").first.press("Control+End")
    expect(page.get_by_role("status")).to_have_text("Cases 9,976–10,000 of 10,000")
    press(page, "Enter")
    expect(page.locator("[data-field=answer]")).to_have_text("Marta 9999")
    assert page.evaluate("document.querySelectorAll('*').length") < 1_000
