"""What `evalrun bench` needs: cases from a Python file, their summaries as JSON, and its --min and --max."""

import dataclasses
import re
import sys
import traceback
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from pydantic.alias_generators import to_camel

from evalrun.base.errors import Exit, UsageError, describe
from evalrun.base.jsonio import Json
from evalrun.base.secrets import redact_diagnostic
from evalrun.benchmark.evaluator import BenchmarkCase
from evalrun.benchmark.results import BenchmarkSummary
from evalrun.records.cost import Pricing
from evalrun.records.limits import Gate, check_limit, limits_on
from evalrun.records.metrics import MetricSpec

_MODULE = "_evalrun_benchmark"
_FORMAT_VERSION = 1
_SUCCESS = MetricSpec(name="successRate", unit="rate")
_BY_HEADING = {
    "success": _SUCCESS,
    "mean": MetricSpec(name="averageDurationMs", unit="ms"),
    "quality": MetricSpec(name="averageQualityScore", unbounded=True),
    "cost": MetricSpec(name="averageCost", unit="usd"),
    "p50": MetricSpec(name="latencyP50Ms", unit="ms"),
    "p95": MetricSpec(name="latencyP95Ms", unit="ms"),
    "p99": MetricSpec(name="latencyP99Ms", unit="ms"),
}


def load_cases(file: Path) -> tuple[list[BenchmarkCase], Pricing | None]:
    """Runs the file as a module, and takes its `cases` and `pricing`."""
    if not file.is_file():
        raise UsageError(f"{file}: no such file. Name a Python file that defines cases = [BenchmarkCase(...)].")
    module = sys.modules[_MODULE] = ModuleType(_MODULE)
    module.__file__ = str(file.absolute())
    sys.path.insert(0, str(file.absolute().parent))
    try:
        exec(compile(file.read_bytes(), module.__file__, "exec"), vars(module))
        defined = getattr(module, "cases", ())
        cases = list(defined) if isinstance(defined, Iterable) else [defined]
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == module.__file__]
        place = f"{file}: line {lines[-1]}" if lines else file
        raise UsageError(f"{place}: {describe(error)}. Mend the file, so that it can be imported.") from error
    for index, case in enumerate(cases):
        if not isinstance(case, BenchmarkCase):
            kind = type(case).__name__
            raise UsageError(
                f"{file}: cases[{index}] is of type {kind}. Define cases = [BenchmarkCase(name, execute)]."
            )
    if not cases:
        raise UsageError(f"{file}: has no benchmark cases. Define cases = [BenchmarkCase(name, execute), ...].")
    pricing = getattr(module, "pricing", None)
    if not isinstance(pricing, Pricing | None):
        raise UsageError(f"{file}: `pricing` is no Pricing. Write pricing = Pricing(0.15, 0.60), or rename it.")
    return cases, pricing


def _as_document(fields: list[tuple[str, Any]]) -> Json:
    document = {to_camel(name): value for name, value in fields}
    if document.get("error"):
        document["error"] = redact_diagnostic(document["error"])
    return document


def as_json(summaries: Sequence[BenchmarkSummary]) -> Json:
    documents = [dataclasses.asdict(summary, dict_factory=_as_document) for summary in summaries]
    return {"formatVersion": _FORMAT_VERSION, "summaries": documents}


class Miss(NamedTuple):
    message: str
    exit_code: Exit


class Limits:
    def __init__(self, flags: Gate) -> None:
        """Raises UsageError."""
        by_name = {spec.name: spec for spec in _BY_HEADING.values()}
        self._limits = limits_on(by_name | _BY_HEADING, flags, "metric")

    def missed_by(self, summary: BenchmarkSummary) -> Iterator[Miss]:
        case = summary.case_name
        # The averages leave failed runs out, so a case that mostly fails could meet any limit on them.
        allows_failures = any(spec is _SUCCESS and limit.min is not None for spec, limit in self._limits)
        if self._limits and 0 < summary.success_rate < 1 and not allows_failures:
            yield Miss(f"{case}: some runs failed. To allow that, add --min successRate=V.", Exit.NOT_MEASURED)
        for spec, limit in self._limits:
            outcome, message = check_limit(_figure(summary, spec), limit, spec)
            if outcome != "passed":
                yield Miss(f"{case}: {message}.", Exit.NOT_GOOD_ENOUGH if outcome == "failed" else Exit.NOT_MEASURED)


def _figure(summary: BenchmarkSummary, spec: MetricSpec) -> float | None:
    field = re.sub(r"[A-Z]", r"_\g<0>", spec.name).lower()
    value: float | None = getattr(summary, field)
    return value
