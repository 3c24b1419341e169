"""An output replaces only a file of its own kind."""

import json
import os
import random
import resource
import shutil

import pytest

import evalrun
from evalrun.base.errors import UsageError
from evalrun.report.destinations import check_writable
from tests.support.project import REPOSITORY, answers, questions
from tests.support.sweeps import SWEEP, right

COMMANDS = {
    "json": "report latest --json",
    "junit": "report latest --junit",
    "markdown": "report latest --markdown",
    "csv": "report latest --csv",
    "html": "report latest --html",
    "baseline": "baseline latest -o",
    "comparison": "compare latest latest --json",
    "audit": "audit latest filled.csv --json",
    "history": "history --json",
    "history page": "history --html",
}
USERS_FILES = {
    "app.py": "x = 1\n",
    "package/__init__.py": "",
    "agent.go": "package main\n",
    "README.md": "# Our evals\n\n## evalrun: how to run it\n",
    "index.html": "<!doctype html><title>Home</title>",
    "pom.xml": '<?xml version="1.0"?>\n<project/>',
    "package.json": '{"name": "app", "results": []}',
    "cut.json": '{"formatVersion": 2, "results": [',
    "questions.csv": "id,input,answer\nq0,Who?,Marta\n",
    "questions.jsonl": '{"id": "q0"}\n{"id": "q1"}\n',
    "questions.xlsx": b"PK\x03\x04\xff\x00",
    "notes.txt": "a line\n".encode("utf-16"),
    "filled.csv": "case,label\nq0,yes\n",
    "reviewed.csv": "suite,cell,case,repeat,status,score,label\ns,default,q0,0,passed,1,no\n",
    "prompts/system.j2": "{{ input }}",
    ".env": "KEY=1\n",
}


@pytest.fixture
def files(project):
    """Each file of a project, with the kind of output that may replace it."""
    project.suite(questions(1))
    project.recorded(answers("Marta"))
    project.run("suite")
    kinds = {project.write(name, content): None for name, content in USERS_FILES.items()}
    for name in ("evalrun.yaml", "outputs.jsonl", "suites/s/eval.json", "suites/s/story.nl", ".evalrun/evalrun.db"):
        kinds[project.root / name] = None
    kinds[project.write("fitted.json", {"formatVersion": 1, "calibrations": []})] = "calibration"
    for number, (kind, command) in enumerate(COMMANDS.items()):
        assert project.run(*command.split(), f"output-{number}").code == 0
        kinds[project.root / f"output-{number}"] = kind
    return kinds


def another_name(path, root, rng):
    """The same file, by way of a folder that is not there, a link, or its plain names."""
    relative = path.relative_to(root)
    link = root / f"link-{rng.getrandbits(64)}"
    link.symlink_to(path)
    return str(rng.choice([path, relative, f"./{relative}", f"missing/../{relative}", link]))


def may_replace(name, kind):
    try:
        check_writable(name, "--flag", kind)
    except UsageError:
        return False
    return True


def test_each_kind_of_output_against_each_kind_of_file(project, files):
    rng = random.Random(12)
    for path, own_kind in files.items():
        for kind in (*COMMANDS, "calibration"):
            name = another_name(path, project.root, rng)
            assert may_replace(name, kind) == (kind == own_kind), (kind, path.name, name)


def test_each_command_replaces_its_own_file_and_no_other(project, files):
    rng = random.Random(15)
    for kind, command in COMMANDS.items():
        own = next(path for path in files if files[path] == kind)
        assert project.run(*command.split(), own).code == 0
        for victim in rng.sample([path for path in files if path != own], 3):
            before = victim.read_bytes()
            outcome = project.run(*command.split(), another_name(victim, project.root, rng))
            assert "Name another file" in outcome.text
            assert outcome.code == 2
            assert victim.read_bytes() == before


def test_an_empty_file_a_reformatted_one_and_a_released_one_are_replaced(project):
    assert may_replace(str(project.write("temporary", "")), "html")
    for version in "12":
        for name, kind in (("baseline.json", "baseline"), ("results.json", "json")):
            copy = shutil.copy(REPOSITORY / "tests/store/formats" / version / name, project.root)
            assert may_replace(copy, kind)
            project.write(name, json.dumps(json.loads((project.root / name).read_text()), sort_keys=True, indent=4))
            assert may_replace(copy, kind)


def test_a_plugins_format_replaces_only_what_is_not_known_to_be_something_else(project):
    assert may_replace(str(project.write("report.tap", "ok 1")), "tap")
    assert not may_replace(str(project.write("app.py", "x = 1")), "tap")
    assert not may_replace(str(project.write("b.json", {"formatVersion": 2, "kind": "baseline"})), "tap")


def test_labels_are_kept_whatever_path_leads_to_them(project):
    project.suite(questions(1))
    project.recorded(answers("Marta"))
    project.run("suite")
    labels = project.write("labels.csv", "case,label\nq0,yes\n")
    assert "never overwritten" in project.run("label", "latest", "-o", "missing/../labels.csv").text
    assert labels.read_text() == "case,label\nq0,yes\n"


def test_two_outputs_cannot_share_a_file(project):
    assert "both write to" in project.run("history", "--json", "h", "--html", "./h").text


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="it needs /dev/full")
@pytest.mark.parametrize("full", ["destination", "temporary folder"])
def test_a_workbook_on_a_full_disk_ends_with_the_message(project, full):
    project.suite(questions(100))
    project.recorded(answers(*["Marta " * 200] * 100))
    project.run("suite", "--quiet")
    options = {}
    if full == "destination":
        (project.root / "l.xlsx").symlink_to("/dev/full")
    else:
        options["preexec_fn"] = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))
    outcome = project.spawn("label", "latest", "-o", "l.xlsx", **options)
    assert outcome.err.splitlines()[-1].startswith("error: l.xlsx could not be written")
    assert outcome.code == 3


def test_a_first_run_does_not_write_a_report_over_its_store(project):
    with pytest.raises(evalrun.UsageError, match="is a database"):
        evalrun.run(SWEEP, target=right, csv=".evalrun/evalrun.db")
    with pytest.raises(evalrun.UsageError, match="a dry run"):
        evalrun.run(SWEEP, target=right, dry_run=True).write("report.html")


@pytest.mark.parametrize("documents", ["docs", "./docs/", '"docs/**/*.md"'])
def test_a_command_that_reads_no_suite_replaces_none_of_its_files(project, documents):
    project.write("suites/s/eval.yaml", f"documents: {documents}  # not notes.md\nquestionsFile: my tests.jsonl\n")
    inputs = {"docs/a/b/c/light.md": "Marta keeps the north light.", "my tests.jsonl": questions(1)}
    files = [project.write(f"suites/s/{name}", content) for name, content in inputs.items()]
    project.run("suite", "--kb-plugin", "kb-fast")
    for file in files:
        outcome = project.run("report", "latest", "--markdown", file)
        assert outcome.code == 2
        assert "is an input of eval.yaml" in outcome.text
    assert (
        project.run("report", "latest", "--markdown", project.write("suites/s/notes.md", "## evalrun: PASS")).code == 0
    )


@pytest.mark.parametrize(
    "command",
    [
        "suite --baseline b.json --json b.json",
        "suite --json app.py",
        "suite --html evalrun.yaml",
        "suite --csv .evalrun/evalrun.db",
        "suite --suite s --csv suites/other/q.csv",
        "baseline latest -o suites/s/eval.json",
        "baseline latest -o suites/s/story.nl",
        "baseline latest -o outputs.jsonl",
        "compare latest b.json --json b.json",
        "report r.json --csv r.json",
        "history --json .evalrun/evalrun.db",
    ],
)
def test_no_output_replaces_an_input(project, command):
    project.suite(questions(1))
    project.recorded(answers("Marta"))
    project.run("suite", "--json", "r.json")
    project.run("baseline", "latest", "-o", "b.json")
    project.write("app.py", "x = 1")
    project.write("suites/other/eval.json", {"questionsFile": "q.csv"})
    project.write("suites/other/q.csv", "id,input,answerMustMention\na,Who?,Marta\n")
    project.write("suites/other/story.nl", "Marta.")
    victim = project.root / command.split()[-1]
    before = victim.read_bytes()
    outcome = project.run(*command.split())
    assert outcome.code == 2
    assert "Name another file" in outcome.text
    assert victim.read_bytes() == before


def test_reports_and_baselines_may_be_written_again(project):
    project.suite(questions(1))
    project.recorded(answers("Marta"))
    for _ in range(2):
        assert project.run("suite", "--json", "r.json", "--csv", "suites/s/trials.csv").code == 0
        assert project.run("suite", "--resume", "r.json", "--json", "r.json").code == 0
        assert project.run("baseline", "latest").code == 0
