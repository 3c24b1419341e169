"""What a trial spends."""

from evalrun.records.cost import Usage


class CostMeter:
    def __init__(self) -> None:
        self.model_calls: int | None = None
        """None when the target does not say; 0 is known to be free."""
        self.effort: int | None = None
        """The summed weight of the plugins tried, which ranks routes that cost no money."""
        self.known_cost_usd = 0.0
        self._usages: list[Usage | None] = []
        self._cost_unknown = False

    def add_call(self, usage: Usage | None, cost_usd: float | None) -> None:
        self.model_calls = (self.model_calls or 0) + 1
        self.add_spending(usage, cost_usd)

    def add_spending(self, usage: Usage | None, cost_usd: float | None) -> None:
        self._usages.append(usage)
        self._cost_unknown |= cost_usd is None
        self.known_cost_usd += cost_usd or 0.0

    @property
    def usage(self) -> Usage | None:
        """The total, which is unknown as soon as one part is."""
        total = None
        for usage in self._usages:
            if usage is None:
                return None
            total = usage if total is None else total + usage
        return total

    @property
    def cost_usd(self) -> float | None:
        return self.known_cost_usd if self._usages and not self._cost_unknown else None
