import json

import pytest

from tests.support.project import answers, questions


@pytest.fixture
def shards(project):
    project.suite(questions(7), cells=[{"label": "a"}, {"label": "b"}], repeats=2, gate={"passRate": {"min": 0.8}})
    project.recorded(answers(*["Marta"] * 5, "no", "no", latencyMs=3))
    codes = [project.run("suite", "--shard", f"{index}/3", "--json", f"{index}.json").code for index in (1, 2, 3)]
    assert codes == [0, 0, 0]
    return project


def test_shards_are_even_and_merge_into_the_whole_run(shards):
    assert [len(json.loads((shards.root / f"{index}.json").read_text())["results"]) for index in (1, 2, 3)] == [
        10,
        9,
        9,
    ]
    whole = shards.results()
    (shards.root / "suites/s/eval.json").unlink()
    merged = shards.run("merge", "3.json", "1.json", "2.json", "--json", "-")
    assert merged.code == 1
    assert whole.code == 1
    for key in ("cells", "cases", "results", "verdict", "suites"):
        assert merged.json[key] == whole.json[key]
    assert shards.run("merge", "1.json", "2.json", "3.json", "--min", "passRate=0.7").code == 0


def test_merge_refuses(shards):
    for flags, files, message in [
        ([], "1.json 2.json", "missing: 3/3"),
        (["--shard", "2/3"], "1.json 2.json 3.json other.json", "repeated"),
        (["--shard", "3/4"], "1.json 2.json other.json", "one of 4 shards"),
        (["--shard", "3/3", "--limit", "5"], "1.json 2.json other.json", "mismatched"),
        ([], "other.json", "not a shard"),
    ]:
        shards.run("suite", *flags, "--json", "other.json")
        outcome = shards.run("merge", *files.split())
        assert outcome.code == 2
        assert message in outcome.text


def test_an_empty_shard_is_fine_and_one_with_errors_is_not(project):
    project.suite(questions(1))
    project.recorded(answers(None, "unused"))
    assert [project.run("suite", "--shard", f"{index}/2").code for index in (1, 2)] == [3, 0]


def test_a_shard_is_no_baseline(shards):
    assert "no stored run exited 0" in shards.run("merge", "1.json", "2.json", "3.json", "--baseline", "latest").text
    assert "is one shard" in shards.run("suite", "--baseline", "2.json").text


def test_shards_of_different_recordings_are_mismatched(shards):
    shards.recorded(answers(*["Marta"] * 7))
    shards.run("suite", "--shard", "3/3", "--json", "3.json")
    assert "mismatched" in shards.run("merge", "1.json", "2.json", "3.json").text


@pytest.mark.parametrize(("allowed", "code"), [(0.25, 0), (0.2, 3)])
def test_a_shard_fails_only_on_errors_that_the_other_shards_could_not_dilute(project, allowed, code):
    project.suite(questions(4))
    project.recorded(answers(None, "Marta", "Marta", "Marta"))
    assert project.run("suite", "--shard", "1/2", "--max", f"errorRate={allowed}").code == code
