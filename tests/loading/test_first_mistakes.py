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
        outcome = project.run("validate")
        return outcome.code, " ".join((outcome.out + outcome.err).split())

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
    assert f'"columns": {{"{key}": "{written}"}}' in validate(table=HEADER.replace(right, written) + ROWS)[1]


def test_other_columns_get_none(validate):
    code, said = validate(table="question,reference,reference_contexts,reviewer\nWho?,Marta,text,ops\n")
    assert code == 0
    assert "metadata" not in said


def test_an_unfilled_row_gets_a_note(validate):
    assert "expects nothing" not in validate()[1]
    assert "expects nothing" not in validate(table="question\nWho?\n")[1]
    assert "line 3: expects nothing" in validate(table=HEADER + ROWS.replace("yes", ""))[1]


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
    code, said = validate(suite)
    assert code == 2
    assert remedy in said


def test_an_env_file_with_notepads_ending_gets_a_note(project, validate):
    project.write(".env.txt", "RAG_TOKEN=x")
    assert ".env.txt is not read" in validate()[1]


def test_a_date_that_pandas_wrote_asks_for_no_time(project):
    project.suite([], questionsFile="q.csv")
    project.write("suites/s/q.csv", "id,question,reference\na,When?,2031-03-05 00:00:00\nb,When?,2031-03-05 07:30:00\n")
    project.python("def answer(request): return 'On March 5, 2031.'")
    assert project.results().statuses == ["passed", "failed"]
