"""Times the built-in pipeline on a large folder of documents, and on a tenth of it. Exits 1 on a missed goal.

    python perf/corpus.py [--documents 10000] [--kb kb-fast]

The text is made up, with word frequencies that follow Zipf's law. There is a question for every tenth document.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

DOCUMENT_BYTES = 5000
VOCABULARY = 200_000
COMMON_WORDS = ["the", "of", "and", "to", "in", "a", "is", "for", "that", "with", "on", "as", "by", "from", "it"]
SYLLABLES = [consonant + vowel for consonant in "bcdfghklmnprstvz" for vowel in "aeiou"]
MOST_SECONDS = 60
MOST_MEGABYTES = 1500
MOST_SHARE_FOR_A_TENTH = 0.2
"""Starting Python and importing numpy cost the same at any size."""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    hit_rate: float


class Writer:
    def __init__(self) -> None:
        self._random = np.random.default_rng(0)
        picks = self._random.integers(len(SYLLABLES), size=(VOCABULARY, 5)).tolist()
        made_up = ["".join(SYLLABLES[pick] for pick in row[: 2 + rank % 4]) for rank, row in enumerate(picks)]
        self._words = COMMON_WORDS + made_up
        shares = 1 / np.arange(2, len(self._words) + 2)
        self._cumulative = np.cumsum(shares / shares.sum())[:-1]

    def sentence(self) -> str:
        ranks = np.searchsorted(self._cumulative, self._random.random(self._random.integers(8, 26)))
        return " ".join(self._words[rank] for rank in ranks.tolist()).capitalize() + "."

    def paragraphs(self) -> list[list[str]]:
        paragraphs, size = [], 0
        while size < DOCUMENT_BYTES - 250:
            paragraphs.append([self.sentence() for _ in range(4)])
            size += sum(map(len, paragraphs[-1])) + 5
        return paragraphs


def write_suite(folder: Path, documents: int, kb: str) -> int:
    """Returns the size of the documents in bytes."""
    writer, questions, size = Writer(), [], 0
    for number in range(documents):
        name, paragraphs = f"part{number // 100}/page{number}.md", writer.paragraphs()
        (file := folder / "docs" / name).parent.mkdir(parents=True, exist_ok=True)
        size += file.write_text(f"# Page {number}\n\n" + "\n\n".join(map(" ".join, paragraphs)) + "\n")
        if number % 10 == 0:
            *asked, answer = paragraphs[1][1].rstrip(".").lower().split()[:9]
            expected = {"documents": [name], "answer": answer}
            questions.append({"id": f"q{number}", "input": f"What is {' '.join(asked)}?", "expected": expected})
    cell = {"seedDetectorPlugin": "sd-symbolic", "kbPlugin": kb, "goalSolverPlugin": "gs-symbolic"}
    suite = {"documents": "docs", "questions": questions, "metrics": ["hit@3", "ndcg@10"], "cells": [cell]}
    (folder / "eval.json").write_text(json.dumps(suite))
    return size


def measure(folder: Path) -> Cost:
    command = [sys.executable, "-m", "evalrun", "suite", "--no-gate", "--quiet", "--json", "results.json"]
    started = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if status:
        sys.exit(f"evalrun exited with {os.waitstatus_to_exitcode(status)}")
    (cell,) = json.loads((folder / "results.json").read_text())["cells"]
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(seconds, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6, cell["metrics"]["hit@3"]["value"])


def main() -> int:
    parser = argparse.ArgumentParser(description="Times the built-in pipeline on a large folder of documents.")
    parser.add_argument("--documents", type=int, default=10_000)
    parser.add_argument("--kb", default="kb-fast")
    options = parser.parse_args()
    print("| Documents | Size | Questions | Time | CPU time | Peak memory | hit@3 |\n|--:|--:|--:|--:|--:|--:|--:|")
    costs = []
    for documents in (options.documents // 10, options.documents):
        with tempfile.TemporaryDirectory() as folder:
            size = write_suite(Path(folder, "suites", "large"), documents, options.kb)
            costs.append(cost := measure(Path(folder)))
        print(
            f"| {documents:,} | {size / 1e6:.0f} MB | {documents // 10:,} | {cost.seconds:.1f} s "
            f"| {cost.cpu_seconds:.1f} s | {cost.megabytes:.0f} MB | {cost.hit_rate:.3f} |",
            flush=True,
        )
    tenth, whole = costs
    goals = {
        f"under {MOST_SECONDS} s": whole.seconds < MOST_SECONDS,
        f"under {MOST_MEGABYTES} MB": whole.megabytes < MOST_MEGABYTES,
        "a tenth costs about a tenth": 0.05 < tenth.cpu_seconds / whole.cpu_seconds < MOST_SHARE_FOR_A_TENTH,
    }
    for goal, met in goals.items():
        print(f"{'met' if met else 'MISSED'}: {goal}")
    return 0 if all(goals.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
