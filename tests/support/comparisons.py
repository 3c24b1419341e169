"""Two runs to compare: recorded ones, or tallies given by hand."""

from evalrun.records.metrics import PASS_RATE
from evalrun.records.outcomes import Baseline, CellValues, Outcome, SuiteCases
from tests.support.project import answers, questions


def run_with(project, failing, *flags, size=10):
    project.suite(questions(size))
    project.recorded(answers(*("no" if number in failing else "Marta" for number in range(size))))
    return project.results(*flags)


def sides(*runs):
    suites = {"s": SuiteCases(set(), {"passRate": PASS_RATE})}

    def values(cell):
        return CellValues({case: Outcome(*tally) for case, tally in cell.items()})

    return [Baseline("", {("s", label): values(cell) for label, cell in run.items()}, suites) for run in runs]
