from tests.support.project import answers, questions

EXPECTED = {"contextMustMention": ["Marta"], "answerMustMention": ["Marta"]}


def lines(cell, passing, size=12, **fields):
    return [
        {"id": f"q{number}", "cell": cell, "answer": text, "context": [text], **fields}
        for number in range(size)
        for text in ["Marta" if number in passing else "no"]
    ]


def test_findings_name_the_stage_at_fault_and_the_plugin_that_helps(project):
    project.suite(questions(12, **EXPECTED), matrix={"kbPlugin": ["kb-a", "kb-b"]})
    project.recorded([*lines("kb-a", {0}), *lines("kb-b", range(1, 12))])
    outcome = project.results("--no-gate")
    (contrast,) = outcome.json["suites"][0]["headToHead"]
    assert contrast["value"] == "kb-b"
    assert len(contrast["wins"]) == 11
    assert contrast["losses"] == ["q0"]
    assert "retrieval is at fault in 12 of 12 failures" in outcome.text
    assert "kb-b helps: against kb-a it wins 11 cases and loses 1" in outcome.text


def test_planner_regret(project):
    pinned = {"label": "pinned", "processingMode": "symbolic-only", "kbPlugin": "kb-fast"}
    cells = [
        pinned,
        {"label": "deep", "plannerPlugin": "planner-depth"},
        {"label": "narrow", "plannerPlugin": "planner-default", "params": {"topK": 1}},
    ]
    asked = [
        {"id": "easy", "input": "When does the ferry leave?", "expected": {"contextMustMention": ["seven"]}},
        {"id": "two", "input": "Who keeps a light?", "expected": {"contextMustMention": ["Marta", "Jonas"]}},
    ]
    project.suite(
        asked, story="Marta keeps a light.\n\nJonas keeps a light.\n\nThe ferry leaves at seven.", cells=cells
    )
    outcome = project.results()
    assert outcome.cell("deep")["regret"] == {"failed": [], "overspent": ["easy", "two"]}
    assert outcome.cell("deep")["routes"]["kbPlugin"] == {"kb-thinkingdb": 2}
    assert outcome.cell("narrow")["regret"] == {"failed": ["two"], "overspent": []}
    assert outcome.cell("pinned")["regret"] is None


def test_flaky_cases_are_listed(project):
    project.suite(questions(2), repeats=2)
    project.recorded([*answers("Marta", "Marta"), *answers("no", repeat=1)])
    outcome = project.results()
    assert outcome.cell()["flaky"] == ["q0"]
    assert "Flaky: the repeats of q0 disagree" in outcome.text
