"""Groundedness and citations, through the command line."""

from tests.support.project import answers

FERRY, LIGHT = "The ferry leaves the harbour at seven", "Marta keeps the north light"
CONTEXT = [{"id": "ferry.md", "text": f"{FERRY}."}, {"id": "light.md", "text": f"{LIGHT}."}]


def run(project, lines, **keys):
    project.suite([{"id": line["id"], "input": "Tell me."} for line in lines], **keys)
    project.recorded(lines)
    return project.results()


def values(outcome, metric):
    return [result["values"].get(metric) for result in outcome.results]


def test_groundedness_marks_sentences_and_fails_no_trial_unless_listed(project):
    lines = answers(f"{LIGHT}. Jonas paints small boats.", context=CONTEXT)
    outcome = run(project, lines, metrics=["groundedness"])
    assert outcome.statuses == ["measured"]
    assert outcome.metric("groundedness") == 0.5
    assert outcome.results[0]["checks"][0]["found"] == ["Jonas paints small boats."]
    assert run(project, lines, oracles=[{"type": "groundedness"}]).statuses == ["failed"]


def test_blank_and_invented_answers_count_and_unknown_ones_do_not(project):
    lines = [
        {"id": "blank", "answer": " ", "context": CONTEXT},
        {"id": "invented", "answer": "The fare is 40 euros.", "context": []},
        {"id": "refusal", "answer": "I don't know.", "context": []},
        {"id": "bare-id", "answer": LIGHT, "context": [{"id": "light.md"}, CONTEXT[0]]},
        {"id": "unreported", "answer": LIGHT},
    ]
    assert values(run(project, lines, metrics=["groundedness"]), "groundedness") == [0, 0, None, None, None]


def test_citations_count_when_their_passage_exists_and_supports_the_sentence(project):
    wanted = {
        f"{FERRY} [1]. {LIGHT} [light.md].": (1, 1),
        f"{FERRY} [2]. {LIGHT} [2].": (1 / 2, 1 / 2),
        f"{FERRY} [1][2]. {LIGHT}.": (1 / 2, 1 / 2),
        f"{FERRY} [1][1][9].": (1 / 2, 1),
        f"{FERRY}, and {LIGHT} [1][2].": (1, 1),
        "The ferry leaves the harbour at 9 [1].": (0, 0),
        f"{FERRY}.": (None, 0),
        "": (None, 0),
        "I don't know.": (None, None),
    }
    outcome = run(project, answers(*wanted, context=CONTEXT), metrics=["citationPrecision", "citationRecall"])
    got = zip(values(outcome, "citationPrecision"), values(outcome, "citationRecall"), strict=True)
    assert dict(zip(wanted, got, strict=True)) == wanted
    assert "[9] is no passage" in outcome.results[3]["checks"][0]["message"]


def test_context_words_are_those_of_all_passages(project):
    assert run(project, answers("", context=CONTEXT), metrics=["contextWords"]).metric("contextWords") == 12
