"""Prints how far the offline checks agree with people, and how well the audit corrects the rest.

usage: python perf/agreement.py FOLDER

FOLDER holds JSON Lines. In answers-nq.jsonl and answers-tq.jsonl a line has `id`, `question`, `references`, and
`answers`: by system, a `text` and whether it is `correct`. In support.jsonl it has `question`, `passages`, `answer`
and a `faithfulness` from 1 to 4. In pairs.jsonl it has `question`, `reference`, two `answers`, and under
`completeness` people's votes on how far the second is ahead.
"""

import sys
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import correlation, fmean
from typing import NamedTuple

from audit_coverage import print_audit_figures
from graded import SETS, GradedAnswer, graded_answers, is_held_out, lines_of
from sklearn.metrics import roc_auc_score

from evalrun.scoring.folding import count_words
from evalrun.scoring.groundedness import grounding
from evalrun.scoring.reference.completeness import completeness
from evalrun.scoring.reference.grading import Grade, grade
from evalrun.scoring.terms import find, fold


class Checked(NamedTuple):
    answer: GradedAnswer
    grade: Grade

    @property
    def agrees(self) -> bool:
        return self.grade.passed == self.answer.correct


def print_agreement(title: str, checked: Sequence[Checked]) -> None:
    for part, rows in (("all", checked), ("held out", [row for row in checked if row.answer.held_out])):
        by_terms = fmean(bool(find(one.references, [fold(one.text)])) == one.correct for one, _ in rows)
        print(
            f"{title}, {part}: {len(rows):,} answers, agreement {fmean(row.agrees for row in rows):.3f} "
            f"(whole words {by_terms:.3f}), "
            f"wrong answers that pass {fmean(row.grade.passed for row in rows if not row.answer.correct):.1%}, "
            f"close calls {fmean(row.grade.close for row in rows):.0%}, "
            f"with {fmean(row.grade.close for row in rows if not row.agrees):.0%} of the mistakes"
        )


def print_groundedness(lines: Sequence[dict]) -> None:
    held_out = [line for line in lines if is_held_out(line["question"], one_in=3)]
    for part, rows in (("all", lines), ("held out", held_out)):
        scored = [(row, grounding(row["question"], row["answer"], row["passages"])) for row in rows]
        rated_four = [row["faithfulness"] == 4 for row, grounded in scored if grounded]
        area = roc_auc_score(rated_four, [grounded.value for _, grounded in scored if grounded])
        print(f"Groundedness, {part}: AUC {area:.3f} on {len(rated_four)} answers, {len(rows) - len(rated_four)} null")


def print_completeness(lines: Sequence[dict]) -> None:
    held_out = [line for line in lines if is_held_out(line["question"], one_in=3)]
    tuned = [line for line in lines if line not in held_out]
    for part, rows in (("all", lines), ("tuned on", tuned), ("held out", held_out)):
        votes, leads, lengths = [], [], []
        for row in rows:
            first, second = (completeness(row["question"], [row["reference"]], text).value for text in row["answers"])
            longer_by = count_words(row["answers"][1]) - count_words(row["answers"][0])
            votes += row["completeness"]
            leads += [second - first] * len(row["completeness"])
            lengths += [longer_by] * len(row["completeness"])
        between_people = correlation(*zip(*(row["completeness"] for row in rows), strict=True))
        print(
            f"Completeness, {part}: Pearson {correlation(leads, votes):.3f} on {len(rows)} pairs "
            f"(length alone {correlation(lengths, votes):.3f}, one person against the other {between_people:.3f})"
        )


def main(folder: Path) -> None:
    everything: list[Checked] = []
    systems: dict[str, list[tuple[bool, bool]]] = {}
    for title, name in SETS.items():
        answers = list(graded_answers(folder / name))
        started = time.process_time()
        checked = [Checked(one, grade(one.question, one.references, one.text)) for one in answers]
        print(f"{title}: {(time.process_time() - started) / len(answers) * 1000:.2f} ms of CPU an answer")
        print_agreement(title, checked)
        everything += checked
        for answer, graded in checked:
            systems.setdefault(f"{title}, {answer.system}", []).append((graded.passed, answer.correct))
    print_agreement("Both", everything)
    for system, verdicts in systems.items():
        ours, people = map(fmean, zip(*verdicts, strict=True))
        print(f"{system}: pass rate {ours:.1%}, people's {people:.1%} ({100 * (ours - people):+.1f} points)")
    print_completeness(lines_of(folder / "pairs.jsonl"))
    print_groundedness(lines_of(folder / "support.jsonl"))
    print_audit_figures(systems)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
