"""How far evalrun's verdicts agree with a person's labels."""

from evalrun.base.jsonio import Record


class Estimate(Record):
    value: float | None = None
    low: float | None = None
    high: float | None = None


class Disagreement(Record):
    case: str
    repeat: int
    label: bool
    oracles: list[str]
    """The checks whose verdict the label contradicts."""


class CellAudit(Record):
    suite: str
    label: str
    labelled: int
    agreement: float | None
    kappa: float | None
    false_passes: int
    false_fails: int
    pass_rate: float | None
    """The answer pass rate that evalrun gave the whole cell."""
    corrected_pass_rate: Estimate
    disagreements: list[Disagreement] = []


class Audit(Record):
    labels: str
    cells: list[CellAudit]
    notes: list[str] = []
