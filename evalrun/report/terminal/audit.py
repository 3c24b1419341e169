"""An audit in the terminal."""

from evalrun.records.audit import Audit
from evalrun.report import audit as wording
from evalrun.report.terminal.screen import Screen


def print_audit(audit: Audit, screen: Screen, *, verbose: bool = False) -> None:
    screen.line((wording.title(audit), "bold"))
    # One word a line keeps eight columns within a narrow terminal.
    if rows := [[*row[:-1], row[-1].replace(" ", "\n")] for row in wording.rows(audit)]:
        screen.table([column.replace(" ", "\n") for column in wording.COLUMNS], rows)
    for lines in (list(wording.disagreements(audit, verbose=verbose)), list(wording.notes(audit))):
        if lines:
            screen.line()
        for line in lines:
            screen.paragraph(line)
    screen.line()
