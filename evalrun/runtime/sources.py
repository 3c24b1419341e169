"""Which of the imported modules are a project's own code."""

import sys
from pathlib import Path

_INSTALLED = {"site-packages", "dist-packages"}


def project_modules(folder: Path) -> set[Path]:
    """The top-level modules and packages that were imported from inside `folder`, but for installed ones."""
    found: set[Path] = set()
    for name, module in list(sys.modules.items()):
        if "." in name or name in ("__main__", "evalrun") or name in sys.stdlib_module_names:
            continue
        attributes = getattr(module, "__dict__", {})
        for location in list(attributes.get("__path__") or [attributes.get("__file__")]):
            if not isinstance(location, str) or not (path := Path(location)).is_relative_to(folder):
                continue
            if _INSTALLED.isdisjoint(path.relative_to(folder).parts):
                found.add(path)
    return found
