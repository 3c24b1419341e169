"""A test that stays valid however often it is looked at: bets that one cell beats another, case by case.

If it does not, the bettor's wealth is a supermartingale, which by Ville's inequality reaches 1/alpha at most alpha
of the time. So does the mean of the wealths staked against one cell by all its rivals, which spares a union bound.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from evalrun.stats.paired import ALPHA

# The shares of wealth that are staked. It is split evenly among them, since the best one is not known beforehand.
_STAKES = np.array([0.1, 0.2, 0.35, 0.5, 0.7, 0.9])


class Bets:
    def __init__(self, cells: int) -> None:
        self._log_wealth = np.zeros((cells, cells, len(_STAKES)))
        """By the cell that is bet on, the cell that is bet against, and the stake."""
        self._threshold = np.log(max(cells - 1, 1) / ALPHA)

    def settle(self, cells: Sequence[int], scores: Sequence[Sequence[float | None]]) -> None:
        """`scores` has a row a case and a column for each of `cells`, from 0 to 1. None calls that cell's bets off."""
        table = np.array(scores, dtype=np.float64).reshape(-1, len(cells))
        for column, cell in enumerate(cells):
            gains = np.nan_to_num(table[:, column, None] - table)
            self._log_wealth[cell, cells] += np.log1p(gains[:, :, None] * _STAKES).sum(axis=0)

    def beaten_by(self, cell: int, rivals: Sequence[int]) -> int | None:
        """The rival with the most evidence, once there is enough that `cell` is not the best."""
        if not rivals:
            return None
        wealth: NDArray[np.float64] = np.logaddexp.reduce(self._log_wealth[rivals, cell], axis=1) - np.log(len(_STAKES))
        return rivals[int(wealth.argmax())] if np.logaddexp.reduce(wealth) >= self._threshold else None
