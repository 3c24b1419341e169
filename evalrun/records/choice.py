"""What a sweep shows: the cell to ship, what each setting does, and how a race went."""

from evalrun.base.jsonio import Record


class Regret(Record):
    """Where a planner did worse than a cell with pinned plugins."""

    failed: list[str]
    overspent: list[str]


class HeadToHead(Record):
    """Two cells that differ in one setting, and the cases that the better one wins and loses."""

    setting: str
    value: str
    other_value: str
    cell: str
    other_cell: str
    wins: list[str]
    losses: list[str]
    p_value: float
    by_category: dict[str, tuple[int, int]]
    """Wins and losses on each category of check by itself."""
    adjusted_p_value: float | None = None
    """For all the pairs of the suite's cells. Before format version 3 there was none."""
    significant: bool = False


class Recommendation(Record):
    cell: str | None
    reason: str
    objective: str = "passRate"
    best: str | None = None
    """The best cell on the objective. It is `cell`, unless a cheaper or faster one is shown to be as good."""
    indistinguishable: tuple[str, ...] = ()
    """The cells that these cases cannot tell from the recommended one."""
    cases_to_tell: int | None = None
    left_out: tuple[str, ...] = ()
    """The cells that failed a gate, were not fully measured, or show no skill."""


class LevelEffect(Record):
    """How far a level lifts the objective above the mean of its setting's levels, other settings held equal."""

    value: str
    effect: float
    low: float | None
    high: float | None


class Interaction(Record):
    """A level that helps beside one level of `partner`, and hurts beside another."""

    value: str
    against: str
    partner: str
    helps_with: str
    hurts_with: str


class Effect(Record):
    setting: str
    metric: str
    levels: list[LevelEffect]
    """Best first."""
    against: str
    """The worst level that ran beside the best one. The test and the counts are of these two."""
    cases: int
    wins: int
    losses: int
    p_value: float
    adjusted_p_value: float = 1.0
    significant: bool = False
    interactions: list[Interaction] = []
    indistinguishable: list[str] = []
    """The levels that these cases cannot tell from the best."""


class Outraced(Record):
    by: str
    after_cases: int


class Race(Record):
    """The time and money saved are estimates, from each stopped cell's own trials."""

    objective: str
    cases: int
    trials_run: int = 0
    trials_saved: int = 0
    seconds_saved: float | None = None
    cost_saved_usd: float | None = None
