import json
import shlex
import subprocess
import sys

import pytest

import evalrun
from tests.support.project import REPOSITORY, answers, questions


def test_help_imports_nothing_heavy(project):
    command = [sys.executable, "-X", "importtime", "-m", "evalrun", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "httpx", "aiohttp", "yaml", "sqlite3"}


def test_version(project):
    assert project.run("--version").out == f"evalrun {evalrun.__version__}\n"


def test_help_cuts_no_summary_short(project):
    assert [line for line in project.run("--help").out.splitlines()[1:] if line.endswith("...")] == []


def test_run_points_to_the_command_that_runs(project):
    outcome = project.run("run", "billing")
    assert outcome.code == 2
    assert "evalrun suite" in outcome.text


def test_every_public_name_can_be_imported():
    assert [name for name in evalrun.__all__ if not hasattr(evalrun, name)] == []


def test_init_gives_suites_that_pass_and_never_overwrites(project):
    assert project.run("init").code == 0
    assert project.run("suite", "--suite", "suite01").code == 0
    edited = [project.write(name, "mine") for name in ("evalrun.yaml", "suites/suite01/story.nl")]
    assert project.run("init").code == 0
    assert [path.read_text() for path in edited] == ["mine", "mine"]


def test_the_commented_settings_are_valid_once_uncommented(project):
    project.run("init")
    settings = project.root / "evalrun.yaml"
    keys = ("models", "embeddings", "targets", "defaultTarget", " ")
    settings.write_text("\n".join(line[2:] for line in settings.read_text().splitlines() if line[2:].startswith(keys)))
    assert "my-rag" in settings.read_text()
    assert project.run("validate", "suite01").code == 0


def test_init_with_a_name_starts_a_small_suite(project):
    assert project.run("init", "billing").code == 0
    assert project.run("suite", "--suite", "billing", "--cell", "symbolic-fast").code == 0
    assert project.run("suite").code == 0
    assert project.run("init", "billing").code == 2
    assert project.run("init", "../up").code == 2


def test_init_prints_a_command_that_a_shell_can_run(project):
    command = project.run("init", "help desk", "--suites-dir", "my suites").out.partition("Next: evalrun")[2]
    assert project.run(*shlex.split(command)).code == 0


@pytest.mark.parametrize(
    "flags", ["--planner-plugin planner-depth", "--kb-plugin kb-thinkingdb", "--mode symbolic-only --profile fast"]
)
def test_the_examples_pass_under_a_filter(project, flags):
    assert project.run("suite", "--examples", *shlex.split(flags)).code == 0


def test_the_examples_validate_with_no_warning_about_their_stories(project):
    outcome = project.run("validate", "--examples")
    assert outcome.code == 0
    assert "the story lacks" not in outcome.text


def test_schemas_take_the_examples_and_refuse_a_misspelling(project):
    from jsonschema import Draft202012Validator

    suite, settings = (Draft202012Validator(project.run("schema", *name).json) for name in ([], ["settings"]))
    for file in REPOSITORY.glob("suites/*/eval.json"):
        suite.validate(json.loads(file.read_text()))
    assert not suite.is_valid({"questions": [{"id": "a", "input": "b", "expected": {"answerMustMentoin": ["c"]}}]})
    assert not suite.is_valid({"decision": "prompt", "storyFile": "x"})
    assert settings.is_valid({"_note": 1, "targets": {"t": {"type": "python", "call": "a:b"}}})
    assert not settings.is_valid({"targets": {"t": {"type": "python", "url": "a"}}})


@pytest.mark.parametrize(
    "command",
    ["suite --json", "baseline latest -o", "compare latest latest --json", "history --json", "controls latest --json"],
)
def test_the_device_of_standard_output_is_standard_output(project, command):
    project.suite(questions(1))
    project.recorded(answers("Marta"))
    project.run("suite")
    assert "formatVersion" in project.run(*command.split(), "/dev/stdout").json
