"""evalrun.yaml: the models, targets and plugins that suites may not name themselves."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, get_args

from evalrun.base.errors import UsageError, listing, unknown
from evalrun.base.schema import Commented, Model, Name, as_json
from evalrun.contracts.chat import Role
from evalrun.contracts.model_specs import LOCAL, EmbeddingsSpec, ModelSpec
from evalrun.contracts.registry import Registry
from evalrun.contracts.target import TargetSpec
from evalrun.loading.decoding import Warn, shown
from evalrun.loading.documents import read_document
from evalrun.loading.env_file import read_env_file
from evalrun.loading.project import DEFAULT_FILES, Project
from evalrun.loading.validation import validated

BUILTIN = "builtin"


class SettingsSpec(Model):
    models: Annotated[dict[str, ModelSpec], Commented] = {}
    embeddings: EmbeddingsSpec | None = None
    targets: Annotated[dict[str, dict[str, Any]], Commented] = {}
    default_target: Name | None = None
    plugins: list[str] = []
    builders: Annotated[dict[str, str], Commented] = {}
    allow_paths: list[Name] = []


@dataclass
class Settings:
    """The file as written: `${VAR}` is resolved later, and only for what a run uses."""

    spec: SettingsSpec
    name: str
    folder: Path
    project_folder: Path = field(default_factory=Path)
    """See `Project.folder`. With --config it stays the working folder."""
    dotenv: dict[str, str] = field(default_factory=dict, repr=False)
    """What `.env` adds to the real environment."""

    @property
    def environment(self) -> Mapping[str, str]:
        return {**self.dotenv, **os.environ}

    @property
    def allowed_paths(self) -> list[Path]:
        """Where suites may read documents beyond their own folder, resolved."""
        expanded = (os.path.expanduser(name.replace("\\", "/")) for name in self.spec.allow_paths)  # noqa: PTH111
        return [Path(os.path.realpath(self.folder / name)) for name in expanded]

    def target_name(self, chosen: str | None, *, place: str) -> str:
        """The chosen target, or else the default one. Raises UsageError."""
        name = chosen or self.spec.default_target
        if name is None and self.spec.targets:
            raise UsageError(
                f"{place}: names no target, and {self.name} defines {listing(self.spec.targets)}. "
                f'Pass --target NAME (or --target {BUILTIN}), or set "target" here or defaultTarget there.'
            )
        if name is not None and name != BUILTIN and name not in self.spec.targets:
            problem = unknown("target", name, [*self.spec.targets, BUILTIN])
            raise UsageError(f"{place}: {problem} Targets are defined in {self.name}.")
        return name or BUILTIN

    def target_place(self, name: str) -> str:
        return name if self.is_recording(name) else f"{self.name}: targets.{name}"

    def is_recording(self, name: str) -> bool:
        """Whether a target's name is a file of recorded outputs. That is data, so a suite may bring its own."""
        return name.endswith(".jsonl") and name not in self.spec.targets

    def _written_target(self, name: str) -> dict[str, Any]:
        if self.is_recording(name):
            return {"type": "recorded", "file": name}
        return self.spec.targets.get(name, {"type": BUILTIN})

    def target_type(self, name: str) -> str:
        return str(self._written_target(name).get("type"))

    def target_spec(self, name: str, registry: Registry) -> TargetSpec:
        place, written = self.target_place(name), self._written_target(name)
        types = registry.names("target")
        if written.get("type") is None:
            raise UsageError(f'{place}: "type" is missing. Add one of: {listing(types)}.')
        if self.target_type(name) not in types:
            raise UsageError(f"{place}.type: {unknown('type', self.target_type(name), types)}")
        model: type[TargetSpec] = registry.get("target", self.target_type(name)).spec_model
        return validated(model, written, place)

    def validate(self, registry: Registry) -> None:
        """Finds the mistakes that only the registry can show, also in entries that this run leaves alone."""
        problems: list[str] = []
        for name in self.spec.targets:
            try:
                # Keeping canonical JSON lets the settings travel to cluster workers.
                self.spec.targets[name] = as_json(self.target_spec(name, registry).as_json())
            except UsageError as error:
                problems += error.problems
        references = [
            (f"models.{name}.provider", "provider", model.provider, registry.names("provider"))
            for name, model in self.spec.models.items()
        ]
        references += [
            (f"models.{name}.fallbacks", "model", fallback, list(self.spec.models))
            for name, model in self.spec.models.items()
            for fallback in model.fallbacks
        ]
        references += [("builders", "decision", name, registry.names("driver")) for name in self.spec.builders]
        if self.spec.default_target:
            references.append(("defaultTarget", "target", self.spec.default_target, [*self.spec.targets, BUILTIN]))
        problems += [
            f"{self.name}: {key}: {unknown(what, name, known)}"
            for key, what, name, known in references
            if name not in known
        ]
        if problems:
            raise UsageError(*problems)

    def use_model(self, model: str | None, base_url: str | None, warn: Warn) -> None:
        """Applies --model and --base-url to the `default` model."""
        if not model and not base_url:
            return
        models = self.spec.models
        if own := [role for role in get_args(Role) if role in models and role not in ("default", model)]:
            warn(f"--model and --base-url set the default model, and {self.name} gives {listing(own)} another.")
        current = models.get(model or "default") or models.get("default")
        written = current.as_json() if current else {}
        if model and model not in models and model != written.get("model"):
            written = _without(written, "pricing", "aliases") | {"model": model}
        if base_url and base_url.rstrip("/") != written.get("baseUrl", "").rstrip("/"):
            # A key goes only to the host that it was configured for.
            written = _without(written, "apiKeyEnv", "headers") | {"baseUrl": base_url}
        if "model" not in written:
            raise UsageError("--base-url needs a model's name too. Pass --model NAME, or set EVALRUN_MODEL.")
        self.spec.models = models | {"default": validated(ModelSpec, written, "--model and --base-url")}

    def judges(self) -> list[str]:
        """The names that --judge takes."""
        return list(dict.fromkeys([*self.spec.models, LOCAL]))

    def use_judge(self, name: str | None) -> None:
        """Applies --judge."""
        if name is None:
            return
        if name not in self.judges():
            raise UsageError(f"--judge: {unknown('model', name, self.judges())} Models are defined in {self.name}.")
        entry = self.spec.models.get(name) or validated(ModelSpec, {"provider": LOCAL}, "--judge")
        self.spec.models = self.spec.models | {"judge": entry}


def _without(written: dict[str, Any], *names: str) -> dict[str, Any]:
    return {key: value for key, value in written.items() if key not in names}


def read_settings(project: Project, warn: Warn) -> Settings:
    file = project.settings_file
    if file is None:
        return Settings(SettingsSpec(), DEFAULT_FILES[0], Path.cwd(), dotenv=read_env_file(Path(".env"), warn))
    document = read_document(file, warn)
    spec = validated(SettingsSpec, {} if document is None else document, shown(file))
    folder = project.folder.resolve() if file.parent == project.folder else file.absolute().parent
    return Settings(spec, shown(file), folder, project.folder, read_env_file(file.with_name(".env"), warn))
