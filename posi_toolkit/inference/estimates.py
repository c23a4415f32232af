"""Estimates with their standard errors, and the intervals and deviates that they give."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from ..arrays import Floats, Integers
from ..engine import Status
from ..tolerances import TINY

_LAST_DEVIATE = 37.1  # just past the normal deviate of the least tail, TINY


class Estimates(NamedTuple):
    """Coefficients or contrasts. One with a status has an infinite standard error.

    `overfit` is the share of each estimate that a crowded model may have added to it.
    """

    estimate: Floats
    std_error: Floats
    df: Floats
    status: Integers
    overfit: Floats

    def interval(self, critical: float | Floats) -> tuple[Floats, Floats]:
        """Bounds from the t quantile that has the tail probability of the normal `critical` value."""
        margin = -stdtrit(self.df, ndtr(-critical)) * self.std_error
        bounded = np.isfinite(margin)
        lower = np.where(bounded, self.estimate - margin, -np.inf)
        upper = np.where(bounded, self.estimate + margin, np.inf)
        # Overfitting moves an estimate away from zero, so only a bound on that side of it needs to give.
        kept = 1 - self.overfit
        return np.where(lower > 0, kept * lower, lower), np.where(upper < 0, kept * upper, upper)

    @property
    def statistic(self) -> Floats:
        """The t statistics against zero, or NaN where there is a status."""
        return self.estimate / np.where(self.status == Status.OK, self.std_error, np.nan)

    @property
    def normal_score(self) -> Floats:
        """The normal deviates with the statistics' tail probabilities."""
        return t_deviate(self.statistic, self.df)


def t_deviate(statistic: Floats, df: Floats | float) -> Floats:
    """The normal deviate with the tail probability, and the sign, of a t statistic."""
    return np.sign(statistic) * normal_scale(stdtr(df, -np.abs(statistic)), np.abs(statistic))


def normal_scale(tail: Floats, size: Floats) -> Floats:
    """The deviate with a given upper tail. Past floating-point range, `size` keeps the order."""
    return np.where(tail < TINY, _LAST_DEVIATE + np.log1p(size), -ndtri(np.maximum(tail, TINY)))
