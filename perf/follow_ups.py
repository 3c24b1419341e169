"""Compares the built-in pipeline with plain bm25s on follow-up questions. Exits 1 if its hit@3 is lower.

    python perf/follow_ups.py SUITE_FOLDER

The folder holds corpus.jsonl, and questions.jsonl with `history` and `expected.documents`.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import Any

import bm25s

from evalrun.scoring.ranking import RankingMetric, rank_documents

TOP_K = 10
KBS = ["kb-fast", "kb-balanced", "kb-thinkingdb"]
METRICS = [RankingMetric("hit", 3), RankingMetric("recall", 3), RankingMetric("ndcg", 10)]
PEER = "bm25s on the last turn"

Line = dict[str, Any]
Rankings = dict[str, list[str]]


def read_lines(file: Path) -> list[Line]:
    return [json.loads(line) for line in file.read_bytes().splitlines()]


def plain_bm25s(documents: list[Line], questions: list[Line]) -> Rankings:
    index = bm25s.BM25()
    texts = [f"{document['title']} {document['text']}" for document in documents]
    index.index(bm25s.tokenize(texts, show_progress=False), show_progress=False)
    asked = bm25s.tokenize([question["input"] for question in questions], show_progress=False)
    found, _ = index.retrieve(asked, k=TOP_K, show_progress=False)
    return {one["id"]: [documents[place]["_id"] for place in row] for one, row in zip(questions, found, strict=True)}


def built_in(folder: Path, questions: list[Line]) -> dict[str, Rankings]:
    cells = [{"label": kb, "kbPlugin": kb, "params": {"topK": TOP_K}} for kb in KBS]
    suite = {"documents": str(folder / "corpus.jsonl"), "questions": questions, "cells": cells}
    with tempfile.TemporaryDirectory() as project:
        Path(project, "suites/s").mkdir(parents=True)
        Path(project, "suites/s/eval.json").write_text(json.dumps(suite))
        Path(project, "evalrun.yaml").write_text(json.dumps({"allowPaths": [str(folder)]}))
        command = [sys.executable, "-m", "evalrun", "suite", "--no-gate", "--json", "-"]
        done = subprocess.run(command, cwd=project, capture_output=True)
    if done.returncode:
        sys.exit(done.stderr.decode())
    rankings: dict[str, Rankings] = defaultdict(dict)
    for trial in json.loads(done.stdout)["results"]:
        ids = (passage["id"] for passage in trial["output"].get("passages", ()))
        rankings[trial["cell"]][trial["case"]] = list(dict.fromkeys(ids))
    return rankings


def mean(metric: RankingMetric, rankings: Rankings, questions: list[Line]) -> float:
    values = []
    for question in questions:
        relevant = [[document] for document in question["expected"]["documents"]]
        values.append(metric.value(rank_documents(rankings[question["id"]], relevant, [1] * len(relevant))))
    return fmean(values)


def main() -> int:
    parser = argparse.ArgumentParser(description="Compares the built-in pipeline with plain bm25s on follow-ups.")
    parser.add_argument("suite", type=Path, help="the folder that holds corpus.jsonl and questions.jsonl")
    folder = parser.parse_args().suite.resolve()
    questions = [one for one in read_lines(folder / "questions.jsonl") if "documents" in one["expected"]]
    systems = {PEER: plain_bm25s(read_lines(folder / "corpus.jsonl"), questions)} | built_in(folder, questions)
    hit = METRICS[0]
    print(f"| System | {' | '.join(metric.name for metric in METRICS)} | hit@3, held-out half |\n|---|--:|--:|--:|--:|")
    for name, rankings in systems.items():
        values = [*(mean(metric, rankings, questions) for metric in METRICS), mean(hit, rankings, questions[1::2])]
        print(f"| {name} | {' | '.join(f'{value:.3f}' for value in values)} |")
    return 0 if all(mean(hit, systems[kb], questions) >= mean(hit, systems[PEER], questions) for kb in KBS) else 1


if __name__ == "__main__":
    sys.exit(main())
