"""evalrun draft, against a loopback model."""

import json
import re

import pytest

from evalrun.importers.draft import spread
from evalrun.importers.draft_checks import Drafted, Keeper
from evalrun.records.corpus import Document
from tests.support.server import Reply, completion

KEEPERS = {"north": "Marta", "south": "Jonas", "east": "Ines", "west": "Oskar"}
PASSAGE = "Marta Holm keeps the “north” light.\nIt was built in 1889."


def model(request):
    """Invents its quote for the west light."""
    name, side = re.search(r"(\w+) keeps the (\w+)", request.json["messages"][-1]["content"]).groups()
    quote = "Oskar is the keeper." if side == "west" else f"{name} keeps the {side} light."
    return completion(json.dumps({"quote": quote, "answer": name, "question": f"Who keeps the {side} light?"}))


@pytest.fixture
def draft(project, serve):
    def draft(*flags, handler=model, folder="docs", to="suites/new"):
        for side, name in KEEPERS.items():
            project.write(f"{folder}/{side}.md", f"{name} keeps the {side} light.")
        draft.server = getattr(draft, "server", None) or serve(handler)
        pricing = {"inputPricePerMillion": 100_000, "outputPricePerMillion": 0}  # A dollar a call.
        default = {"model": "m", "baseUrl": draft.server.url, "pricing": pricing}
        project.write("evalrun.yaml", {"models": {"default": default}})
        return project.run("draft", folder, "--to", to, "--retries", 0, *flags)

    return draft


def cases(project, name="new"):
    return [json.loads(line) for line in (project.root / f"suites/{name}/questions.jsonl").read_text().splitlines()]


@pytest.mark.parametrize(("folder", "documents"), [("docs", "documents.jsonl"), ("suites/_docs", "../_docs")])
def test_only_what_the_documents_bear_out_is_kept_and_the_suite_runs(project, draft, folder, documents):
    outcome = draft("--count", 4, folder=folder)
    assert outcome.code == 0
    assert "the quote is not in the document" in outcome.text
    assert "Kept 3 of the 4 wanted" in outcome.text
    kept = {case["expected"]["documents"][0]: (case["expected"]["answer"], case["tags"]) for case in cases(project)}
    assert kept == {f"{side}.md": (KEEPERS[side], ["model-labelled"]) for side in ("north", "south", "east")}
    assert ["Marta keeps the north light."] in [case["expected"]["evidence"] for case in cases(project)]
    assert json.loads((project.root / "suites/new/eval.json").read_text())["documents"] == documents
    assert project.results("--combo", "symbolic-fast").statuses == ["passed"] * 3


def test_the_cache_replays_a_draft(project, draft):
    draft("--count", 4, "--cache")
    calls = len(draft.server.requests)
    assert draft("--count", 4, "--cache-only", to="suites/again").code == 0
    assert len(draft.server.requests) == calls
    assert cases(project, "again") == cases(project)


def test_the_cost_limit_holds_and_what_was_paid_for_is_kept(project, draft):
    outcome = draft("--count", 4, "--max-cost", 2)
    assert outcome.code == 3
    assert len(draft.server.requests) == 2
    assert "--max-cost 2" in outcome.text
    assert cases(project)


def test_a_failing_model_stops_it_and_writes_nothing(project, draft):
    outcome = draft("--count", 4, "--concurrency", 1, handler=lambda request: Reply("down", 500))
    assert outcome.code == 3
    assert "500" in outcome.text
    assert not (project.root / "suites").exists()
    assert len(draft.server.requests) <= 5


def test_no_call_is_made_before_a_refusal(project, draft):
    project.write("suites/new/eval.json", "{}")
    assert draft().code == 2
    assert draft.server.requests == []
    (project.root / "evalrun.yaml").unlink()
    assert "needs a model" in project.run("draft", "docs", "--to", "other").text


@pytest.mark.parametrize(
    ("question", "answer", "quote", "fault"),
    [
        ("When was the light built?", "1889", "it was built in 1889", None),
        ("When was the light built?", "1898", "It was built in 1898.", "the quote is not in the document"),
        ("When was the light built?", "188", "It was built in 188", "the quote is not in the document"),
        ("When was the light built?", "1889", "Marta Holm keeps", "the quote does not hold the answer"),
        ("Was it built in 1889?", "1889", "It was built in 1889.", "the question gives the answer away"),
        ("What year is in the passage?", "1889", "built in 1889", "the question makes no sense without its passage"),
        ("Who keeps the north light now?", "Holm", "Holm keeps", "it is a duplicate"),
        ("Whose is the lamp?", "Marta Holm", 'Marta Holm keeps the "north" light', "it is a duplicate"),
        ("What does the term", "1889", "built in 1889", "the question is unfinished"),
        ("?", "1889", "1889", "a part is empty"),
    ],
)
def test_what_is_kept(question, answer, quote, fault):
    keeper = Keeper()
    first = Drafted("Who keeps the north light?", "Marta Holm", "Marta Holm keeps the “north” light.")
    assert keeper.fault(first, PASSAGE) is None
    assert keeper.fault(Drafted(question, answer, quote), PASSAGE) == fault


def test_every_document_has_a_turn_before_any_has_two():
    long = Document("long", "", "\n\n".join(f"Part {number} is here. " * 40 for number in range(5)))
    order = [passage.document for passage in spread([long, Document("a", "", "One."), Document("b", "", "Two.")])]
    assert sorted(order[:3]) == ["a", "b", "long"]
    assert order[3:] == ["long"] * 4
