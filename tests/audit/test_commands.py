import csv
import os
import signal
from pathlib import Path

import pytest

from evalrun.audit.sheet import is_same
from tests.drivers.decision_suites import discovery
from tests.support.project import answers, question, questions, wait_until


def rows_of(name="labels.csv"):
    with Path(name).open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def fill(label_of, name="labels.csv", encoding="utf-8", **dialect):
    rows = [row | {"label": label_of(row)} for row in rows_of(name)]
    with Path(name).open("w", encoding=encoding, newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)


def run_with(project, *texts):
    project.suite(questions(len(texts)))
    project.recorded(answers(*texts))
    project.run("suite")


def audit(project, *flags, labels="labels.csv"):
    return project.run("audit", "latest", labels, "--json", "-", *flags)


def by_a_person(row):
    return "yes" if row["answer"] in ("Marta", "The keeper") else "no"


MIXED = ["Marta"] * 5 + ["Marta or Jonas"] + ["Jonas"] * 2 + ["The keeper"] * 2


def test_labels_give_the_agreement_and_gate_on_it(project):
    run_with(project, *MIXED, None)
    assert project.run("label", "latest", "-o", "labels.csv").code == 0
    rows = rows_of()
    assert list(rows[0]) == ["suite", "cell", "case", "repeat", "input", "expected", "answer", "label"]
    cases = [row["case"] for row in rows]
    assert sorted(cases) == [f"q{n}" for n in range(10)]
    assert cases != sorted(cases)
    assert audit(project).code == 3
    fill(by_a_person, encoding="utf-8-sig", delimiter=";")
    outcome = audit(project)
    cell = outcome.cell()
    assert cell["labelled"] == 10
    assert cell["agreement"] == 0.7
    assert cell["falsePasses"] == 1
    assert cell["falseFails"] == 2
    assert cell["passRate"] == 0.6
    assert cell["correctedPassRate"]["value"] == 0.7
    assert cell["sampling"] == "random"
    assert "answer-content failed 2 answers labelled right: q8, q9" in outcome.text
    for limit, code in {"agreement=0.7": 0, "agreement=0.9": 1, "agreement=90": 2, "agremeent=0.9": 2}.items():
        assert audit(project, "--min", limit).code == code


def test_a_column_is_misspelt_only_if_the_one_that_it_resembles_is_missing(project):
    run_with(project, "Marta")
    project.write("labels.csv", "case,label,labeler\nq0,yes,Kim\n")
    assert audit(project).cell()["labelled"] == 1
    project.write("labels.csv", "case,label,answr\nq0,yes,Jonas\n")
    assert 'Did you mean "answer"' in audit(project).text


def test_a_decision_is_shown_without_its_check_and_keeps_its_label_when_only_its_timing_changes(project):
    case = {"id": "p0", "input": {"systemPrompt": "Go."}, "expect": {"kind": "action"}}
    project.write("suites/s/eval.json", {"decision": "prompt", "tools": [{"name": "go"}], "cases": [case]})
    project.recorded([{"id": "p0", "reply": {"toolCalls": [{"name": "fly", "arguments": {}}]}}])
    project.run("suite")
    shown = project.run("label", "latest", "-o", "-").out
    assert "fly" in shown
    assert "not an offered tool" not in shown

    discovery(project)
    project.recorded([{"id": "p0", "answers": "a", "latencyMs": 5}])
    project.run("suite")
    project.run("label", "latest", "-o", "labels.csv")
    fill(lambda row: "yes")
    project.recorded([{"id": "p0", "answers": "a", "latencyMs": 6}])
    project.run("suite")
    assert audit(project).cell()["labelled"] == 1


def test_no_file_of_the_users_is_overwritten(project):
    run_with(project, "Marta")
    project.run("label", "latest", "-o", "labels.csv")
    assert project.run("label", "latest", "-o", "labels.csv").code == 0
    fill(by_a_person)
    files = [Path("labels.csv"), project.write("other.csv", "id,input\nq,Who?\n")]
    before = [file.read_bytes() for file in files]
    assert [project.run("label", "latest", "-o", file).code for file in files] == [2, 2]
    assert project.run("audit", "latest", "--json", "labels.csv").code == 2
    assert [file.read_bytes() for file in files] == before


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("q0,yes\nq1,maybe", 'line 3: the label "maybe" is unknown'),
        ("q0,yes\nq77,no", 'line 3: unknown case "q77"'),
        ("q0,TRUE\nq1,1.0\nq0,Fail", 'line 4: labels the case q0 "Fail", but line 2'),
    ],
)
def test_a_bad_row_is_named(project, rows, message):
    run_with(project, "Marta", "Jonas")
    project.write("labels.csv", f"Case,Label\n{rows}\n")
    outcome = audit(project)
    assert outcome.code == 2
    assert message in outcome.text


def test_labels_that_are_no_random_sample_are_said_to_be(project):
    run_with(project, *MIXED * 4)
    project.write("own.csv", "case,label\n" + "".join(f"q{number},yes\n" for number in range(12)))
    assert "not a random sample" in audit(project, labels="own.csv").text
    project.run("label", "latest", "--sample", 20, "--seed", 7, "-o", "labels.csv")
    first_half = {row["case"] for row in rows_of()[:10]}
    fill(lambda row: by_a_person(row) if row["case"] in first_half else "")
    assert audit(project).json["notes"] == []
    fill(lambda row: "yes" if row["answer"] == "Marta" else "")
    assert audit(project).cell()["sampling"] == "skipped"
    fill(by_a_person)
    changed = sum(row["answer"] == "Jonas" for row in rows_of())
    run_with(project, *(text.replace("Jonas", "Ida") if text == "Jonas" else text for text in MIXED * 4))
    cell = audit(project).cell()
    assert cell["stale"] == changed
    assert cell["labelled"] == 20 - changed
    assert cell["sampling"] == "changed"


def test_a_larger_sample_keeps_the_labels_so_far(project):
    run_with(project, *MIXED * 4)
    project.run("label", "latest", "--sample", 10, "--seed", 7, "-o", "labels.csv")
    fill(by_a_person)
    project.run("label", "latest", "labels.csv", "--sample", 25, "-o", "more.csv")
    assert rows_of("more.csv")[:10] == rows_of()
    assert len(rows_of("more.csv")) == 25


def test_the_labels_can_change_the_order_of_the_cells(project):
    project.suite(questions(6), cells=[{"label": "hedges"}, {"label": "paraphrases"}])
    hedges = answers(*["Marta or Jonas"] * 6, cell="hedges")
    project.recorded(hedges + answers(*["The keeper"] * 6, cell="paraphrases"))
    project.run("suite", "--repeats", 2)
    project.run("label", "latest", "-o", "labels.csv")
    fill(by_a_person)
    outcome = audit(project)
    assert [cell["labelled"] for cell in outcome.json["cells"]] == [12, 12]
    assert [cell["correctedPassRate"]["value"] for cell in outcome.json["cells"]] == [0, 1]
    assert outcome.json["orderChanges"] is True


WORDS = ["amber", "birch", "cedar", "delta", "ember", "fjord", "grove", "heath", "inlet", "jetty"]
LONG = f"The route passes {' '.join(WORDS[:5])}. Then come {' '.join(WORDS[5:])}. That is all."


def run_with_long_references(project, long=10, short=3, **suite):
    """The answer to the long reference of case N has N of its ten words."""
    cases = [question(f"q{n}", "Where?", answer=LONG if n < long else "Marta") for n in range(long + short)]
    project.suite(cases, **suite)
    project.recorded(answers(*(" ".join(WORDS[: n % 10]) for n in range(long)), *["Marta"] * short))
    return project.results("--no-gate")


def by_length(row):
    return "yes" if row["answer"] == "Marta" or len(row["answer"].split()) >= 6 else "no"


@pytest.mark.parametrize(("sample", "long", "short"), [(5, 5, 0), (30, 25, 5), (100, 40, 10)])
def test_answers_with_no_verdict_are_offered_first(project, sample, long, short):
    run_with_long_references(project, long=40, short=10)
    project.run("label", "latest", "--sample", sample, "-o", "labels.csv")
    assert [row["expected"] for row in rows_of()] == [LONG] * long + ["Marta"] * short
    fill(by_length)
    assert audit(project).cell()["sampling"] == "random"


def test_their_labels_give_peoples_rate_and_a_threshold_that_pass_at_takes(project):
    run_with_long_references(project)
    project.run("label", "latest", "-o", "labels.csv")
    fill(by_length)
    outcome = audit(project)
    assert outcome.code == 0
    assert outcome.cell()["labelled"] == 3
    rate = {"value": 0.4, "low": 0.4, "high": 0.4}
    assert outcome.cell()["withoutVerdict"] == {"answers": 10, "labelled": 10, "passRate": rate}
    (fit,) = outcome.json["tracking"]
    assert fit["metric"] == "completeness"
    assert fit["auc"]["value"] == 1
    assert fit["agreement"] == 1
    assert fit["chance"] == 0.6
    assert f'{{"passAt": {fit["threshold"]}}}' in outcome.text
    assert "fresh sample" in outcome.text
    assert "Answers with no verdict" in outcome.text
    project.run("report", "latest", "--labels", "labels.csv", "--html", "report.html")
    assert "Answers with no verdict" in Path("report.html").read_text()

    run_with_long_references(project, oracles=[{"type": "reference-answer", "config": {"passAt": fit["threshold"]}}])
    cell = audit(project).cell()
    assert cell["labelled"] == 13
    assert cell["agreement"] == 1


def test_the_majority_of_several_annotators_counts(project):
    run_with(project, "Marta", "Marta", "Jonas", "Marta")
    labels = "q0,yes,Ada\nq0,no,Bo\nq1,yes,Ada\nq1,no,Bo\nq1,no,Cy\nq2,no,Ada\nq2,no,Bo\nq3,yes,Ada\n"
    project.write("labels.csv", f"case,label,Annotator\n{labels}")
    outcome = audit(project)
    cell = outcome.cell()
    assert cell["labelled"] == 3
    assert cell["falsePasses"] == 1
    assert cell["annotators"]["answers"] == 3
    assert cell["annotators"]["agreement"] == 0.4
    assert "the labels tie: q0" in outcome.text
    project.write("labels.csv", "case,label,annotator\nq0,yes,Ada\nq0,no,ada\n")
    assert audit(project).code == 2


def test_a_second_annotator_gets_the_same_sample(project):
    run_with(project, *MIXED)
    project.run("label", "latest", "--sample", 4, "--annotator", "Ada", "-o", "labels.csv")
    fill(by_a_person)
    project.run("label", "latest", "labels.csv", "--annotator", "Bo", "-o", "both.csv")
    rows = rows_of("both.csv")
    assert [(row["annotator"], bool(row["label"])) for row in rows] == [("Ada", True)] * 4 + [("Bo", False)] * 4
    assert [row["case"] for row in rows[:4]] == [row["case"] for row in rows[4:]]


ODD = ["=1+1", "'quoted", "-5", "@a\r\nb\x1b[31m", "", "x" * 40_000, "007"]


@pytest.mark.parametrize("name", ["labels.csv", "labels.xlsx"])
def test_odd_text_is_no_formula_and_is_known_again(project, name):
    ids = ["=cmd()", "+1", "'a", "-b", "010", "e", "f"]
    project.suite([question(case) for case in ids])
    project.recorded([{"id": case, "answer": text} for case, text in zip(ids, ODD, strict=True)])
    project.run("suite")
    project.run("label", "latest", "-o", name)
    if name.endswith(".csv"):
        assert not any(cell.startswith(("=", "+", "-", "@")) for row in rows_of() for cell in row.values())
        fill(lambda row: "no")
    else:
        from openpyxl import load_workbook

        book = load_workbook(name)
        for row in book.active.iter_rows(min_row=2):
            assert "f" not in [cell.data_type for cell in row]
            row[-1].value = False
        book.save(name)
    cell = audit(project, labels=name).cell()
    assert cell["labelled"] == len(ids)
    assert cell["stale"] == 0


@pytest.mark.parametrize(
    ("saved", "original", "same"),
    [
        ("1.5", "1.50", True),
        ("TRUE", "true", True),
        ("18-May-18", "May 18, 2018", True),
        ("5/6/2020", "2020-05-06", True),
        ("?ód?", "Łódź", True),
        ("2020-06-05", "2020-05-06", False),
        ("19-May-18", "May 18, 2018", False),
        ("5.1", "1.5", False),
        ("Paris?", "Paris.", False),
    ],
)
def test_what_a_spreadsheet_respells_is_no_change(saved, original, same):
    assert is_same(saved, original) is same


def test_the_terminal_saves_each_key_and_resumes_after_an_interruption(project):
    pty, termios = pytest.importorskip("pty"), pytest.importorskip("termios")
    run_with(project, *MIXED)
    keyboard, terminal = pty.openpty()
    process = project.start("label", "latest", "--sample", 5, stdin=terminal)
    shown = process.stdout.readline()
    os.write(keyboard, b"yy\x1b[Aunsn")
    wait_until(lambda: Path("labels.csv").exists() and rows_of()[3]["label"])
    process.send_signal(signal.SIGTERM)
    outcome = project.finish(process)
    assert termios.tcgetattr(terminal)[3] & termios.ECHO
    assert outcome.code == 130
    assert [row["label"] for row in rows_of()] == ["yes", "no", "", "no", ""]
    assert "1 of 5" in shown
    assert rows_of()[0]["cell"] not in outcome.out

    process = project.start("label", "latest", stdin=terminal)
    assert "4 of 5" in process.stdout.readline()
    fill(lambda row: row["label"].replace("yes", "FALSE"))
    os.write(keyboard, b"yy")
    assert project.finish(process).code == 0
    assert [row["label"] for row in rows_of()] == ["FALSE", "no", "yes", "no", "yes"]
    os.close(keyboard)
    os.close(terminal)
