import pytest

from tests.support.project import answers, question, questions


def scored(project, expected, *flags, keys=None, **output):
    project.suite([question(**expected)], **(keys or {}))
    project.recorded([{"id": "q1", **output}])
    return project.results(*flags)


def test_a_term_is_a_whole_word_and_the_failure_says_so(project):
    (result,) = scored(project, {"answerMustMention": ["No"]}, answer="I do not know.").results
    assert result["status"] == "failed"
    assert '"match": "substring"' in result["reason"]
    loose = scored(project, {"answerMustMention": ["No"]}, keys={"match": "substring"}, answer="I do not know.")
    assert loose.statuses == ["passed"]


def test_context_is_never_the_question_or_the_answer(project):
    outcome = scored(project, {"contextMustMention": ["north light"]}, answer="the north light", context=[])
    assert (outcome.statuses, outcome.results[0]["blame"]) == (["failed"], "retrieval")


def test_a_term_does_not_span_passages(project):
    assert scored(project, {"contextMustMention": ["north light"]}, context=["north", "light"]).statuses == ["failed"]


def test_perfect_retrieval_is_exactly_one(project):
    outcome = scored(
        project, {"contextMustMention": ["a", "b", "c"], "contextMustNotMention": ["d"]}, context=["a b", {"text": "c"}]
    )
    assert [outcome.metric(name) for name in ("contextF1", "contextRecall", "contextPrecision", "score")] == [1.0] * 4
    assert outcome.metric("answerPassRate") is None


def test_f1_is_taken_per_question_and_then_averaged(project):
    both = {"contextMustMention": ["a", "b"], "contextMustNotMention": ["x", "y", "z", "w"]}
    project.suite([question("q0", **both), question("q1", contextMustMention=["a"]), question("q2")])
    project.recorded([{"id": "q0", "context": ["a x"]}, {"id": "q1", "context": []}, {"id": "q2", "answer": "Marta"}])
    outcome = project.results()
    assert outcome.metric("contextF1") == pytest.approx((0.6 + 0) / 2)
    assert outcome.metric("contextPrecision") == pytest.approx((0.75 + 1) / 2)
    assert [outcome.cell()["metrics"][name]["n"] for name in ("contextPassRate", "answerPassRate")] == [2, 1]


def test_precision_is_null_when_no_case_lists_an_unwanted_term(project):
    assert scored(project, {"contextMustMention": ["a"]}, context=["a"]).metric("contextPrecision") is None


def test_an_unreported_field_is_an_error_until_it_is_ignored(project):
    expected = {"answerMustMention": ["Marta"], "contextMustNotMention": ["ferry"]}
    outcome = scored(project, expected, answer="Marta")
    assert (outcome.code, outcome.statuses) == (3, ["error"])
    assert '"context"' in outcome.results[0]["reason"]
    assert "--ignore-check context-precision" in outcome.results[0]["reason"]
    ignored = scored(project, expected, "--ignore-check", "context-precision", answer="Marta")
    assert (ignored.code, ignored.metric("contextF1")) == (0, None)


def test_ignoring_every_check_is_not_green(project):
    outcome = scored(project, {"answerMustMention": ["Marta"]}, "--ignore-check", "answer-content", answer="x")
    assert (outcome.code, outcome.results[0]["skipReason"]) == (3, "advisory")


@pytest.mark.parametrize("answer", ["", " \n", "<think>Marta</think>"])
def test_a_blank_answer_passes_no_forbidden_term_check(project, answer):
    assert scored(project, {"answerMustNotContain": ["maybe"]}, answer=answer).statuses == ["failed"]


def test_reasoning_is_no_part_of_the_answer(project):
    assert scored(project, {"answerMustMention": ["Marta"]}, answer="<think>Marta</think>I cannot tell.").statuses == [
        "failed"
    ]


@pytest.mark.parametrize(
    ("ordered", "reported", "status"),
    [
        (False, ["ferry time", "north light"], "passed"),
        (True, ["ferry time", "north light"], "failed"),
        (True, ["north light", "x", "ferry time"], "passed"),
        (False, ["north", "light", "ferry"], "failed"),
        (False, [], "failed"),
    ],
)
def test_intents(project, ordered, reported, status):
    wanted = [
        {"intentMustMention": terms, "orderIndependent": not ordered} for terms in (["north", "light"], ["ferry"])
    ]
    (result,) = scored(project, {"intents": wanted}, intents=reported).results
    assert (result["status"], result["blame"]) == (status, "intent" if status == "failed" else None)


def test_weights(project):
    keys = {
        "scoringWeights": {"answer-content": 3, "answer-noise": 9},
        "oracles": [{"type": "answer-noise", "weight": 1}],
    }
    outcome = scored(project, {"answerMustMention": ["a", "b"], "answerMustNotContain": ["c"]}, keys=keys, answer="a")
    assert outcome.results[0]["score"] == pytest.approx((3 * 0.5 + 1) / 4)


def test_blame_takes_the_first_stage_that_applies(project):
    lacking, present = ({"contextMustMention": [term], "answerMustMention": ["Marta"]} for term in ("Jonas", "ferry"))
    project.suite([question("q0", **lacking), question("q1", **present), question("q2", **present)])
    project.recorded([*answers("no", "no", context=[]), {"id": "q2", "answer": "no", "context": ["ferry"]}])
    outcome = project.results()
    assert [result["blame"] for result in outcome.results] == ["suite", "retrieval", "answer"]
    assert outcome.cell()["blame"] == {"suite": 1, "retrieval": 1, "answer": 1}
    assert 'q0: the story lacks "Jonas"' in project.run("validate").text


def test_objects_that_could_echo_the_question_are_not_scored(project):
    project.suite(questions(2, answerMustMention=["Marta"], contextMustMention=["Marta"]))
    project.recorded(
        [
            {"id": "q0", "answer": {"query": "Marta"}, "context": []},
            {"id": "q1", "answer": "", "context": [{"query": "Marta"}]},
        ]
    )
    assert project.results().statuses == ["error", "error"]
