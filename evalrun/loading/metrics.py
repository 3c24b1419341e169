"""Reads the keys of a suite that name oracles and metrics."""

from collections.abc import Iterator, Sequence

from evalrun.base.errors import UsageError, unknown
from evalrun.contracts.driver import Driver
from evalrun.contracts.registry import Registry
from evalrun.contracts.specs import GateSpec, OracleSpec, SuiteSpec
from evalrun.loading.source import FolderSource
from evalrun.records.metrics import MetricSpec, all_metrics, metric_key
from evalrun.records.suite import Gate, Limit
from evalrun.scoring.declarations import SuiteMetrics, entry_name, out_of_range


class MetricReader:
    """Problems go to `source`, so that the user sees them all at once."""

    def __init__(self, spec: SuiteSpec, driver: Driver, registry: Registry, source: FolderSource) -> None:
        self.metrics = SuiteMetrics(registry, driver)
        self._registry = registry
        self._source = source
        oracles = list(_oracles_in(spec))
        for oracle in oracles:
            self._add_oracle(oracle)
        known = [*registry.names("oracle"), *(oracle.name for oracle in oracles if oracle.name)]
        for key, names in (("scoringWeights", spec.scoring_weights), ("ignoreChecks", spec.ignore_checks)):
            for name in names:
                if name not in known:
                    source.problem(source.place(key), unknown("oracle", name, known))
        for holder in (spec, *(spec.cells or []), *(spec.plugin_combos or [])):
            named = [entry_name(oracle.as_json()) for oracle in holder.oracles if oracle.name]
            for name in {name for name in named if named.count(name) > 1}:
                source.problem(source.place("oracles"), f'the name "{name}" is used twice. Give each its own.')

    def _add_oracle(self, oracle: OracleSpec) -> None:
        place = self._source.place("oracles")
        try:
            kind = self._registry.get("oracle", oracle.type)
            if oracle.config:
                oracle.config = kind.embed_files(oracle.config, lambda name: self._source.text(name, "oracles") or "")
            self.metrics.add_oracle(oracle.as_json())
        except (UsageError, ValueError) as error:
            self._source.problem(place, str(error))

    def _find(self, name: str, place: str) -> MetricSpec | None:
        try:
            if spec := self.metrics.find(name):
                return spec
            self._source.problem(place, self.metrics.unknown(name))
        except UsageError as error:
            self._source.problem(place, str(error))
        return None

    def names(self, written: Sequence[str], key: str) -> list[str]:
        specs = [self._find(name, self._source.place(key)) for name in written]
        return list(dict.fromkeys(spec.name for spec in specs if spec))

    def gate(self, written: GateSpec, place: str) -> Gate:
        gate: Gate = {}
        for key, limit in written.items():
            spec = self._find(key, place)
            if spec is None:
                continue
            if spec.name in gate:
                self._source.problem(place, f'"{spec.name}" is given twice, in two spellings. Keep one.')
            gate[spec.name] = Limit(min=limit.min, max=limit.max)
            if problem := out_of_range(gate[spec.name], spec):
                self._source.problem(f"{place}.{key}", problem)
        return gate

    def tag_gates(self, written: dict[str, GateSpec], tags: list[str]) -> dict[str, Gate]:
        place = self._source.place("tagGates")
        # A case that could not be read may be the one with the tag.
        for tag in () if self._source.problems else written:
            if tag not in tags:
                self._source.problem(place, f"no case has this tag: {unknown('tag', tag, tags)}")
        return {tag: self.gate(gate, f"{place}.{tag}") for tag, gate in written.items()}


def names_added_metrics(spec: SuiteSpec, driver: Driver, in_flags: Sequence[str]) -> bool:
    gates = [spec.gate, *spec.tag_gates.values(), *(cell.gate for cell in spec.cells or [])]
    named = [*in_flags, *spec.metrics, *(name for gate in gates for name in gate), *filter(None, [spec.objective])]
    return not set(map(metric_key, named)) <= set(map(metric_key, all_metrics(driver.metrics)))


def _oracles_in(spec: SuiteSpec) -> Iterator[OracleSpec]:
    for holder in (spec, *(spec.cells or []), *(spec.plugin_combos or [])):
        yield from holder.oracles
