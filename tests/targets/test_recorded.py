"""Recorded outputs in the files that people have."""

import pytest

from tests.support.project import answers, question, questions


def run(project, name, content, cases=None, **spec):
    project.suite(cases or [question("a", "Who?", answer="Marta", documents=["1"])], story=None)
    project.write(name, content)
    project.target(type="recorded", file=name, **spec)
    return project.results()


@pytest.mark.parametrize(
    ("name", "content", "spec"),
    [
        ("o.csv", "user_input,response,retrieved_contexts,retrieved_context_ids\nWho? ,Marta,['x' 'y'],[1 2]", {}),
        ("o.csv", "ID;Answer;Context\na;Marta;[{'id': 1, 'text': 'x'}, {'id': 2, 'text': 'y'}]", {}),
        (
            "o.csv",
            "Frage,Antwort,Texte,Quellen\nWho?,Marta,['x' 'y'],1;2",
            {"columns": {"input": "Frage", "answer": "Antwort", "context": "Texte", "documents": "Quellen"}},
        ),
        (
            "o.json",
            [
                {"input": "Who?", "actual_output": "Marta", "context": ["ideal"]}
                | {"retrieval_context": ["x", "y"], "retrieved_ids": [1, 2]}
            ],
            {},
        ),
        ("o.jsonl", [{"id": "a", "answer": "Marta", "context": "['x', 'y']", "documents": "[1, 2]"}], {}),
        (
            "o.jsonl",
            [
                {
                    "id": "a",
                    "model_answer": "Marta",
                    "context": "[Document(id='1', page_content='x'), Document(id='2', page_content='y')]",
                }
            ],
            {},
        ),
        (
            "log.jsonl",
            [{"request": {"q": "Who?"}, "out": {"text": "Marta", "hits": [{"n": 1, "t": "x"}, {"n": 2, "t": "y"}]}}],
            {
                "columns": {
                    "input": "request.q",
                    "answer": "out.text",
                    "context": "out.hits[].t",
                    "documents": "out.hits[].n",
                }
            },
        ),
        ("o.yaml", "- {question: Who?, answer: Marta, context: [{id: 1, text: x}, {id: 2, text: y}]}", {}),
        ("o.txt", '{"id": "a", "answer": "Marta", "context": [{"id": 1, "text": "x"}, {"id": 2, "text": "y"}]}', {}),
    ],
)
def test_any_kind_of_file(project, name, content, spec):
    (result,) = run(project, name, content, **spec).results
    output = result["output"]
    assert result["status"] == "passed"
    assert output["answer"] == "Marta"
    assert output["context"] == ["x", "y"]
    assert [passage["id"] for passage in output["passages"]] == ["1", "2"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("run.tsv", "a\tQ0\t1\t1\t-2\tbm25\na\tQ0\t2\t2\t5e-1\tbm25\n\nb Q0 9 1 1 bm25\na Q0 3 3 0.5 bm25\n"),
        ("run.json", {"b": {}, "a": {"1": -2, "2": 0.5, "3": 0.5}}),
    ],
)
def test_a_retrieval_run_is_ranked_as_trec_eval_ranks_it(project, name, content):
    (result,) = run(project, name, content, [{"id": "a", "input": "Who?", "expected": {"documents": "1"}}]).results
    assert [passage["id"] for passage in result["output"]["passages"]] == ["3", "2", "1"]
    assert result["status"] == "passed"


def test_other_fields_are_kept_and_an_error_is_one(project):
    cases = [question("a", "Who?"), question("b", "Why?")]
    outcome = run(project, "o.csv", "id,answer,error,hops,latencyMs\na,Marta,,2,40\nb,Marta,db down,,", cases)
    assert outcome.statuses == ["passed", "error"]
    assert outcome.results[0]["output"]["extra"] == {"hops": 2}
    assert outcome.results[0]["durationMs"] == 40


def test_a_line_is_never_given_to_the_wrong_case(project):
    turns = [{"role": "user", "content": "Hi"}]
    cases = [question("twice", "A?"), question("other", "B?"), question("later", "C?") | {"history": turns}]
    cases.append({"input": "D?", "expected": {"answer": "Marta"}})
    lines = [{"input": "A?", "answer": "Marta", "_cell": "a comment"}, {"input": "A?", "answer": "Jonas"}]
    lines += [{"id": "x", "input": "B?", "answer": "Marta"}, {"id": "y", "input": "D?", "answer": "Marta"}]
    lines += [{"input": "C?", "history": [], "answer": "Jonas"}, {"input": "C?", "history": turns, "answer": "Marta"}]
    outcome = run(project, "o.jsonl", lines, cases)
    assert outcome.statuses == ["error", "error", "passed", "passed"]
    assert "line 1 and o.jsonl: line 2 both have this input" in outcome.results[0]["reason"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("o.csv", "question,answer,response\nWho?,a,b", '"answer" and "response" could both be the answer'),
        ("o.csv", "Frage,answer\nWho?,a", "has no column id or question"),
        ("o.csv", "id,cel,answer\na,b,c", 'Did you mean "cell"?'),
        ("o.jsonl", [{"answer": "a"}], '"id" is missing'),
        ("o.jsonl", [{"id": "a", "context": "['x', 'y]"}], "holds a list that cannot be read"),
        ("run.json", {"a": {"1": 2.0, "2": None}}, 'query "a": the score of "2" is no number'),
        ("run.txt", "a Q0 1 1 2.0 t\na Q0 1 2 1.0 t", 'line 2: query "a" has "1" twice'),
        ("run.txt", "a Q0 1 1 2.0 t\na Q0 2 2 nan t", "line 2: is not a TREC run's"),
    ],
)
def test_what_is_unclear_is_refused(project, name, content, message):
    outcome = run(project, name, content)
    assert outcome.code == 2
    assert message in outcome.text


@pytest.mark.parametrize("own", [{"success": False}, {"status": "failed"}, {"errors": ["spelling"]}])
def test_a_lines_own_grade_is_no_failed_call_unless_the_target_says_so(project, own):
    project.suite(questions(2))
    project.recorded([{"id": "q0", "answer": "Marta", **own}, {"id": "q1", "answer": "Marta", "error": "db down"}])
    outcome = project.results()
    assert outcome.statuses == ["passed", "error"]
    assert outcome.results[0]["output"]["extra"] == own
    assert 'If their calls failed, set "error"' in outcome.text
    project.target(type="recorded", file="outputs.jsonl", error="status || errors || success == `false`")
    assert project.results().statuses[0] == "error"


def test_the_most_specific_recorded_line_wins(project):
    project.suite(questions(1), cells=[{"label": "a"}, {"label": "b"}], repeats=2)
    project.recorded(
        [*answers("any"), *answers("a", cell="a"), *answers("a1", cell="a", repeat=1), *answers("1", repeat=1)]
    )
    assert [result["output"]["answer"] for result in project.results().results] == ["a", "a1", "any", "1"]


@pytest.mark.parametrize(
    ("lines", "message"),
    [(answers("a") * 2, 'line 2: id "q0" is given twice'), (answers("a", cel="x"), 'Did you mean "cell"?')],
)
def test_bad_recorded_lines(project, lines, message):
    project.suite(questions(1))
    project.recorded(lines)
    outcome = project.run("suite")
    assert outcome.code == 2
    assert message in outcome.text


def test_paths_are_relative_to_the_settings_and_unused_variables_are_not_needed(project):
    project.suite(questions(1))
    project.write("conf/out.jsonl", answers("Marta"))
    unused = {"type": "http", "url": "${NO_SUCH_VARIABLE}"}
    project.write("conf/e.yaml", {"targets": {"r": {"type": "recorded", "file": "out.jsonl"}, "unused": unused}})
    assert project.run("suite", "--config", "conf/e.yaml", "--target", "r").code == 0


def test_a_line_for_this_suite_beats_a_general_one(project):
    project.suite(questions(1))
    project.recorded([*answers("any"), *answers("Marta", suite="s"), *answers("other", suite="t")])
    assert project.results().statuses == ["passed"]
