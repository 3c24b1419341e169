"""--metric, --objective, --min and --max. Each applies to the suites that can compute its metric."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from evalrun.base.errors import UsageError, unknown
from evalrun.contracts.registry import Registry
from evalrun.loading.metrics import SuiteMetrics
from evalrun.records.limits import Gate, merge_spellings, out_of_range
from evalrun.records.metrics import MetricSpec
from evalrun.records.suite import Cell, SuiteHeader


@dataclass
class MetricFlags:
    columns: Sequence[str] = ()
    objective: str | None = None
    limits: Gate = field(default_factory=dict)

    def names(self) -> list[str]:
        return [*self.columns, *self.limits, *filter(None, [self.objective])]

    def apply(self, suites: Sequence[SuiteHeader], cells: Sequence[Cell], registry: Registry) -> None:
        """A flag beats what the suite says; a limit does so metric by metric."""
        metrics = {
            suite.id: SuiteMetrics(registry, registry.get("driver", suite.decision), suite.metrics) for suite in suites
        }
        columns = [_find(name, metrics, "--metric") for name in self.columns]
        objective = _find(self.objective, metrics, "--objective") if self.objective else {}
        for name, limit in merge_spellings(self.limits).items():
            specs = _find(name, metrics, "--min or --max")
            for cell in cells:
                if spec := specs.get(cell.suite):
                    if problem := out_of_range(limit, spec):
                        raise UsageError(f"--min or --max: {problem}")
                    cell.gate = cell.gate | {spec.name: limit}
        for suite in suites:
            if chosen := [specs[suite.id].name for specs in columns if suite.id in specs]:
                suite.columns = tuple(dict.fromkeys(chosen))
            if suite.id in objective:
                suite.objective = objective[suite.id].name
            suite.metrics = _with_columns(metrics[suite.id].specs, suite.columns, suite.objective)
            _require_repeats(suite)


def _require_repeats(suite: SuiteHeader) -> None:
    for spec in suite.metrics:
        if spec.tries and spec.tries > suite.repeats:
            raise UsageError(
                f"{suite.path}: {spec.name} needs {spec.tries} repeats of each case, and the run has {suite.repeats}. "
                f'Pass --repeats {spec.tries}, set "repeats", or choose a smaller K.'
            )


def _find(name: str, metrics: dict[str, SuiteMetrics], flag: str) -> dict[str, MetricSpec]:
    """The metric in each suite that can compute it, by the suite's id."""
    found = {suite: spec for suite, own in metrics.items() if (spec := own.find(name))}
    if not found:
        known = [known for own in metrics.values() for known in own.known_names()]
        raise UsageError(f"{flag}: {unknown('metric', name, known, most=40)}")
    return found


def _with_columns(specs: Sequence[MetricSpec], columns: Sequence[str], objective: str) -> tuple[MetricSpec, ...]:
    """The columns become the headline metrics, in their order. With none, the objective joins the usual ones."""
    if not columns:
        shown = {spec.name for spec in specs if spec.on_demand and spec.name == objective}
        return tuple(replace(spec, headline=True) if spec.name in shown else spec for spec in specs)
    by_name = {spec.name: spec for spec in specs}
    chosen = [replace(by_name[name], headline=True) for name in columns]
    return (*chosen, *(replace(spec, headline=False) for spec in specs if spec.name not in columns))
