"""Races a recorded sweep, and prints the share of its trials that were run.

usage: race.py SWEEP.csv [ORDERS]

The file has a column for each setting, and `outcomes`: a 0 or a 1 for each question.
"""

import csv
import statistics
import sys
import tempfile
from pathlib import Path

import evalrun


def race(rows: list[dict[str, str]], order: int, store: str) -> tuple[float, bool]:
    """The share of trials run, and whether a best cell was recommended. New ids give the race a new order."""
    outcomes = {str(number): row["outcomes"] for number, row in enumerate(rows)}
    cases = len(rows[0]["outcomes"])
    suite = {
        "cells": [
            {"label": str(number), "params": {key: value for key, value in row.items() if key != "outcomes"}}
            for number, row in enumerate(rows)
        ],
        "questions": [
            {"id": f"{order}-{case}", "input": str(case), "expected": {"answerMustMention": ["1"]}}
            for case in range(cases)
        ],
    }

    def recorded(request: evalrun.QuestionRequest) -> str:
        return outcomes[request.cell["label"]][int(request.input)]

    (summary,) = evalrun.run(suite, target=recorded, race=True, no_gate=True, store=store).suites
    most = max(passes.count("1") for passes in outcomes.values())
    return summary.race.trials_run / (cases * len(rows)), outcomes[summary.recommendation.cell].count("1") == most


def main() -> None:
    with Path(sys.argv[1]).open(newline="") as file:
        rows = list(csv.DictReader(file))
    orders = int(sys.argv[2]) if len(sys.argv) > 2 else 20
    with tempfile.TemporaryDirectory() as store:
        shares, kept = zip(*(race(rows, order, store) for order in range(orders)), strict=True)
    print(f"{len(rows)} cells, {len(rows[0]['outcomes']):,} cases, {orders} orders")
    print(f"trials run: {statistics.mean(shares):.1%} on average, from {min(shares):.1%} to {max(shares):.1%}")
    print(f"the best cell was recommended in {sum(kept)} of {orders}")


if __name__ == "__main__":
    main()
