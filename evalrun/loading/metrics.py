"""Settles which metrics a suite computes, from the keys that name oracles, metrics and gates."""

from collections.abc import Iterator, Sequence
from typing import get_args

import msgspec
from msgspec.structs import replace

from evalrun.base.errors import UsageError, unknown
from evalrun.base.jsonio import Json, encode
from evalrun.contracts.driver import Driver
from evalrun.contracts.oracle import Oracle
from evalrun.contracts.registry import Registry
from evalrun.contracts.specs import GateSpec, OracleSpec, SuiteSpec
from evalrun.loading.source import FolderSource
from evalrun.records.limits import Gate, Limit, out_of_range
from evalrun.records.metrics import MetricSpec, Unit, all_metrics, metric_key, metric_over_repeats


class SuiteMetrics:
    """The metrics of one suite. It starts with the driver's, and grows as oracles and metrics are named."""

    def __init__(self, registry: Registry, driver: Driver | type[Driver], specs: Sequence[MetricSpec] = ()) -> None:
        self._registry = registry
        self._driver = driver
        self._by_key = {metric_key(spec.name): spec for spec in specs or all_metrics(driver.metrics).values()}

    @property
    def specs(self) -> tuple[MetricSpec, ...]:
        return tuple(self._by_key.values())

    def add_oracle(self, entry: Json) -> None:
        """Gives a column to each metric of a listed oracle, but for those `on_demand`. Raises UsageError."""
        name = entry_name(entry)
        declared = _declared_by(self._registry.get("oracle", entry["type"]), name, entry.get("config", {}))
        if declared is None:
            if not self._is_the_drivers(name):
                score = MetricSpec(name=name, headline=True, per_case=True, oracle=name)
                self._by_key.setdefault(metric_key(name), score)
            return
        for spec in declared:
            _require_sound(spec)
            if spec.on_demand:
                continue
            own = replace(spec, headline=True, per_case=True, oracle=name)
            held = self._by_key.setdefault(metric_key(spec.name), own)
            if held.oracle != name:
                raise _name_taken(name, spec)

    def add_built_in(self, name: str, *, headline: bool) -> None:
        """Adds a metric that the cases call for. A user's own of that name is never computed unasked."""
        offered = self._offered_as(name)
        if offered and offered.oracle and self._registry.is_default("oracle", offered.oracle):
            self._by_key.setdefault(metric_key(name), replace(offered, headline=headline, automatic=True))

    def find(self, name: str) -> MetricSpec | None:
        """The metric of this name, which is computed from now on. Raises UsageError."""
        key = metric_key(name)
        if key not in self._by_key and (offered := self._offered_as(name) or metric_over_repeats(name)):
            _require_sound(offered)
            key = metric_key(offered.name)
            self._by_key.setdefault(key, offered)
        found = self._by_key.get(key)
        if found and not found.oracle:
            self._refuse_namesakes(key)
        return found

    def _refuse_namesakes(self, key: str) -> None:
        """A user's function called `score` would never run, and the built-in figure would pass for its own."""
        for name in self._registry.names("oracle"):
            if metric_key(name) != key:
                continue
            for spec in _declared_by(self._registry.get("oracle", name), name, {}) or ():
                if metric_key(spec.name) == key:
                    raise _name_taken(name, spec)

    def known_names(self) -> list[str]:
        offered = [spec.name for name, oracle in self._usable_oracles() for spec in self._offered_by(name, oracle)]
        return [*(spec.name for spec in self.specs), *offered, "pass^K", "pass@K"]

    def unknown(self, name: str) -> str:
        return unknown("metric", name, self.known_names(), most=40)

    def _offered_as(self, wanted: str) -> MetricSpec | None:
        for name, oracle in self._usable_oracles():
            offered = {metric_key(spec.name): spec for spec in self._offered_by(name, oracle)}
            if spec := offered.get(metric_key(wanted)) or oracle.metric_called(wanted.strip()):
                return replace(spec, headline=False, per_case=True, oracle=name, on_demand=True)
        return None

    def _offered_by(self, name: str, oracle: type[Oracle]) -> Sequence[MetricSpec]:
        declared = _declared_by(oracle, name, {})
        if declared is not None:
            return declared
        return () if self._is_the_drivers(name) else (MetricSpec(name=name),)

    def _is_the_drivers(self, oracle: str) -> bool:
        """Whether the oracle is one of the driver's, and not a user's own of the same name."""
        if oracle not in self._driver.oracles:
            return False
        return self._registry.get("oracle", oracle) is self._registry.get("oracle", oracle, prefer_default=True)

    def _usable_oracles(self) -> Iterator[tuple[str, type[Oracle]]]:
        """The latest first, so that a user's metric comes before a built-in one of its name."""
        for name in reversed(self._registry.names("oracle")):
            oracle = self._registry.get("oracle", name)
            if not oracle.decisions or self._driver.name in oracle.decisions:
                yield name, oracle


class MetricReader:
    """Reads a suite's keys into its `metrics`. Problems go to `source`, so that the user sees them all at once."""

    def __init__(self, spec: SuiteSpec, driver: Driver, registry: Registry, source: FolderSource) -> None:
        self.metrics = SuiteMetrics(registry, driver)
        self._registry = registry
        self._source = source
        oracles = spec.listed_oracles()
        for oracle in oracles:
            self._add_oracle(oracle)
        known = [*registry.names("oracle"), *(oracle.name for oracle in oracles if oracle.name)]
        for key, names in (("scoringWeights", spec.scoring_weights), ("ignoreChecks", spec.ignore_checks)):
            for name in names:
                if name not in known:
                    source.problem(source.place(key), unknown("oracle", name, known))
        for holder in (spec, *spec.listed_cells()):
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
        has_all_cases = not self._source.problems
        for tag in written:
            if has_all_cases and tag not in tags:
                self._source.problem(place, f"no case has this tag: {unknown('tag', tag, tags)}")
        return {tag: self.gate(gate, f"{place}.{tag}") for tag, gate in written.items()}


def entry_name(entry: Json) -> str:
    """What an entry under `oracles` is called in checks, weights and --ignore-check."""
    return str(entry.get("name") or entry["type"])


def names_added_metrics(spec: SuiteSpec, driver: Driver, in_flags: Sequence[str]) -> bool:
    """Whether the suite or the flags name a metric that is computed only when named."""
    common = set(map(metric_key, all_metrics(driver.metrics)))
    return any(metric_key(name) not in common and not metric_over_repeats(name) for name in _named(spec, in_flags))


def names_own_scoring(spec: SuiteSpec, registry: Registry, in_flags: Sequence[str]) -> bool:
    """Whether the suite or the flags name an oracle of the user's, or one of its metrics."""
    named = {*map(metric_key, _named(spec, in_flags)), *(metric_key(oracle.type) for oracle in spec.listed_oracles())}
    for name in registry.users("oracle"):
        declared = _declared_by(registry.get("oracle", name), name, {}) or ()
        if metric_key(name) in named or any(metric_key(metric.name) in named for metric in declared):
            return True
    return False


def _named(spec: SuiteSpec, in_flags: Sequence[str]) -> list[str]:
    names = [*in_flags, *spec.metrics]
    for gate in (spec.gate, *spec.tag_gates.values(), *(cell.gate for cell in spec.cells or [])):
        names += gate
    return [*names, spec.objective] if spec.objective else names


def _declared_by(oracle: type[Oracle], name: str, config: Json) -> Sequence[MetricSpec] | None:
    declared = oracle.declared_metrics(name, config)
    # An older oracle may use `metrics` for something of its own.
    if isinstance(declared, list | tuple) and all(isinstance(spec, MetricSpec) for spec in declared):
        return declared
    return None


def _name_taken(oracle: str, spec: MetricSpec) -> UsageError:
    return UsageError(f'the oracle {oracle} yields "{spec.name}", which is already a metric. Rename it.')


def _require_sound(spec: MetricSpec) -> None:
    """A run stores its declarations, and one that cannot be read back would make the whole store unreadable."""
    problem = None
    try:
        lowest, highest = msgspec.json.decode(encode(spec), type=MetricSpec).bounds
    except msgspec.ValidationError as error:
        problem = str(error) if spec.unit in get_args(Unit) else unknown("unit", str(spec.unit), get_args(Unit))
    else:
        if lowest > highest:
            problem = f"its range runs from {lowest:g} down to {highest:g}. Put the lowest first."
        elif spec.unit == "rate" and (lowest, highest) != (0, 1):
            problem = 'a rate runs from 0 to 1. For another range, use the unit "number".'
    if problem:
        raise UsageError(f"the metric {spec.name} is wrongly declared: {problem}")
