"""The term checks, their metrics and their blame, through the command line."""

import pytest

from tests.support.project import answers, question, questions


def scored(project, expected, *flags, keys=None, **output):
    project.suite([question(**expected)], **(keys or {}))
    project.recorded([{"id": "q1", **output}])
    return project.results(*flags)


def scored_together(project, rows):
    """Each row is what a case expects, and its output."""
    project.suite([question(f"q{number}", **expected) for number, (expected, _) in enumerate(rows)])
    project.recorded([{"id": f"q{number}", **output} for number, (_, output) in enumerate(rows)])
    return project.results()


def test_a_term_is_a_whole_word_and_the_failure_says_so(project):
    (result,) = scored(project, {"answerMustMention": ["No"]}, answer="I do not know.").results
    assert result["status"] == "failed"
    assert '"match": "substring"' in result["reason"]
    loose = scored(project, {"answerMustMention": ["No"]}, keys={"match": "substring"}, answer="I do not know.")
    assert loose.statuses == ["passed"]


def test_context_is_never_the_question_or_the_answer(project):
    outcome = scored(project, {"contextMustMention": ["north light"]}, answer="the north light", context=[])
    assert outcome.statuses == ["failed"]
    assert outcome.results[0]["blame"] == "retrieval"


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
    assert outcome.code == 3
    assert outcome.statuses == ["error"]
    assert '"context"' in outcome.results[0]["reason"]
    assert "--ignore-check context-precision" in outcome.results[0]["reason"]
    ignored = scored(project, expected, "--ignore-check", "context-precision", answer="Marta")
    assert ignored.code == 0
    assert ignored.metric("contextF1") is None


def test_a_field_that_several_checks_lack_is_named_once(project):
    expected = {"contextMustMention": ["Marta"], "contextMustNotMention": ["ferry"], "tools": ["search"]}
    (result,) = scored(project, expected, answer="Marta").results
    assert result["reason"].count('does not report "context"') == 1
    assert 'does not report "steps"' in result["reason"]
    assert len(result["checkErrors"]) == 3


def test_ignoring_every_check_is_not_green(project):
    outcome = scored(project, {"answerMustMention": ["Marta"]}, "--ignore-check", "answer-content", answer="x")
    assert outcome.code == 3
    assert outcome.results[0]["skipReason"] == "advisory"


def test_a_blank_answer_passes_no_forbidden_term_check(project):
    project.suite(questions(3, answerMustNotContain=["maybe"]))
    project.recorded(answers("", " \n", "<think>Marta</think>"))
    assert project.results().statuses == ["failed"] * 3


def test_reasoning_is_no_part_of_the_answer(project):
    outcome = scored(project, {"answerMustMention": ["Marta"]}, answer="<think>Marta</think>I cannot tell.")
    assert outcome.statuses == ["failed"]


def test_each_intent_is_met_by_one_reported_intent_and_in_order_if_asked(project):
    def wanted(**keys):
        return {"intents": [{"intentMustMention": terms, **keys} for terms in (["north", "light"], ["ferry"])]}

    in_order = wanted(orderIndependent=False)
    outcome = scored_together(
        project,
        [
            (wanted(), {"intents": ["ferry time", "north light"]}),
            (in_order, {"intents": ["north light", "x", "ferry time"]}),
            (in_order, {"intents": ["ferry time", "north light"]}),
            (wanted(), {"intents": ["north", "light", "ferry"]}),
            (wanted(), {"intents": []}),
        ],
    )
    assert outcome.statuses == ["passed"] * 2 + ["failed"] * 3
    assert [result["blame"] for result in outcome.results] == [None] * 2 + ["intent"] * 3


def test_a_passage_with_no_text_cannot_show_that_a_term_is_absent(project):
    output = {"answer": "", "context": [{"id": "a", "text": "Marta"}, {"id": "b"}]}
    expected = [
        {"contextMustNotMention": ["Jonas"]},
        {"contextMustMention": ["Jonas"]},
        {"contextMustNotMention": ["Marta"]},
        {"contextMustMention": ["Marta"]},
    ]
    outcome = scored_together(project, [(one, output) for one in expected])
    assert outcome.statuses == ["error", "error", "failed", "passed"]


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
