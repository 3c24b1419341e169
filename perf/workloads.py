"""The jobs that need no server: Python targets, and recorded outputs. Each writes a project into a folder."""

import random
import statistics
import sys
import time
import timeit
from pathlib import Path

from graded import lines_of
from runners import TERM, write_lines

EVALRUN = [sys.executable, "-m", "evalrun"]
RAG_METRICS = ["answerPassRate", "exactMatch", "tokenF1", "recall@5", "ndcg@10", "mrr", "groundedness"]

_BUSY = """\
def answer(request):
    total = 0
    for number in range({steps}):
        total += number * number % 7
    return {term!r}
"""
_POOL = """\
import multiprocessing
import os

from app import answer

if __name__ == "__main__":
    with multiprocessing.Pool(getattr(os, "process_cpu_count", os.cpu_count)()) as pool:
        assert pool.map(answer, range({trials})) == [{term!r}] * {trials}
"""


def _write_suite(folder: Path, cases: list[dict], target: dict, **keys: object) -> None:
    write_lines(folder / "suites/bench/questions.jsonl", cases)
    write_lines(folder / "suites/bench/eval.json", [{"questionsFile": "questions.jsonl", "target": "t", **keys}])
    write_lines(folder / "evalrun.yaml", [{"targets": {"t": target}}])


def write_python_trials(folder: Path, trials: int, milliseconds: float = 0) -> None:
    """A function that holds the CPU for about that long, and pool.py, which only calls it."""
    (folder / "app.py").write_text(_BUSY.format(steps=_steps_for(milliseconds), term=TERM))
    (folder / "pool.py").write_text(_POOL.format(trials=trials, term=TERM))
    cases = [
        {"id": f"q{number}", "input": f"Who keeps light {number}?", "expected": {"answerMustMention": [TERM]}}
        for number in range(trials)
    ]
    _write_suite(folder, cases, {"type": "python", "call": "app:answer"})


def _steps_for(milliseconds: float) -> int:
    steps, module = 500_000, {}
    exec(_BUSY.format(steps=steps, term=TERM), module)
    # A single timing can be a third out.
    timings = timeit.repeat(lambda: module["answer"](None), timer=time.process_time, number=1, repeat=15)
    return round(steps * milliseconds / 1000 / statistics.median(timings))


def write_rag_outputs(folder: Path, count: int) -> None:
    """Five passages of about 500 characters and an answer, mostly of two sentences. One answer in five is wrong."""
    from corpus import Writer

    writer, chance = Writer(), random.Random(0)
    documents = [[writer.sentence() for _ in range(5)] for _ in range(count // 2 + 10)]
    cases, outputs = [], []
    for number in range(count):
        *retrieved, missed = chance.sample(range(len(documents)), 6)
        relevant = missed if chance.random() < 0.2 else chance.choice(retrieved)
        fact = chance.choice(documents[relevant])
        reference = " ".join(sorted(fact.rstrip(".").split(), key=len)[-2:])
        said = f"It is {reference}. {fact}"
        if relevant == missed:
            said = f"{writer.sentence()} {writer.sentence()}"
        elif chance.random() < 0.1:
            said = reference
        expected = {"answer": reference, "documents": [f"d{relevant}"]}
        cases.append({"id": f"q{number}", "input": f"What {writer.sentence().lower()[:-1]}?", "expected": expected})
        passages = [
            {"id": f"d{document}", "text": " ".join(documents[document]), "score": round(1 / rank, 3)}
            for rank, document in enumerate(retrieved, 1)
        ]
        outputs.append({"id": f"q{number}", "answer": said, "context": passages, "latencyMs": chance.randint(300, 900)})
    write_lines(folder / "outputs.jsonl", outputs)
    _write_suite(folder, cases, {"type": "recorded", "file": "outputs.jsonl"}, metrics=RAG_METRICS)


def write_real_answers(folder: Path, count: int, graded: Path) -> None:
    """Chat models' answers with their passages, repeated. A reference is two words of a passage."""
    real = [*lines_of(graded / "ragtruth-qa.jsonl"), *lines_of(graded / "support.jsonl")]
    real = [line for line in real if line["passages"]]
    cases, outputs = [], []
    for number in range(count):
        line = real[number % len(real)]
        passages = [{"id": f"{line['id']}-{rank}", "text": text} for rank, text in enumerate(line["passages"])]
        relevant = passages[number % len(passages)]
        reference = " ".join(sorted(filter(str.isalpha, relevant["text"].split()), key=len)[-2:]) or "none"
        expected = {"answer": reference, "documents": [relevant["id"]]}
        cases.append({"id": f"q{number}", "input": f"{line['question']} ({number})", "expected": expected})
        outputs.append({"id": f"q{number}", "answer": line["answer"], "context": passages})
    write_lines(folder / "outputs.jsonl", outputs)
    metrics = ["answerPassRate", "ndcg@10", "groundedness"]
    _write_suite(folder, cases, {"type": "recorded", "file": "outputs.jsonl"}, metrics=metrics)
