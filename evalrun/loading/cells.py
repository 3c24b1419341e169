"""Expands a suite's `cells`, `matrix` and defaults into the cells that run."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from evalrun.base.errors import UsageError, nearest
from evalrun.base.jsonio import Json, to_text
from evalrun.base.limits import MAX_TRIALS
from evalrun.base.schema import as_json
from evalrun.contracts.driver import DefaultCell, Driver
from evalrun.contracts.specs import CellSpec, SuiteSpec
from evalrun.loading.metrics import MetricReader
from evalrun.loading.settings import Settings
from evalrun.loading.source import FolderSource
from evalrun.records.suite import Cell


def refuse_vast_matrix(spec: SuiteSpec, trials_a_cell: int, place: str) -> None:
    """Before it is built. `trials_a_cell` is the fewest that a cell will run."""
    size = math.prod(map(len, spec.matrix.values()))
    if spec.matrix and size * trials_a_cell > MAX_TRIALS:
        raise UsageError(
            f"{place}: makes {size:,} cells and at least {size * trials_a_cell:,} trials, "
            f"over the limit of {MAX_TRIALS:,} a run. Shrink it, or use --limit."
        )


def expand_cells(
    spec: SuiteSpec,
    driver: Driver,
    source: FolderSource,
    settings: Settings,
    reader: MetricReader,
    *,
    suite_id: str,
    target_flag: str | None,
) -> list[Cell]:
    suite_gate = reader.gate(spec.gate, source.place("gate"))
    found = [(place, DefaultCell(cell)) for place, cell in _written_cells(spec, driver, source)]
    if not found and not source.problems:
        target = _target(None, target_flag, spec, source, settings, source.place(""))
        found = [(source.place(""), cell) for cell in driver.default_cells(spec, settings.target_type(target))]

    cells: dict[str, Cell] = {}
    for place, default in found:
        written = default.spec
        label = written.label or _label(written.config() | ({"target": written.target} if written.target else {}))
        if label in cells:
            source.problem(place, f'label "{label}" is used twice. Give each cell its own.')
        with source.collecting():
            target_place = place if written.target else source.place("")
            cells[label] = Cell(
                suite=suite_id,
                label=label,
                decision=driver.name,
                target=_target(written.target, target_flag, spec, source, settings, target_place),
                config=written.config(),
                gate=suite_gate | reader.gate(written.gate, f"{place}.gate"),
                oracles=tuple(oracle.as_json() for oracle in written.oracles),
                aliases=written.aliases(),
                optional=written.optional,
                reference=default.reference,
                auto=written.is_auto(),
                time_limit_ms=written.max_execution_time,
            )
    return list(cells.values())


def _target(
    own: str | None, flag: str | None, spec: SuiteSpec, source: FolderSource, settings: Settings, place: str
) -> str:
    """The cell's own, else the flag's, else the suite's. A file's name is its path from the settings' folder."""
    chosen = own or flag or spec.target
    if chosen and chosen in (own, spec.target) and settings.is_recording(chosen):
        file, folder = source.confined(chosen, "target").resolve(), settings.folder.resolve()
        return (file.relative_to(folder) if file.is_relative_to(folder) else file).as_posix()
    return settings.target_name(chosen, place=place)


def _written_cells(spec: SuiteSpec, driver: Driver, source: FolderSource) -> Iterator[tuple[str, CellSpec]]:
    if spec.cells and spec.plugin_combos:
        source.problem(source.place("cells"), 'is another name for "pluginCombos". Keep one of the two.')
    for key, listed in (("pluginCombos", spec.plugin_combos), ("cells", spec.cells)):
        for index, cell in enumerate(listed or []):
            yield source.place(f"{key}[{index}]"), cell
    if not spec.matrix:
        return
    place = source.place("matrix")
    _refuse_bare_params(spec.matrix, driver.cell_model, place)
    for values in itertools.product(*spec.matrix.values()):
        point = dict(zip(spec.matrix, values, strict=True))
        if cell := source.parse(driver.cell_model, {"label": _label(as_json(point))} | _nested(point, place), place):
            yield place, cell


def _refuse_bare_params(names: Iterable[str], model: type[CellSpec], place: str) -> None:
    """A name that is nearly a cell's own key is left to the message for a misspelling."""
    keys = [key for name, field in model.model_fields.items() for key in (name, field.alias or name)]
    for name in names:
        if name[:1].isalpha() and "." not in name and not nearest(name, keys):
            raise UsageError(f'{place}: unknown key "{name}". For a setting of your target, write "params.{name}".')


def _nested(point: Json, place: str) -> Json:
    """{"params.topK": 3} becomes {"params": {"topK": 3}}."""
    nested: Json = {}
    for dotted, value in point.items():
        if any(other.startswith(f"{dotted}.") for other in point):
            raise UsageError(f'{place}: varies both "{dotted}" and a part of it. Keep one.')
        *parents, leaf = dotted.split(".")
        level = nested
        for parent in parents:
            level = level.setdefault(parent, {})
        level[leaf] = value
    return nested


def _label(config: Mapping[str, Any]) -> str:
    parts = [
        value if isinstance(value, str) and "." not in key else f"{key.removeprefix('params.')}={to_text(value)}"
        for key, value in config.items()
    ]
    return " + ".join(parts) or "default"
