"""Follows the docs as a reader would: saves each file that a page names, and runs its evalrun commands."""

import importlib
import re
import runpy
import shutil
import sys

import pytest

from evalrun.cli.main import app
from tests.support.manual import code_blocks, commands, read_page
from tests.support.project import REPOSITORY
from tests.support.server import Reply

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
WITH_EXAMPLES = [
    *("suites", "connecting", "checks", "gates", "choosing", "scaling", "importing", "extending", "benchmark"),
    *("agents", "decisions", "routing", "discovery", "prompt"),
]


def keep_one_example(project):
    """One shows that the commands work, and `make gate` runs them all."""
    for folder in (project.root / "suites").iterdir():
        if folder.name != "suite01":
            shutil.rmtree(folder)


@pytest.mark.parametrize("page", WITH_EXAMPLES)
def test_examples_run(project, serve, monkeypatch, page):
    def rag(request):
        if request.headers["authorization"] != "Bearer your-token" or not isinstance(request.json["k"], int):
            return Reply("", 400)
        return {"answer": "Marta", "sources": [{"text": request.json["q"]}]}

    ran = 0
    for program, *arguments in commands(project, read_page(f"docs/{page}.md", serve(rag))):
        if program == "export":
            monkeypatch.setenv(*arguments[0].split("="))
            continue
        assert program == "evalrun"
        outcome = project.run(*arguments)
        assert outcome.code == 0, outcome.text
        ran += 1
        if arguments == ["init"] and page in ("gates", "scaling"):
            keep_one_example(project)
    assert ran


def test_the_readme_runs_and_shows_todays_table(project, serve):
    server = serve(lambda request: {"answer": "€6", "sources": [{"id": "billing/prices.md", "text": "It is €6."}]})
    readme = read_page("README.md", server)
    printed = ""
    for program, *arguments in commands(project, readme):
        if program == "evalrun":
            outcome = project.run(*arguments)
            assert outcome.code == 0, outcome.text
            printed += outcome.text
    rows = re.findall(r"^(\S.*%.*?) +\S+ms$", readme, re.MULTILINE)
    assert len(rows) == 3
    assert [row for row in rows if " ".join(row.split()) not in printed] == []


def test_the_readme_links_to_every_page():
    readme = (REPOSITORY / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"](docs/{page.name})" not in readme] == []


def test_the_python_page_runs(project, capfd, monkeypatch):
    for block in code_blocks(read_page("docs/python.md")):
        project.write(block["file"], block["body"])
    runpy.run_path("first_eval.py", run_name="__main__")
    out, err = capfd.readouterr()
    assert err == ""
    assert "PASS: 2 cells met the gates" in out
    assert "style=short 2.5 params.style chatty 7.5 short 2.5" in " ".join(out.split())
    assert (project.root / "report.html").exists()

    monkeypatch.syspath_prepend(project.root)
    importlib.import_module("test_help_desk").test_answers_are_right_and_short(project.root / "store")
    del sys.modules["test_help_desk"], sys.modules["first_eval"]


@pytest.mark.parametrize("page", ["models", "mrp-vm"])
def test_settings_examples_are_valid(project, page):
    project.write("evalrun.yaml", code_blocks(read_page(f"docs/{page}.md"))[0]["body"])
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
    names = [*flags, *(command.name for command in app.registered_commands)]
    assert [name for name in names if f"`{name}" not in manual] == []
