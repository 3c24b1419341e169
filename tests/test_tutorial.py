"""Follows the tutorial as a reader would, and then breaks the reader's service."""

import re
import shlex

from tests.support.project import REPOSITORY
from tests.support.server import Reply

PAGE = (REPOSITORY / "docs/tutorial.md").read_text(encoding="utf-8")
BLOCK = re.compile(r"(?:`(?P<file>[\w./-]+)`:\n\n)?```(?P<language>\w*)\n(?P<body>.*?)```", re.DOTALL)
FIGURES = re.compile(r"^(topK=\d.*?) +\S+ms$", re.MULTILINE)
KNOWLEDGE = {
    "return": ("Within 30 days.", "refunds.md"),
    "refund|money": ("In five working days.", "refunds.md"),
    "express": ("It costs €9.", "shipping/costs.html"),
    "free": ("Orders over €40.", "shipping/costs.html"),
    "tracking": ("We send it by email.", "shipping/tracking.txt"),
}


def test_the_tutorial_ends_in_a_gate_that_catches_a_worse_service(project, serve):
    knowledge = dict(KNOWLEDGE)

    def service(request):
        if request.headers["authorization"] != "Bearer your-token" or request.json["top_k"] != 3:
            return Reply("", 400)
        for cue, (answer, file) in knowledge.items():
            if re.search(cue, request.json["question"]):
                return {"answer": answer, "sources": [{"text": answer, "metadata": {"file": file}}]}
        return {"answer": "I don't know.", "sources": []}

    printed = ""
    for block in BLOCK.finditer(PAGE.replace("http://127.0.0.1:8000", serve(service).url)):
        if block["file"]:
            project.write(block["file"], block["body"])
        elif block["language"] == "sh":
            program, *arguments = shlex.split(block["body"])
            outcome = project.run(*arguments)
            assert (program, outcome.code) == ("evalrun", 0), outcome.text
            printed += outcome.out
    shown = [row.split() for row in FIGURES.findall(PAGE)]
    assert len(shown) == 2
    assert shown == [row.split() for row in FIGURES.findall(printed)]

    del knowledge["express"]
    assert project.run(*arguments).code == 1


def test_a_newcomer_meets_none_of_the_pipelines_words():
    assert not re.search(r"\bstory\b|plugin|\bkb\b|mrp", PAGE, re.IGNORECASE)
