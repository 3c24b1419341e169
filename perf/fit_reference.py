"""Fits the weights in evalrun/scoring/reference/grading.py, on the questions that are not held out.

usage: python perf/fit_reference.py FOLDER
"""

import sys
from pathlib import Path

from graded import SETS, GradedAnswer, graded_answers
from sklearn.linear_model import LogisticRegression

from evalrun.scoring.reference.grading import Features, features
from evalrun.scoring.reference.matching import Match
from evalrun.scoring.reference.objections import objection
from evalrun.scoring.reference.texts import Answer, Question, readings


def undecided(graded: GradedAnswer) -> Features | None:
    """The features of its best partial match, when no rule settles the answer."""
    answer = Answer(graded.text, Question(graded.question))
    matches = [Match(wanted, answer) for reference in graded.references for wanted in readings(reference)]
    matches = [match for match in matches if match.has_news and not objection(match)]
    if any(match.is_whole for match in matches):
        return None
    return max(map(features, matches), key=lambda one: one.share_found, default=None)


def main(folder: Path) -> None:
    answers = [answer for name in SETS.values() for answer in graded_answers(folder / name) if not answer.held_out]
    samples = [(found, answer.correct) for answer in answers if (found := undecided(answer))]
    model = LogisticRegression(fit_intercept=False).fit(*map(list, zip(*samples, strict=True)))
    print(f"{len(samples)} partial matches")
    print("WEIGHTS =", Features(*(round(float(weight), 2) for weight in model.coef_[0])))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
