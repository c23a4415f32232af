"""The law of a Wald statistic, and the whitening that turns several draws into one."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, chdtri, fdtrc, fdtri

from ..arrays import Booleans, Floats, Integers
from ..tolerances import SPANNED
from .estimates import normal_scale


@dataclass(frozen=True)
class Hotelling:
    """The law of a Wald statistic in `dimension` contrasts whose covariance has `df` degrees of freedom."""

    dimension: int
    df: float

    def tail(self, statistic: float) -> float:
        """The chance of a larger statistic."""
        if np.isinf(self.df):
            return float(chdtrc(self.dimension, statistic))
        return float(fdtrc(self.dimension, self._denominator, statistic / self._scale))

    def deviate(self, statistic: float) -> Floats:
        """The two-sided normal deviate with that chance."""
        return normal_scale(np.array(self.tail(statistic) / 2), np.array(statistic))

    def quantile(self, tail: float) -> float:
        """The statistic with that chance of a larger one."""
        if np.isinf(self.df):
            return float(chdtri(self.dimension, tail))
        return float(self._scale / fdtri(self._denominator, self.dimension, tail))

    @property
    def _denominator(self) -> float:
        return max(self.df - self.dimension + 1, 1.0)

    @property
    def _scale(self) -> float:
        return self.dimension * (self._denominator + self.dimension - 1) / self._denominator


def whiteners(covariances: Floats, least: float = SPANNED) -> tuple[Floats, Booleans]:
    """For each matrix, W with W covariance W' = I; and which of its rows are for dimensions that it spans."""
    scale = np.sqrt(np.abs(covariances.diagonal(axis1=-2, axis2=-1)))[..., None, :]
    scale = np.where(scale == 0, 1.0, scale)
    sizes, axes = np.linalg.eigh(covariances / (scale.mT * scale))
    spanned = sizes > least
    return axes.mT / np.sqrt(np.where(spanned, sizes, np.inf))[..., None] / scale, spanned


def whitener(covariance: Floats) -> Floats:
    """Those rows of W, for one matrix."""
    rows, spanned = whiteners(covariance)
    return rows[spanned]


def chi_deviate(squares: Floats, dimension: int | Integers) -> Floats:
    """The two-sided normal deviates with the tails of chi-square statistics."""
    return normal_scale(chdtrc(dimension, squares) / 2, squares)
