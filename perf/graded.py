"""Reads a folder of answers that people graded, and splits it by question."""

import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

SETS = {"Natural Questions": "answers-nq.jsonl", "TriviaQA": "answers-tq.jsonl"}


class GradedAnswer(NamedTuple):
    question: str
    references: list[str]
    system: str
    text: str
    correct: bool
    held_out: bool


def is_held_out(question: str, one_in: int) -> bool:
    """Nothing is tuned on these questions."""
    return zlib.crc32(question.encode()) % one_in == 0


def lines_of(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]


def graded_answers(path: Path) -> Iterator[GradedAnswer]:
    for line in lines_of(path):
        held_out = is_held_out(line["id"], one_in=6)
        for system, answer in line["answers"].items():
            yield GradedAnswer(
                line["question"], line["references"], system, answer["text"], answer["correct"], held_out
            )
