"""Follows the docs as a reader would: saves each file that a page names, and runs its evalrun commands."""

import re
import shlex

import pytest

from evalrun.cli.main import app
from tests.support.project import REPOSITORY
from tests.support.server import Reply

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
BLOCK = re.compile(r"(?:`(?P<file>[\w./-]+)`:\n\n)?```(?P<language>\w*)\n(?P<body>.*?)```", re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [
        "suites",
        "connecting",
        "gates",
        "scaling",
        "benchmark",
        "extending",
        "choosing",
        "importing",
        "decisions",
        "agents",
        "routing",
        "discovery",
        "prompt",
        "checks",
    ],
)
def test_examples_run(project, serve, monkeypatch, page):
    def rag(request):
        if request.headers["authorization"] != "Bearer your-token" or not isinstance(request.json["k"], int):
            return Reply("", 400)
        return {"answer": "Marta", "sources": [{"text": request.json["q"]}]}

    text = (REPOSITORY / f"docs/{page}.md").read_text().replace("http://127.0.0.1:8000", serve(rag).url)
    ran = 0
    for block in BLOCK.finditer(text):
        if block["file"]:
            project.write(block["file"], block["body"])
        for program, *arguments in map(shlex.split, block["body"].splitlines()) if block["language"] == "sh" else ():
            if program == "export":
                monkeypatch.setenv(*arguments[0].split("="))
            else:
                outcome = project.run(*arguments)
                assert (program, outcome.code) == ("evalrun", 0), outcome.text
                ran += 1
    assert ran


def test_the_readme_runs_and_shows_todays_table(project, serve):
    server = serve(lambda request: {"answer": "€6", "sources": [{"id": "billing/prices.md", "text": "It is €6."}]})
    readme = (REPOSITORY / "README.md").read_text().replace("http://127.0.0.1:8000", server.url)
    printed = ""
    for block in BLOCK.finditer(readme):
        if block["file"]:
            project.write(block["file"], block["body"])
        for line in re.findall(r"^evalrun ([^#\n]*)", block["body"], re.MULTILINE):
            outcome = project.run(*shlex.split(line))
            assert outcome.code == 0, outcome.text
            printed += outcome.text
    rows = re.findall(r"^(\S.*%.*?) +\S+ms$", readme, re.MULTILINE)
    assert len(rows) == 3
    assert [row for row in rows if " ".join(row.split()) not in printed] == []


def test_the_readme_links_to_every_page():
    readme = (REPOSITORY / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"](docs/{page.name})" not in readme] == []


def test_the_python_page_runs(project):
    for block in BLOCK.finditer((REPOSITORY / "docs/python.md").read_text()):
        project.write(block["file"], block["body"])
    script = project.spawn(module="first_eval")
    assert (script.code, script.err) == (0, "")
    assert "PASS: 2 cells met the gates" in script.out
    assert "style=short 2.5 params.style chatty 7.5 short 2.5" in script.text
    assert (project.root / "report.html").exists()
    assert "1 passed" in project.spawn("test_help_desk.py", module="pytest").out


@pytest.mark.parametrize("page", ["models", "mrp-vm"])
def test_settings_examples_are_valid(project, page):
    project.write("evalrun.yaml", BLOCK.search((REPOSITORY / f"docs/{page}.md").read_text())["body"])
    assert project.run("plugins").code == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / file if file else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_command_and_flag_of_suite_is_documented(project):
    manual = (REPOSITORY / "docs/commands.md").read_text()
    flags = set(re.findall(r"^  (?:-\w, )?(--[a-z-]+)", project.run("suite", "--help").out, re.MULTILINE)) - {"--help"}
    assert len(flags) > 30
    assert not [
        name
        for name in (*flags, *(c.name or c.callback.__name__ for c in app.registered_commands))
        if f"`{name}" not in manual
    ]
