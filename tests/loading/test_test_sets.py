"""A team's own test set is read as it is."""

import csv
import io
import json
import sys
from datetime import date
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalrun.base.errors import UsageError
from evalrun.drivers.question_answering import questions as reading
from evalrun.drivers.question_answering.columns import ColumnsSpec
from evalrun.loading.source import FolderSource
from tests.support.project import question, questions


@pytest.fixture
def read(project):
    """Returns the cases and the notes."""

    def read(content, name="q.csv", columns=None, has_own_scoring=False, **options):
        project.write(f"s/{name}", content)
        source = FolderSource(Path("s/eval.json"))
        source.has_own_scoring = has_own_scoring
        chosen = None if columns is None else ColumnsSpec.model_validate(columns)
        cases = reading.read_questions([], name, source, columns=chosen, **{"needs_checks": True} | options)
        if source.problems:
            raise UsageError(*source.problems)
        return cases, " ".join(source.warnings)

    return read


def table(*rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.csv", 'Question,Expected answer,Document IDs,owner\nWho?,Marta,"a.md, 7",ops'),
        ("q.csv", ",user_input,reference,reference_context_ids,owner\n0,Who?,Marta,\"['a.md', 7]\",ops"),
        ("q.tsv", "Our set\n\nquery\tground_truth\tdoc_ids\towner\nWho?\tMarta\ta.md; 7\tops"),
        ("q.jsonl", [{"question": "Who?", "ground_truth": "Marta", "document_ids": ["a.md", 7], "owner": "ops"}]),
        ("q.json", [{"input": "Who?", "expected_output": "Marta", "document ids": "a.md|7", "owner": "ops"}]),
        ("q.yaml", "- {query: Who?, expected: Marta, doc_ids: [a.md, 7], owner: ops, note: null}"),
    ],
)
def test_the_usual_names_are_understood_and_noted(read, name, content):
    (case,), notes = read(content, name)
    assert case.input == "Who?"
    assert case.metadata == {"owner": "ops"}
    assert case.expected == {"answer": "Marta", "documents": ["a.md", "7"]}
    assert "as expected.answer" in notes


def test_columns_maps_any_other_names(project):
    project.suite([], questionsFile="q.csv", columns={"input": "Frage", "answer": "antwort", "id": "Nr", "tags": "Art"})
    project.write("suites/s/q.csv", "Nr;Frage;Antwort;Art;input;vars.kunde\n1;Wer?;Marta;a, b;x;acme")
    project.recorded([{"input": "Wer?", "vars": {"kunde": "acme"}, "answer": "Marta"}])
    outcome = project.results()
    (case,) = outcome.json["cases"]
    assert case["id"] == "1"
    assert case["input"] == "Wer?"
    assert case["tags"] == ["a", "b"]
    assert outcome.statuses == ["passed"]


@pytest.mark.parametrize(
    ("content", "columns", "message"),
    [
        ("question,query,reference\na,b,c", None, '"question" and "query" could both be the input'),
        ("question,reference,ground_truth\na,b,c", None, "could both be the answer"),
        ("Frage,Antwort\nWer?,Marta", None, '"columns": {"input": "Frage"}'),
        ("Frage,Antwort\nWer?,Marta", {"input": "Frage", "answer": "Antwrt"}, 'Did you mean "Antwort"?'),
        ("question,refrence\na,b", None, "has no column with something to check"),
        ("question,reference\na,#N/A", None, "line 2: the cell for answer holds the error #N/A"),
        (
            "question,doc_ids\na,['a' 'b' ... 'y' 'z']",
            None,
            "line 2: the cell for documents holds a list that was short",
        ),
        ("question,doc_ids\na,\"{'a': 'high'}\"", None, 'the grade of "a" is no number'),
        ("question,reference,history\na,b,[{'role': 'usr' 'content': 'x'}]", None, 'Did you mean "user"?'),
    ],
)
def test_what_is_unclear_is_refused(read, content, columns, message):
    with pytest.raises(UsageError) as refusal:
        read(content, columns=columns)
    assert message in str(refusal.value)


def test_a_bare_answer_is_the_reference_where_there_is_no_other(read):
    (case,), notes = read("question,answer\na,b")
    assert case.expected == {"answer": "b"}
    assert '"answer" as expected.answer' in notes
    for other in ("ground_truth", "gt_answer"):
        (case,), notes = read(f"question,answer,{other}\na,ours,right")
        assert case.expected == {"answer": "right"}
        assert case.metadata["answer"] == "ours"
        assert 'not checked: "answer"' in notes


QUOTE = "Marta Holm keeps the north light."


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"truth": "Marta", "expected_tools": []}, {"answer": "Marta"}),
        ({"Ideal Response": "Marta", "expected_doc_id": 7}, {"answer": "Marta", "documents": ["7"]}),
        ({"answers": {"text": ["Marta", "Holm"], "answer_start": [0, 6]}}, {"answer": ["Marta", "Holm"]}),
        ({"outputs": {"answer": "Marta"}}, {"answer": "Marta"}),
        ({"reference_contexts": [f"<1-hop>\n\n{QUOTE}"]}, {"evidence": [QUOTE]}),
        ({"reference_contexts": ["灯塔由玛塔看守", "48 zones"]}, {"evidence": ["灯塔由玛塔看守", "48 zones"]}),
        ({"expected_sources": "员工手册.pdf; Staff Handbook"}, {"documents": ["员工手册.pdf", "Staff Handbook"]}),
        ({"relevant_chunks": "c1, c2"}, {"documents": ["c1", "c2"]}),
        ({"relevant_chunks": "[3, 4]"}, {"documents": ["3", "4"]}),
        ({"relevant_chunks": [QUOTE]}, {"evidence": [QUOTE]}),
        ({"relevant_chunks": ["c1", "c2"]}, {"documents": ["c1", "c2"]}),
        ({"relevant": [{"source": "a.pdf", "page": 2}]}, {"documents": ["a.pdf"]}),
        ({"gold_docs": [{"id": "a", "relevance": 2}]}, {"documents": {"a": 2}}),
        ({"retrieval_gt": [["a", "b"], ["c"]]}, {"documents": [["a", "b"], "c"]}),
        ({"evidence": [{"quote": QUOTE}], "answerable": True}, {"evidence": [QUOTE]}),
        ({"expected": ["a.md"]}, {"documents": ["a.md"]}),
        ({"expected": "answer", "answer": "Marta"}, {"answer": "Marta"}),
        ({"expected": {"answer": "Marta", "sources": ["a.md"]}}, {"answer": "Marta", "documents": ["a.md"]}),
        ({"reference": "Out of scope", "is_answerable": 0}, {"unanswerable": True}),
        ({"should_refuse": "yes"}, {"unanswerable": True}),
        ({"reference": "", "type": "no_answer"}, {"unanswerable": True}),
        ({"expected_keywords": "Marta, 2,000 lamps"}, {"answerMustMention": ["Marta", "2,000 lamps"]}),
        ({"must_not_include": ["maybe"], "source": "a.md"}, {"answerMustNotContain": ["maybe"], "documents": ["a.md"]}),
        (
            {"tools": "look, pay", "forbiddenTools": "delete", "agent": "billing"},
            {"tools": [{"name": "look"}, {"name": "pay"}], "forbiddenTools": ["delete"], "agent": "billing"},
        ),
        (
            {"reference_tool_calls": [{"name": "pay", "args": {"order": "A-1"}}]},
            {"tools": [{"name": "pay", "arguments": {"order": "A-1"}}]},
        ),
    ],
)
def test_teams_own_names_and_shapes_are_read(read, fields, expected):
    (case,), _ = read([{"question": "Who?"} | fields], "q.jsonl")
    assert case.expected == expected


@pytest.mark.parametrize(
    "column",
    [
        "agent",
        "tools",
        "evidence",
        "source_docs",
        "expected_keywords",
        "expected_page",
        "expected_agent",
        "expected_tools",
    ],
)
def test_beside_a_usual_reference_a_vague_column_stays_the_users_own_and_is_noted(read, column):
    cell = QUOTE if column == "evidence" else "mine"
    (case,), notes = read(f"question,reference,{column}\nWho?,Marta,{cell}")
    assert case.expected == {"answer": "Marta"}
    assert case.metadata == {column: cell}
    assert f'"{column}"' in notes


def test_a_few_unfilled_rows_are_noted_and_many_are_refused(read):
    cases, notes = read("question,truth\nWho?,Marta\nWhen?,\nWhere?,Oslo")
    assert [case.expected for case in cases] == [{"answer": "Marta"}, {}, {"answer": "Oslo"}]
    assert "line 3: expects nothing" in notes
    with pytest.raises(UsageError, match=r'line 3: "When\?" has no check'):
        read("question,truth\nWho?,Marta\nWhen?,\nWhere?,")


def test_a_later_name_is_left_to_the_users_own_metric(project):
    project.write(
        "mine.py", "import evalrun\n@evalrun.metric\ndef size(case, output): return len(case.metadata['truth'])"
    )
    project.write("suites/s/q.csv", "question,truth,expected_doc_id\nWho?,Jonas,a.md")
    project.suite([], questionsFile="q.csv", metrics=["size"])
    project.write("out.jsonl", [{"input": "Who?", "answer": "Marta"}])
    targets = {"t": {"type": "recorded", "file": "out.jsonl"}}
    project.write("evalrun.yaml", {"plugins": ["mine:size"], "targets": targets, "defaultTarget": "t"})
    outcome = project.results()
    assert outcome.json["cases"][0]["expected"] == {}
    assert outcome.metric("size") == 5


@pytest.mark.parametrize("key", ["tools", "forbiddenTools", "agent", "maxSteps", "evidence"])
@pytest.mark.parametrize("has_own_scoring", [False, True])
def test_a_later_key_of_expected_is_checked_and_stays_in_the_metadata(read, key, has_own_scoring):
    column, cell = f"expected.{key}", QUOTE if key == "evidence" else "3"
    content = f"id,input,answerMustMention,group,{column}\na,Who?,Marta,g,{cell}"
    (case,), _ = read(content, has_own_scoring=has_own_scoring)
    assert case.expected.keys() == {"answerMustMention", key}
    assert case.metadata == {"group": "g", column: cell}


def test_a_column_that_is_filled_only_in_the_last_rows_is_read(read):
    rows = "".join(f"Question {number}?,Marta,\n" for number in range(1100))
    cases, _ = read(f"question,reference,is_answerable\n{rows}Why?,Out of scope,no")
    assert cases[-1].expected == {"unanswerable": True}


def test_a_session_may_stand_among_questions_with_other_names(read):
    turns = [{"input": "Hi"}, {"input": "When?", "expected": {"answer": "seven"}}]
    (single, session), _ = read([{"question": "Who?", "truth": "Marta", "turns": 1}, {"turns": turns}], "q.jsonl")
    assert single.metadata["turns"] == 1
    assert [turn["input"] for turn in session.turns] == ["Hi", "When?"]


def test_metadata_that_is_no_object_is_kept(read):
    (case,), _ = read([{"question": "Who?", "type": "no_answer", "reference": "", "metadata": "draft"}], "q.jsonl")
    assert case.metadata == {"type": "no_answer", "metadata": "draft"}


def test_a_damaged_history_is_refused_in_its_row(read):
    with pytest.raises(UsageError, match="line 1: the cell for history holds a list that cannot be read"):
        read([{"question": "Who?", "reference": "Marta", "history": "['Hi'"}], "q.jsonl")


def test_a_column_whose_cells_do_not_fit_its_name_is_not_read(read):
    (case,), notes = read("question,reference,chat_history,answerable\nWho?,Marta,see the ticket,partly")
    assert case.expected == {"answer": "Marta"}
    assert not case.history
    assert 'not checked: "chat_history", "answerable"' in notes


HI = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]


@pytest.mark.parametrize(
    "fields",
    [
        {"question": "Who?", "chat_history": [{"type": "human", "content": "Hi"}, {"type": "ai", "content": "Hello"}]},
        {"question": "Who?", "chat_history": [["Hi", "Hello"]]},
        {"question": "Who?", "conversation_history": "User: Hi\nAssistant: Hello"},
        {"question": "Who?", "chat_history": [{"inputs": {"question": "Hi"}, "outputs": {"answer": "Hello"}}]},
        {
            "input": [
                {"speaker": "user", "text": "Hi"},
                {"from": "gpt", "value": "Hello"},
                {"role": "user", "parts": [{"text": "Who?"}]},
            ]
        },
        {"input": [*HI, {"role": "user", "content": [{"type": "text", "text": "Who?"}]}]},
        {"request": json.dumps({"messages": [*HI, {"role": "user", "content": "Who?"}]})},
    ],
)
def test_a_conversation_is_a_history_and_a_question(read, fields):
    (case,), _ = read([fields | {"reference": "Marta"}], "q.jsonl")
    assert case.input == "Who?"
    assert list(case.history) == HI


def test_an_object_in_a_cell_is_unwrapped_or_reached_by_a_path(read):
    (case,), _ = read(table(("input", "expectedOutput"), ('{"q": "Who?"}', "{'answer': 'Marta'}")))
    assert case.input == "Who?"
    assert case.expected == {"answer": "Marta"}
    two = table(("inputs", "gold"), ('{"q": "Who?", "site": 1}', '{"hits": [{"uri": "a"}], "text": "Marta"}'))
    assert '"columns": {"input": "inputs.q"}' in read(two)[1]
    (case,), _ = read(two, columns={"input": "inputs.q", "documents": "gold.hits[].uri"})
    assert case.input == "Who?"
    assert case.expected == {"documents": ["a"]}
    with pytest.raises(UsageError, match=r'columns\.input: unknown column "inputs\.x"'):
        read(two, columns={"input": "inputs.x"})


@pytest.mark.parametrize(
    "document",
    [
        {"version": 2, "items": [{"id": "a", "question": "Who?", "answer": "Marta"}]},
        {"meta": {}, "data": {"easy": [{"id": "a", "question": "Who?", "answer": "Marta"}]}},
        {"a": {"question": "Who?", "answer": "Marta"}},
        {"queries": {"a": "Who?"}, "corpus": {"d": QUOTE}, "answers": {"a": "Marta"}, "mode": "text"},
        {"id": ["a"], "question": ["Who?"], "answer": ["Marta"]},
    ],
)
def test_records_are_found_under_a_key_by_id_or_by_column(read, document):
    (case,), _ = read(document, "q.json")
    assert case.id == "a"
    assert case.expected == {"answer": "Marta"}


def test_a_list_beside_the_records_is_noted(read):
    _, notes = read({"cases": [{"question": "Who?", "answer": "Marta"}], "traps": ["Why?"]}, "q.json")
    assert 'Not read: "traps"' in notes


def test_a_row_for_each_document_is_one_case_a_question(read):
    cases, _ = read("query,doc_id,relevance\nWho?,a,2\nWhen?,a,yes\nWho?,b,0")
    assert [case.expected["documents"] for case in cases] == [{"a": 2, "b": 0}, {"a": 1}]
    (case,), _ = read("qid,query,doc_id\n1,Who?,a\n1,Who?,b")
    assert case.expected["documents"] == {"a": 1, "b": 1}


@pytest.mark.parametrize(
    ("row", "message"),
    [("a,3", 'line 4: gives another grade for "a"'), ("c,", "line 4: has no grade"), ("c,n/a", '"c" is no number')],
)
def test_a_grade_that_is_missing_or_in_conflict_is_refused(read, row, message):
    with pytest.raises(UsageError, match=message):
        read(f"query,doc_id,grade\nWho?,a,2\nWho?,b,1E+00\nWho?,{row}")


def test_parquet_is_read_with_its_lists_and_structs(read, project, monkeypatch):
    import pyarrow.parquet

    row = {"inputs": {"question": "When?"}, "reference": date(2024, 3, 5), "doc_ids": [7], "scan": b"\xff"}
    saved = pyarrow.BufferOutputStream()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row]), saved)
    (case,), _ = read(saved.getvalue().to_pybytes(), "q.parquet")
    assert case.input == "When?"
    assert case.expected == {"answer": "2024-03-05", "documents": ["7"]}
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(UsageError, match=r"needs the parquet extra\. Run: pip install pyarrow"):
        read(b"PAR1", "q.parquet")


json_values = st.recursive(
    st.sampled_from([None, True, 0, 1.5, "", "user", "a.md", QUOTE, "['a'", '{"text": 1}']),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["role", "content", "text", "id", "name", "answer", "messages"]), inner, max_size=2
        )
    ),
    max_leaves=5,
)
column_names = st.sampled_from(
    "id input question messages truth answer expected doc_id relevance reference_contexts chat_history history "  # noqa: SIM905
    "answerable expected_tools expected_keywords answerMustNotContain tags metadata vars".split()
)


@given(st.lists(st.dictionaries(column_names, json_values, max_size=4), max_size=3))
def test_any_records_are_cases_or_problems(records):
    source = FolderSource(Path("eval.json"))
    cases = reading.read_questions([{"question": "Who?"} | each for each in records], None, source, needs_checks=True)
    assert source.problems or all(case.expected for case in cases)


@pytest.mark.parametrize(
    ("check", "options", "expected"),
    [
        ("answerMustMention", {}, {"answerMustMention": ["[1]"]}),
        ("note", {"needs_checks": False, "has_own_oracles": True}, {}),
    ],
)
def test_a_table_that_ran_before_keeps_its_meaning(read, check, options, expected):
    (case,), notes = read(f"id,input,{check},reference,group,history,question\na,Who?,[1],Marta,g,old,x", **options)
    assert case.input == "Who?"
    assert case.expected == expected
    assert case.group is None
    assert case.history == ()
    assert case.metadata.items() >= {"reference": "Marta", "group": "g", "history": "old"}.items()
    assert '"reference" is only kept as metadata' in notes


def test_the_note_says_that_a_metric_of_ones_own_keeps_a_column_from_being_checked(read):
    (case,), notes = read("input,reference,reference_contexts\nWho?,Marta,Marta keeps it", has_own_scoring=True)
    assert case.expected == {"answer": "Marta"}
    assert "for the suite's own metric or oracle, and is not checked" in notes


def test_labels_above_our_header_stay_a_title(read):
    (case,), _ = read("ID,Question,Expected answer\nid,input,answerMustMention\na,Who?,Marta")
    assert case.expected == {"answerMustMention": ["Marta"]}


def test_every_key_of_a_case_has_a_column(read):
    header = ("question", "answerMustMention", "expected.answer", "expected.documents", "group", "history", "vars.f")
    turns = [{"role": "human", "content": "Hi"}]
    (case,), _ = read(table(header, ("a", "x", ["b", "c"], {"d": 2, 7: 0}, "g", turns, json.dumps({"year": 2020}))))
    assert case.expected == {"answerMustMention": ["x"], "answer": ["b", "c"], "documents": {"d": 2, "7": 0}}
    assert case.group == "g"
    assert case.history == ({"role": "user", "content": "Hi"},)
    assert case.vars == {"f": {"year": 2020}}
    cases, _ = read("question,reference,unanswerable\na,,TRUE\nb,0,no")
    assert [case.expected for case in cases] == [{"unanswerable": True}, {"answer": "0"}]


def test_numbers_are_text_as_typed_but_for_pandas_floats(read):
    lines = '{"input": "a", "expected": {"answer": [1.10, 0, true], "documents": 7}}'
    assert read(lines, "q.jsonl")[0][0].expected == {"answer": ["1.10", "0", "true"], "documents": ["7"]}
    cases, _ = read('question,reference,doc_id\na,3.0,12.0\nb,3.1,\nc,"[1, 2]",13.0')
    assert [list(case.expected.values()) for case in cases] == [["3.0", ["12"]], ["3.1"], ["[1, 2]", ["13"]]]


def test_made_ids_survive_reordering_and_corrections(read):
    rows = ["Who keeps the north light?,Marta,a", "Why?,fog,a", "Why?,ice,b", "When?,1,a", "When?,2,a", "When?,2,a"]
    header = "question,reference,vars.site\n"
    first, notes = read(header + "\n".join(rows))
    second, _ = read(header + "\n".join(reversed(rows)).replace("Marta", "Holm").replace("ice", "snow"))
    assert first[0].id.startswith("who-keeps-the-north-")
    assert [case.id for case in first[:4]] == [case.id for case in second[:1:-1]]
    assert len({case.id for case in first}) == 6
    assert '"When?" is asked more than once' in notes
    (respaced,), _ = read([{"input": "Who keeps  the north light? ", "expected": {"answer": 1}}], "q.jsonl")
    assert respaced.id == first[0].id


def test_inline_questions_need_no_id_and_take_the_usual_names(project):
    project.suite([{"question": "Who keeps the north light?", "reference": "Marta"}])
    assert project.results("--combo", "symbolic-fast").statuses == ["passed"]


@pytest.mark.parametrize(
    ("cell", "terms", "is_noted"),
    [
        ("maybe, perhaps", ["maybe, perhaps"], True),
        ("maybe;perhaps && x", ["maybe;perhaps", "x"], True),
        ('["maybe, perhaps"]', ["maybe, perhaps"], False),
        ("['maybe' 'perhaps']", ["maybe", "perhaps"], False),
        ("[['a', 'b'], 'c']", [["a", "b"], "c"], False),
        ("1,250", ["1,250"], False),
        ("[citation needed]", ["[citation needed]"], False),
        ('{"error": 1}', ['{"error": 1}'], False),
    ],
)
def test_forbidden_terms_in_a_cell(read, cell, terms, is_noted):
    (case,), notes = read(table(("id", "input", "answerMustNotContain"), ("a", "b", cell)))
    assert case.expected["answerMustNotContain"] == terms
    assert ("is one forbidden term" in notes) == is_noted


def test_a_value_under_no_header_is_noted(read):
    assert 'line 2: "free" stands under no header' in read("id,input,answerMustNotContain,\na,b,cheap,free")[1]
    assert read(",id,input,answerMustNotContain\n0,a,b,cheap")[1] == ""


@pytest.mark.parametrize(
    ("name", "content"),
    [("q.csv", "id,input,answerMustMention\n" + "".join(f"{n},?,x\n" for n in range(4))), ("q.jsonl", questions(4))],
)
def test_rows_are_counted_before_they_are_built_unless_flags_choose_among_them(project, monkeypatch, name, content):
    project.suite([], questionsFile=name)
    project.write(f"suites/s/{name}", content)
    monkeypatch.setattr(reading, "MAX_TRIALS", 3)
    assert "has more cases than the limit of 3 trials" in project.run("suite", "--dry-run").text
    assert project.run("suite", "--dry-run", "--limit", 2).code == 0
    monkeypatch.setattr(reading, "MAX_TRIALS", 4)
    assert project.run("suite", "--dry-run").code == 0


def test_the_schema_takes_snake_case(project):
    check = jsonschema.Draft202012Validator(project.run("schema").json)
    case = question(intents=[{"intent_must_mention": ["a"]}], answer_must_mention=["b"])
    assert check.is_valid({"suite_id": "s", "plugin_combos": [{"kb_plugin": "kb-fast"}], "questions": [case]})
    assert not check.is_valid({"suite_idd": "s"})
    assert not check.is_valid({"questions": [case | {"must_pass": 3}]})
    assert not check.is_valid({"questions": [question(intents=[{}])]})
