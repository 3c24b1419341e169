"""Reports that the browser's tests share. Each is one run of several small suites, with a suite for each test."""

from tests.report.pages import HOSTILE, Suites, run, session, two_cells, write_report
from tests.support.project import answers, question, questions

QUOTE = "She also rows the mail across on Fridays."


def _cells(*labels):
    return [{"label": label} for label in labels]


def small_suites(project):
    suites = Suites(project)
    two_cells(suites)
    session(suites)
    for add in (_search, _terms, _paragraph, _agent, _hostile):
        add(suites)
    return write_report(project)


def _search(suites):
    texts = ["What’s the fare?", "A ferry to İstanbul", "STRASSE north light", "light of the north", "Lost and found"]
    cases = [question(f"q{number}", text) for number, text in enumerate(texts)]
    suites.add("search", cases, answers("Marta", "**Marta** rows", "Olaf", "Olaf", "Olaf"))


def _terms(suites):
    wanted = ["no", "5", "north light", "strasse", "o'neil", "灯台", "café", "C++"]
    cases = [
        question("q0", answerMustMention=wanted, contextMustNotMention=["ferry"]),
        question("long", answerMustNotContain=["maybe"]),
    ]
    answer = "I know: NO. 25, -5, 5,000 or (5). **North**\n light, Straße, O’Neil, 北の灯台, cafe\u0301, c++, ferry"
    lines = answers(answer, context=["No ferryman.", "The Ferry left."])
    lines.append({"id": "long", "answer": "First. " + "words " * 8_000 + "Maybe " + "words " * 8_000 + "Last."})
    suites.add("terms", cases, lines)
    suites.add("substring", questions(1, answerMustMention=["no"]), answers("No, I know."), match="substring")


def _paragraph(suites):
    opening = "Marta keeps the north light and trims its wick at dusk."
    ending = "In winter her brother Olaf clears the snow from the long causeway before the children walk to school."
    reference = f"{opening} {QUOTE} {ending}"
    cases = [question("q0", answer=reference, evidence=[QUOTE])]
    lines = answers(f"{opening} Zeppelins deliver marzipan.", context=[opening])
    suites.add("paragraph", cases, lines, story=reference, metrics=["groundedness"])


def _agent(suites):
    cases = [question("q0", forbiddenTools=["erase"]), question("q1", tools=["refund"])]
    steps = [
        {"kind": "tool", "name": "look_up", "arguments": {"id": 7}, "result": "ok", "durationMs": 100},
        {"kind": "tool", "name": "erase", "arguments": {"who": HOSTILE}, "result": "gone", "durationMs": 300},
    ]
    suites.add("agent", cases, answers("Done", "Done", steps=steps), story=None)


def _hostile(suites):
    cases = [question(name, HOSTILE, answerMustMention=[HOSTILE]) for name in ("__proto__", "constructor", HOSTILE)]
    cases[0] |= {"tags": ["__proto__", HOSTILE], "metadata": {"__proto__": {"polluted": HOSTILE}}}
    lines = [{"id": "__proto__", "answer": f"{HOSTILE} \0\x1b[31m\u202e\u2028\\n"}]
    suites.add("hostile", cases, lines, title=HOSTILE, cells=_cells(HOSTILE))


def gates_and_plots(project):
    suites = Suites(project)
    cases = questions(6, answerMustMention=["Marta"], contextMustMention=["light"])
    cases[0]["tags"], cases[1]["mustPass"] = ["billing"], True
    lines = answers("Olaf", "Olaf", *["Marta"] * 4, context=["the light"], latencyMs=10)
    lines[2]["context"] = ["the dark"]
    lines[3]["latencyMs"], lines[4]["latencyMs"] = 500, 900
    gate = {"contextPassRate": {"min": 1}, "latencyP95Ms": {"max": 100}}
    suites.add("gates", cases, lines, gate=gate, tagGates={"billing": {"passRate": {"min": 1}}})

    latencies = {"cheap": 10, "dear": 100, "c": 101, "d": 50, "e": 51}
    priced = {
        "cheap": {"answer": "Olaf", "model": "gpt-4o", "usage": {"inputTokens": 1_000, "outputTokens": 0}},
        "dear": {"model": "gpt-4o", "usage": {"inputTokens": 9_000, "outputTokens": 0}},
    }
    lines = [
        {"id": "q0", "cell": label, "answer": "Marta", "latencyMs": latency} | priced.get(label, {})
        for label, latency in latencies.items()
    ]
    suites.add("plots", questions(1), lines, cells=_cells(*latencies))
    return write_report(project)


def changes_and_labels(project):
    """In `swap` a case broke, one was fixed and a person disputes two. In `words` two broke, in each of three cells."""
    preamble = "Thank you for asking about the light. " * 60

    def record(swap, words):
        suites = Suites(project)
        suites.add("swap", questions(4), answers(*swap))
        lines = answers(*(f"{preamble}Ask {name}." for name in words))
        suites.add("words", questions(4), lines, cells=_cells(*"abc"))

    record(["Marta", "Marta", "Olaf", "Olaf"], ["Marta"] * 4)
    run(project, "suite", "--quiet", "--json", "before.json")
    record(["Marta", "Olaf", "Marta", "Olaf"], ["Olaf", "Marta", "Marta", "Ines"])
    run(project, "suite", "--quiet", "--baseline", "before.json")
    project.write("labels.csv", "suite,case,label\nswap,q0,no\nswap,q1,no\nswap,q2,yes\nswap,q3,yes\n")
    run(project, "report", "latest", "--labels", "labels.csv", "--html", "report.html")
    return project.root / "report.html"


def raced_sweep(project):
    """32 cells, of which only the deepest four are any good."""
    matrix = {"params.depth": list(range(8)), "params.colour": ["red", "green", "blue", "grey"]}
    project.suite(questions(25), matrix=matrix)
    project.python("def answer(request):\n    return 'Marta' if request.cell.params['depth'] == 7 else 'Olaf'\n")
    return write_report(project, "--race")
