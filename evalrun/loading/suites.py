"""Finds suite folders and loads each through its driver."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from evalrun.base.errors import UsageError, unknown
from evalrun.base.jsonio import Json
from evalrun.base.schema import as_text
from evalrun.contracts.driver import Driver
from evalrun.contracts.registry import Registry
from evalrun.loading.cells import expand_cells, refuse_vast_matrix
from evalrun.loading.decoding import shown
from evalrun.loading.documents import read_document
from evalrun.loading.metrics import MetricReader, names_added_metrics, names_own_scoring
from evalrun.loading.project import settings_near
from evalrun.loading.settings import BUILTIN, Settings
from evalrun.loading.source import FolderSource
from evalrun.records.metrics import PASS_RATE
from evalrun.records.suite import DEFAULT_MARGIN, Suite

SUITE_FILES = ("eval.json", "eval.yaml", "eval.yml")
INLINE_SUITE = "<suite>"
DEFAULT_DECISION = "question-answering"
_GET_STARTED = 'Run "evalrun init" to copy the example suites here, pass --examples to run them, or use --suites-dir.'


def examples_folder() -> Path:
    """In the wheel the examples are inside the package; in a checkout they stand beside it."""
    package = Path(__file__).resolve().parent.parent
    return package / "examples" if (package / "examples").is_dir() else package.parent / "suites"


def suite_file_in(folder: Path) -> Path | None:
    files = [folder / name for name in SUITE_FILES if (folder / name).is_file()]
    if len(files) > 1:
        raise UsageError(f"{shown(folder)}: holds both {files[0].name} and {files[1].name}. Keep one.")
    return files[0] if files else None


def find_suites(suites_dir: Path, wanted: Sequence[str]) -> list[Path]:
    """The suite files that `wanted` names by folder, id or path, or else all of them."""
    try:
        files = [_find_one(suites_dir, name) for name in wanted] if wanted else _all_in(suites_dir)
        return list({file.resolve(): file for file in files}.values())
    except OSError as error:
        raise UsageError(f"{error.filename}: cannot be read ({error.strerror}). Check the path.") from None


def _folders(suites_dir: Path) -> list[Path]:
    if not suites_dir.is_dir():
        raise UsageError(f"{shown(suites_dir)}: no such suites folder. {_GET_STARTED}")
    return [path for path in sorted(suites_dir.iterdir()) if path.is_dir() and path.name[0] not in "._"]


def _all_in(suites_dir: Path) -> list[Path]:
    files = []
    for folder in _folders(suites_dir):
        if file := suite_file_in(folder):
            files.append(file)
        else:
            _refuse_misnamed(folder)
    if not files and (own := suite_file_in(suites_dir)):
        return [own]
    if not files:
        raise UsageError(f"{shown(suites_dir)}: holds no folder with an eval.json. {_GET_STARTED}")
    return files


def _refuse_misnamed(folder: Path) -> None:
    """Passing over a suite that is misnamed or misplaced would give a green result that it had no part in."""
    for file in folder.iterdir():
        name = file.name.lower()
        if name.startswith(("eval.", "evals.", "evl.", "evla.", "eavl.")) and (".js" in name or ".y" in name):
            raise UsageError(f"{shown(file)}: a suite's file is called eval.json or eval.yaml. Rename it.")
        if file.is_dir() and (nested := suite_file_in(file)):
            raise UsageError(
                f"{shown(nested)}: is one folder too deep to be run. Move it up, pass --suites-dir {shown(folder)}, "
                f"or rename {folder.name} to _{folder.name} to leave it out."
            )


def _find_one(suites_dir: Path, name: str) -> Path:
    path = Path(name)
    if path.name in SUITE_FILES and path.is_file():
        return path
    for folder in (suites_dir / name, path):
        if name and (file := suite_file_in(folder)):
            return file
    if (suites_dir / name).is_dir():
        _refuse_misnamed(suites_dir / name)
    files = [file for folder in _folders(suites_dir) if (file := suite_file_in(folder))]
    ids = {file: _declared_id(file) for file in files}
    matches = [file for file in files if ids[file] == name]
    if len(matches) > 1:
        raise UsageError(f'{shown(matches[0])} and {shown(matches[1])} share suiteId "{name}". Change one.')
    if not matches:
        known = [file.parent.name for file in files] + [suite_id for suite_id in ids.values() if suite_id]
        raise UsageError(f"{shown(suites_dir)}: {unknown('suite', name, known)}")
    return matches[0]


def _declared_id(file: Path) -> str | None:
    try:
        document = read_document(file, lambda warning: None)
    except UsageError:
        return None  # A broken suite must not stand in the way of another.
    declared = document.get("suiteId", document.get("suite_id")) if isinstance(document, dict) else None
    return None if declared is None else str(as_text(declared))


def load_suites(
    written: Sequence[Path | Json],
    registry: Registry,
    settings: Settings,
    target: str | None,
    *,
    metrics: Sequence[str] = (),
    narrowed: bool = False,
) -> list[Suite]:
    """Loads suite files, or dicts with the same keys. `metrics` are those that flags name.

    See `SuiteSource` for `narrowed`. Raises one UsageError with the problems of all the suites.
    """
    suites: dict[str, Suite] = {}
    problems: list[str] = []
    for one in written:
        file = one if isinstance(one, Path) else Path(INLINE_SUITE)
        source = FolderSource(file)
        source.narrowed = narrowed
        # A dict comes from the user's own code, which could read any file itself.
        source.allowed_paths = settings.allowed_paths if isinstance(one, Path) else [Path(Path.cwd().anchor)]
        try:
            document = read_document(one, source.warn) if isinstance(one, Path) else _with_an_id(one)
            suite = _build_suite(document, file, source, registry, settings, target, metrics)
        except UsageError as error:
            problems += error.problems
            continue
        if suites.setdefault(suite.id, suite) is not suite:
            problems.append(f'{shown(file)}: suiteId "{suite.id}" is also used by {suites[suite.id].path}. Change one.')
    if problems:
        raise UsageError(*problems)
    return list(suites.values())


def _with_an_id(document: Json) -> Json:
    return document if document.keys() & {"suiteId", "suite_id"} else {"suiteId": "suite"} | document


def _build_suite(
    document: Any,
    file: Path,
    source: FolderSource,
    registry: Registry,
    settings: Settings,
    target: str | None,
    metrics: Sequence[str],
) -> Suite:
    if not isinstance(document, dict):
        raise UsageError(f'{shown(file)}: must hold one object with keys, such as {{"questions": [...]}}.')
    decision = str(document.get("decision") or DEFAULT_DECISION)
    if decision not in registry.names("driver"):
        raise UsageError(f"{source.place('decision')}: {unknown('decision', decision, registry.names('driver'))}")
    driver: Driver = registry.get("driver", decision)()
    source.built_in_oracles = [name for name in registry.names("oracle") if registry.is_default("oracle", name)]
    spec = source.parse(driver.suite_model, document, shown(file))
    if spec is None:
        raise UsageError(*source.problems, *_problems_in_the_rest(document, driver, source))

    suite_id = spec.suite_id or file.absolute().parent.name
    source.has_added_metrics = names_added_metrics(spec, driver, metrics)
    source.has_own_scoring = names_own_scoring(spec, registry, metrics)
    content = driver.load(spec, source)
    reader = MetricReader(spec, driver, registry, source)
    for name in (*content.columns, *content.side_metrics):
        reader.metrics.add_built_in(name, headline=name in content.columns)
    tag_gates = reader.tag_gates(spec.tag_gates, [tag for case in content.cases for tag in case.tags])
    reader.names(content.metrics, "")
    columns = reader.names(spec.metrics, "metrics")
    objective = reader.names([spec.objective or PASS_RATE.name], "objective")
    cells = []
    with source.collecting():
        trials_a_cell = 1 if source.narrowed else max(len(content.cases), 1) * spec.repeats
        refuse_vast_matrix(spec, trials_a_cell, source.place("matrix"))
        cells = expand_cells(spec, driver, source, settings, reader, suite_id=suite_id, target_flag=target)
    if not content.cases and not source.problems:
        source.problem(shown(file), "has no cases. Add at least one.")
    if source.problems:
        raise UsageError(*dict.fromkeys(source.problems))
    if not (target or spec.target) and any(cell.target == BUILTIN for cell in cells):
        _note_unused_settings(file, settings, source)
    for case in content.cases:
        case.suite = suite_id
    scoring = {
        "oracles": [oracle.as_json() for oracle in spec.oracles],
        "scoringWeights": spec.scoring_weights,
        "ignoreChecks": spec.ignore_checks,
    }
    if spec.skip_controls:
        scoring["skipControls"] = spec.skip_controls
    return Suite(
        id=suite_id,
        title=spec.title or "",
        decision=decision,
        path=shown(file),
        repeats=spec.repeats,
        options=scoring | content.options,
        warnings=tuple(source.warnings),
        metrics=reader.metrics.specs,
        columns=tuple(columns),
        tag_gates=tag_gates,
        objective=objective[0],
        margin=DEFAULT_MARGIN if spec.margin is None else spec.margin,
        data=content.data,
        corpus=content.corpus,
        idle_oracles=tuple(content.idle_oracles),
        cases=content.cases,
        cells=cells,
        time_limit_ms=spec.max_execution_time_ms,
    )


def _note_unused_settings(file: Path, settings: Settings, source: FolderSource) -> None:
    """For a suite that is about to measure the built-in pipeline, whose pass could be taken for the user's system's."""
    if unused := settings_near(file, settings.folder):
        source.warn(
            f"{shown(unused)} is not used, so this measures the built-in pipeline, and no target of that file. "
            f"Pass --config {shown(unused)}, or --target {BUILTIN} if that is what you want."
        )


def _problems_in_the_rest(document: dict[str, Any], driver: Driver, source: FolderSource) -> list[str]:
    """The problems of the inline cases of a suite whose own keys are at fault, so that one message tells all."""
    inline = {key: document[key] for key in ("questions", "cases") if isinstance(document.get(key), list)}
    rest = FolderSource(Path(source.place("")))
    if not inline or (spec := rest.parse(driver.suite_model, inline, rest.place(""))) is None:
        return []
    rest.built_in_oracles = source.built_in_oracles
    driver.load(spec, rest)
    places = tuple(rest.place(f"{key}[") for key in inline)
    return [problem for problem in rest.problems if problem.startswith(places)]
