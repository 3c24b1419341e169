"""A file of cells, repeats and oracles that several suites may share."""

from typing import Any

from pydantic import Field

from evalrun.base.schema import Free, Model, Text
from evalrun.contracts.driver import SuiteSource
from evalrun.contracts.specs import OracleSpec, SuiteSpec


class MatrixFile(Model):
    """A driver's subclass narrows `cells` to its own cell model."""

    suite_name: Text | None = None
    description: Text | None = None
    reps: int | None = Field(default=None, ge=1)
    cells: list[Any] = []
    oracles: list[OracleSpec] = []
    pinned_at: Free = None


def apply_matrix_file(spec: SuiteSpec, name: str | None, model: type[MatrixFile], source: SuiteSource) -> None:
    """Adds the file's cells and oracles to the suite's own, whose title, repeats and oracles of a type win."""
    found = source.document(name, "matrixFile") if name else None
    if found and (matrix := source.parse(model, found[1], found[0])):
        spec.cells, spec.plugin_combos = [*(spec.plugin_combos or []), *(spec.cells or []), *matrix.cells], None
        own = {oracle.type for oracle in spec.oracles}
        spec.oracles = [*spec.oracles, *(oracle for oracle in matrix.oracles if oracle.type not in own)]
        spec.title = spec.title or matrix.suite_name
        if matrix.reps and "repeats" not in spec.model_fields_set:
            spec.repeats = matrix.reps
