"""Holds an audit to the limits of --min and --max."""

from evalrun.analysis.verdict import HEADLINES, NOT_GATED
from evalrun.base.errors import Exit
from evalrun.base.text import plural
from evalrun.records.audit import Audit, CellAudit
from evalrun.records.limits import Gate, Limit, check_limit, limits_on
from evalrun.records.metrics import MetricSpec
from evalrun.records.run import GateResult, Verdict

_FIGURES = (
    MetricSpec(name="agreement", unit="rate"),
    MetricSpec(name="kappa", range=(-1.0, 1.0)),
    MetricSpec(name="correctedPassRate", unit="rate"),
    *(MetricSpec(name=name, unit="count") for name in ("labelled", "falsePasses", "falseFails")),
)
Limits = list[tuple[MetricSpec, Limit]]


def read_limits(gate: Gate) -> Limits:
    """Raises UsageError."""
    return limits_on({spec.name: spec for spec in _FIGURES}, gate, "figure")


def judge_audit(audit: Audit, limits: Limits) -> tuple[Exit, Verdict]:
    """Every cell that the file names is held to the limits."""
    if not any(cell.labels_used for cell in audit.cells):
        return _verdict(Exit.NOT_MEASURED, f"{audit.labels} says nothing of this run: {_why_unusable(audit)}")
    gates = tuple(
        _held(audit.name_of(cell), _figure(cell, spec.name), spec, limit)
        for cell in audit.cells
        if cell.rows
        for spec, limit in limits
    )
    for outcome, code in (("unmeasured", Exit.NOT_MEASURED), ("failed", Exit.NOT_GOOD_ENOUGH)):
        if missed := [gate.message for gate in gates if gate.outcome == outcome]:
            return _verdict(code, "; ".join(missed), gates)
    reason = _summary(audit)
    return _verdict(Exit.GOOD, reason, gates) if gates else (Exit.GOOD, Verdict(NOT_GATED, reason))


def _why_unusable(audit: Audit) -> str:
    if any(cell.annotators for cell in audit.cells):
        return "its labels tie on every answer"
    return "every label is for an answer that has changed or is gone" if audit.stale else "it has no label yet"


def _summary(audit: Audit) -> str:
    labelled = sum(cell.labelled for cell in audit.cells)
    agreed = labelled - sum(cell.false_passes + cell.false_fails for cell in audit.cells)
    parts = [f"evalrun agrees with {agreed:,} of {plural(labelled, 'label')}"] if labelled else []
    if others := sum(cell.labels_used for cell in audit.cells) - labelled:
        parts.append(f"people labelled {plural(others, 'answer')} with no verdict")
    return "; ".join(parts)


def _verdict(code: Exit, reason: str, gates: tuple[GateResult, ...] = ()) -> tuple[Exit, Verdict]:
    return code, Verdict(HEADLINES[code], reason, gates)


def _figure(cell: CellAudit, name: str) -> float | None:
    if name == "labelled":
        return cell.labels_used
    figures = {
        "agreement": cell.agreement,
        "kappa": cell.kappa,
        "correctedPassRate": cell.corrected_pass_rate.value,
        "falsePasses": cell.false_passes,
        "falseFails": cell.false_fails,
    }
    return figures[name] if cell.labelled else None


def _held(cell: str, value: float | None, spec: MetricSpec, limit: Limit) -> GateResult:
    outcome, message = check_limit(value, limit, spec)
    if value is None:
        message = f"its labels give no {spec.name}"
    return GateResult(spec.name, outcome, f"{cell}: {message}", "limit", spec.name)
