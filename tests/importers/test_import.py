"""evalrun import, on small samples in each tool's shape."""

import json
import shlex

import pytest

LIGHT, FERRY = "Marta Holm keeps the north light.", "The ferry leaves at seven."
WHO, WHEN = "Who keeps the north light?", "When does the ferry leave?"


class Imported:
    def __init__(self, project, source, *flags):
        self._project = project
        self.outcome = project.run("import", source, "--to", "suites/new", *flags)
        assert self.outcome.code == 0, self.outcome.text
        self.keys = json.loads((project.root / "suites/new/eval.json").read_text())
        self.cases = self.lines("questions")

    def lines(self, name):
        return [json.loads(line) for line in (self._project.root / f"suites/new/{name}.jsonl").read_text().splitlines()]

    def run(self, *flags):
        """The first command that import printed."""
        command = next(line for line in self.outcome.out.splitlines() if line.startswith("  evalrun suite"))
        return self._project.run(*shlex.split(command)[1:], "--json", "-", *flags)


def imported(project, name, content):
    project.write(name, content)
    return Imported(project, name)


def test_squad(project):
    answered = {"id": "1", "question": WHO, "answers": [{"text": "Marta Holm", "answer_start": 0}] * 2}
    impossible = {"id": "2", "question": "Who built the pier?", "answers": [], "is_impossible": True}
    article = {"title": "North_light", "paragraphs": [{"context": LIGHT, "qas": [answered, impossible]}]}
    suite = imported(project, "dev.json", {"version": "v2.0", "data": [article]})
    (document,) = suite.lines("documents")
    assert [case["expected"] for case in suite.cases] == [
        {"answer": ["Marta Holm"], "documents": [document["id"]]},
        {"unanswerable": True},
    ]
    outcome = suite.run("--combo", "symbolic-fast")
    assert outcome.statuses[0] == "passed"
    assert outcome.metric("mrr") == 1


@pytest.mark.parametrize(
    "record",
    [
        {"_id": "1", "context": [["Light", [LIGHT]], ["Ferry", [FERRY]]], "supporting_facts": [["Light", 0]] * 2},
        {
            "id": "1",
            "context": {"title": ["Light", "Ferry"], "sentences": [[LIGHT], [FERRY]]},
            "supporting_facts": {"title": ["Light"], "sent_id": [0]},
        },
    ],
)
def test_hotpotqa(project, record):
    suite = imported(project, "h.json", [record | {"question": WHO, "answer": "Marta Holm", "type": "bridge"}])
    expected = {"answer": "Marta Holm", "documents": ["Light"]}
    assert suite.cases == [{"id": "1", "input": WHO, "tags": ["bridge"], "expected": expected}]
    assert suite.run("--combo", "symbolic-fast").statuses == ["passed"]


def test_beir(project):
    project.write("b/corpus.jsonl", [{"_id": "d1", "title": "", "text": LIGHT}, {"_id": "d2", "text": FERRY}])
    project.write("b/queries.jsonl", [{"_id": str(n), "text": text} for n, text in enumerate((WHO, WHEN, "Why?"))])
    project.write("b/qrels/test.tsv", "query-id\tcorpus-id\tscore\n0\td1\t1\n")
    project.write("b/qrels/dev.tsv", "query-id\tcorpus-id\tscore\n1\td2\t2\n1\tgone\t1\n2\td1\t0\n9\td1\t1\n")
    assert 'unknown split "train"' in project.run("import", "b", "--to", "x", "--split", "train").text
    suite = Imported(project, "b", "--split", "dev")
    assert suite.cases == [{"id": "1", "input": WHEN, "expected": {"documents": {"d2": 2, "gone": 1}}}]
    assert len(suite.keys["_notCarriedOver"]) == 2
    assert suite.run("--combo", "symbolic-fast").statuses == ["passed"]


RAGAS = {"user_input": [WHO, WHEN], "reference": ["Marta Holm", "seven"], "response": ["Marta Holm.", "At nine."]}
RAGAS["retrieved_contexts"] = [[LIGHT, FERRY], [LIGHT]]
DEEPEVAL = [
    {"input": WHO, "actual_output": "Marta Holm.", "expected_output": "Marta Holm", "name": None},
    {"input": WHEN, "actual_output": "At nine.", "expected_output": "seven", "retrieval_context": LIGHT},
]
DEEPEVAL[0] |= {"retrieval_context": f"{LIGHT}|deepeval_source=f.md,deepeval_context={FERRY}", "context": "Ideal."}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("ragas.jsonl", [dict(zip(RAGAS, row, strict=True)) for row in zip(*RAGAS.values(), strict=True)]),
        ("pandas.json", {name: dict(enumerate(column)) for name, column in RAGAS.items()}),
        ("old.json", dict(zip(("question", "ground_truth", "answer", "contexts"), RAGAS.values(), strict=True))),
        (
            "numpy.csv",
            f"{','.join(RAGAS)}\n{WHO},Marta Holm,Marta Holm.,\"['{LIGHT}'\n '{FERRY}']\"\n"
            f"{WHEN},seven,At nine.,['{LIGHT}']",
        ),
        ("deepeval.jsonl", DEEPEVAL),
    ],
)
def test_stored_responses_are_scored_by_the_command_that_is_printed(project, name, content):
    outcome = imported(project, name, content).run()
    assert outcome.statuses == ["passed", "failed"]
    assert outcome.results[0]["output"]["context"] == [LIGHT, FERRY]


def test_what_was_not_stored_is_no_error(project):
    first = {"user_input": WHO, "reference": "Marta", "reference_context_ids": [1], "response": "Marta"}
    suite = imported(project, "r.jsonl", [first, {"user_input": WHEN, "reference": "seven", "rubrics": {"1": "bad"}}])
    assert suite.run().statuses == ["passed"]
    assert 'a check on "rubrics"' in suite.outcome.text


def test_long_references_need_no_judge_to_run(project):
    reference = "It is Marta Holm who keeps it, as her family has done for a very long time. " * 4
    suite = imported(project, "r.jsonl", [{"user_input": WHO, "reference": reference, "response": "Marta"}])
    outcome = suite.run()
    assert outcome.statuses == ["measured"]
    assert outcome.code == 3
    assert 0 < outcome.metric("completeness") < 0.5
    assert "--min completeness=VALUE" in suite.outcome.text


def test_beir_counts_no_hit_on_the_query_itself(project):
    project.write("b/queries.jsonl", [{"_id": "q1", "text": WHO}])
    project.write("b/qrels/test.tsv", "q1\td1\t1\n")
    Imported(project, "b")
    project.write("run.txt", "q1 Q0 q1 1 9 t\nq1 Q0 d1 2 3 t\n")
    project.target(type="recorded", file="run.txt")
    assert project.results().metric("mrr") == 1


@pytest.mark.parametrize(
    ("content", "flags", "expected"),
    [
        ("question,answer\nWho?,Marta", [], {"answer": "Marta"}),
        ("question,truth,answerMustNotContain\nWho?,Marta,no", [], {"answer": "Marta", "answerMustNotContain": ["no"]}),
        ("question,reference,is_answerable\nWho?,n/a,0", [], {"unanswerable": True}),
        (f"question,contexts,ground_truth\nWho?,['{LIGHT}'],Marta", [], {"answer": "Marta", "evidence": [LIGHT]}),
        (
            "Frage;Gold\nWho?;{'a': 'Marta', 'b': 1}",
            ["--column=input=Frage", "--column=answer=Gold.a"],
            {"answer": "Marta"},
        ),
    ],
)
def test_a_test_set_is_read_as_a_suite_would_read_it(project, content, flags, expected):
    project.write("set.csv", content)
    suite = Imported(project, "set.csv", *flags)
    assert [case["expected"] for case in suite.cases] == [expected]
    assert not (project.root / "suites/new/outputs.jsonl").exists()


def promptfoo(project, prompts, assertion=None, **test):
    test = {"vars": {"country": 'the "Isle"'}, "assert": [assertion or {"type": "icontains", "value": "a"}]} | test
    return imported(project, "promptfooconfig.json", {"prompts": prompts, "tests": [test]})


@pytest.mark.parametrize(
    ("prompts", "inputs"),
    [
        ("Capital of {{ country | upper }}?", ['Capital of THE "ISLE"?']),
        ([{"raw": "{% if country %}Where is {{country}}?{% endif %}", "label": "x"}], ['Where is the "Isle"?']),
        (["file://two.txt"], ['A the "Isle"', 'B the "Isle"']),
        ({"file://chat.json": "chat"}, ['Capital of the "Isle"?']),
    ],
)
def test_promptfoos_prompts_are_rendered(project, prompts, inputs):
    project.write("two.txt", "A {{country}}\n---\nB {{country}}\n")
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Capital of {{country}}?"}]
    project.write("chat.json", chat)
    suite = promptfoo(project, prompts)
    assert [case["input"] for case in suite.cases] == inputs
    assert "_notCarriedOver" not in suite.keys


def test_a_quoted_value_in_promptfoos_list_keeps_its_comma(project):
    suite = promptfoo(project, "{{country}}", {"type": "contains-any", "value": '"1,000", 12'})
    assert suite.cases[0]["expected"] == {"answerMustMention": [["1,000", "12"]]}
    assert "_notCarriedOver" not in suite.keys


@pytest.mark.parametrize(
    ("prompt", "assertion", "loss"),
    [
        ("{{country}}", {"type": "not-icontains", "value": " i "}, "starts or ends with a space"),
        ("{{country}}", {"type": "contains", "value": "US"}, "the case of letters"),
        ("{{country}}", {"type": "equals", "value": "Paris"}, "the exact match"),
        ("{{country}}", {"type": "llm-rubric", "value": "Polite", "threshold": 0.9}, "the threshold"),
        ("file://prompt.py:make", {"type": "icontains", "value": "b"}, "a prompt that code makes"),
    ],
)
def test_what_promptfoo_meant_and_is_lost_is_listed(project, prompt, assertion, loss):
    suite = promptfoo(project, prompt, **{"assert": [assertion, {"type": "icontains", "value": "a"}]})
    assert loss in suite.outcome.text
    assert "answerMustNotContain" not in suite.cases[0]["expected"]


def test_a_conversation_ends_in_its_question(project):
    turns = [("human", "Hi"), ("tool", "ok"), ("ai", "Hello"), ("human", WHO), ("ai", "Marta")]
    record = {"user_input": [{"type": role, "content": text} for role, text in turns], "reference": "Marta"}
    suite = imported(project, "r.jsonl", [record])
    assert suite.cases[0]["history"] == [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    assert suite.cases[0]["input"] == WHO
    assert "tool calls and tool results" in suite.outcome.text
    assert suite.run().statuses == ["passed"]


def test_expected_tools_are_imported_beside_a_reference(project):
    record = {"input": WHO, "expected_output": "Marta", "expected_tools": [{"name": "look"}]}
    (case,) = imported(project, "d.jsonl", [record]).cases
    assert case["expected"] == {"answer": "Marta", "tools": [{"name": "look"}]}


def test_records_of_mixed_shapes_are_imported_or_listed(project):
    records = [
        {"expected": {"evidence": LIGHT}, "expectations": {"must": "be polite"}},
        {"expectations": "name the keeper", "actual_output": "Marta", "tools_called": ["look", None]},
        {"expected": "Marta"},
    ]
    suite = imported(project, "d.jsonl", [{"question": WHO} | record for record in records])
    rubrics = [case["expected"]["rubric"] for case in suite.cases]
    assert rubrics == ["The answer must: be polite", "The answer must: name the keeper"]
    assert [document["text"] for document in suite.lines("documents")] == [LIGHT]
    assert suite.lines("outputs")[0]["steps"] == [{"kind": "tool", "name": "look"}]
    assert "d.jsonl: line 3" in suite.keys["_notCarriedOver"][0]


def test_promptfoo(project):
    project.write("pf/more.csv", 'query,__expected1,__expected2,__metadata:area\nWhen?,seven,"contains-any: 7,seven",x')
    project.write("pf/generate.py", "raise SystemExit")
    project.write(
        "pf/promptfooconfig.yaml",
        """
        prompts: ["{{query}}"]
        providers: [openai:gpt-4o-mini]
        assertionTemplates: {polite: {type: llm-rubric, value: Is polite}}
        defaultTest: {assert: [{type: not-icontains, value: as an AI}]}
        tests:
          - vars: {query: Who?, tenant: [acme, other]}
            providerOutput: Marta of acme
            assert:
              - {type: icontains-all, value: [Mart, "{{tenant}}"]}
              - {type: javascript, value: output.length < 9}
          - {vars: {query: How?}, assert: [$ref: "#/assertionTemplates/polite"]}
          - file://*.csv
          - file://generate.py:tests
        """,
    )
    suite = Imported(project, "pf")
    everywhere = {"answerMustNotContain": ["as an AI"]}
    assert [(case["input"], case.get("vars"), case["expected"]) for case in suite.cases] == [
        ("Who?", {"tenant": "acme"}, everywhere | {"answerMustMention": ["Mart", "acme"]}),
        ("Who?", {"tenant": "other"}, everywhere | {"answerMustMention": ["Mart", "other"]}),
        ("How?", None, everywhere | {"rubric": "Is polite"}),
        ("When?", None, everywhere | {"answer": "seven", "answerMustMention": [["7", "seven"]]}),
    ]
    assert 'a "javascript" assertion: pf/promptfooconfig.yaml: tests[0]' in suite.outcome.text
    assert "tests that code makes" in suite.outcome.text
    assert suite.run().statuses == ["passed", "failed"]


def test_a_promptfoo_test_may_opt_out_of_the_default_assertions(project):
    test = {"vars": {"q": "Who?"}, "assert": [{"type": "icontains", "value": "Marta"}]}
    tests = [test, test | {"options": {"disableDefaultAsserts": True}}]
    config = {"defaultTest": {"assert": [{"type": "icontains", "value": "light"}]}, "tests": tests}
    cases = imported(project, "promptfooconfig.json", config).cases
    assert [case["expected"]["answerMustMention"] for case in cases] == [["light", "Marta"], ["Marta"]]


def test_a_threshold_in_a_column_of_promptfoos_is_listed_as_lost(project):
    suite = imported(project, "tests.csv", "q,__expected,__config:__expected:threshold\nWho?,llm-rubric: Polite,0.9")
    assert "threshold or other setting in a __config column: tests.csv: line 2" in suite.outcome.text


def test_a_promptfoo_transform_that_only_picks_the_answer_keeps_its_tests(project):
    check = {"type": "icontains", "value": "Marta"}
    tests = [
        {"vars": {"q": "a"}, "options": {"transform": "output.answer"}, "assert": [check]},
        {"vars": {"q": "b"}, "assert": [check | {"transform": "JSON.parse(output).data.text"}]},
        {"vars": {"q": "c"}, "assert": [check | {"transform": "output.links"}]},
        {"vars": {"q": "d"}, "options": {"transform": "output.answer.slice(9)"}, "assert": [check]},
    ]
    suite = imported(project, "tests.json", tests)
    assert [case["input"] for case in suite.cases] == ["a", "b"]
    assert "path data.text" in " ".join(suite.outcome.text.split())


def test_a_promptfoo_config_reads_no_file_outside_the_project(project, monkeypatch):
    project.write("private.txt", "not for the suite")
    tests = [
        {"vars": {"q": text}, "assert": [{"type": "contains", "value": "a"}]} for text in ("a", "file://../private.txt")
    ]
    monkeypatch.chdir(project.write("work/tests.json", tests).parent)
    assert "1 case" in project.run("import", "tests.json", "--to", "new").text


def test_nothing_is_overwritten(project):
    project.write("r.jsonl", [{"user_input": WHO, "reference": "Marta"}])
    mine = project.write("suites/s/eval.yaml", "mine")
    for folder in ("suites/s", "suites", "r.jsonl", "r.jsonl/below"):
        assert project.run("import", "r.jsonl", "--to", folder).code == 2
    assert list(mine.parent.iterdir()) == [mine]
    assert mine.read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", [{"colour": "red"}], "is in no known format"),
        ("a.json", [1], "must be an object"),
        ("a.json", {"data": [{"paragraphs": [{"qas": []}]}]}, '"context" is missing'),
        ("a.jsonl", [{"user_input": None}], "holds no case that can be imported"),
        ("a.parquet", "PAR1", "is damaged, or no Parquet file"),
    ],
)
def test_bad_sources(project, name, content, message):
    project.write(name, content)
    outcome = project.run("import", name, "--to", "new")
    assert outcome.code == 2
    assert message in outcome.text
    assert not (project.root / "new").exists()
