"""A table of texts and labels as a discovery corpus."""

import pytest

from tests.drivers.decision_suites import catalog, options

TABLE = "text,category\nRefund my invoice,card_refund\nBook a flight,travel\nHello,oos\nBook a flight,Travel\n"


def suite(project, table=TABLE, file="rows.csv", **keys):
    project.write("suites/s/eval.json", {"decision": "agent-discovery", "corpusFile": file, **keys})
    project.write(f"suites/s/{file}", table)


def labels(outcome):
    return [case["expected"].get("agentId") for case in outcome.json["cases"]]


def test_the_labels_are_the_catalog_and_ids_survive_reordering(project):
    suite(project)
    outcome = project.results("--combo", "word-overlap")
    assert labels(outcome) == ["card_refund", "travel", None, "travel"]
    assert options(outcome.results[0], "agent") == ["card_refund", "travel"]
    suite(project, "text,category\nBook a flight,travel\nRefund my invoice,card_refund\n")
    assert project.results("--combo", "word-overlap").results[1]["case"] == outcome.results[0]["case"]


@pytest.mark.parametrize(
    ("file", "table", "columns"),
    [
        ("t.csv", "Frage;Ziel;text\nRefund;Billing;x\nFly;b;y\nHi;none;z\n", {"text": "Frage", "label": "Ziel"}),
        ("t.tsv", "Intent\tUtterance\na\tRefund\nb\tFly\nnone\tHi\n\tUnlabelled\n", None),
        (
            "t.jsonl",
            [{"q": "Refund", "y": "a"}, {"q": "Fly", "y": "b"}, {"q": "Hi", "y": "none"}],
            {"input": "q", "label": "y"},
        ),
    ],
)
def test_other_columns_and_a_catalog_of_ones_own(project, file, table, columns):
    suite(project, table, file, columns=columns)
    project.write("suites/s/agents.json", catalog())
    outcome = project.results("--combo", "word-overlap")
    assert labels(outcome) == ["a", "b", None]
    assert outcome.json["cases"][0]["input"]["request"] == "Refund"


def test_labels_that_differ_only_in_punctuation_are_warned_of(project):
    suite(project, TABLE + "Fly,travel.\nSail,Ｔｒａｖｅｌ\n")
    assert '"travel" and "travel." count as two agents' in project.run("validate").text


def test_a_column_that_resembles_a_known_one_is_the_users_own(project):
    suite(project, "idx,text,category,subcategory\n7,Refund,a,late\n8,Fly,b,\n")
    assert project.results("--combo", "word-overlap").json["cases"][0]["metadata"] == {
        "idx": "7",
        "subcategory": "late",
    }


def test_no_other_column_reaches_the_target(project, serve):
    server = serve(lambda request: {"answers": "a"})
    suite(project, 'id,text,category,tags,note\nr1,Refund,a,"x, y",SECRET\nr2,Fly,b,,SECRET\n')
    project.target(type="http", url=server.url)
    outcome = project.results("--tag", "y")
    assert server.requests[0].json["point"] == {"id": "r1", "request": "Refund"}
    assert outcome.json["cases"][0]["metadata"] == {"note": "SECRET"}


@pytest.mark.parametrize(
    ("table", "keys", "message"),
    [
        ("text,topic\nHi,a\n", {}, '"columns": {"label"'),
        ("text,category,intent\nHi,a,b\n", {}, '"category" and "intent" could both be the label'),
        ("text,category\nHi,a\n", {"columns": {"label": "Ziel"}}, "Ziel"),
        ("text,category\nHi,a\nHo,ghost\n", {"agentsFile": "own.json"}, 'rows.csv: line 3: unknown agent "ghost"'),
        ("id,text,category\n1,Hi,a\n1,Ho,b\n", {}, "already used"),
        ("Frage,Ziel\nHi,a\n", {}, '"columns": {"text"'),
        ("text,catgory\nHi,a\n", {}, 'Did you mean "category"'),
        ("text,category\n", {}, "has no cases"),
    ],
)
def test_a_table_that_cannot_be_read_is_refused(project, table, keys, message):
    suite(project, table, **keys)
    project.write("suites/s/own.json", catalog())
    outcome = project.run("suite")
    assert outcome.code == 2
    assert message in outcome.text
