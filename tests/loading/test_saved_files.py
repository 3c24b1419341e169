"""Files as people save them read the same as clean ones."""

import csv
import io
import json
import unicodedata
from functools import partial

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from evalrun.base.errors import UsageError
from evalrun.base.schema import as_json
from evalrun.loading import yaml_text
from evalrun.loading.columns import ColumnMapper
from evalrun.loading.decoding import read_text
from evalrun.loading.json_text import parse_json
from evalrun.loading.tables import parse_csv
from tests.support.project import question

parse_yaml = partial(yaml_text.parse_yaml, warn=print)
STORY = "Маяк хранит Марта.\nZoé runs the café.\n"
QUESTIONS = [
    question("a", "Кто хранит маяк?", answerMustMention=["Марта"]),
    question("b", "Who runs the café?", answerMustMention=["Zoé"], contextMustMention=["café"]),
]
SAVES = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-le"),
    "decomposed": lambda text: unicodedata.normalize("NFD", text).encode(),
}


@pytest.mark.parametrize("save", SAVES.values(), ids=SAVES)
def test_encodings(project, save):
    project.write("suites/s/eval.json", save(json.dumps({"questions": QUESTIONS}, ensure_ascii=False, indent=1)))
    project.write("suites/s/story.nl", save(STORY))
    assert project.results("--combo", "symbolic-fast").statuses == ["passed", "passed"]


def test_the_c_locale(project):
    project.suite([*QUESTIONS, question("c", "Кто хранит маяк?", answerMustMention=["Иван"])], story=STORY)
    outcome = project.spawn("suite", "--json", "-", "--combo", "symbolic-fast", env={"LC_ALL": "C", "PYTHONUTF8": "0"})
    assert outcome.statuses == ["passed", "passed", "failed"]
    assert outcome.results[0]["output"]["answer"] == "Маяк хранит Марта."


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("id,input\nq1,Who runs the café in Malmö’s “old” town?", "cp1252"),
        ("id,input\nq1,Кто хранит северный маяк и когда уходит паром?", "cp1251"),
        ("id,input\nq1,谁负责看守北边的灯塔，渡船每天几点离开港口？", "gb18030"),
    ],
)
def test_legacy_encodings_are_read_and_named(tmp_path, text, encoding):
    (tmp_path / "q.csv").write_bytes(text.encode(encoding))
    warnings = []
    assert read_text(tmp_path / "q.csv", warnings.append) == text
    assert f"was read as {encoding}" in warnings[0]


@pytest.mark.parametrize(
    "table",
    [
        'id,input,answerMustMention,owner\nq1,"Who, then?",Marta|Mrs Holm && light,ops\n',
        "sep=;\nOur questions;;;\n;;;\n ID ;Input;Answer Must Mention;owner;\n\n"
        'q1;Who, then?;"Marta | Mrs Holm\nlight";ops;\n;;;\n',
        '```csv\ninput,id,answerMustMention,owner\n"Who, then?",q1,Marta|Mrs Holm && light,ops\n```\n',
        "owner\tanswer_must_mention\tINPUT\tid\nops\tMarta|Mrs Holm&&light\tWho, then?\tq1",
    ],
)
def test_spreadsheets(project, table):
    project.suite([], questionsFile="q.csv")
    project.write("suites/s/q.csv", table)
    (case,) = project.results("--combo", "symbolic-fast").json["cases"]
    assert case["id"] == "q1"
    assert case["input"] == "Who, then?"
    assert case["metadata"] == {"owner": "ops"}
    assert case["expected"] == {"answerMustMention": [["Marta", "Mrs Holm"], "light"]}


def test_yaml_terms_stay_the_text_that_was_typed(project):
    project.write("suites/s/story.nl", "Words.")
    project.write(
        "suites/s/eval.yaml",
        """
        _note: keys that start with an underscore are comments
        cells: [{label: 1.10, params: {top_p: 0.5, country: NO, zip: 007, on: true}}]
        questions:
          - id: 007
            input: 12:30
            must_pass: yes
            expected: {answer_must_mention: [No, 1.10, 12:30, 007, true, null, [1e3, 2020-01-01]]}
        """,
    )
    results = project.results().json
    (case,) = results["cases"]
    assert case["id"] == "007"
    assert case["input"] == "12:30"
    assert case["mustPass"]
    assert case["expected"]["answerMustMention"] == [
        "No",
        "1.10",
        "12:30",
        "007",
        "true",
        "null",
        ["1e3", "2020-01-01"],
    ]
    assert results["cells"][0]["label"] == "1.10"
    assert results["cells"][0]["config"]["params"] == {"top_p": 0.5, "country": "NO", "zip": "007", "on": True}


def test_json_numbers_are_terms_as_typed(project):
    project.write(
        "suites/s/eval.json", '{"questions": [{"id": 1, "input": "?", "expected": {"answerMustMention": [1.10, 0]}}]}'
    )
    project.recorded([{"id": 1, "answer": "1.10 or 0"}])
    assert project.results().statuses == ["passed"]


texts = st.text("a1 _:#-&*!|>'\"\\[]{},~\xa0é灯😀", max_size=10)
values = st.recursive(
    st.booleans() | st.integers() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)


@given(st.dictionaries(texts, values, min_size=1, max_size=3))
def test_json_and_yaml_agree(value):
    assert parse_json(json.dumps(value), "f") == value
    assert as_json(parse_yaml(json.dumps(value, ensure_ascii=False), "f")) == value


@given(st.text("[]{}:,-&*!|>\"'a1 \n#", max_size=30))
def test_parsers_refuse_rather_than_crash(text):
    for parse in (parse_json, parse_yaml):
        try:
            parse(text, "file")
        except UsageError as error:
            assert str(error).startswith("file: ")


@given(st.lists(st.text('ab ,;\t"\n|é', min_size=1).map(str.strip).filter(bool), min_size=1), st.sampled_from(",;\t"))
def test_any_cell_survives_any_delimiter(inputs, delimiter):
    table = io.StringIO()
    csv.writer(table, delimiter=delimiter, lineterminator="\n").writerows([("id", "input"), *enumerate(inputs)])
    records = parse_csv(table.getvalue(), "f", ColumnMapper(["id"]), [], print)
    assert [record["input"] for _, record in records] == inputs


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("input: Where is ticket #12?", '"Where is ticket #12?" is cut off at the #'),
        ("answerMustMention:\n  - the channel #general", "is cut off at the #"),
        ("answer: #1", "is cut off at the #"),
        ("answerMustMention: [1,000]", '"1,000" is parted at the comma'),
        ("answerMustMention: [é, $1,250 a month]", '"$1,250 a month" is parted'),
        ("params.size: [1,000, 2]", "is parted at the comma"),
        ("params.topK: [3,10,100]  # 3 is the default\ninput: 'ticket #12' # why\nanswer: [1, 250] # two", None),
    ],
)
def test_yaml_that_was_cut_is_noted(text, note):
    notes = []
    parse_yaml(text, "f", warn=notes.append)
    assert [note in each for each in notes] == ([True] if note else [])


def test_yaml_that_is_too_deep_names_the_limit():
    with pytest.raises(UsageError, match="limit of 64 levels"):
        parse_yaml("a: " + "[" * 2000 + "]" * 2000, "f")


def test_yaml_merges_and_comments_alone():
    assert parse_yaml("# nothing here\n", "f") is None
    text = "base: &base {a: x, b: y}\nown: {<<: *base, b: z}"
    assert parse_yaml(text, "f") == yaml.safe_load(text)
