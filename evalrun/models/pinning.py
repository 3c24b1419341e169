"""Which configured models may answer for a role, under a cell's pins."""

import re
from collections.abc import Mapping, Sequence

from evalrun.base.errors import Unavailable, listing
from evalrun.contracts.model_specs import ModelSpec
from evalrun.records.cell_config import CellConfig

_DATE = re.compile(r"[-@:_]20\d\d-?[01]\d-?[0-3]\d|-[01]\d[0-3]\d")
_VENDORS = {"openai-responses": "openai"}


def same_model(asked: str, answered: str, aliases: Sequence[str] = ()) -> bool:
    """The same name, that name plus a date, or a declared alias: gpt-4o-mini is not gpt-4o."""
    if answered == asked or answered in aliases:
        return True
    return answered.startswith(asked) and bool(_DATE.fullmatch(answered, len(asked)))


def is_pinned(cell: CellConfig) -> bool:
    return "modelId" in cell or "vendorId" in cell


def may_fail_over(cell: CellConfig) -> bool:
    return bool(cell.get("failover", not is_pinned(cell)))


def vendor_of(model: ModelSpec) -> str:
    return model.vendor or _VENDORS.get(model.provider, model.provider)


def route(models: Mapping[str, ModelSpec], role: str, cell: CellConfig) -> list[str]:
    """The names of the entries to try, in order."""
    if not models:
        raise Unavailable("needs a model: pass --base-url and --model, or add one to evalrun.yaml")
    own = next((name for name in (role, "default") if name in models), None)
    first = _pinned_entry(models, own, cell) if is_pinned(cell) else own
    if first is None:
        raise Unavailable(f'needs a model: add one called "{role}" or "default" under models: in evalrun.yaml')
    return _with_fallbacks(models, first) if may_fail_over(cell) else [first]


def _pinned_entry(models: Mapping[str, ModelSpec], own: str | None, cell: CellConfig) -> str:
    model_id, vendor_id = cell.get("modelId"), cell.get("vendorId")
    named = [str(model_id)] if model_id in models else []
    for name in (*named, *(_with_fallbacks(models, own) if own else ()), *models):
        entry = models[name]
        if model_id in (None, name, entry.model, *entry.aliases) and vendor_id in (None, vendor_of(entry)):
            return name
    wanted = " from ".join(f'"{pin}"' for pin in (model_id, vendor_id) if pin)
    configured = listing(f"{name} ({entry.model}, {vendor_of(entry)})" for name, entry in models.items())
    raise Unavailable(f"needs the model {wanted}: add it under models: in evalrun.yaml, which has {configured}")


def _with_fallbacks(models: Mapping[str, ModelSpec], first: str) -> list[str]:
    names = [first]
    for name in names:
        names += [fallback for fallback in dict.fromkeys(models[name].fallbacks) if fallback not in names]
    return names
