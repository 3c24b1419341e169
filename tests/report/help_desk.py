"""A report like a real one: long ids, repeats, errors, a baseline, and a user's own metric and oracle."""

import hashlib

from tests.report.pages import run, write_report
from tests.support.project import question

ARABIC = "كيف أعيد ضبط iPhone 15؟"
BROKEN, MIXED, LONG = 2, 3, 4

_APP = """
import pathlib

from evalrun import Check, Oracle, metric

HAS_CHANGED = pathlib.Path("changed").exists()


def answer(request):
    if request.case_id == "open":
        return (word for word in ("Seven words ", "come here, one by one."))
    if request.cell.label == "default":
        passages = [
            {"id": "shipping.md", "text": "We ship in a week.", "score": 0.9},
            {"id": "refunds.md", "text": "Refunds take 30 days.", "score": 0.5, "metadata": {"page": 3}},
        ]
        return {"answer": "It takes 30 days. It is free.", "context": passages, "calls": ["tool-7"]}
    number, place = request.vars["number"], (request.cell.label, request.repeat)
    if number == 4:
        return "Marta " + "goes on and on. " * 600 + "Marzipan."
    if not HAS_CHANGED:
        return "Marta pays."
    if (number, place) == (3, ("old", 1)) or (number in (11, 12) and place == ("old", 0)):
        raise RuntimeError(f"upstream {number}-{number * 7919:x} gave up at 10:{number:02}:07")
    if 13 <= number < 52 and place == ("old", 0):
        raise RuntimeError(f"cause {'x' * number}")
    if (number, place) == (3, ("old", 0)) or (number, request.cell.label) == (2, "new"):
        return "Olaf pays."
    return "Marta pays."


@metric(higher_is_better=False)
def words(case, output):
    return len(output["answer"].split())


class Claims(Oracle):
    name = "claims"

    async def check(self, case, output):
        if case.id != "refund":
            return None
        claims = [{"claim": "It takes 30 days.", "supported": True}, {"claim": "It is free.", "supported": False}]
        return Check(passed=False, field="answer", found=("It is free.",), unwanted=True, details={"claims": claims})
"""


def case_id(number):
    return hashlib.sha256(bytes([number])).hexdigest()[:24]


def report(project):
    """In `desk`, the cell `old` errs for 40 causes, and `new` has broken a case. `manual` has passages and values."""
    texts = {1: ARABIC, LONG: "About an invoice. " + "Some background. " * 30 + "Is it a zeppelin?"}
    cases = [
        question(case_id(number), texts.get(number, f"Who pays invoice {number} when the ferry is late?"))
        | {"tags": ["billing" if number in (BROKEN, MIXED) else "general"], "vars": {"number": number}}
        for number in range(53)
    ]
    project.suite(
        cases, "desk", repeats=3, cells=[{"label": label, "params": {"v": label}} for label in ("old", "new")]
    )
    refund = question(
        "refund",
        "Can I return it?",
        answer="30 days",
        documents=["refunds.md", "terms.md"],
        contextMustMention=["refunds"],
    )
    refund |= {"history": [{"role": "user", "content": "I bought a lamp."}], "vars": {"tenant": "acme"}}
    unchecked = {"id": "open", "input": "Tell me more."}
    project.suite([refund, unchecked], "manual", story=None, metrics=["words", "mrr"], oracles=[{"type": "claims"}])
    project.python(_APP, {"plugins": ["app:words", "app:Claims"]})
    run(project, "suite", "--quiet", "--json", "before.json")
    project.write("changed", "")
    return write_report(project, "--baseline", "before.json", "--name", "shorter prompt")
