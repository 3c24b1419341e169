import json
import resource
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from evalrun.store import database
from tests.support.project import answers, questions

FORMATS = Path(__file__).parent / "formats"


@pytest.fixture
def ready(project):
    project.suite(questions(2))
    project.recorded(answers("Marta", "no"))
    return project


def test_four_runs_at_once_are_four_whole_runs(project):
    project.suite(questions(300))
    project.recorded(answers(*["Marta"] * 300))
    processes = [project.start("suite", "--quiet") for _ in range(4)]
    assert [project.finish(process).code for process in processes] == [0] * 4
    assert [line.split()[-2:] for line in project.run("runs").out.splitlines()[2:]] == [["300", "0"]] * 4
    assert (project.root / ".evalrun/.gitignore").read_text() == "*\n"


def test_runs_show_and_prune(ready):
    assert "No runs" in ready.run("runs").out
    assert not (ready.root / ".evalrun").exists()
    printed = ready.run("suite").out
    newest = ready.results().json["runId"]
    assert ready.run("show", newest[:5]).out == printed
    assert "answer: no" in ready.run("show", "latest", "--case", "q1").out
    assert ready.run("show", "latest", "--case", "q7").code == 2
    assert [line.split()[0] for line in ready.run("runs", "--prune", "1").out.splitlines()[2:]] == [newest]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (None, "is damaged"),
        ("PRAGMA user_version = 99", "newer evalrun"),
        ("PRAGMA application_id = 1", "another program"),
    ],
)
def test_a_store_that_cannot_be_used_is_left_as_it_is(ready, statement, message):
    ready.run("suite")
    path = ready.root / ".evalrun/evalrun.db"
    if statement:
        with closing(sqlite3.connect(path)) as store:
            store.execute(statement)
    else:
        path.write_bytes(b"not a database" * 100)
    before = path.read_bytes()
    for command in (["suite"], ["runs"], ["show", "latest"]):
        outcome = ready.run(*command)
        assert outcome.code == 3
        assert message in outcome.text
    assert path.read_bytes() == before


def test_a_full_disk_loses_no_earlier_run(ready):
    first = ready.results().json["runId"]
    ready.suite(questions(100))
    ready.python("def answer(request): return 'Marta ' * 5000")
    outcome = ready.spawn("suite", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000)))
    assert outcome.code == 3
    assert "Is the disk full?" in outcome.text
    assert "1/2" in ready.run("show", first).out


def test_a_later_migration_keeps_stored_runs(ready, monkeypatch):
    ready.run("suite")
    monkeypatch.setitem(database.MIGRATIONS, "notes", ("ALTER TABLE runs ADD COLUMN note TEXT",))
    assert "1/2" in ready.run("show", "latest").out
    with closing(sqlite3.connect(".evalrun/evalrun.db")) as store:
        assert store.execute("SELECT note, user_version FROM runs, pragma_user_version").fetchall() == [
            (None, len(database.MIGRATIONS))
        ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_results_file_stands_alone_however_it_was_saved(ready, encoding):
    original = ready.results()
    ready.write("r.json", json.dumps(original.json, indent=2, sort_keys=True).encode(encoding))
    shutil.rmtree("suites")
    shutil.rmtree(".evalrun")
    assert ready.run("report", "r.json", "--json", "-").json == original.json


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda results: json.dumps(results)[:-40], "damaged or cut short"),
        (lambda results: "", "damaged or cut short"),
        (lambda results: results | {"formatVersion": 99}, "newer evalrun"),
        (lambda results: {"results": []}, "not an evalrun results file"),
        (lambda results: "[1, 2]", "not an evalrun results file"),
        (lambda results: results | {"cells": 5}, "is damaged"),
        (lambda results: results | {"suites": []}, "is damaged"),
        (lambda results: results | {"results": results["results"] * 2}, "is repeated"),
        (lambda results: results | {"results": results["results"][:1]}, "fewer results"),
        (lambda results: results | {"results": [one | {"status": "fine"} for one in results["results"]]}, "results[0]"),
        (lambda results: results | {"cells": [cell | {"metrics": {}} for cell in results["cells"]]}, "is damaged"),
    ],
)
def test_bad_results_files(ready, spoil, message):
    ready.write("r.json", spoil(ready.results().json))
    for command in (["show", "r.json"], ["suite", "--baseline", "r.json"], ["merge", "r.json"]):
        outcome = ready.run(*command)
        assert outcome.code == 2
        assert message in outcome.text


def holds(new, old):
    """Later versions may add keys, at any depth."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("version", sorted(FORMATS.iterdir()), ids=lambda path: path.name)
def test_what_each_format_version_stored_still_opens(project, version):
    shutil.copytree(version, project.root, dirs_exist_ok=True)
    stored = json.loads((version / "results.json").read_text())
    for run in (["results.json"], ["latest", "--store", "store"]):
        reopened = project.run("report", *run, "--json", "-").json
        for key in ("results", "cases"):
            assert all(holds(new, old) for old, new in zip(stored[key], reopened[key], strict=True))
        assert holds(reopened["cells"], stored["cells"])
        assert project.run("report", *run, "--html", "r.html", "--csv", "r.csv", "--junit", "r.xml").code == 0
        assert project.run("show", *run, "--by", "tag").code == 0
        assert project.run("compare", "baseline.json", *run).code == 0
        assert project.run("rescore", *run, "--baseline", "baseline.json").code == 0
    assert "passRate" in project.run("history", "--store", "store").out
    today = project.results("--store", "store", "--resume", "results.json", "--baseline", "baseline.json")
    assert today.code == 0
    assert today.statuses == [result["status"] for result in stored["results"]]
    assert all(result["reused"] for result in today.results if result["status"] != "error")


@pytest.mark.parametrize("version", sorted(FORMATS.iterdir()), ids=lambda path: path.name)
def test_a_store_that_cannot_be_written_is_listed_and_shown(project, monkeypatch, version):
    shutil.copytree(version / "store", project.root / ".evalrun")
    before = (project.root / ".evalrun/evalrun.db").read_bytes()
    connect = sqlite3.connect

    # Permissions do not bind root, so SQLite itself is told that the file is read-only.
    def read_only(path, **options):
        if ".evalrun" in str(path):
            return connect(f"file:{path}?mode=ro", uri=True, **options)
        return connect(path, **options)

    monkeypatch.setattr(sqlite3, "connect", read_only)
    run_id = json.loads((version / "results.json").read_text())["runId"]
    assert run_id in project.run("runs").out
    assert project.run("show", run_id).code == 0
    assert (project.root / ".evalrun/evalrun.db").read_bytes() == before
