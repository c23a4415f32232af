"""Several contrasts of one model at once: their covariance, and the law of their Wald statistic."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import chdtrc, chdtri, fdtrc, fdtri

from ..arrays import Booleans, Floats, Integers
from ..engine import Added, Fits, Fitter, Solution, Status, solve_model
from ..models import Sample
from ..tolerances import SPANNED
from .estimates import Estimates, normal_scale
from .variance import binary_rows, estimates, guard, jackknife_share, overfit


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


@dataclass(frozen=True, eq=False)
class Joint:
    """The variance rules, applied to several contrasts at once."""

    sample: Sample
    solution: Solution

    @classmethod
    def of(cls, fitter: Fitter, model: Sequence[int], contrasts: Floats, added: Added | None = None) -> Self:
        """Fit one model."""
        return cls(fitter.sample, solve_model(fitter, model, contrasts, added))

    @property
    def fits(self) -> Fits:
        return self.solution.fits

    def select(self, rows: Integers) -> Self:
        """Some of the contrasts."""
        return replace(self, solution=self.solution.select(rows))

    def with_fits(self, **changes: Any) -> Self:
        """The same, with some of the fits' fields replaced."""
        return replace(self, solution=self.solution._replace(fits=self.fits._replace(**changes)))

    def without_levels(self, levels: Booleans) -> Self:
        """The same, with no interval for the contrasts that are `levels` of a series that drifts."""
        withheld = levels & self.sample.drifting & self.fits.ok
        return self.with_fits(status=np.where(withheld, Status.TOO_FEW_CLUSTERS, self.fits.status))

    def estimates(self, variance: str) -> Estimates:
        """Each contrast on its own."""
        return estimates(self.fits, self.sample, variance)

    def covariance(self, variance: str) -> Floats:
        """The guarded one raises the sandwich towards the pooled, along each of their common axes."""
        phi = self.fits.dispersion[0]
        if variance == "model":
            return self.solution.inverse_hessian * (1.0 if self.sample.family.unit_dispersion else phi)
        share = np.max(jackknife_share(self.fits, self.sample, variance))
        sandwich = (1 - share) * self.solution.hc0 + share * self.solution.hc3
        if variance != "guarded":
            return sandwich
        whiten = whitener(phi * self.solution.pooled)
        sizes, axes = np.linalg.eigh(whiten @ sandwich @ whiten.T)
        back = phi * self.solution.pooled @ whiten.T @ axes
        effective = self.fits.effective_units.min()
        bias = overfit(self.fits, self.sample, variance) * self.fits.estimate
        return (
            (back * guard(sizes, 1.0, effective, binary_rows(self.sample))) @ back.T
            + np.outer(bias, bias)
            + np.diag(self.fits.bias**2)
        )

    def testable(self, variance: str) -> Integers:
        """The contrasts for a joint test: those with no status, less any that rest on very few rows.

        One such contrast would leave the whole test next to no degrees of freedom.
        """
        found = self.estimates(variance)
        usable = np.flatnonzero(found.status == Status.OK)
        df = found.df[usable]
        return usable[(df >= 2 * len(usable) + 2) | (df >= df.max(initial=0) / 4)]

    def reference(self, variance: str) -> Hotelling:
        """The distribution of the Wald statistic."""
        return Hotelling(len(self.fits.status), float(self.estimates(variance).df.min()))

    def wald(self, variance: str, null: Floats | float = 0.0) -> float:
        """The Wald statistic, or NaN if a contrast has a status or the covariance is singular."""
        if not self.fits.ok.all():
            return np.nan
        whiten = whitener(self.covariance(variance))
        deviation = whiten @ (self.fits.estimate - null)
        return float(deviation @ deviation) if len(whiten) == len(self.fits.status) else np.nan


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
