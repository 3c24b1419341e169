import json

import pytest

from tests.support.project import question, questions

CALLED = """
    import pathlib
    def answer(request):
        pathlib.Path("called").touch()
        return "Marta"
"""


@pytest.fixture
def refused(project):
    project.write("app.py", CALLED)
    project.target(type="python", call="app:answer", ownProcess=False)

    def run(*arguments):
        outcome = project.run("suite", *arguments)
        assert outcome.code == 2, outcome.text
        assert not (project.root / "called").exists()
        assert not (project.root / ".evalrun").exists()
        return outcome.text

    return run


def test_all_problems_come_in_one_message(project, refused):
    bad = [
        question("a", answerMustMentoin=["x"]),
        question("b", answerMustMention=[]),
        question("b"),
        question("c", answerMustMention=[" "]),
    ]
    project.suite(bad, titel="x")
    said = refused()
    assert 'suites/s/eval.json: unknown key "titel". Did you mean "title"?' in said
    assert (
        'eval.json: questions[0].expected: unknown key "answerMustMentoin". Did you mean "answerMustMention"?' in said
    )
    assert 'questions[1]: "b" has no check' in said
    assert 'questions[2]: id "b" is already used' in said
    assert "questions[3].expected.answerMustMention[0]: the term is empty" in said


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"pluginCombos": [{"label": "a"}, {"label": "a"}]}, 'pluginCombos[1]: label "a" is used twice'),
        ({"pluginCombos": [{"kbPlugn": "x"}]}, 'pluginCombos[0]: unknown key "kbPlugn". Did you mean "kbPlugin"?'),
        ({"pluginCombos": [{"kbPlugin": "kb-fats", "target": "builtin"}]}, 'Did you mean "kb-fast"?'),
        ({"matrix": {"kbPlugin": []}}, "matrix.kbPlugin: is an empty list"),
        ({"modes": ["symbolic"]}, 'Did you mean "symbolic-only"?'),
        ({"gate": {"answerPasRate": {"min": 1}}}, 'Did you mean "answerPassRate"?'),
        ({"gate": {"passRate": {"min": 80}}}, "Write 80% as 0.8"),
        ({"gate": {"passRate": {}}}, "sets no limit"),
        ({"oracles": [{"type": "os:system"}]}, 'unknown oracle "os:system"'),
        ({"oracles": [{"type": "response-well-formed"}]}, "cannot judge question-answering"),
        ({"target": "http://127.0.0.1:1"}, "unknown target"),
        ({"storyFile": "../../evalrun.yaml"}, "is outside the suites folder"),
        ({"storyFile": "story.txt"}, 'no such file. Did you mean "story.nl"?'),
        ({"repeats": 2_000_000}, "over the limit of 1,000,000"),
        ({"repeats": "often"}, 'repeats: must be a whole number, not "often"'),
        ({"repeats": True}, "repeats: must be a whole number, not true"),
        ({"story_file": "story.nl", "storyFile": "story.nl"}, "given twice"),
        ({"decision": "promt"}, 'Did you mean "prompt"?'),
    ],
)
def test_bad_suite_keys(project, refused, keys, message):
    project.suite([question()], **keys)
    assert message in refused()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("eval.json", '{"questions": [\n{"id": "a",}]}', "line 2, column"),
        ("eval.json", '{"title": "a", "title": "b"}', 'key "title" is given twice'),
        ("eval.json", '{"metadata": NaN}', "NaN is not a finite number"),
        ("eval.json", '{"metadata": ' + "[" * 70 + "]" * 70 + "}", "limit of 64"),
        ("eval.json", "[" * 100_000, "limit of 64"),
        ("eval.json", '{"title": "\\ud800"}', "half of a character"),
        ("eval.json", "", "The file is empty"),
        ("eval.json", "[]", "must hold one object"),
        ("eval.json", "{}", "has no cases"),
        ("eval.json", b"PK\x03\x04...", "office document"),
        ("eval.json", '{"title": "é é é '.encode() + b'\xff"}', "the encoding is damaged, mixed or unclear"),
        ("eval.yaml", "title: a\ntitle: b", 'line 2: key "title" is given twice'),
        ("eval.yaml", "title: !!python/name:os.getcwd", "is not allowed"),
        ("eval.yaml", "questions:\n\t- id: a", "line 2"),
        ("eval.yaml", "title:\xa0a\nrepeats: 2", "Replace the no-break space"),
        ("eval.json", "```json\n{}\n```", "Remove the Markdown fence"),
        ("eval.yaml", "a: &a [*a]", "names no finished anchor"),
        (
            "eval.yaml",
            "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "10,000 nodes",
        ),
        ("Eval.JSON.txt", "{}", "Rename it"),
    ],
)
def test_bad_suite_files(project, refused, name, content, message):
    project.write(f"suites/s/{name}", content)
    said = refused()
    assert name in said
    assert message in said


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("q.jsonl", json.dumps(question()) + "\n\n{oops\n", "q.jsonl: line 3"),
        ("q.jsonl", '{"id": "a", "expected": {"answerMustMention": ["x"]}}', 'line 1: "input" is missing'),
        ("q.csv", "id,input,answerMustMentoin\na,b,c", 'unknown column "answerMustMentoin". Did you mean'),
        ("q.csv", "id,input,answerMustMention\na,Who, then?,c", "line 2: has 4 cells under 3 columns"),
        ("q.csv", 'id,input,answerMustMention\na,"Who,c\nb,d,e', "line 2: a quote is unclosed"),
        ("q.csv", "id,input,answerMustMention\na,b,x||y", "the term is empty"),
        ("q.csv", "a,b,c", "has no header row"),
        ("q.ods", "", "Use .jsonl, .json, .csv, .tsv, .xlsx, .parquet or .yaml"),
        ("q.xlsx", "id,input", "is no Excel workbook"),
        ("q.xlsx", b"PK\x03\x04...", "is damaged"),
        ("q.xlsx", b"\xd0\xcf\x11\xe0", "has a password"),
    ],
)
def test_bad_question_files(project, refused, name, content, message):
    project.suite([], questionsFile=name)
    project.write(f"suites/s/{name}", content)
    assert message in refused()


def test_a_link_cannot_lead_out_of_the_suites_folder(project, refused):
    project.suite([question()], story=None)
    (project.root / "suites/s/story.nl").symlink_to(project.root / "app.py")
    assert "leads outside the suites folder" in refused()


def test_a_file_over_the_limit(project, refused):
    project.suite([question()])
    with (project.root / "suites/s/story.nl").open("wb") as story:
        story.truncate(201 << 20)
    assert "over the limit of 200 MB" in refused()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--suite", "t"], 'unknown suite "t"'),
        (["--case", "q9"], "the values that exist are q0, q1"),
        (["--kb-plugin", "kb-fast"], "the filters leave nothing to run"),
        (["--timeout", "30"], "ambiguous"),
        (["--timeout", "soon"], "is not a time"),
        (["--min", "auc=0.5"], 'unknown metric "auc"'),
        (["--min", "passRate"], "Write METRIC=NUMBER"),
        (["--max", "errorRate=5"], "runs from 0 to 1"),
        (["--min", "score=80"], "runs from 0 to 1"),
        (["--ignore-check", "recall"], 'unknown oracle "recall"'),
        (["--shard", "0/2"], "I from 1 to N"),
        (["--target", "nobody"], 'unknown target "nobody"'),
        (["--json", "app.py/out.json"], "cannot be written"),
        (["--json", "suites/s/eval.json"], "one of this run's inputs"),
        (["--json", "suites"], "is a folder"),
        (["--json", "-", "--csv", "-"], "both write to"),
        (["--base-url", "http://127.0.0.1:1"], "needs a model's name"),
        (["--config", "other.yaml"], "other.yaml: no such file"),
        (["--baseline", "latest"], "no stored run exited 0"),
        (["--resume", "abc"], '"abc" is no run'),
    ],
)
def test_bad_flags(project, refused, arguments, message):
    project.suite(questions(2))
    assert message in refused(*arguments)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("targets: {t: {type: python, call: 'app:answer'}}", "names no target, and evalrun.yaml defines t"),
        ("{defaultTarget: t, targets: {t: {type: python, call: 'app:anser'}}}", 'cannot import "app:anser"'),
        ("{defaultTarget: t, targets: {t: {type: htp}}}", 'Did you mean "http"?'),
        ("{defaultTarget: t, targets: {t: {type: http, url: 'localhost:1'}}}", "is not an HTTP address"),
        ("{defaultTarget: t, targets: {t: {type: http, url: '${NO_SUCH}'}}}", "variable NO_SUCH is not set"),
        ("{defaultTarget: t, targets: {t: {type: http, url: 'http://127.0.0.1:1', answer: 'a['}}}", "is not JMESPath"),
        ("{defaultTarget: t, targets: {t: {type: http, url: 'http://127.0.0.1:1', body: '{{inpt}}'}}}", 'mean "input"'),
        ("targets:\n  t:\n    body: {q: {{input}}}", "line 3: a key must be text"),
        ("models: {default: {model: m, fallbacks: [other]}}", 'unknown model "other"'),
        ("models: {default: {model: m, apiKeyEnv: sk-abc-123}}", "and not the key itself"),
        ("plugins: ['app:pathlib']", "this is no plugin"),
    ],
)
def test_bad_settings(project, refused, settings, message):
    project.suite([question()])
    project.write("evalrun.yaml", settings)
    said = refused()
    assert message in said
    assert "sk-abc-123" not in said


def test_no_suites_folder_names_the_ways_to_start(refused):
    said = refused()
    assert "evalrun init" in said
    assert "--examples" in said


def test_a_suite_one_folder_too_deep_is_not_passed_over(project, refused):
    project.suite([question()])
    project.suite([question()], name="team/billing")
    assert "team/billing/eval.json: is one folder too deep" in refused()
