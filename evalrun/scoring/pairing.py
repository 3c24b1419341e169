"""Pairs expected calls with those that were made: as many pairs as possible, then at the lowest cost."""

import math
from collections.abc import Sequence

Costs = Sequence[Sequence[int | None]]
"""A row for each expected call and a column for each one made; None where they cannot be paired."""


def pair(costs: Costs, *, ordered: bool) -> dict[int, int]:
    """The column of each row that has one. With `ordered`, later rows take later columns."""
    if not costs:
        return {}
    # Each pair gains more than all pairs together can cost.
    bonus = 1 + sum(max(filter(None, row), default=0) for row in costs)
    gains = [[0 if cost is None else bonus - cost for cost in row] for row in costs]
    pairs = _in_order(gains) if ordered else _in_any_order(gains)
    return {row: column for row, column in pairs.items() if costs[row][column] is not None}


def _in_order(gains: list[list[int]]) -> dict[int, int]:
    rows, columns = len(gains), len(gains[0])
    best = [[0] * (columns + 1) for _ in range(rows + 1)]
    for row in range(rows):
        for column in range(columns):
            paired = best[row][column] + gains[row][column]
            best[row + 1][column + 1] = max(paired, best[row][column + 1], best[row + 1][column])
    pairs = {}
    while rows and columns:
        if best[rows][columns] == best[rows][columns - 1]:
            columns -= 1
        elif best[rows][columns] == best[rows - 1][columns]:
            rows -= 1
        else:
            rows, columns = rows - 1, columns - 1
            pairs[rows] = columns
    return pairs


def _in_any_order(gains: list[list[int]]) -> dict[int, int]:
    """The Hungarian method. Trying every pairing would never end for a few dozen calls of one tool."""
    real_columns = len(gains[0])
    width = max(real_columns, len(gains))
    losses = [[-gain for gain in row] + [0] * (width - real_columns) for row in gains]
    row_prices, column_prices = [0.0] * len(gains), [0.0] * (width + 1)
    holders: dict[int, int] = {}
    for new_row in range(len(gains)):
        # The row starts in a spare column, and pushes others along the cheapest chain to a free one.
        column = width
        holders[column] = new_row
        slack = dict.fromkeys(range(width), math.inf)
        reached_from: dict[int, int] = {}
        visited = []
        while column in holders:
            visited.append(column)
            row = holders[column]
            for other in slack:
                reduced = losses[row][other] - row_prices[row] - column_prices[other]
                if reduced < slack[other]:
                    slack[other], reached_from[other] = reduced, column
            column = min(slack, key=slack.__getitem__)
            step = slack.pop(column)
            for held in visited:
                row_prices[holders[held]] += step
                column_prices[held] -= step
            slack = {other: gap - step for other, gap in slack.items()}
        while column != width:
            holders[column] = holders[reached_from[column]]
            column = reached_from[column]
    return {row: column for column, row in holders.items() if column < real_columns}
