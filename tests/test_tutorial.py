"""Follows the tutorial as a reader would, and then breaks the reader's service."""

import re

from tests.support.manual import commands, read_page
from tests.support.server import Reply

PAGE = read_page("docs/tutorial.md")
FIGURES = re.compile(r"^(topK=\d.*?) +\S+ms$", re.MULTILINE)
RETURNS = "You can return an order within 30 days of delivery. A refund reaches your card in five working days."
DAMAGE = (
    "If an item arrives damaged, send us a photo within a week. We collect it at no charge. "
    "You then choose a replacement or a full refund."
)
COSTS = "Shipping is free for orders over €40. Express delivery costs €9."
TRACKING = "We send a tracking link by email when your order leaves the warehouse."
KNOWLEDGE = {
    "return": ("You have 30 days from delivery to return an order [1].", RETURNS),
    "money": ("A refund takes five working days [1].", RETURNS),
    "damaged": ("Send a photo within a week [1]. Then choose a replacement or a full refund [1].", DAMAGE),
    "express": ("Express delivery is €9 [1].", COSTS),
    "free": ("Orders over €40 get free shipping [1].", COSTS),
    "tracking": ("We send the tracking link by email [1].", TRACKING),
}


def test_the_tutorial_ends_in_a_gate_that_catches_a_worse_service(project, serve):
    knowledge = dict(KNOWLEDGE)

    def service(request):
        if request.headers["authorization"] != "Bearer your-token" or request.json["top_k"] != 3:
            return Reply("", 400)
        for cue, (answer, passage) in knowledge.items():
            if cue in request.json["question"]:
                others = [other for other in (RETURNS, DAMAGE, COSTS) if other != passage]
                return {"answer": answer, "sources": [{"text": text} for text in (passage, *others[:2])]}
        return {"answer": "I don't know.", "sources": []}

    printed = ""
    for program, *arguments in commands(project, read_page("docs/tutorial.md", serve(service))):
        assert program == "evalrun"
        outcome = project.run(*arguments)
        assert outcome.code == 0, outcome.text
        printed += outcome.out
    assert arguments[0] == "controls"
    shown = [row.split() for row in FIGURES.findall(PAGE)]
    assert len(shown) == 2
    assert shown == [row.split() for row in FIGURES.findall(printed)[:2]]

    knowledge["express"] = ("Express delivery is €19 [1].", COSTS)
    assert project.run("suite").code == 0
    assert project.run("suite", "--baseline", "baseline.json").code == 1

    for cue, (_, passage) in KNOWLEDGE.items():
        knowledge[cue] = ("I don't know.", passage)
    assert project.run("suite").code == 1


def test_a_newcomer_meets_none_of_the_pipelines_words():
    assert not re.search(r"\bstory\b|plugin|\bkb\b|mrp", PAGE, re.IGNORECASE)
