"""The slips of a first suite are named, with their remedy."""

import pytest

SUITE = "documents: docs\nquestionsFile: q.csv\nmetrics: [answerPassRate, mrr]\n"
HEADER = "question,reference,document ids,unanswerable\n"
ROWS = "Who keeps the light?,Marta,a.md,\nWho sells tea?,,,yes\n"


@pytest.fixture
def validate(project):
    def validate(suite=SUITE, table=HEADER + ROWS):
        project.write("suites/s/docs/a.md", "Marta keeps the light.")
        project.write("suites/s/eval.yaml", suite)
        project.write("suites/s/q.csv", table)
        return project.run("validate")

    return validate


@pytest.mark.parametrize(
    ("right", "written", "key"),
    [
        ("reference", "refrence", "answer"),
        ("reference", "Expected Anwser", "answer"),
        ("document ids", "documnet ids", "documents"),
        ("document ids", "Source", "documents"),
        ("unanswerable", "unanswerble", "unanswerable"),
    ],
)
def test_a_column_that_is_nearly_a_check_gets_a_note(validate, right, written, key):
    assert f'"columns": {{"{key}": "{written}"}}' in validate(table=HEADER.replace(right, written) + ROWS).text


def test_other_columns_get_none(validate):
    outcome = validate(table="question,reference,reference_contexts,reviewer\nWho?,Marta,text,ops\n")
    assert outcome.code == 0
    assert "metadata" not in outcome.text


def test_an_unfilled_row_gets_a_note(validate):
    assert "expects nothing" not in validate().text
    assert "expects nothing" not in validate(table="question\nWho?\n").text
    assert "line 3: expects nothing" in validate(table=HEADER + ROWS.replace("yes", "")).text


@pytest.mark.parametrize(
    ("suite", "remedy"),
    [
        (SUITE.replace("docs", "suites/s/docs"), 'write "docs"'),
        (SUITE.replace("q.csv", "suites/s/q.csv"), 'write "q.csv"'),
        (SUITE.replace("questionsFile", "questions"), 'under "questionsFile"'),
        (SUITE + "gate: {passRate: 0.8}", 'Write {"min": 0.8}'),
        (SUITE + "matrix: {topK: [1, 3]}", 'write "params.topK"'),
        (SUITE + "matrix: {kbPlugn: [kb-fast]}", 'Did you mean "kbPlugin"'),
    ],
)
def test_a_slip_in_the_suite_names_its_remedy(validate, suite, remedy):
    outcome = validate(suite)
    assert outcome.code == 2
    assert remedy in outcome.text


def test_an_env_file_with_notepads_ending_gets_a_note(project, validate):
    project.write(".env.txt", "RAG_TOKEN=x")
    assert ".env.txt is not read" in validate().text


def test_a_date_that_pandas_wrote_asks_for_no_time(project):
    project.suite([], questionsFile="q.csv")
    project.write("suites/s/q.csv", "id,question,reference\na,When?,2031-03-05 00:00:00\nb,When?,2031-03-05 07:30:00\n")
    project.recorded([{"id": case, "answer": "On March 5, 2031."} for case in "ab"])
    assert project.results().statuses == ["passed", "failed"]
