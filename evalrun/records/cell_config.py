"""A cell as its target sees it."""

from typing import Any


class CellConfig(dict[str, Any]):
    """A cell's label and settings. `cell["kbPlugin"]` is also `cell.kb_plugin`, which is None when unset."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in ("model_dump", "tolist"):
            raise AttributeError(name)
        first, *rest = name.split("_")
        return self.get(first + "".join(word.capitalize() for word in rest))
