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
    assert (contrast["value"], len(contrast["wins"]), contrast["losses"]) == ("kb-b", 11, ["q0"])
    assert "retrieval is at fault in 12 of 12 failures" in outcome.text
    assert "kb-b helps: against kb-a it wins 11 cases and loses 1" in outcome.text


def recommended(project, *flags, **cells):
    models = {
        "models": {
            name: {"model": name, "pricing": {"inputPricePerMillion": price, "outputPricePerMillion": 0}}
            for name, price in (("cheap", 1), ("dear", 9))
        }
    }
    project.suite(questions(12, **EXPECTED), cells=[{"label": label} for label in cells])
    usage = {"inputTokens": 10, "outputTokens": 1}
    project.recorded(
        [
            line
            for label, (passing, model, ms) in cells.items()
            for line in lines(label, range(passing), model=model, usage=usage, latencyMs=ms)
        ],
        models,
    )
    return project.results(*flags).json["suites"][0]["recommendation"]


def test_the_cheapest_then_the_fastest_of_those_not_measurably_worse(project):
    cells = {
        "best": (12, "dear", 1),
        "slow": (11, "cheap", 50),
        "quick": (10, "cheap", 20),
        "poor": (2, "cheap", 1),
        "unpriced": (12, "other", 1),
    }
    assert recommended(project, "--min", "passRate=0.1", **cells)["cell"] == "quick"
    assert recommended(project, "--min", "passRate=0.9", **cells)["cell"] == "slow"


def test_no_recommendation_says_why(project):
    advice = recommended(project, "--min", "passRate=0.9", a=(3, "cheap", 1), b=(6, "dear", 1))
    assert advice == {"cell": None, "reason": "no cell meets its gate; the best, b, passes 50% of 12 trials"}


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
