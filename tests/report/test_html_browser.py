"""The page in a real browser. Most tests share the help desk's report."""

import os
import re
import shutil
from itertools import combinations

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from evalrun.report.html import data
from evalrun.report.html.history import write_history
from tests.drivers.decision_suites import discovered, discovery
from tests.report import help_desk
from tests.report.help_desk import case_id
from tests.report.pages import HOSTILE, MadeUpResults, nightly_runs, run, two_cells, write_report, write_session
from tests.support.project import Project, answers, question, questions

PROGRAMS = {"chromium": ("chromium", "chromium-browser", "google-chrome"), "firefox": ("firefox", "firefox-esr")}
FOUND = {kind: next(filter(None, map(shutil.which, names)), None) for kind, names in PROGRAMS.items()}
CHROMIUM_REQUIRED = bool(os.environ.get("EVALRUN_REQUIRE_BROWSER"))
# These halve the time of a test: no new frame for each page, and none of the browser's own pages beside it.
_NEEDLESS_FEATURES = (
    "RenderDocument,SpareRendererForSitePerProcess,InitialWebUI,WebUIOmniboxPopup,WebUIOmniboxAimPopup,"
    # The list replaces Playwright's, which has these.
    "PaintHolding,MediaRouter,OptimizationHints,NetworkTimeServiceQuerying,PreconnectToSearch,LensOverlay,AimEnabled"
)
CHROMIUM_FLAGS = [
    *("--disable-gpu", "--in-process-gpu", "--disable-software-rasterizer", f"--disable-features={_NEEDLESS_FEATURES}"),
    *("--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"),
]
PHONE = {"width": 390, "height": 700}
DESKTOP = {"width": 1280, "height": 700}

# In one worker, they share one browser and one report.
pytestmark = pytest.mark.xdist_group("browser")


@pytest.fixture(scope="module", params=["chromium", *(["firefox"] if FOUND["firefox"] else [])])
def window(request):
    program = FOUND[request.param]
    if not program:
        (pytest.fail if CHROMIUM_REQUIRED else pytest.skip)("no chromium, chromium-browser or google-chrome on PATH")
    with sync_playwright() as playwright:
        if request.param == "chromium":
            browser = playwright.chromium.launch(executable_path=program, args=CHROMIUM_FLAGS)
            context = browser.new_context()
        else:
            try:
                browser = playwright.firefox.launch(channel="moz-firefox", executable_path=program)
                context = browser.new_context()
            except Error as error:
                pytest.skip(f"Playwright cannot drive this Firefox: {error.message.splitlines()[0]}")
        yield context
        browser.close()


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    return help_desk.report(Project(tmp_path_factory.mktemp("desk"), None))


@pytest.fixture
def visit(window):
    """Opens a report. Every test also holds it to asking for nothing but itself, and to a quiet console."""
    handlers, surprises = {}, []

    def watch(page, event, handler):
        page.on(event, handler)
        handlers.setdefault(page, []).append((event, handler))

    def stop_watching(page):
        for event, handler in handlers.pop(page, ()):
            page.remove_listener(event, handler)

    def open_page(path, address="", *, viewport=DESKTOP, tab=0, from_blank=False):
        page = window.pages[tab] if tab < len(window.pages) else window.new_page()
        stop_watching(page)
        # Going to the page that is open would only change its address.
        if from_blank or page.url.startswith(path.as_uri()):
            page.goto("about:blank")
        if page.viewport_size != viewport:
            page.set_viewport_size(viewport)
        own = (path.as_uri(), "data:,", "about:blank")
        watch(page, "request", lambda request: request.url.startswith(own) or surprises.append(request.url))
        watch(page, "console", lambda message: surprises.append(message.text))
        watch(page, "pageerror", lambda error: surprises.append(str(error)))
        page.goto(path.as_uri() + address)
        return page

    yield open_page
    for page in window.pages:
        stop_watching(page)
    # A second tab would keep the focus from the first.
    for page in window.pages[1:]:
        page.close()
    assert not surprises


def is_firefox(window):
    return window.browser.browser_type.name == "firefox"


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
    assert page.evaluate("document.images.length") == 0
    assert not page.evaluate("'polluted' in {}")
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


def test_it_fits_a_phone_and_follows_dark_mode(project, visit, window):
    page = visit(write_report(project, "--examples", "--suite", "suite01"), viewport={"width": 360, "height": 700})
    brightness = "Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])"
    assert page.evaluate(brightness) > 200
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    if is_firefox(window):
        pytest.skip("Playwright cannot put Firefox in dark mode")
    page.emulate_media(color_scheme="dark")
    dark = page.evaluate(brightness)
    page.emulate_media(color_scheme="light")
    assert dark < 50


def test_ten_thousand_trials_keep_the_document_small(project, visit, monkeypatch):
    page = visit(MadeUpResults(project, monkeypatch, 10_000).write(project.root / "report.html"))
    page.get_by_role("button", name="Next").press("Enter")
    assert listed(page)[0] == "q25"
    page.get_by_role("gridcell").first.press("Control+End")
    expect(page.get_by_role("status")).to_have_text("Cases 9,976–10,000 of 10,000")
    press(page, "Enter")
    expect(page.locator("[data-field=answer]")).to_have_text("Marta 9999")
    assert page.evaluate("document.querySelectorAll('*').length") < 1_000


def grid_of(page, suite=0):
    return page.locator(f"#suite-{suite}-cases")


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_the_address_holds_the_view_and_the_trial_and_back_closes_it(visit, desk, viewport):
    page = visit(desk, viewport=viewport)
    grid_of(page).get_by_label("Search").fill("invoice")
    grid_of(page).get_by_role("button", name="Next").click()
    rows = listed(page)
    grid_of(page).get_by_role("gridcell").nth(3).click()
    page.get_by_role("button", name="repeat 2").click()
    opened = page.get_by_role("dialog").text_content()
    new_tab = visit(desk, "#" + page.url.partition("#")[2], viewport=viewport, tab=1)
    page.reload()
    for tab in (page, new_tab):
        expect(tab.get_by_role("dialog")).to_have_text(opened)
        expect(tab.get_by_role("button", pressed=True)).to_have_text([re.compile("new"), re.compile("repeat 2")])
        tab.go_back()
        expect(tab.get_by_role("dialog")).to_be_hidden()
        expect(grid_of(tab).get_by_label("Search")).to_have_value("invoice")
        expect(grid_of(tab).get_by_role("gridcell").nth(3)).to_be_in_viewport()
        assert listed(tab) == rows
    page.go_forward()
    expect(page.get_by_role("dialog")).to_have_text(opened)


def test_closing_and_stepping_leave_no_entries_behind(visit, desk, window):
    page = visit(desk, "#suite=desk&cell=old&page=x&tag=gone&case=gone", from_blank=True)
    for _ in range(2):
        open_case(page).get_by_role("button", name="Next case").click()
        assert page.url.endswith(f"&case={case_id(1)}&in=old&repeat=0")
        press(page, "Escape")
        expect(page).to_have_url(re.compile("#suite=desk&cell=old$"))
        expect(page.get_by_role("gridcell").nth(1)).to_be_focused()
    if is_firefox(window):
        pytest.skip("Playwright does not see Firefox go back to a blank page")
    page.go_back()
    assert page.url == "about:blank"


def test_each_failing_cell_has_its_own_gates_as_links(visit, desk):
    page = visit(desk)
    old, new = (page.locator(".failing-cell", has_text=f"desk / {label}") for label in ("old", "new"))
    expect(old).to_contain_text("erred")
    expect(old).not_to_contain_text("broke")
    new.get_by_role("link", name="broke").click()
    assert grid_of(page).locator("tbody th b").all_text_contents() == [case_id(help_desk.BROKEN)]
    page.go_back()
    old.get_by_role("link", name="erred").click()
    expect(grid_of(page).get_by_role("status")).to_contain_text("42 matching")


def test_errors_are_counted_by_cause_and_the_rest_can_be_opened(visit, desk):
    problems = visit(desk).locator(".problems").first
    expect(problems.get_by_text(re.compile(r"^\d+ errors?: ")).first).to_contain_text("3 errors")
    last = problems.get_by_text(re.compile(r"^\d+ errors?: ")).nth(39)
    expect(last).to_be_hidden()
    problems.get_by_text("35 more").click()
    expect(last).to_be_visible()


def test_badge_reason_and_click_speak_of_one_repeat(visit, desk):
    page = visit(desk)
    cell = grid_of(page).get_by_role("row", name=case_id(help_desk.MIXED)).get_by_role("gridcell").first
    expect(cell).to_have_text(re.compile("error ×1.*upstream"))
    cell.click()
    expect(page.get_by_role("button", name="repeat 1: error")).to_have_attribute("aria-pressed", "true")
    expect(page.get_by_role("dialog")).to_contain_text("upstream")


def test_every_way_to_a_broken_case_shows_before_and_after(visit, desk):
    page = visit(desk)
    trial = page.get_by_role("dialog")
    expect(page.locator(".broken .said")).to_have_text(["Marta pays.", "Olaf pays."])

    def shows_the_broken_trial():
        expect(trial.locator("[data-field=earlier]")).to_have_text("Marta pays.")
        expect(trial.locator("[data-field=answer]")).to_have_text("Olaf pays.")
        before, after = (trial.locator(f"[data-field={name}]").bounding_box() for name in ("earlier", "answer"))
        assert before["y"] == after["y"]
        expect(trial.locator(".blame")).to_have_text(re.compile(r"Blame: \w+\. The \w+ .{20}"))
        press(page, "Escape")
        expect(page).not_to_have_url(re.compile("case="))

    page.locator(".broken").get_by_role("link").click()
    shows_the_broken_trial()
    grid_of(page).get_by_role("rowheader", name=case_id(help_desk.BROKEN)).click()
    shows_the_broken_trial()
    page.locator(".baseline").get_by_role("link", name=f"1 {case_id(help_desk.BROKEN)}").click()
    press(page, "Enter")
    shows_the_broken_trial()


def test_the_grid_stays_on_screen_and_the_dialog_stays_open(visit, desk, window):
    page = visit(desk, "#suite=desk&page=2", viewport=DESKTOP)
    grid_of(page).get_by_role("rowheader").last.evaluate("row => row.scrollIntoView({block: 'center'})")
    grid_of(page).get_by_role("button", name="Next").click()
    expect(grid_of(page).get_by_role("rowheader")).to_have_count(3)
    expect(grid_of(page).get_by_role("rowheader").first).to_be_in_viewport(ratio=0.9)
    # Firefox counts Playwright's clicks by the clock, so on a busy machine it sees two single ones.
    clicks = 1 if is_firefox(window) else 2
    grid_of(page).get_by_role("rowheader").first.click(position={"x": 20, "y": 10}, click_count=clicks)
    trial = page.get_by_role("dialog")
    expect(trial).to_be_visible()
    words = trial.locator(".question").bounding_box()
    page.mouse.move(words["x"] + 90, words["y"] + 10)
    page.mouse.down()
    page.mouse.move(20, words["y"] + 10)
    page.mouse.up()
    expect(trial).to_be_visible()
    page.mouse.click(20, 300)
    expect(trial).to_be_hidden()


def test_a_phone_shows_the_question_and_the_verdict_first(visit, desk):
    page = visit(desk, viewport=PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    first_row = grid_of(page).locator("tbody tr").first
    for part in (page.locator(".gate .badge").first, first_row.locator(".badge").last, first_row.locator("th span")):
        box = part.bounding_box()
        assert box["x"] + box["width"] <= PHONE["width"]
    text, name = first_row.locator("th span"), first_row.locator("th b")
    assert text.evaluate("text => text.scrollHeight <= text.clientHeight + 1 && text.scrollWidth <= text.clientWidth")
    assert text.bounding_box()["y"] < name.bounding_box()["y"]
    trial = open_case(page)
    expect(trial.locator("header .badge")).to_be_in_viewport(ratio=1)
    expect(trial.locator(".question")).to_be_in_viewport(ratio=1)


def test_arabic_keeps_its_order_and_long_text_is_folded_and_searched(visit, desk):
    page = visit(desk)
    arabic = grid_of(page).get_by_text(help_desk.ARABIC)
    assert arabic.evaluate("text => getComputedStyle(text).direction") == "rtl"
    for word in ("zeppelin", "marzipan"):
        grid_of(page).get_by_label("Search").fill(word)
        assert grid_of(page).locator("tbody th b").all_text_contents() == [case_id(help_desk.LONG)]
    answer = open_case(page).locator("[data-field=answer]")
    assert answer.bounding_box()["height"] < 300
    answer.get_by_role("button", name="Show all").click()
    assert answer.bounding_box()["height"] > 600
    press(page, "Escape")
    grid_of(page).get_by_label("Search").fill("nowhere")
    expect(grid_of(page).get_by_role("status")).to_contain_text("The search leaves out passages")


def test_a_trial_shows_its_case_passages_values_and_claims(visit, desk):
    trial = visit(desk, "#suite=manual&case=refund").get_by_role("dialog")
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
    trial.get_by_role("button", name="Next case").click()
    expect(trial.locator("p.figures")).to_contain_text("first token after")


def test_metrics_of_any_range_have_columns_slices_and_measured_trials(visit, desk):
    page = visit(desk)
    suite = page.locator("#suite-1")
    expect(suite.locator(".cells thead").first).to_contain_text("wordslower is better")
    expect(grid_of(page, 1).get_by_role("gridcell").last).to_have_text(re.compile("measuredwords 7"))
    expect(page.get_by_label("Metrics against the baseline", exact=True)).to_contain_text("Answer pass")
    slices = page.locator("#suite-0-slices tbody").first
    expect(slices.get_by_role("rowheader")).to_have_text(["billing", "general"])
    slices.get_by_role("link").first.click()
    expect(grid_of(page).get_by_role("combobox", name="Tag")).to_have_value("billing")


def test_a_raced_sweep_stays_readable(project, visit):
    page = visit(write_report(project, *help_desk.sweep(project)), viewport=DESKTOP)
    cells = page.get_by_label("Cells of s", exact=True).locator("tbody tr")
    expect(cells).to_have_count(32)
    assert max(cells.evaluate_all("rows => rows.map(row => row.offsetHeight)")) < 45
    expect(cells.first).to_contain_text("depth=7")
    expect(cells.last).to_contain_text(re.compile(r"outraced.*partial: \d+ cases"))
    expect(page.locator(".effect", has_text="matters")).to_contain_text("depth")
    expect(page.locator(".effect", has_text="no effect shown")).to_contain_text("colour")
    expect(page.get_by_role("img", name="The field thinning")).to_contain_text("4 left")
    assert grid_of(page).locator(".scroll").evaluate("grid => grid.scrollWidth <= grid.clientWidth")
    grid_of(page).get_by_role("gridcell", name="outraced").first.click()
    expect(page.get_by_role("dialog")).to_contain_text("outraced this cell after")


def test_plots_name_their_axes_mark_the_threshold_and_hide_no_dot(project, visit):
    page = visit(write_report(project, "--examples", "--suite", "routing"), viewport=PHONE)
    expect(page.locator(".panel", has_text="Confusion matrix").first).to_contain_text(re.compile("→.*↓"))
    expect(page.get_by_role("img", name="Threshold sweep").first).to_contain_text("in use: ")
    project.suite(questions(1), cells=[{"label": label} for label in "abcde"])
    latencies = {"a": 100, "b": 100, "c": 101, "d": 40, "e": 41}
    project.recorded(
        [{"id": "q0", "cell": label, "answer": "Marta", "latencyMs": ms} for label, ms in latencies.items()]
    )
    plot = visit(write_report(project), viewport=PHONE).get_by_role("img", name="Quality against latency")
    assert sorted(", ".join(plot.locator(".point text").all_text_contents()).split(", ")) == list("12345")
    dots = [dot.bounding_box() for dot in plot.locator("circle").all()]
    assert len(dots) > 1
    assert all(abs(one["x"] - other["x"]) >= one["width"] for one, other in combinations(dots, 2))


def test_the_cost_plot_places_each_priced_cell_by_its_cost_and_quality(project, visit):
    project.suite(questions(1), cells=[{"label": label} for label in ("cheap", "dear", "silent")])
    lines = answers("Marta")
    for label, answer, tokens in (("cheap", "Olaf", 1_000), ("dear", "Marta", 9_000)):
        lines += answers(answer, cell=label, model="gpt-4o", usage={"inputTokens": tokens, "outputTokens": 0})
    project.recorded(lines)
    panel = visit(write_report(project)).locator(".panel", has_text="Quality against cost")
    expect(panel.locator(".point")).to_have_count(2)
    cheap, dear = (
        panel.locator(".point", has_text=name).locator("circle").bounding_box() for name in ("cheap", "dear")
    )
    assert cheap["x"] < dear["x"]
    assert cheap["y"] > dear["y"]
    expect(panel).to_contain_text("A cell of unknown cost is not plotted.")


def test_each_gate_leads_to_the_cases_behind_it(project, visit):
    cases = questions(6, answerMustMention=["Marta"], contextMustMention=["light"])
    cases[0]["tags"], cases[1]["mustPass"] = ["billing"], True
    project.suite(cases, tagGates={"billing": {"passRate": {"min": 1}}})
    lines = answers("Olaf", "Olaf", *["Marta"] * 4, context=["the light"], latencyMs=10)
    lines[2]["context"] = ["the dark"]
    lines[3]["latencyMs"], lines[4]["latencyMs"] = 500, 900
    project.recorded(lines)
    page = visit(write_report(project, "--min", "contextPassRate=1", "--max", "latencyP95Ms=100"))
    behind = {"billing": ["q0"], "mustPass": ["q1"], "contextPassRate": ["q2"], "latencyP95Ms": ["q4", "q3"]}
    for gate, rows in behind.items():
        page.locator(".failing").get_by_role("link", name=gate).press("Enter")
        assert listed(page) == rows


def test_a_search_reads_users_text_alone_folded_and_in_phrases(project, visit):
    texts = ["What’s the fare?", "A ferry to İstanbul", "STRASSE north light", "light of the north", "Lost and found"]
    project.suite([question(f"q{number}", text) for number, text in enumerate(texts)])
    project.recorded(answers("Marta", "**Marta** rows", "Olaf", "Olaf", "Olaf"))
    page = visit(write_report(project))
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
        page.get_by_label("Search").fill(query)
        assert listed(page) == rows, query


def test_a_sections_link_keeps_the_filters_in_the_address(visit, desk):
    page = visit(desk, "#suite=desk&tag=billing")
    page.get_by_label("Parts of desk").get_by_role("link", name="Slices").click()
    expect(page).to_have_url(re.compile("suite=desk&tag=billing$"))
    for tab in (page, visit(desk, "#" + page.url.partition("#")[2], tab=1)):
        expect(tab.locator("#suite-0-slices h3")).to_be_in_viewport()
        expect(grid_of(tab).get_by_role("combobox", name="Tag")).to_have_value("billing")


def test_a_broken_case_is_counted_once_shows_its_words_and_leads_to_the_next(project, visit):
    project.suite(questions(4), cells=[{"label": label} for label in "abc"])
    preamble = "Thank you for asking about the light. " * 60
    project.recorded(answers(*[f"{preamble}Ask Marta."] * 4))
    write_report(project, "--json", "before.json")
    project.recorded(answers(*(f"{preamble}Ask {name}." for name in ("Olaf", "Marta", "Marta", "Ines"))))
    page = visit(write_report(project, "--baseline", "before.json"))
    broken = page.locator("table.broken")
    expect(broken.locator("thead")).to_contain_text("2 broken cases, in 3 cells")
    expect(broken.locator("del")).to_have_text(["Marta.", "Marta."])
    expect(broken.locator("ins")).to_have_text(["Olaf.", "Ines."])
    expect(broken.locator(".why").first).to_have_text('answer-content: missing "Marta"')
    broken.get_by_role("link").first.press("Enter")
    page.reload()
    trial = page.get_by_role("dialog")
    trial.get_by_role("button", name="Next case").press("Enter")
    expect(trial.locator("header")).to_contain_text("2 of 2 listed")
    expect(trial.locator("[data-field=later]")).to_have_text("… about the light. Ask Ines.")
    expect(trial.get_by_role("button", name="Next case")).to_have_attribute("aria-disabled", "true")


def test_a_broken_decision_and_a_baseline_file_are_told_in_words(project, visit):
    discovery(project, ["a"])
    project.recorded([discovered(0, "a", 0.9, 0.9)])
    write_report(project, "--json", "before.json")
    run(project, "baseline", "latest")
    project.recorded([discovered(0, "b", 0.9, 0.9)])
    page = visit(write_report(project, "--baseline", "before.json"))
    expect(page.locator(".said")).to_have_text(["pick: a", "pick: b"])
    row = visit(write_report(project, "--baseline", "baseline.json")).locator("table.broken tbody")
    expect(row).to_contain_text(re.compile("keeps no outputs.*pick: b.*labelled a; picked b"))


def test_stepping_through_disagreements_keeps_the_list_and_the_persons_label(project, visit):
    project.suite(questions(4))
    project.recorded(answers("Marta", "Marta", "Marta", "Olaf"))
    write_report(project)
    project.write("labels.csv", "case,label\nq0,no\nq1,yes\nq2,yes\nq3,yes\n")
    run(project, "report", "latest", "--labels", "labels.csv", "--html", "report.html")
    page = visit(project.root / "report.html")
    page.get_by_text("2 disagreements").press("Enter")
    page.locator(".audit a.to-trial").first.press("Enter")
    trial = page.get_by_role("dialog")
    expect(trial.locator(".label")).to_have_text("A person labelled this wrong.")
    trial.get_by_role("button", name="Next case").press("Enter")
    expect(trial.locator("h2")).to_contain_text("q3")
    expect(trial.locator(".label")).to_have_text("A person labelled this right.")


def test_steps_lie_on_a_time_line_with_the_first_wrong_one_open(project, visit):
    project.suite([question("q0", forbiddenTools=["erase"]), question("q1", tools=["refund"])], story=None)
    steps = [
        {"kind": "tool", "name": "look_up", "arguments": {"id": 7}, "result": "ok", "durationMs": 100},
        {"kind": "tool", "name": "erase", "arguments": {"who": HOSTILE}, "result": "gone", "durationMs": 300},
    ]
    project.recorded(answers("Done", "Done", steps=steps))
    page = visit(write_report(project))
    expect(page.get_by_label("Steps of default").locator("tbody th")).to_have_text(["erase", "look_up"])
    trial = open_case(page)
    first, second = (bar.bounding_box() for bar in trial.locator(".time-line .bar").all())
    assert second["x"] == pytest.approx(first["x"] + first["width"], abs=1)
    assert second["width"] == pytest.approx(3 * first["width"], abs=2)
    expect(trial.locator(".time-line .wrong")).to_contain_text("erase✗first wrong step")
    expect(trial.get_by_text(HOSTILE)).to_be_visible()
    expect(trial.locator(".blame")).to_contain_text("Blame: tool")
    expect(trial).not_to_contain_text("firstWrongStep")
    trial.get_by_role("button", name="Next case").press("Enter")
    expect(trial.locator(".time-line > li").last).to_have_text("✗an expected call is missing")


def test_a_session_shows_each_turn_with_its_own_checks(project, visit):
    write_session(project)
    turns = open_case(visit(write_report(project))).locator(".turn")
    expect(turns.locator(".asked")).to_have_text(
        ["Turn 1Where is it?✓passed", "Turn 2Refund it✗failed", "Turn 3Thanks"]
    )
    expect(turns.first.locator("[data-field=answer] mark.wanted")).to_have_text("shipped")
    expect(turns.first.locator(".time-line")).to_contain_text("get_order")
    expect(turns.nth(1).locator(".checks")).to_contain_text('missing "refunded"')


def test_what_is_missing_unsupported_or_not_retrieved_is_marked(project, visit):
    reference = (
        "Marta keeps the north light and trims its wick at dusk. She also rows the mail across on Fridays. "
        "In winter her brother Olaf clears the snow from the long causeway before the children walk to school."
    )
    quote = "She also rows the mail across on Fridays."
    project.suite([question("q0", answer=reference, evidence=[quote])], story=reference, metrics=["groundedness"])
    answer = "Marta keeps the north light and trims its wick at dusk. Zeppelins deliver marzipan."
    project.recorded(answers(answer, context=["Marta keeps the north light and trims its wick at dusk."]))
    trial = open_case(visit(write_report(project)))
    missing = trial.locator("[data-field=reference] mark.missing").all_text_contents()
    assert {"mail", "causeway"} <= set(missing)
    assert "wick" not in missing
    expect(trial.locator(".checks > li", has_text="completeness").locator("> .badge")).to_have_text("●measured")
    expect(trial.locator("[data-field=answer] mark.unwanted")).to_have_text("Zeppelins deliver marzipan.")
    expect(trial.locator(".claims li", has_text="not retrieved")).to_contain_text(quote)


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
    page.locator(".index").get_by_role("link").nth(5).click()
    expect(page.locator("#series-5 .plot")).to_be_visible()
