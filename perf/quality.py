"""Prints the built-in pipeline's quality table, and exits 1 if a figure misses its goal.

    python perf/quality.py SUITES_FOLDER

The folder holds the suites xquad-en, hotpotqa and xquad-zh, each with its questions in questions.jsonl.
"""

import argparse
import json
import operator
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

Trial = dict[str, Any]
AUTO = "planner-default (auto)"


def passes(category: str) -> Callable[[Trial], float]:
    return lambda trial: all(check["passed"] for check in trial["checks"] if check["category"] == category)


MEASURES: dict[str, Callable[[Trial], float]] = {
    "context pass rate": passes("CTX"),
    "answer pass rate": passes("ANS"),
    "characters an answer": lambda trial: len(trial["output"]["answer"]),
    "share settled by kb-fast": lambda trial: trial["ran"]["kbPlugin"] == "kb-fast",
}
COMPARISONS = {"≥": operator.ge, "<": operator.lt}


class Goal(NamedTuple):
    suite: str
    cell: str
    measure: str
    comparison: str
    bound: float


GOALS = [
    Goal("xquad-en", "kb-fast", "context pass rate", "≥", 0.88),
    Goal("xquad-en", "kb-fast", "answer pass rate", "≥", 0.72),
    Goal("xquad-en", "kb-fast", "characters an answer", "<", 300),
    Goal("xquad-en", "kb-balanced", "context pass rate", "≥", 0.95),
    Goal("xquad-en", AUTO, "share settled by kb-fast", "≥", 0.5),
    Goal("hotpotqa", "kb-thinkingdb", "context pass rate", "≥", 0.64),
    Goal("hotpotqa", AUTO, "context pass rate", "≥", 0.55),
    Goal("xquad-zh", "kb-balanced", "context pass rate", "≥", 0.85),
]


def run_suite(suite: Path) -> list[Trial]:
    evalrun = Path(sys.executable).with_name("evalrun")
    # An empty folder to run in, so that no evalrun.yaml gives the planner a model.
    with tempfile.TemporaryDirectory() as folder:
        command = [evalrun, "suite", "--suites-dir", suite.parent, "--suite", suite.name]
        done = subprocess.run([*command, "--no-gate", "--json", "-"], cwd=folder, capture_output=True)
    if done.returncode:
        sys.exit(done.stderr.decode())
    return json.loads(done.stdout)["results"]


def held_out_ids(suite: Path) -> set[str]:
    """Every second question. The pipeline's constants are chosen on the others."""
    lines = (suite / "questions.jsonl").read_bytes().splitlines()
    return {json.loads(line)["id"] for line in lines[1::2]}


def main() -> int:
    parser = argparse.ArgumentParser(description="Prints the built-in pipeline's quality table.")
    parser.add_argument("suites", type=Path, help="the folder that holds xquad-en, hotpotqa and xquad-zh")
    folder = parser.parse_args().suites.resolve()
    results = {suite: run_suite(folder / suite) for suite in dict.fromkeys(goal.suite for goal in GOALS)}
    print("| Suite | Cell | Measure | Questions | All | Held-out half | Goal |\n|---|---|---|---|---|---|---|")
    all_met = True
    for goal in GOALS:
        trials = [trial for trial in results[goal.suite] if trial["cell"] == goal.cell]
        values = {trial["case"]: MEASURES[goal.measure](trial) for trial in trials}
        overall = fmean(values.values())
        held_out = fmean(values[case] for case in held_out_ids(folder / goal.suite))
        met = COMPARISONS[goal.comparison](overall, goal.bound)
        all_met &= met
        digits = 0 if goal.bound > 1 else 3
        print(
            f"| {goal.suite} | `{goal.cell}` | {goal.measure} | {len(values)} | {overall:.{digits}f} "
            f"| {held_out:.{digits}f} | {goal.comparison} {goal.bound}{'' if met else ' (missed)'} |"
        )
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
