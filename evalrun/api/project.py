"""What a command or a call works in: its settings, plugins, suites and store."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

from evalrun.analysis.analyse import analyse
from evalrun.analysis.values import as_baseline
from evalrun.base import secrets
from evalrun.base.errors import UsageError
from evalrun.base.jsonio import Json
from evalrun.catalog import build_registry
from evalrun.contracts.registry import Registry
from evalrun.engine.options import RunOptions
from evalrun.engine.services import RunServices
from evalrun.loading.decoding import Warn, files_read
from evalrun.loading.project import Project as Location
from evalrun.loading.project import find_project
from evalrun.loading.settings import Settings, read_settings
from evalrun.loading.suites import examples_folder, find_suites, load_suites
from evalrun.records.outcomes import Baseline
from evalrun.records.suite import Suite
from evalrun.runtime.imports import project_imports
from evalrun.store.baselines import decode_baseline
from evalrun.store.files import import_results, read_header, read_results
from evalrun.store.store import Store, StoredRun

_open_projects = 0
_counting = threading.Lock()


class Project:
    def __init__(self, config: Path | None, store: Path | None, note: Warn, stack: ExitStack) -> None:
        self.note = note
        self.given_plugins: list[type] = []
        self._config = config
        self._store = store
        self._stack = stack
        self._started_in = Path.cwd()

    def path(self, name: str | Path) -> Path:
        """A path from the user. Their code may have changed the working folder since."""
        return Path(name) if Path.cwd() == self._started_in else self._started_in / name

    @cached_property
    def _location(self) -> Location:
        return find_project(self._config, self.note)

    @property
    def settings_folder(self) -> Path:
        file = self._location.settings_file
        return file.parent if file else self._location.folder

    @cached_property
    def settings(self) -> Settings:
        settings = read_settings(self._location, self.note)
        secrets.protect_environment(settings.environment)
        return settings

    def use_model(self, model: str | None, base_url: str | None) -> bool:
        """Applies --model and --base-url, or the variables that stand for them. Says whether any was set."""
        environment = self.settings.environment
        model, base_url = model or environment.get("EVALRUN_MODEL"), base_url or environment.get("EVALRUN_BASE_URL")
        self.settings.use_model(model, base_url, self.note)
        return bool(model or base_url)

    @cached_property
    def registry(self) -> Registry:
        return build_registry(self.settings, self.given_plugins)

    def services(self, options: RunOptions) -> RunServices:
        services = RunServices(self.settings, self.registry, options, self.note)
        self._stack.callback(services.resources.close)
        return services

    @property
    def store_folder(self) -> Path:
        return self.path(self._store or self._location.folder / ".evalrun")

    @cached_property
    def history(self) -> Store:
        """The store, for reading: where there is none, none is made."""
        return Store(self.store_folder, create=False)

    @cached_property
    def store(self) -> Store:
        return Store(self.store_folder)

    def close_stores(self) -> None:
        for opened in filter(None, (vars(self).get("history"), vars(self).get("store"))):
            opened.close()

    def suite_files(self, suites_dir: Path | None, examples: bool, wanted: Sequence[str] | None) -> list[Path]:
        if examples and suites_dir:
            raise UsageError("--examples and --suites-dir both say where the suites are. Pass one.")
        folder = examples_folder() if examples else suites_dir or self._location.folder / "suites"
        return find_suites(folder, wanted or ())

    def load(
        self, suites: Sequence[Path | Json], target: str | None, *, metrics: Sequence[str] = (), narrowed: bool = True
    ) -> list[Suite]:
        if target:
            self.settings.target_name(target, place="--target")
        return load_suites(suites, self.registry, self.settings, target, metrics=metrics, narrowed=narrowed)

    def open_run(self, name: str, *, protect: bool = True) -> StoredRun:
        """RUN: a run id, a unique prefix, `latest`, or a results file, which no report may then replace."""
        if not self._is_file(name):
            return self.history.find(name)
        if protect:
            files_read.add(self.path(name).resolve())
        return read_results(self.path(name))

    def open_baseline(self, name: str) -> Baseline:
        """A RUN, or a baseline file."""
        if not self._is_file(name):
            stored = self.history.find(name)
            return baseline_of(stored, f"run {stored.run.run_id}")
        files_read.add(self.path(name).resolve())
        header = read_header(self.path(name))
        if header.get("kind") == "baseline":
            return decode_baseline(header, name)
        return baseline_of(import_results(self.path(name), header), name)

    def _is_file(self, name: str) -> bool:
        return name != "latest" and os.path.isfile(self.path(name))  # noqa: PTH113 - it takes any name

    def analysed_run(self, name: str, *, protect: bool = True) -> StoredRun:
        """A run that was killed, or is still going, is analysed as far as it got."""
        stored = self.open_run(name, protect=protect)
        if stored.run.exit_code is None:
            stored.run.stopped = f"the run did not finish; continue it with --resume {stored.run.run_id}"
            analyse(stored, self.registry)
        return stored


def baseline_of(stored: StoredRun, name: str) -> Baseline:
    if stored.run.shard:
        raise UsageError(f"{name} is one shard of a run. Join the shards with evalrun merge first.")
    return as_baseline(stored, name)


@contextmanager
def project_scope() -> Iterator[ExitStack]:
    """What a project leaves in the process (its modules, secrets and list of inputs) goes when this ends."""
    global _open_projects
    with _counting:
        _open_projects += 1
    try:
        with project_imports(), ExitStack() as stack:
            yield stack
    except UsageError as error:
        error.problems = tuple(map(secrets.redact, error.problems))
        error.args = ("\n".join(error.problems),)
        raise
    except SystemExit as error:
        raise RuntimeError("a plugin called sys.exit(), which is no verdict") from error
    finally:
        with _counting:
            _open_projects -= 1
            if not _open_projects:
                secrets.forget_all()
                files_read.clear()
