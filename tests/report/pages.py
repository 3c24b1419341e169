"""Reports for the tests of the HTML page."""

import asyncio
from html.parser import HTMLParser

from evalrun.records.history import HistoryPoint, HistorySeries
from evalrun.records.metrics import PASS_RATE
from evalrun.records.run import Layout
from evalrun.report.html.page import HtmlReport
from tests.support.project import answers, question, questions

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


def run(project, *arguments):
    # Playwright leaves its event loop marked as running between calls, and evalrun starts one of its own.
    parked = asyncio._get_running_loop()
    asyncio._set_running_loop(None)
    try:
        outcome = project.run(*arguments)
    finally:
        asyncio._set_running_loop(parked)
    assert outcome.code != 2, outcome.text


def write_report(project, *arguments):
    run(project, "suite", "--quiet", "--html", "report.html", *arguments)
    return project.root / "report.html"


def read_report(project, *arguments):
    return Document(write_report(project, *arguments).read_text(encoding="utf-8"))


class Suites:
    """Writes a project's suites, each with its own recorded lines."""

    def __init__(self, project):
        self._project, self._lines = project, []

    def add(self, name, cases, lines, **keys):
        self._project.suite(cases, name, **keys)
        self._lines += [line | {"suite": name} for line in lines]
        self._project.recorded(self._lines)


def two_cells(suites):
    """q0 passes in both, q1 only in a, q2 is flaky in b, and q3 fails on retrieval in a and errs in b."""
    cases = questions(4, answerMustMention=["Marta"], contextMustMention=["light"])
    cases[1] |= {"tags": ["ferry"], "input": "When does the boat go?"}
    good = {"answer": "Marta", "context": ["the light"]}
    lines = [
        *({"id": case, **good} for case in ("q0", "q1", "q2")),
        {"id": "q1", "cell": "b", **good, "answer": "Olaf"},
        {"id": "q2", "cell": "b", "repeat": 1, **good, "answer": "Ines"},
        {"id": "q3", "cell": "a", **good, "context": []},
    ]
    suites.add("two", cases, lines, repeats=2, cells=[{"label": label, "params": {"k": label}} for label in "ab"])


def session(suites):
    """Its first turn passes, its second fails, and its third expects nothing."""
    turns = [
        {"input": "Where is it?", "expected": {"answerMustMention": ["shipped"]}},
        {"input": "Refund it", "expected": {"answerMustMention": ["refunded"]}},
        {"input": "Thanks"},
    ]
    first = {"answer": "It has shipped.", "steps": [{"kind": "tool", "name": "get_order"}]}
    lines = [{"id": "chat", "turns": [first, {"answer": "I cannot."}, {"answer": "Any time."}]}]
    suites.add("session", [{"id": "chat", "turns": turns}], lines, story=None)


def nightly_runs(cells, fallen):
    """60 runs at 90%. The cell that has `fallen` had two outages, and then dropped to 60% in its 21st run."""
    series = []
    for label in (f"cell-{number}" for number in range(cells)):
        points = []
        for day in range(60):
            name = f"nightly-2026-03-{day:02}-with-a-long-name"
            point = HistoryPoint(f"run{day}", name, f"2026-03-01T00:{day:02}", f"{day:08}", 0.9, 0.83, 0.95, 100)
            if label == fallen and day in (18, 19):
                point.value, point.unmeasured, point.errors = 0.33, "85 of 100 trials erred", 85
            if label == fallen and day >= 20:
                point.value, point.low, point.high = 0.6, 0.5, 0.69
            if label == fallen and day == 20:
                point.step, point.git_changes = "worse", "digest"
            points.append(point)
        series.append(HistorySeries("s", label, PASS_RATE, points))
    return series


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
