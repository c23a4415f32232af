"""Critical values and adjusted p-values, from the bootstrap's maxima."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from ..arrays import Booleans, Floats, Integers
from ..checks import check_share
from ..errors import InputError
from ..tolerances import ORDER_SLACK


def order_for(level: float, n_draws: int) -> int:
    """Which smallest draw is the critical value, counted from 1."""
    order = math.ceil((n_draws + 1) * check_share("level", level) - ORDER_SLACK)
    if order > n_draws:
        needed = math.ceil(level / (1 - level) - ORDER_SLACK)
        raise InputError(f"n_resamples={n_draws} is too few for level {level:g}: it needs at least {needed}.")
    return max(order, 1)


def pointwise_critical(level: float) -> float:
    """The critical value of one interval that nobody selected."""
    return float(ndtri(0.5 + check_share("level", level) / 2))


@dataclass(frozen=True, eq=False)
class Maxima:
    """The largest statistic of each draw."""

    values: Floats  # sorted
    centre: Floats  # the statistics of group g enter as (statistic - centre[g]) / spread[g]
    spread: Floats
    used: Booleans  # which groups have any statistic

    @classmethod
    def of(cls, by_group: Floats, balanced: bool = False) -> "Maxima":
        """Pool maxima shaped (groups, draws). If `balanced`, each group takes a like share of the error."""
        by_group = np.atleast_2d(by_group).astype(float)
        centre, spread = np.zeros(len(by_group)), np.ones(len(by_group))
        used = np.count_nonzero(by_group, axis=1) > 0
        if balanced and used.any():
            centre[used], spread[used] = by_group[used].mean(axis=1), by_group[used].std(axis=1)
            by_group = ((by_group - centre[:, None]) / spread[:, None])[used]
        return cls(np.sort(by_group.max(axis=0)), centre, spread, used)

    def critical(self, level: float, group: int | Integers = 0) -> Any:
        """The critical value on the normal scale. It is never below the pointwise one."""
        value = self.values[order_for(level, len(self.values)) - 1]
        return np.maximum(self.centre[group] + self.spread[group] * value, pointwise_critical(level))

    @property
    def groups(self) -> Integers:
        """Those that are used, or else the first."""
        return np.flatnonzero(self.used) if self.used.any() else np.zeros(1, int)

    def widest(self, level: float) -> int:
        """The group with the largest critical value."""
        return int(self.groups[self.critical(level, self.groups).argmax()])

    def error(self, level: float) -> float:
        """The largest critical value's Monte Carlo error, from the spacing of the draws around it."""
        count, group = len(self.values), self.widest(level)
        order, reach = order_for(level, count) - 1, math.sqrt(count * level * (1 - level))
        low, high = max(order - math.ceil(2 * reach), 0), min(order + math.ceil(2 * reach), count - 1)
        return float(self.spread[group] * (self.values[high] - self.values[low]) * reach / max(high - low, 1))

    def p_values(self, scores: Floats, group: int | Integers = 0) -> Floats:
        """Single-step adjusted p-values of normal scores: below 1 - level where the interval omits zero."""
        sizes = np.nan_to_num(np.abs(scores))
        standard = (sizes - self.centre[group]) / self.spread[group]
        exceeding = len(self.values) - np.searchsorted(self.values, standard)
        return np.maximum((1 + exceeding) / (1 + len(self.values)), 2 * ndtr(-sizes))
