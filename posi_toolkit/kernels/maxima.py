"""Reduce a block of draws, statistics by resamples, to the little that inference needs."""

import math

from ..arrays import Floats, Integers
from .compile import kernel, routine


@routine
def fold_row(draws: Floats, maxima: Floats) -> None:
    for b in range(len(draws)):
        maxima[b] = abs(draws[b]) if abs(draws[b]) > maxima[b] else maxima[b]


@kernel
def fold_rows(draws: Floats, groups: Integers, maxima: Floats) -> None:
    """Fold the size of each row into its group's running maxima."""
    for row in range(len(groups)):
        fold_row(draws[row], maxima[groups[row]])


@routine
def oriented(value: float, side: int) -> float:
    """A statistic's evidence against the null: its size if `side` is 0, else `side` times it."""
    return abs(value) if side == 0 else (value if side > 0 else -value)


@kernel
def exceedance_spans(
    draws: Floats, order: Integers, observed: Floats, side: int, low: Floats, high: Floats, spans: Floats
) -> int:
    """For each draw, the values t at which some statistic observed at t or less is redrawn at t or more.

    That is the event which step-down counts. It is the union of [observed, redrawn] over the
    statistics, which merges to a few spans. `order` sorts `observed` upwards. Fills rows of
    (draw, low, high) while they last, and returns how many are needed.
    """
    count, single = 0, low.dtype.type
    for b in range(len(low)):
        low[b], high[b] = 0.0, -math.inf
    for position in range(len(order)):
        row, level = draws[order[position]], single(observed[order[position]])
        following = single(observed[order[position + 1]] if position + 1 < len(order) else math.inf)
        closing = 0
        for b in range(len(low)):
            value = oriented(row[b], side)
            bottom = level if high[b] < level else low[b]
            top = value if value > high[b] else high[b]
            low[b], high[b] = bottom, top
            closing += (bottom <= top) & (top < following)
        for b in range(len(low) if closing else 0):
            if low[b] <= high[b] < following:
                if count < len(spans):
                    spans[count, 0], spans[count, 1], spans[count, 2] = b, low[b], high[b]
                count += 1
    return count
