"""Where the settings are found, and what `.env` adds."""

import os
from pathlib import Path

import pytest

from evalrun.base.errors import UsageError
from evalrun.loading.project import find_project
from evalrun.loading.settings import read_settings
from tests.support.project import answers, questions


def loaded(config=None):
    notes = []
    return read_settings(find_project(config, notes.append), notes.append), " ".join(notes)


def test_a_run_from_the_suites_folder_measures_the_projects_target(project, monkeypatch):
    project.suite(questions(1), gate={"passRate": {"min": 1}})
    project.recorded(answers("nobody"))
    monkeypatch.chdir(project.root / "suites")
    outcome = project.results("--suites-dir", ".")
    assert outcome.code == 1
    assert outcome.results[0]["output"]["answer"] == "nobody"
    assert "Using ../evalrun.yaml" in outcome.text


def test_the_project_is_the_folder_of_the_settings_unless_they_are_named(project, monkeypatch):
    project.write("evalrun.yaml", "allowPaths: [../handbook]")
    monkeypatch.chdir(project.write("a/b/file", "").parent)
    settings, _ = loaded()
    assert settings.project_folder == Path("../..")
    assert settings.folder == project.root
    assert settings.allowed_paths == [project.root.parent / "handbook"]
    assert loaded(Path("../../evalrun.yaml"))[0].project_folder == Path()


def test_the_search_ends_at_the_repositorys_root(project, monkeypatch):
    project.recorded([])
    project.write("inner/.git", "gitdir: elsewhere")
    monkeypatch.chdir(project.write("inner/deep/file", "").parent)
    settings, notes = loaded()
    assert settings.spec.targets == {}
    assert notes == ""


def test_settings_in_a_folder_that_all_users_share_are_not_picked_up(project, monkeypatch):
    project.write("shared/evalrun.yaml", "plugins: ['other:code']").parent.chmod(0o1777)
    monkeypatch.chdir(project.write("shared/mine/file", "").parent)
    assert loaded()[0].spec.plugins == []


def test_a_folder_with_suites_of_its_own_keeps_its_meaning_and_is_told(project, monkeypatch):
    project.recorded([])
    project.write("demo/suites/s/eval.json", {})
    monkeypatch.chdir(project.root / "demo")
    settings, notes = loaded()
    assert settings.spec.targets == {}
    assert settings.project_folder == Path()
    assert "pass --config ../evalrun.yaml" in notes


@pytest.mark.parametrize(
    "name",
    [
        *("evalrun.yaml.txt", "Evalrun.YAML", ".evalrun.yml", "eval-run.yaml", "evlarun.yaml", "evalrun.ymal"),
        *("evalrun (1).yaml", "evalrun.config.yaml", "evalrun.yaml ", "evalrun.json", "evalrun.toml", "evalrun"),
    ],
)
def test_a_near_miss_is_refused(project, name):
    project.write(name, '{"targets": {}}')
    with pytest.raises(UsageError, match="Rename it"):
        loaded()


@pytest.mark.parametrize(
    "name", ["evalrun.prod.yaml", "evalrun-ci.yaml", "evalrun.yaml.example", "eval.yaml", "evalrun.json", "evalrun.txt"]
)
def test_other_files_are_left_alone(project, name):
    project.write(name, '{"schemaVersion": 1, "models": {}}')
    assert loaded()[1] == ""


def test_the_real_environment_wins_and_is_not_changed(project, monkeypatch):
    monkeypatch.setenv("RAG_HOST", "real")
    written = '# ours\r\nRAG_HOST=file\r\nexport RAG_URL="http://${RAG_HOST}/ask"\r\n\r\nBAD="hunter2\r\n'
    project.write(".env", written.encode("utf-16"))
    settings, notes = loaded()
    assert settings.environment["RAG_HOST"] == "real"
    assert settings.environment["RAG_URL"] == "http://real/ask"
    assert "RAG_URL" not in os.environ
    assert ".env: line 5" in notes
    assert "hunter2" not in notes


def test_a_virtual_environment_called_env_is_no_file_of_variables(project):
    project.write(".env/pyvenv.cfg", "")
    assert loaded()[1] == ""


@pytest.mark.parametrize("folder", ["app/suites/s", "app/suites", "app"])
def test_settings_nearer_to_a_suite_are_named_when_the_built_in_pipeline_runs_instead(project, folder):
    project.write("app/suites/s/eval.json", {"story": "Marta.", "questions": [{"question": "Who?", "truth": "Marta"}]})
    project.write(f"{folder}/evalrun.yaml", "defaultTarget: builtin")
    run = ("suite", "--suites-dir", "app/suites", "--dry-run")
    assert f"{folder}/evalrun.yaml is not used, so this measures the built-in" in project.run(*run).text
    assert "is not used" not in project.run(*run, "--target", "builtin").text
    assert "is not used" not in project.run(*run, "--config", f"{folder}/evalrun.yaml").text


def test_suites_and_store_stand_beside_settings_found_above(project, monkeypatch):
    project.suite(questions(1))
    project.recorded(answers("no"))
    monkeypatch.chdir(project.root / "suites")
    outcome = project.results()
    assert outcome.code == 1
    assert outcome.cell()["target"] == "t"
    assert not (project.root / "suites/.evalrun").exists()
    assert outcome.json["runId"] in project.run("runs").out
