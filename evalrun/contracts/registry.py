"""Finds drivers, targets, oracles, pipeline stages and report formats by name."""

from typing import Any, Literal, get_args

from evalrun.base.errors import UsageError, describe, unknown
from evalrun.runtime.imports import import_attribute

Kind = Literal["planner", "seed-detector", "kb", "goal-solver", "oracle", "target", "driver", "provider", "report"]
KINDS: tuple[Kind, ...] = get_args(Kind)


class Registry:
    def __init__(self) -> None:
        self._plugins: dict[Kind, dict[str, Any]] = {kind: {} for kind in KINDS}
        self._defaults: dict[tuple[Kind, str], str] = {}

    def add(self, kind: Kind, name: str, plugin: object) -> None:
        """`plugin` is a class, or its `module:attribute` path to be imported on first use."""
        if kind not in self._plugins:
            raise UsageError(unknown("kind of plugin", kind, KINDS))
        plugins = self._plugins[kind]
        if name in plugins and plugins[name] not in (plugin, self._defaults.get((kind, name))):
            raise UsageError(f'two {kind} plugins are called "{name}". Rename one of them.')
        plugins.pop(name, None)
        plugins[name] = plugin

    def replace(self, plugin: Any) -> None:
        """For a class handed to `evalrun.run`, which beats any other of its name."""
        self._plugins[plugin.kind].pop(plugin.name, None)
        self.add(plugin.kind, plugin.name, plugin)

    def add_default(self, kind: Kind, name: str, path: str) -> None:
        """A built-in plugin that gives way to a user's of the same name, which may be the older of the two."""
        self._defaults[kind, name] = self._plugins[kind][name] = path

    def install(self, extension: Any, place: str) -> None:
        """Takes a class with `kind` and `name`, or a function that calls `add` on the registry."""
        extension = getattr(extension, "plugin", extension)  # A @metric function holds its oracle.
        try:
            if hasattr(extension, "kind") and hasattr(extension, "name"):
                self.add(extension.kind, extension.name, extension)
            elif callable(extension) and not isinstance(extension, type):
                extension(self)
            else:
                raise UsageError("this is no plugin. Subclass one of evalrun's plugin classes and set `name`.")
        except Exception as error:
            raise UsageError(f"{place}: {describe(error)}") from error

    def is_default(self, kind: Kind, name: str) -> bool:
        """Whether the name is still that of a built-in plugin which gives way to a user's."""
        return (kind, name) in self._defaults and self._plugins[kind][name] == self._defaults[kind, name]

    def users(self, kind: Kind) -> list[str]:
        """The names of the plugins that are not evalrun's own."""
        plugins = self._plugins[kind].items()
        return [name for name, plugin in plugins if not (isinstance(plugin, str) and plugin.startswith("evalrun."))]

    def names(self, kind: Kind) -> list[str]:
        return list(self._plugins[kind])

    def get(self, kind: Kind, name: str, *, prefer_default: bool = False) -> Any:
        plugins = self._plugins[kind]
        if name not in plugins:
            raise UsageError(unknown(kind, name, plugins))
        plugin = self._defaults.get((kind, name), plugins[name]) if prefer_default else plugins[name]
        return import_attribute(plugin, f"{kind} {name}") if isinstance(plugin, str) else plugin
