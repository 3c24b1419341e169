"""Holds an audit to the limits of --min and --max."""

from evalrun.analysis.verdict import HEADLINES, NOT_GATED
from evalrun.base.errors import Exit, UsageError, unknown
from evalrun.base.text import plural
from evalrun.loading.metrics import out_of_range
from evalrun.records.audit import Audit, CellAudit
from evalrun.records.metrics import MetricSpec, metric_key, show_value
from evalrun.records.run import GateResult, Verdict
from evalrun.records.suite import Gate, Limit

_FIGURES = (
    MetricSpec(name="agreement", unit="rate"),
    MetricSpec(name="kappa", range=(-1.0, 1.0)),
    MetricSpec(name="correctedPassRate", unit="rate"),
    *(MetricSpec(name=name, unit="count") for name in ("labelled", "falsePasses", "falseFails")),
)
Limits = list[tuple[MetricSpec, Limit]]


def read_limits(gate: Gate) -> Limits:
    """Raises UsageError."""
    specs = {metric_key(spec.name): spec for spec in _FIGURES}
    limits = []
    for name, limit in gate.items():
        flag = "--max" if limit.min is None else "--min"
        if (spec := specs.get(metric_key(name))) is None:
            raise UsageError(f"{flag}: {unknown('figure', name, (spec.name for spec in _FIGURES))}")
        if problem := out_of_range(limit, spec):
            raise UsageError(f"{flag}: {problem}")
        limits.append((spec, limit))
    return limits


def judge_audit(audit: Audit, limits: Limits) -> tuple[Exit, Verdict]:
    """Every cell that the file names is held to the limits."""
    labelled = sum(cell.labelled for cell in audit.cells)
    if not labelled:
        why = (
            "every label is for an answer that has changed or has no verdict" if audit.stale else "it has no label yet"
        )
        return _verdict(Exit.NOT_MEASURED, f"{audit.labels} says nothing of this run: {why}")
    gates = tuple(
        _held(audit.name_of(cell), _figure(cell, spec.name), spec, limit)
        for cell in audit.cells
        if cell.rows
        for spec, limit in limits
    )
    for outcome, code in (("unmeasured", Exit.NOT_MEASURED), ("failed", Exit.NOT_GOOD_ENOUGH)):
        if missed := [gate.message for gate in gates if gate.outcome == outcome]:
            return _verdict(code, "; ".join(missed), gates)
    agreed = labelled - sum(cell.false_passes + cell.false_fails for cell in audit.cells)
    reason = f"evalrun agrees with {agreed:,} of {plural(labelled, 'label')}"
    return _verdict(Exit.GOOD, reason, gates) if gates else (Exit.GOOD, Verdict(NOT_GATED, reason))


def _verdict(code: Exit, reason: str, gates: tuple[GateResult, ...] = ()) -> tuple[Exit, Verdict]:
    return code, Verdict(HEADLINES[code], reason, gates)


def _figure(cell: CellAudit, name: str) -> float | None:
    if name == "labelled":
        return cell.labelled
    figures = {
        "agreement": cell.agreement,
        "kappa": cell.kappa,
        "correctedPassRate": cell.corrected_pass_rate.value,
        "falsePasses": cell.false_passes,
        "falseFails": cell.false_fails,
    }
    return figures[name] if cell.labelled else None


def _held(cell: str, value: float | None, spec: MetricSpec, limit: Limit) -> GateResult:
    if value is None:
        return GateResult(spec.name, "unmeasured", f"{cell}: its labels give no {spec.name}")
    said = f"{cell}: {spec.name} is {show_value(value, spec.unit)}"
    if limit.min is not None and value < limit.min:
        return GateResult(spec.name, "failed", f"{said}, below {show_value(limit.min, spec.unit)}")
    if limit.max is not None and value > limit.max:
        return GateResult(spec.name, "failed", f"{said}, above {show_value(limit.max, spec.unit)}")
    return GateResult(spec.name, "passed", said)
