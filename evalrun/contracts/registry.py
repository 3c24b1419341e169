"""Finds drivers, targets, oracles, pipeline stages and report formats by name."""

import importlib
import sys
from pathlib import Path
from typing import Any, Literal, get_args

from evalrun.base.errors import UsageError, describe, unknown

Kind = Literal["planner", "seed-detector", "kb", "goal-solver", "oracle", "target", "driver", "provider", "report"]
KINDS: tuple[Kind, ...] = get_args(Kind)


def import_attribute(path: str, place: str, folder: Path | None = None) -> Any:
    """Imports `module:attribute`, looking in `folder` first."""
    module, _, attribute = path.partition(":")
    if not module or not attribute:
        raise UsageError(f'{place}: "{path}" is not an import path. Write it as "package.module:attribute".')
    if folder and str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        found: Any = importlib.import_module(module)
        for name in attribute.split("."):
            found = getattr(found, name)
    except (Exception, SystemExit) as error:
        raise UsageError(
            f'{place}: cannot import "{path}" ({describe(error)}). '
            "The module must be installed or stand beside the settings file."
        ) from error
    return found


class Registry:
    def __init__(self) -> None:
        self._plugins: dict[Kind, dict[str, Any]] = {kind: {} for kind in KINDS}

    def add(self, kind: Kind, name: str, plugin: object) -> None:
        """`plugin` is a class, or its `module:attribute` path to be imported on first use."""
        if kind not in self._plugins:
            raise UsageError(unknown("kind of plugin", kind, KINDS))
        if self._plugins[kind].setdefault(name, plugin) != plugin:
            raise UsageError(f'two {kind} plugins are called "{name}". Rename one of them.')

    def install(self, extension: Any, place: str) -> None:
        """Takes a class with `kind` and `name`, or a function that calls `add` on the registry."""
        try:
            if hasattr(extension, "kind") and hasattr(extension, "name"):
                self.add(extension.kind, extension.name, extension)
            elif callable(extension) and not isinstance(extension, type):
                extension(self)
            else:
                raise UsageError("this is no plugin. Subclass one of evalrun's plugin classes and set `name`.")
        except Exception as error:
            raise UsageError(f"{place}: {describe(error)}") from error

    def names(self, kind: Kind) -> list[str]:
        return list(self._plugins[kind])

    def get(self, kind: Kind, name: str) -> Any:
        plugins = self._plugins[kind]
        if name not in plugins:
            raise UsageError(unknown(kind, name, plugins))
        plugin = plugins[name]
        return import_attribute(plugin, f"{kind} {name}") if isinstance(plugin, str) else plugin
