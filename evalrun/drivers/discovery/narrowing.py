"""Whether a cell is offered every agent, or only those nearest the request."""

from evalrun.base.errors import Unavailable, UsageError
from evalrun.contracts.services import Services
from evalrun.drivers.decisions.specs import WORD_OVERLAP
from evalrun.records.suite import Cell, Suite


def narrowed_to(agents: int, suite: Suite, cell: Cell, services: Services) -> int | None:
    """How many agents the cell is offered, or None for all. Raises UsageError for a cap that cannot be met."""
    if "baseline" in cell.config:
        return None
    caps = [cell.config.get("optionCap")]
    if cell.target == "builtin" and cell.config.get("modelId") != WORD_OVERLAP:
        models = services.models.require("decision", cell.view())["decision"]
        caps += [suite.data["optionCap"], *(model["optionCap"] for model in models)]
    elif suite.options.get("capsEveryTarget"):
        caps.append(suite.data["optionCap"])
    elif cell.target == "builtin" and agents > suite.data["optionCap"] and not _why_no_search(services):
        # Where it can be, the yardstick is offered what a chat model would be.
        caps.append(suite.data["optionCap"])
    cap: int = min(filter(None, caps), default=agents)
    if agents <= cap:
        return None
    if missing := _why_no_search(services):
        raise UsageError(
            f"{agents} agents are over the option cap of {cap}. Raise optionCap to {agents}, "
            f"or narrow them by search, which {missing}"
        )
    return cap


def _why_no_search(services: Services) -> str | None:
    try:
        services.embedder()
    except Unavailable as missing:
        return str(missing)
    return None
