"""Reads the keyword arguments of `evalrun.run`: flags, and the objects that no flag could carry."""

import asyncio
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from evalrun.api.flags import SuiteFlags, Words
from evalrun.api.project import Project
from evalrun.base.errors import UsageError, unknown
from evalrun.base.jsonio import Json, plain, too_deep
from evalrun.base.limits import MAX_NESTING
from evalrun.contracts.metric_function import metric
from evalrun.contracts.oracle import Oracle

_FIELDS = {field.name: field.type for field in msgspec.structs.fields(SuiteFlags)}
_OTHER_KEYS = ("metrics", "plugins", "config", "store", "dry_run", "verbose", "quiet", "by")


@dataclass
class Arguments:
    flags: SuiteFlags = field(default_factory=SuiteFlags)
    config: Path | None = None
    store: Path | None = None
    suites: list[Json] = field(default_factory=list)
    plugins: list[type] = field(default_factory=list)
    function: Callable[..., Any] | None = None
    dry_run: bool = False
    prints: bool = False
    verbose: bool = False
    by_tag: bool = False

    def install(self, project: Project, loop: asyncio.AbstractEventLoop | None) -> None:
        """Makes the objects known to the project, under the names that the flags use."""
        project.given_plugins = list(self.plugins)
        if self.function:
            from evalrun.targets.python import function_target

            target = function_target(self.function, loop)
            project.given_plugins.append(target)
            name = getattr(self.function, "__name__", type(self.function).__name__)
            project.settings.spec.targets[name] = {"type": target.name, "call": name}
            self.flags.target = name


def read_arguments(given: dict[str, Any]) -> Arguments:
    """Raises UsageError."""
    for key in given:
        if key not in _FIELDS and key not in _OTHER_KEYS:
            raise UsageError(unknown("argument", key, [*_FIELDS, *_OTHER_KEYS], most=60))
    given = {key: value for key, value in given.items() if value is not None}

    # Each step takes out what is no flag, or puts a name in the place of an object.
    arguments = Arguments(
        config=as_path(given.pop("config", None)),
        store=as_path(given.pop("store", None)),
        plugins=[_plugin(plugin) for plugin in _listed(given.pop("plugins", []))],
        dry_run=bool(given.pop("dry_run", False)),
        verbose=bool(given.pop("verbose", False)),
        by_tag=_by_tag(given.pop("by", None)),
    )
    asks_for_tables = arguments.verbose or arguments.by_tag
    arguments.prints = not given.pop("quiet", not asks_for_tables)
    if callable(given.get("target")):
        arguments.function = given.pop("target")
    suites = _listed(given.pop("suite", []))
    arguments.suites = [_suite(suite) for suite in suites if isinstance(suite, Mapping)]
    given["suite"] = [suite for suite in suites if not isinstance(suite, Mapping)]
    _name_metrics(given, _MetricNames(arguments.plugins))
    arguments.flags = SuiteFlags(**{key: _flag(key, value) for key, value in given.items()})
    return arguments


def _name_metrics(given: dict[str, Any], names: "_MetricNames") -> None:
    metrics = [*_listed(given.pop("metric", [])), *_listed(given.pop("metrics", []))]
    given["metric"] = [name for one in metrics for name in names.of(one)]
    if callable(given.get("objective")):
        given["objective"] = names.of(given["objective"])[0]
    for key in ("min", "max"):
        if isinstance(given.get(key), Mapping):
            given[key] = {names.of(one)[0]: limit for one, limit in given[key].items()}


def as_path(value: Any) -> Path | None:
    try:
        return None if value is None else Path(value)
    except TypeError:
        raise UsageError(f"{value!r} is no path. Give text or a Path.") from None


def _by_tag(by: object) -> bool:
    if by not in (None, "tag"):
        raise UsageError(f'by: must be "tag", not {by!r}.')
    return by == "tag"


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | set | frozenset) else [value]


def _suite(written: Mapping[str, Any]) -> Json:
    def refuse(value: object) -> object:
        raise UsageError(f"suite: holds a {type(value).__name__}, and may hold only what JSON can. Convert it.")

    try:
        suite: Json = plain(written, refuse)
    except RecursionError:
        suite = {}
    if not suite or too_deep(suite):
        raise UsageError(f'suite: is empty, or nested past {MAX_NESTING} levels. Write it as {{"questions": [...]}}.')
    return suite


def _plugin(given: Any) -> type:
    plugin = getattr(given, "plugin", given)
    if not (isinstance(plugin, type) and hasattr(plugin, "kind") and hasattr(plugin, "name")):
        raise UsageError(f"{given!r} is no plugin. Give a @metric function, or a plugin class with a `name`.")
    return plugin


class _MetricNames:
    """Names the metrics of a name, a function or an oracle. The last two join `plugins`, once each."""

    def __init__(self, plugins: list[type]) -> None:
        self._plugins = plugins
        self._oracles: list[tuple[Any, type[Oracle]]] = []

    def of(self, given: Any) -> list[str]:
        if isinstance(given, str):
            return [given]
        # By equality, since `scorer.method` is a new object each time that it is written.
        oracle = next((oracle for seen, oracle in self._oracles if seen == given), None) or self._add(given)
        return [spec.name for spec in oracle.metrics or ()] or [oracle.name]

    def _add(self, given: Any) -> type[Oracle]:
        is_plain_function = callable(given) and not isinstance(given, type) and not hasattr(given, "plugin")
        oracle = _plugin(metric(given) if is_plain_function else given)
        if not issubclass(oracle, Oracle):
            raise UsageError(f"metrics: {given!r} is no metric. Give a name, a function or an Oracle class.")
        if any(getattr(other, "name", None) == oracle.name and other is not oracle for other in self._plugins):
            raise UsageError(f'metrics: two are called "{oracle.name}". Name each with @metric(name=...).')
        self._plugins.append(oracle)
        self._oracles.append((given, oracle))
        return oracle


def _flag(key: str, value: Any) -> Any:
    if getattr(value, "shape", None) == ():
        value = value.item()  # A numpy scalar.
    if isinstance(value, Mapping) and key in ("min", "max", "format"):
        value = [f"{name}={item}" for name, item in value.items()]
    if _FIELDS[key] == Words:
        value = [_word(item) for item in _listed(value)]
    elif key == "shard" and isinstance(value, tuple):
        value = "/".join(map(str, value))
    elif _FIELDS[key] == str | None:
        value = _word(value)
    try:
        return msgspec.convert(value, _FIELDS[key])
    except msgspec.ValidationError as error:
        raise UsageError(f"{key}: {value!r} will not do ({error}).") from None


def _word(value: Any) -> Any:
    """Paths, numbers and results, as a command line would spell them."""
    if isinstance(value, os.PathLike) or type(value) in (int, float):
        return str(value)
    return getattr(value, "run_id", value)
