"""Suites with documents, through the command line."""

import pytest

from evalrun.drivers.question_answering.blame import TermIndex
from evalrun.scoring.terms import find, fold
from tests.support.project import question, questions

DOCUMENTS = {
    "light.md": "# The north light\n\nMarta keeps the north light. It was built in 1742.",
    "ferry/times.txt": "The ferry leaves the harbour at seven. It was built in 1990.",
    "school.html": "<h1>School</h1><p>The school by the harbour closed in May.</p>",
}
FAST = [{"seedDetectorPlugin": "sd-symbolic", "kbPlugin": "kb-fast", "goalSolverPlugin": "gs-symbolic"}]


def write(project, cases, **keys):
    for name, text in DOCUMENTS.items():
        project.write(f"suites/s/docs/{name}", text)
    project.suite(cases, story=None, documents="docs", **keys)


def scored(project, expected, *flags, keys=None, **output):
    write(project, [question(**expected)], **(keys or {}))
    project.recorded([{"id": "q1", **output}])
    return project.results(*flags)


def passages(*ids):
    return [{"id": document, "text": "Some text."} for document in ids]


def test_a_sweep_of_top_k_needs_no_model_and_reports_ids_and_scores(project):
    asked = question(text="When does the ferry leave the harbour?", documents=["ferry/times.txt"], answer="seven")
    write(project, [asked], matrix={"params.topK": [1, 2]}, metrics=["precision@2", "mrr"])
    outcome = project.results()
    one, two = (result["output"] for result in outcome.results)
    assert outcome.code == 0
    assert outcome.statuses == ["passed", "passed"]
    assert [passage["id"] for passage in two["passages"]] == ["ferry/times.txt", "school.html"]
    assert two["passages"][0]["score"] > two["passages"][1]["score"] > 0
    assert len(one["context"]) == 1
    assert one["answer"] == "The ferry leaves the harbour at seven."


def test_cells_that_retrieve_very_different_amounts_show_it(project):
    asked = question(text="When does the ferry leave the harbour?", documents=["ferry/times.txt"])
    write(project, [asked, {"id": "q2", "input": "And the harbour?"}], matrix={"params.topK": [1, 9]}, metrics=["mrr"])
    assert "Context words" not in project.run("suite").text
    for number in range(8):
        project.write(f"suites/s/docs/{number}.txt", f"The harbour {number} is " + "very " * 40 + "old.")
    assert "Ranks are by document" in project.run("suite").text
    assert project.results().statuses[1] == "skipped"


def test_each_search_of_an_agent_is_ranked_by_itself(project):
    steps = [{"kind": "retrieval", "name": "search", "result": passages(*ids)} for ids in ("xy", "za")]
    keys = {"metrics": ["mrr", "recall@2"]}
    outcome = scored(project, {"documents": ["a"]}, keys=keys, steps=steps)
    assert outcome.metric("mrr") == 1 / 2
    assert outcome.metric("recall@2") == 1
    reranked = scored(project, {"documents": ["a"]}, keys=keys, steps=steps, context=passages(*"yxza"))
    assert reranked.metric("mrr") == 1 / 4


def test_a_changed_document_makes_only_built_in_trials_stale(project):
    write(project, [question(documents=["light.md"])], cells=[FAST[0] | {"target": "builtin"}, {"label": "theirs"}])
    project.recorded([{"id": "q1", "context": passages("light.md")}])
    first = project.results().json["runId"]
    assert [result["reused"] for result in project.results("--resume", first).results] == [True, True]
    project.write("suites/s/docs/school.html", "<p>It opened again.")
    assert [result["reused"] for result in project.results("--resume", first).results] == [False, True]


def test_an_unreadable_document_stops_only_what_needs_its_text(project):
    project.write("suites/s/docs/broken.pdf", "%PDF-")
    outside = scored(project, {"documents": ["light.md"]}, context=passages("light.md"))
    assert outside.code == 0
    assert "broken.pdf" not in outside.err
    assert "broken.pdf" in project.run("validate").text
    built_in = project.results("--target", "builtin")
    assert built_in.code == 2
    assert "broken.pdf" in built_in.err


def test_validate_names_what_the_documents_lack(project):
    write(project, [question(documents=["light.md", "ferry.txt"], contextMustMention=["Marta", "Jonas"])], cells=FAST)
    text = project.run("validate").text
    assert 'lack 1 expected id: "ferry.txt" (q1). Their ids look like "ferry/times.txt"' in text
    assert 'the documents lack "Jonas"' in text


def test_validate_names_the_evidence_that_no_document_holds(project):
    held = ["MARTA keeps the north-light", ["Nowhere at all", "The ferry leaves the harbour at seven o'clock"]]
    write(project, [question(evidence=[*held, "It was built in 1743"])], cells=FAST)
    outcome = project.run("validate")
    assert outcome.code == 0
    assert outcome.text.count("lack the evidence") == 1
    assert 'q1: the documents lack the evidence "It was built in 1743"' in outcome.text


def test_passages_of_one_document_count_once_and_the_ranks_close_up(project):
    metrics = ["MRR", "recall@2", "precision@4", "nDCG@2", "contextRecall", "contextPrecision", "contextF1"]
    expected = {"documents": {"7": 2, "b": 1, "x": 0}}
    outcome = scored(project, expected, keys={"metrics": metrics}, context=passages("x", "x", 7, "x", "y", 7))
    wanted = {"mrr": 1 / 2, "recall@2": 1 / 2, "precision@4": 1 / 4, "ndcg@2": 0.479625}
    wanted |= {"contextRecall": 1 / 2, "contextPrecision": 1 / 3, "contextF1": 0.4}
    assert {name: outcome.metric(name) for name in wanted} == pytest.approx(wanted, abs=1e-6)
    assert outcome.statuses == ["failed"]
    assert outcome.results[0]["blame"] == "retrieval"
    assert 'missing "b"' in outcome.results[0]["reason"]


def test_any_one_document_may_be_enough_and_ids_need_no_text_or_answer(project):
    keys = {"oracles": [{"type": "document-recall", "config": {"need": "any"}}]}
    outcome = scored(project, {"documents": ["a", "b"]}, keys=keys, context=[{"id": "b"}])
    assert outcome.statuses == ["passed"]
    assert outcome.metric("contextRecall") == 0.5
    assert scored(project, {"documents": ["a", "b"]}, keys=keys, context=[{"id": "c"}]).statuses == ["failed"]


@pytest.mark.parametrize("flags", [(), ("--ignore-check", "document-recall")])
def test_unreported_ids_are_an_error_and_never_zero(project, flags):
    write(project, questions(3, documents=["a"]), metrics=["mrr"])
    project.recorded(
        [
            {"id": "q0", "answer": "x"},
            {"id": "q1", "context": ["a"]},
            {"id": "q2", "context": [{"id": "a"}, {"text": "b"}]},
        ]
    )
    outcome = project.results(*flags)
    assert outcome.code == 3
    assert outcome.statuses == ["error"] * 3
    assert outcome.metric("mrr") is None


def test_retrieving_nothing_is_zero(project):
    outcome = scored(project, {"documents": ["a"]}, keys={"metrics": ["mrr"]}, context=[])
    assert outcome.statuses == ["failed"]
    assert outcome.metric("mrr") == 0
    assert outcome.metric("contextF1") == 0


def test_one_document_of_each_group_will_do(project):
    expected = {"documents": [["a1", "a2"], "b"]}
    outcome = scored(project, expected, keys={"metrics": ["recall@2"]}, context=passages("a2", "a1", "b", "x"))
    assert outcome.statuses == ["passed"]
    assert outcome.metric("recall@2") == 0.5
    assert outcome.metric("contextRecall") == 1
    assert outcome.metric("contextPrecision") == 0.75
    assert 'missing "a1" or "a2"' in scored(project, expected, context=passages("b")).results[0]["reason"]


def test_ids_compare_in_one_unicode_form(project):
    assert scored(project, {"documents": ["cafe\u0301.md"]}, context=passages("caf\u00e9.md")).statuses == ["passed"]


def test_evidence_is_a_context_check_and_ranks_by_passage(project):
    expected = {"evidence": ["the ferry leaves the harbour", ["Marta keeps the light", "the keeper is Marta"], "1742"]}
    context = ["The school closed.", "In May, the keeper is Marta.", "The ferry leaves the har-\nbour at seven.", "No."]
    outcome = scored(project, expected, keys={"metrics": ["mrr", "recall@2"]}, context=context)
    wanted = {"mrr": 1 / 2, "recall@2": 1 / 3, "contextRecall": 2 / 3, "contextPrecision": 1 / 2, "contextPassRate": 0}
    assert {name: outcome.metric(name) for name in wanted} == pytest.approx(wanted)
    assert outcome.results[0]["reason"] == 'evidence-recall: missing "1742"'


def test_documents_rank_where_a_case_has_evidence_too(project):
    context = [{"id": "a", "text": "No."}, {"id": "a", "text": "No."}, {"id": "b", "text": "Marta keeps the light."}]
    outcome = scored(project, {"documents": ["b"], "evidence": "Marta keeps"}, "--metric", "mrr", context=context)
    assert outcome.metric("mrr") == 1 / 2
    assert outcome.metric("contextPrecision") == 1 / 3


def test_evidence_cannot_be_looked_for_in_bare_ids(project):
    assert scored(project, {"evidence": ["Marta keeps"]}, context=[{"id": "a"}]).statuses == ["error"]


def test_a_bad_k_is_refused(project):
    outcome = scored(project, {"documents": ["a"]}, keys={"metrics": ["recall@0"]}, context=[])
    assert outcome.code == 2
    assert "recall@0" in outcome.err


def test_ids_that_never_match_get_a_warning_with_one_of_each(project):
    (warning,) = scored(project, {"documents": ["light.md"]}, context=passages("chunk-17")).cell()["warnings"]
    assert 'returns "chunk-17", and the suite expects "light.md"' in warning
    assert "documentId" in warning
    assert not scored(project, {"documents": ["light.md"]}, context=passages("school.html")).cell()["warnings"]


def test_ids_that_never_match_in_a_session_get_the_warning_too(project):
    write(project, [{"id": "q1", "turns": [{"input": "Who?", "expected": {"documents": ["light.md"]}}]}])
    project.recorded([{"id": "q1", "turns": [{"answer": "Marta", "context": passages("chunk-17")}]}])
    (warning,) = project.results().cell()["warnings"]
    assert '"light.md"' in warning


def test_a_long_id_is_masked_before_it_is_cut(project, monkeypatch):
    monkeypatch.setenv("BUCKET_TOKEN", token := "Ab3dEf9hIjK1mn0pQr")
    outcome = scored(project, {"documents": ["light.md"]}, context=passages("z" * 290 + token))
    assert outcome.statuses == ["failed"]
    assert token[:8] not in outcome.out


def test_f1_on_recall_alone_says_so(project):
    (warning,) = scored(project, {"contextMustMention": ["Marta"]}, context=["Marta"]).cell()["warnings"]
    assert "recall alone" in warning
    both = {"contextMustMention": ["Marta"], "contextMustNotMention": ["ferry"]}
    assert not scored(project, both, context=["Marta"]).cell()["warnings"]


def test_blame_goes_only_as_far_as_the_evidence(project):
    marta, prose = {"answer": "Marta."}, {"answer": "At seven a ferry is leaving our harbour."}
    sentence = {"answer": "They built it in 1742.", "documents": ["light.md"]}
    rows = [
        (marta, [], "retrieval"),
        (marta, ["The ferry leaves."], "retrieval"),
        (marta, ["Marta keeps it."], "answer"),
        (marta, None, "unknown"),
        (marta, [{"id": "light.md"}], "unknown"),
        (marta | {"contextMustNotMention": ["school"]}, [], "retrieval"),
        (marta | {"documents": ["light.md"]}, [{"id": "light.md"}], "answer"),
        ({"answerMustMention": ["Marta", "1742"]}, ["Marta keeps it."], "retrieval"),
        ({"answer": "Edda"}, ["The ferry leaves."], "unknown"),
        ({"answer": "No"}, ["No ferry leaves."], "unknown"),
        ({"unanswerable": True}, [], "answer"),
        ({"contextMustMention": ["Edda"]}, [], "suite"),
        (marta | {"documents": ["light.md"]}, [{"id": "light.md", "text": "It was built in 1742."}], "retrieval"),
        (marta | {"documents": ["light.md", "school.html"]}, [{"id": "light.md", "text": "Marta keeps it."}], "answer"),
        (marta | {"contextMustMention": ["1742"]}, ["Marta keeps it."], "answer"),
        (marta | {"contextMustMention": ["1742"]}, ["It was built in 1742."], "answer"),
        ({"answer": "Jonas", "documents": ["light.md"]}, [{"id": "x", "text": "Jonas is here."}], "retrieval"),
        ({"answer": "Edda", "documents": ["light.md"]}, [{"id": "light.md", "text": "Marta keeps it."}], "answer"),
        ({"answer": "Edda", "evidence": ["It was built in 1742"]}, ["It was built in 1742."], "answer"),
        ({"answer": "Edda", "evidence": ["It was built in 1742"]}, ["Marta keeps it."], "retrieval"),
        (sentence, [{"id": "light.md", "text": "Marta keeps the north light."}], "retrieval"),
        (sentence, [{"id": "light.md", "text": "A pier was built. Room 1742 is free."}], "retrieval"),
        (sentence, [{"id": "elsewhere.md", "text": "It was built in 1742."}], "answer"),
        (prose, ["The ferry leaves the harbour at seven."], "answer"),
        (
            prose | {"documents": ["ferry/times.txt"]},
            [{"id": "ferry/times.txt", "text": "Built in 1990."}],
            "retrieval",
        ),
    ]
    write(project, [question(f"q{number}", **row[0]) for number, row in enumerate(rows)])
    project.recorded([{"id": f"q{number}", "answer": "Jonas", "context": row[1]} for number, row in enumerate(rows)])
    blamed = [row[2] for row in rows]
    assert [result["blame"] for result in project.results().results] == blamed
    assert [result["blame"] for result in project.run("rescore", "latest", "--json", "-").results] == blamed


def test_the_index_of_many_documents_finds_what_reading_them_all_would():
    texts = [f"Page {number} of filler." for number in range(30)]
    texts += ["**Marta's** café costs 5,000€ (non-stop).", "灯塔由玛尔塔看守。", "İzmir is 10km away.", "ILIK SU"]
    terms = ["marta", "Café costs", "5000", "stop", "玛尔塔", "izmir", "10 km", "page 29", "filler page", "Mart"]
    terms.append("ılık")
    found = [find(term, [fold(text) for text in texts]) is not None for term in terms]
    assert list(map(TermIndex(texts, whole_words=True).hold, terms)) == found
    assert set(found) == {True, False}


def test_a_story_may_stand_in_the_suite(project):
    project.write("suites/s/eval.json", {"story": "Marta keeps the north light.", "questions": [question()]})
    assert project.results("--combo", "symbolic-fast").statuses == ["passed"]
