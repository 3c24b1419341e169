"""The page in a real browser. Loading a page is dear, so the tests share one tab and a few reports."""

import os
import re
import shutil
from itertools import combinations

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from evalrun.report.html import data
from evalrun.report.html.history import write_history
from tests.report import help_desk, samples
from tests.report.help_desk import case_id
from tests.report.pages import HOSTILE, MadeUpResults, nightly_runs, write_report
from tests.support.project import answers, questions

# The headless shell has no window to draw, which saves a fifth of the time.
PROGRAMS = {
    "chromium": ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"),
    "firefox": ("firefox", "firefox-esr"),
}
FOUND = {kind: next(filter(None, map(shutil.which, names)), None) for kind, names in PROGRAMS.items()}
CHROMIUM_REQUIRED = bool(os.environ.get("EVALRUN_REQUIRE_BROWSER"))
# To save time: no new frame for each page, and none of the browser's own pages beside it.
_NEEDLESS_FEATURES = (
    "RenderDocument,SpareRendererForSitePerProcess,InitialWebUI,WebUIOmniboxPopup,WebUIOmniboxAimPopup,"
    # The list replaces Playwright's, which has these.
    "PaintHolding,MediaRouter,OptimizationHints,NetworkTimeServiceQuerying,PreconnectToSearch,LensOverlay,AimEnabled"
)
CHROMIUM_FLAGS = [
    *("--disable-gpu", "--in-process-gpu", "--disable-software-rasterizer", f"--disable-features={_NEEDLESS_FEATURES}"),
    *("--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"),
]
PHONE = {"width": 360, "height": 700}
DESKTOP = {"width": 1280, "height": 700}

pytestmark = pytest.mark.xdist_group("browser")


@pytest.fixture(scope="module", params=["chromium", *(["firefox"] if FOUND["firefox"] else [])])
def tab(request):
    program = FOUND[request.param]
    if not program:
        (pytest.fail if CHROMIUM_REQUIRED else pytest.skip)("no chromium, chromium-browser or google-chrome on PATH")
    with sync_playwright() as playwright:
        if request.param == "chromium":
            browser = playwright.chromium.launch(executable_path=program, args=CHROMIUM_FLAGS)
            # Nobody looks at the pixels, so a sixteenth of them will do.
            page = browser.new_page(viewport=DESKTOP, device_scale_factor=0.25)
        else:
            try:
                browser = playwright.firefox.launch(channel="moz-firefox", executable_path=program)
                page = browser.new_page(viewport=DESKTOP)
            except Error as error:
                pytest.skip(f"Playwright cannot drive this Firefox: {error.message.splitlines()[0]}")
        yield page
        browser.close()


@pytest.fixture(scope="module")
def surprises(tab):
    """What a page wrote to the console, or asked for besides itself."""
    seen = []
    tab.on("request", lambda request: request.is_navigation_request() or seen.append(request.url))
    tab.on("console", lambda message: seen.append(message.text))
    tab.on("pageerror", lambda error: seen.append(str(error)))
    return seen


@pytest.fixture(scope="module")
def written():
    return {}


@pytest.fixture
def visit(tab, surprises, written, project):
    """Shows a file, or the report that a function writes once for all the tests.

    A page that is open stays loaded, and only follows the new address.
    """

    def show(report, address="", *, viewport=DESKTOP, afresh=False):
        if callable(report) and report not in written:
            written[report] = report(project)
        if afresh:
            tab.goto("about:blank")
        if tab.viewport_size != viewport:
            tab.set_viewport_size(viewport)
        tab.goto(f"{written.get(report, report).as_uri()}#{address}")
        return tab

    surprises.clear()
    yield show
    assert set(surprises) <= {"data:,"}


def is_firefox(page):
    return page.context.browser.browser_type.name == "firefox"


def suite_of(page, name):
    return page.locator(f'.suite:has(.grid[aria-label="Cases of {name}"])')


def listed(suite):
    return suite.locator(".grid tbody th b").all_text_contents()


def control(part, name):
    return part.locator(f'[aria-label="{name}"]')


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def close_trial(page):
    """Closing goes back in the history, which must be over before the next step."""
    press(page, "Escape")
    page.wait_for_function("() => !history.state.isTrial")


def sample_trial(visit, suite, case="q0"):
    return visit(samples.small_suites, f"suite={suite}&case={case}").locator("dialog")


def test_filters(visit):
    suite = suite_of(visit(samples.small_suites), "two")
    assert listed(suite) == ["q0", "q1", "q2", "q3"]
    for text, rows in (("BOAT", ["q1"]), ("no line", ["q3"]), ("nowhere", []), ("", ["q0", "q1", "q2", "q3"])):
        control(suite, "Search").fill(text)
        assert listed(suite) == rows
    for name, choice, rows in (
        ("Status", "error", ["q3"]),
        ("Tag", "ferry", ["q1"]),
        ("Blame", "answer", ["q1", "q2"]),
    ):
        control(suite, name).select_option(choice)
        assert listed(suite) == rows
        control(suite, name).select_option(index=0)
    suite.get_by_label("Cells disagree").press("Space")
    assert listed(suite) == ["q1", "q2"]
    suite.get_by_label("Flaky").press("Space")
    assert listed(suite) == ["q2"]
    control(suite, "Cell").select_option("a")
    assert listed(suite) == []


def test_a_trial_opens_and_closes_by_keyboard(visit):
    page = visit(samples.small_suites)
    suite, trial = suite_of(page, "two"), page.locator("dialog")
    suite.get_by_label("Flaky").focus()
    press(page, "Tab", "Control+Home", "ArrowDown", "ArrowDown", "ArrowRight")
    cell = suite.get_by_role("gridcell", name="flaky, 1/2 passed")
    expect(cell).to_be_focused()
    assert suite.locator(".grid [tabindex='0']").count() == 1
    press(page, "Enter")
    expect(trial.locator("[data-field=answer]")).to_have_text("Ines")
    press(page, "Tab", "Tab", "Tab", "Enter")
    expect(trial.get_by_role("button", name="repeat 0: passed")).to_be_focused()
    expect(trial.locator("[data-field=answer] mark.wanted")).to_have_text("Marta")
    close_trial(page)
    expect(trial).to_be_hidden()
    expect(cell).to_be_focused()


def test_a_search_reads_users_text_alone_folded_and_in_phrases(visit):
    suite = suite_of(visit(samples.small_suites), "search")
    for query, rows in (
        ("found", ["q4"]),
        ("missing", []),
        ("answer-content", []),
        ("what's", ["q0"]),
        ("istanbul", ["q1"]),
        ("straße", ["q2"]),
        ("north light", ["q2", "q3"]),
        ('"north light"', ["q2"]),
        ("“marta rows” ferry", ["q1"]),
    ):
        control(suite, "Search").fill(query)
        assert listed(suite) == rows, query


def test_terms_are_marked_as_they_were_matched(visit):
    trial = sample_trial(visit, "terms")
    marked = trial.locator("[data-field=answer] mark.wanted").all_text_contents()
    assert marked == ["NO", "5", "North**\n light", "Straße", "O’Neil", "灯台", "cafe\u0301", "c++"]
    unwanted = trial.locator("[data-field=context] mark.unwanted")
    assert unwanted.all_text_contents() == ["Ferry"]
    assert trial.locator(".field mark").count() == len(marked) + 1
    expect(unwanted).to_have_css("text-decoration-style", "wavy")
    expect(trial.locator("mark.wanted").first).to_have_css("text-decoration-style", "solid")


def test_a_substring_match_marks_parts_of_words(visit):
    assert sample_trial(visit, "substring").locator(".field mark").all_text_contents() == ["No", "no"]


def test_a_long_text_is_cut_around_its_terms(visit):
    answer = sample_trial(visit, "terms", "long").locator("[data-field=answer]")
    expect(answer.locator("mark.unwanted")).to_have_text("Maybe")
    assert re.search(r"characters left out: see evalrun show \w+ --case long", answer.text_content())
    assert re.fullmatch(r"First\. .{1000,70000} Last\.", answer.locator(".text").text_content())


def test_what_is_missing_unsupported_or_not_retrieved_is_marked(visit):
    trial = sample_trial(visit, "paragraph")
    missing = trial.locator("[data-field=reference] mark.missing").all_text_contents()
    assert {"mail", "causeway"} <= set(missing)
    assert "wick" not in missing
    expect(trial.locator(".checks > li", has_text="completeness").locator("> .badge")).to_have_text("●measured")
    expect(trial.locator("[data-field=answer] mark.unwanted")).to_have_text("Zeppelins deliver marzipan.")
    expect(trial.locator(".claims li", has_text="not retrieved")).to_contain_text(samples.QUOTE)


def test_steps_lie_on_a_time_line_with_the_first_wrong_one_open(visit):
    trial = sample_trial(visit, "agent")
    expect(control(trial.page, "Steps of default in agent").locator("tbody th")).to_have_text(["erase", "look_up"])
    first, second = (bar.bounding_box() for bar in trial.locator(".time-line .bar").all())
    assert second["x"] == pytest.approx(first["x"] + first["width"], abs=1)
    assert second["width"] == pytest.approx(3 * first["width"], abs=2)
    expect(trial.locator(".time-line .wrong")).to_contain_text("erase✗first wrong step")
    expect(trial.get_by_text(HOSTILE)).to_be_visible()
    expect(trial.locator(".blame")).to_contain_text("Blame: tool")
    expect(trial).not_to_contain_text("firstWrongStep")
    control(trial, "Next case").press("Enter")
    expect(trial.locator(".time-line > li").last).to_have_text("✗an expected call is missing")


def test_a_session_shows_each_turn_with_its_own_checks(visit):
    turns = sample_trial(visit, "session", "chat").locator(".turn")
    expect(turns.locator(".asked")).to_have_text(
        ["Turn 1Where is it?✓passed", "Turn 2Refund it✗failed", "Turn 3Thanks"]
    )
    expect(turns.first.locator("[data-field=answer] mark.wanted")).to_have_text("shipped")
    expect(turns.first.locator(".time-line")).to_contain_text("get_order")
    expect(turns.nth(1).locator(".checks")).to_contain_text('missing "refunded"')


def test_hostile_text_stays_text(visit, written):
    trial = sample_trial(visit, "hostile", "__proto__")
    page, suite = trial.page, suite_of(trial.page, "hostile")
    assert not re.search("[\0\x1b]|<!--|<img", written[samples.small_suites].read_text(encoding="utf-8"))
    assert listed(suite) == ["__proto__", "constructor", HOSTILE]
    assert HOSTILE in suite.locator("h2").text_content()
    assert trial.locator("[data-field=answer]").text_content() == f"{HOSTILE} \\x00\\x1b[31m\\u202e\u2028\\n"
    assert page.title().startswith("COULD NOT MEASURE")
    assert page.locator("img").count() == 0
    assert not page.evaluate("'polluted' in {}")
    policy = page.locator("meta[http-equiv=Content-Security-Policy]").get_attribute("content")
    assert policy.startswith("default-src 'none'")
    assert "unsafe" not in policy


def test_each_gate_leads_to_the_cases_behind_it(visit):
    page = visit(samples.gates_and_plots)
    behind = {"billing": ["q0"], "mustPass": ["q1"], "contextPassRate": ["q2"], "latencyP95Ms": ["q4", "q3"]}
    for gate, rows in behind.items():
        page.locator(".failing a", has_text=gate).press("Enter")
        assert listed(suite_of(page, "gates")) == rows


def test_the_cost_plot_places_each_priced_cell_by_its_cost_and_quality(visit):
    panel = visit(samples.gates_and_plots).locator(".panel", has_text="Quality against cost")
    expect(panel.locator(".point title")).to_contain_text(["dear", "cheap"])
    dear, cheap = (dot.bounding_box() for dot in panel.locator(".point circle").all())
    assert cheap["x"] < dear["x"]
    assert cheap["y"] > dear["y"]
    expect(panel).to_contain_text("A cell of unknown cost is not plotted.")


def test_a_narrow_plot_hides_no_dot(visit):
    plot = control(visit(samples.gates_and_plots, viewport=PHONE), "Quality against latency")
    assert sorted(", ".join(plot.locator(".point text").all_text_contents()).split(", ")) == list("12345")
    dots = [dot.bounding_box() for dot in plot.locator("circle").all()]
    assert len(dots) == 3
    for one, other in combinations(dots, 2):
        assert abs(one["x"] - other["x"]) >= one["width"]


def test_the_baseline_leads_to_its_cases(visit):
    page = visit(samples.changes_and_labels)
    suite = suite_of(page, "swap")
    expect(page.locator(".baseline")).to_contain_text("1 broken and 1 fixed of 4")
    suite.get_by_label("Broken since baseline").press("Space")
    assert listed(suite) == ["q1"]
    page.locator(".baseline").get_by_role("link", name="1 q2").press("Enter")
    assert listed(suite) == ["q2"]
    expect(page.locator(":focus")).to_contain_text("fixed")
    suite.get_by_role("button", name="Show all").press("Enter")
    assert listed(suite) == ["q0", "q1", "q2", "q3"]


def test_a_broken_case_is_counted_once_shows_its_words_and_leads_to_the_next(visit):
    page = visit(samples.changes_and_labels)
    broken, trial = page.locator("table.broken"), page.locator("dialog")
    expect(broken.locator("thead")).to_contain_text("3 broken cases, in 4 cells")
    rows = broken.locator("tr", has_text="words / a")
    expect(rows.locator("del")).to_have_text(["Marta.", "Marta."])
    expect(rows.locator("ins")).to_have_text(["Olaf.", "Ines."])
    expect(rows.locator(".why").first).to_have_text('answer-content: missing "Marta"')
    broken.locator("a").nth(1).press("Enter")
    page.reload()
    control(trial, "Next case").press("Enter")
    expect(trial.locator("header")).to_contain_text("3 of 3 listed")
    expect(trial.locator("[data-field=later]")).to_have_text("… about the light. Ask Ines.")
    expect(control(trial, "Next case")).to_have_attribute("aria-disabled", "true")


def test_stepping_through_disagreements_keeps_the_list_and_the_persons_label(visit):
    page = visit(samples.changes_and_labels)
    page.locator("summary", has_text="2 disagreements").press("Enter")
    page.locator(".audit a.to-trial").first.press("Enter")
    trial = page.locator("dialog")
    expect(trial.locator(".label")).to_have_text("A person labelled this wrong.")
    control(trial, "Next case").press("Enter")
    expect(trial.locator("h2")).to_contain_text("q3")
    expect(trial.locator(".label")).to_have_text("A person labelled this right.")


def test_the_address_holds_the_view_and_the_trial_and_back_closes_it(visit):
    page = visit(help_desk.report)
    desk, trial = suite_of(page, "desk"), page.locator("dialog")
    cell = desk.locator(".grid td").nth(3)
    control(desk, "Search").fill("invoice")
    desk.locator(".pager button").last.press("Enter")
    rows = listed(desk)
    cell.press("Enter")
    trial.get_by_role("button", name="repeat 2").press("Enter")
    opened, address = trial.text_content(), page.url.partition("#")[2]

    def shows_the_trial_over_its_view():
        assert trial.text_content() == opened
        expect(trial.locator("[aria-pressed=true]")).to_contain_text(["new", "repeat 2"])
        page.go_back()
        expect(trial).to_be_hidden()
        expect(control(desk, "Search")).to_have_value("invoice")
        expect(cell).to_be_in_viewport()
        assert listed(desk) == rows

    page.reload()
    shows_the_trial_over_its_view()
    # As a link that somebody was sent.
    visit(help_desk.report, address, viewport=PHONE, afresh=True)
    shows_the_trial_over_its_view()
    page.go_forward()
    expect(trial).to_be_visible()


def test_a_phone_shows_the_question_and_the_verdict_first(visit):
    page = visit(help_desk.report, viewport=PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    first_row = page.locator(".grid tbody tr").first
    text, name = first_row.locator("th span"), first_row.locator("th b")
    for part in (page.locator(".gate .badge").first, first_row.locator(".badge").last, text):
        box = part.bounding_box()
        assert box["x"] + box["width"] <= PHONE["width"]
    assert text.evaluate("text => text.scrollHeight <= text.clientHeight + 1 && text.scrollWidth <= text.clientWidth")
    assert text.bounding_box()["y"] < name.bounding_box()["y"]
    first_row.locator("td").first.press("Enter")
    expect(page.locator("dialog header .badge")).to_be_in_viewport(ratio=1)
    expect(page.locator("dialog .question")).to_be_in_viewport(ratio=1)


def test_closing_and_stepping_leave_no_entries_behind(visit):
    page = visit(help_desk.report, "suite=desk&tag=billing")
    visit(help_desk.report, "suite=desk&cell=old&page=x&tag=gone&case=gone")
    for _ in range(2):
        page.locator(".grid td").first.press("Enter")
        control(page, "Next case").press("Enter")
        expect(page).to_have_url(re.compile(f"&case={case_id(1)}&in=old&repeat=0$"))
        close_trial(page)
        expect(page).to_have_url(re.compile("#suite=desk&cell=old$"))
        expect(page.locator(".grid td").nth(1)).to_be_focused()
    page.go_back()
    expect(page).to_have_url(re.compile("#suite=desk&tag=billing$"))


def test_each_failing_cell_has_its_own_gates_as_links(visit):
    page = visit(help_desk.report)
    old, new = (page.locator(".failing-cell", has_text=f"desk / {label}") for label in ("old", "new"))
    expect(old).not_to_contain_text("broke")
    new.locator("a", has_text="broke").press("Enter")
    assert listed(suite_of(page, "desk")) == [case_id(help_desk.BROKEN)]
    old.locator("a", has_text="erred").press("Enter")
    expect(page.locator(".count").first).to_contain_text("42 matching")


def test_errors_are_counted_by_cause_and_the_rest_can_be_opened(visit):
    problems = visit(help_desk.report).locator(".problems").first
    causes = problems.locator(".remark")
    expect(causes.first).to_contain_text("3 errors")
    expect(causes.nth(39)).to_be_hidden()
    problems.get_by_text("35 more").press("Enter")
    expect(causes.nth(39)).to_be_visible()


def test_badge_reason_and_click_speak_of_one_repeat(visit):
    page = visit(help_desk.report)
    cell = page.locator(".grid tbody tr").nth(help_desk.MIXED).locator("td").first
    expect(cell).to_have_text(re.compile("error ×1.*upstream"))
    cell.dispatch_event("click")
    expect(control(page, "repeat 1: error")).to_have_attribute("aria-pressed", "true")
    expect(page.locator("dialog")).to_contain_text("upstream")


def test_every_way_to_a_broken_case_shows_before_and_after(visit):
    page = visit(help_desk.report)
    trial = page.locator("dialog")
    before, after = trial.locator("[data-field=earlier]"), trial.locator("[data-field=answer]")
    expect(page.locator(".broken .said")).to_have_text(["Marta pays.", "Olaf pays."])

    page.locator(".broken a").press("Enter")
    expect(before).to_have_text("Marta pays.")
    expect(after).to_have_text("Olaf pays.")
    assert before.bounding_box()["y"] == after.bounding_box()["y"]
    expect(trial.locator(".blame")).to_have_text(re.compile(r"Blame: \w+\. The \w+ .{20}"))
    close_trial(page)

    broken_trial = re.compile(f"case={case_id(help_desk.BROKEN)}&in=new")
    page.locator(".grid tbody th").nth(help_desk.BROKEN).dispatch_event("click")
    expect(page).to_have_url(broken_trial)
    close_trial(page)

    page.locator(".baseline .case-list").first.press("Enter")
    press(page, "Enter")
    expect(page).to_have_url(broken_trial)


def test_the_grid_stays_on_screen_and_the_dialog_stays_open(visit):
    page = visit(help_desk.report, "suite=desk&page=2")
    desk, trial = suite_of(page, "desk"), page.locator("dialog")
    questions = desk.locator(".grid tbody th")
    questions.last.evaluate("row => row.scrollIntoView({block: 'center'})")
    desk.locator(".pager button").last.click()
    expect(questions).to_have_count(3)
    expect(questions.first).to_be_in_viewport(ratio=0.9)
    # Firefox counts Playwright's clicks by the clock, so on a busy machine it sees two single ones.
    questions.first.click(position={"x": 20, "y": 10}, click_count=1 if is_firefox(page) else 2)
    expect(trial).to_be_visible()
    words = trial.locator(".question").bounding_box()
    page.mouse.move(words["x"] + 90, words["y"] + 10)
    page.mouse.down()
    page.mouse.move(20, words["y"] + 10)
    page.mouse.up()
    expect(trial).to_be_visible()
    page.mouse.click(20, 300)
    expect(trial).to_be_hidden()
    close_trial(page)


def test_arabic_keeps_its_order_and_long_text_is_folded_and_searched(visit):
    page = visit(help_desk.report)
    desk = suite_of(page, "desk")
    expect(desk.locator(".grid th span", has_text=help_desk.ARABIC)).to_have_css("direction", "rtl")
    control(desk, "Search").fill("nowhere")
    expect(desk.locator(".count")).to_contain_text("The search leaves out passages")
    for word in ("zeppelin", "marzipan"):
        control(desk, "Search").fill(word)
        assert listed(desk) == [case_id(help_desk.LONG)]
    desk.locator(".grid td").first.press("Enter")
    answer = page.locator("[data-field=answer]")
    assert answer.bounding_box()["height"] < 300
    answer.get_by_role("button", name="Show all").press("Enter")
    assert answer.bounding_box()["height"] > 600


def test_a_trial_shows_its_case_passages_values_and_claims(visit):
    trial = visit(help_desk.report, "suite=manual&case=refund").locator("dialog")
    expect(trial.locator(".turns")).to_contain_text("I bought a lamp.")
    expect(trial.locator(".vars")).to_contain_text("acme")
    expect(trial.locator("[data-field=reference]")).to_have_text("30 days")
    expect(trial.locator(".source")).to_have_text(["shipping.mdscore 0.9", "refunds.mdscore 0.5✓expected document"])
    expect(trial.locator(".missing")).to_contain_text("terms.md")
    expect(trial.locator(".passages mark.wanted")).to_have_text("Refunds")
    expect(trial.locator(".values")).to_contain_text("words 7")
    expect(trial.locator(".claims li")).to_have_text(["✓supportedIt takes 30 days.", "✗unsupportedIt is free."])
    expect(trial.locator("[data-field=answer] mark.unwanted")).to_have_text("It is free.")
    expect(trial.get_by_text("tool-7")).to_be_visible()
    control(trial, "Next case").press("Enter")
    expect(trial.locator("p.figures")).to_contain_text("first token after")


def test_metrics_of_any_range_have_columns_slices_and_measured_trials(visit):
    page = visit(help_desk.report)
    desk, manual = suite_of(page, "desk"), suite_of(page, "manual")
    expect(manual.locator(".cells thead").first).to_contain_text("wordslower is better")
    expect(manual.locator(".grid td").last).to_contain_text("measuredwords 7")
    expect(control(page, "Metrics against the baseline")).to_contain_text("Answer pass")
    slices = control(desk, "Slices of desk")
    expect(slices.locator("tbody th")).to_have_text(["billing", "general"])
    slices.locator("a").first.press("Enter")
    expect(control(desk, "Tag")).to_have_value("billing")


def test_a_sections_link_keeps_the_filters_in_the_address(visit):
    page = visit(help_desk.report, "suite=desk&tag=billing")
    control(page, "Parts of desk").get_by_role("link", name="Slices").press("Enter")
    expect(page).to_have_url(re.compile("suite=desk&tag=billing$"))
    expect(page.locator("#suite-0-slices h3")).to_be_in_viewport()
    visit(help_desk.report, page.url.partition("#")[2], afresh=True)
    expect(page.locator("#suite-0-slices h3")).to_be_in_viewport()
    expect(control(page, "Tag")).to_have_value("billing")


def test_a_crowded_shard_keeps_its_failures_each_in_its_place(project, visit, monkeypatch):
    monkeypatch.setattr(data, "_TRIAL_BYTES", 3_000)
    turn = {"input": "Who?", "expected": {"answerMustMention": ["Marta"]}}
    project.suite([*questions(5), {"id": "chat", "turns": [turn] * 12}])
    chat = {"id": "chat", "turns": [{"answer": "Olaf " * 50}] * 12}
    project.recorded([*answers("Marta 0", "Marta 1", "Olaf 2", "Olaf 3", "Olaf 4"), chat])
    report = write_report(project, "--shard", "2/2")
    page = visit(report, "suite=s&case=q1")
    assert page.locator(".grid .word").all_text_contents()[:4] == ["not run", "passed", "not run", "failed"]
    expect(page.locator("dialog")).to_contain_text("too large for the page to hold this")
    visit(report, "suite=s&case=q3")
    expect(page.locator("[data-field=answer]")).to_have_text("Olaf 3")
    visit(report, "suite=s&case=chat")
    expect(page.locator(".outcome > .text > .gap")).to_contain_text("items left out")
    expect(page.locator("dialog")).not_to_contain_text("not run")


def test_thousands_of_trials_keep_the_document_small(project, visit, monkeypatch):
    page = visit(MadeUpResults(project, monkeypatch, 2_000).write(project.root / "report.html"))
    page.get_by_role("button", name="Next").press("Enter")
    assert listed(page)[0] == "q25"
    page.locator(".grid td").first.press("Control+End")
    expect(page.get_by_role("status")).to_have_text("Cases 1,976–2,000 of 2,000")
    press(page, "Enter")
    expect(page.locator("[data-field=answer]")).to_have_text("Marta 1999")
    assert page.locator("*").count() < 1_000


def test_a_raced_sweep_stays_readable(visit):
    page = visit(samples.raced_sweep)
    cells = control(page, "Cells of s").locator("tbody tr")
    expect(cells).to_have_count(32)
    assert max(cells.evaluate_all("rows => rows.map(row => row.offsetHeight)")) < 45
    expect(cells.first).to_contain_text("depth=7")
    expect(cells.last).to_contain_text(re.compile(r"outraced.*partial: \d+ cases"))
    expect(page.locator(".effect", has_text="matters")).to_contain_text("depth")
    expect(page.locator(".effect", has_text="no effect shown")).to_contain_text("colour")
    expect(control(page, "The field thinning")).to_contain_text("4 left")
    assert page.locator(".cases .scroll").evaluate("grid => grid.scrollWidth <= grid.clientWidth")
    page.locator(".grid td[title*=outraced]").first.dispatch_event("click")
    expect(page.locator("dialog")).to_contain_text("Not run: this cell was outraced by depth=7")


def test_a_long_history_opens_with_what_fell(tmp_path, visit):
    with (tmp_path / "history.html").open("w", encoding="utf-8") as stream:
        write_history(nightly_runs(cells=15, fallen="cell-9"), stream)
    page = visit(tmp_path / "history.html")
    first = page.locator(".index tbody tr").first
    expect(first).to_contain_text(
        "worse since nightly-2026-03-20-with-a-long-name at 00000020+changes: from 90% to 60%"
    )
    expect(first).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollHeight") < 3_000
    series = page.locator(".history").first
    expect(series.get_by_role("row", name="worse")).to_contain_text("with uncommitted changes")
    expect(series.get_by_role("row", name="could not measure")).to_have_count(2)
    expect(series.locator(".plot .outage")).to_have_count(2)
    expect(series.locator(".plot .step text")).to_have_text("worse")
    page.locator(".index").get_by_role("link").nth(5).press("Enter")
    expect(page.locator("#series-5 .plot")).to_be_visible()


def test_it_follows_dark_mode(tmp_path, visit):
    with (tmp_path / "history.html").open("w", encoding="utf-8") as stream:
        write_history([], stream)
    page = visit(tmp_path / "history.html")
    if is_firefox(page):
        pytest.skip("Playwright cannot put Firefox in dark mode")
    brightness = "Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])"
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(brightness) < 50
    page.emulate_media(color_scheme="light")
    assert page.evaluate(brightness) > 200
