"""The joint distribution of several contrasts of one model."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import chdtrc, chdtri, fdtrc, fdtri

from ..arrays import Booleans, Floats, Integers
from ..data import Sample
from ..engine import Fitter
from ..engine.fitter import Fits
from ..kernels import state
from ..models import Block
from .variance import Estimates, binary_rows, estimates, guard, jackknife_share, normal_scale, overfit


@dataclass(frozen=True, eq=False)
class Joint:
    """Contrasts with their influences, each shaped (contrasts, units).

    Attributes
    ----------
    inverse_hessian, pooled
        The matrices whose diagonals the kernel's table holds.
    representative
        Coefficients that reproduce the fitted values, also where some are not identified.
    """

    sample: Sample
    table: Floats
    influence: Floats
    jackknife: Floats
    inverse_hessian: Floats
    pooled: Floats
    representative: Floats

    @classmethod
    def of(
        cls,
        fitter: Fitter,
        model: Sequence[int],
        contrasts: Floats,
        features: Floats | None = None,
        feature_names: Sequence[Hashable] = (),
    ) -> Self:
        """Fit one model. `contrasts` has a column for each of its columns that is not absorbed."""
        fits = fitter.run(
            Block.of([model]), features, feature_names, contrasts=contrasts, keep_influence=True
        )
        return cls(
            fitter.sample,
            fits.table,
            *_read_workspace(fits, fitter, contrasts),
            _representative(fits, fitter),
        )

    def select(self, rows: Integers) -> Self:
        """Some of the contrasts."""
        square = np.ix_(rows, rows)
        by_row = self.table[rows], self.influence[rows], self.jackknife[rows]
        return type(self)(
            self.sample, *by_row, self.inverse_hessian[square], self.pooled[square], self.representative
        )

    def without_levels(self, levels: Booleans) -> Self:
        """The same, with no interval for the contrasts that are `levels` of a series that drifts."""
        table = self.table.copy()
        withheld = levels & self.sample.drifting & (table[:, state.STATUS] == state.OK)
        table[withheld, state.STATUS] = state.TOO_FEW_CLUSTERS
        return replace(self, table=table)

    def estimates(self, variance: str) -> Estimates:
        """Each contrast on its own."""
        return estimates(self.table, self.sample, variance)

    def covariance(self, variance: str) -> Floats:
        """The guarded one raises the sandwich towards the pooled, along each of their common axes."""
        phi = self.table[0, state.DISPERSION]
        if variance == "model":
            return self.inverse_hessian * (1.0 if self.sample.family.unit_dispersion else phi)
        share = np.max(jackknife_share(self.table, self.sample, variance))
        sandwich = (1 - share) * self.influence @ self.influence.T + share * self.jackknife @ self.jackknife.T
        if variance != "guarded":
            return sandwich
        whiten = whitener(phi * self.pooled)
        sizes, axes = np.linalg.eigh(whiten @ sandwich @ whiten.T)
        back = phi * self.pooled @ whiten.T @ axes
        effective = self.table[:, state.EFFECTIVE_UNITS].min()
        bias = overfit(self.table, self.sample, variance) * self.table[:, state.ESTIMATE]
        return (back * guard(sizes, 1.0, effective, binary_rows(self.sample))) @ back.T + np.outer(bias, bias)

    def testable(self, variance: str) -> Integers:
        """The contrasts for a joint test: those with no status, less any that rest on very few rows.

        One such contrast would leave the whole test next to no degrees of freedom.
        """
        found = self.estimates(variance)
        usable = np.flatnonzero(found.status == state.OK)
        df = found.df[usable]
        return usable[(df >= 2 * len(usable) + 2) | (df >= df.max(initial=0) / 4)]

    def reference(self, variance: str) -> "Hotelling":
        """The distribution of the Wald statistic."""
        return Hotelling(len(self.table), float(self.estimates(variance).df.min()))

    def wald(self, variance: str, null: Floats | float = 0.0) -> float:
        """The Wald statistic, or NaN if a contrast has a status or the covariance is singular."""
        if (self.table[:, state.STATUS] != state.OK).any():
            return np.nan
        whiten = whitener(self.covariance(variance))
        deviation = whiten @ (self.table[:, state.ESTIMATE] - null)
        return float(deviation @ deviation) if len(whiten) == len(self.table) else np.nan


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


def whitener(covariance: Floats) -> Floats:
    """W with W covariance W' = I. It has a row for each dimension that the covariance spans."""
    scale = np.sqrt(np.abs(covariance.diagonal()))
    scale[scale == 0] = 1.0
    sizes, axes = np.linalg.eigh(covariance / np.outer(scale, scale))
    kept = sizes > 1e-12
    return (axes[:, kept] / np.sqrt(sizes[kept])).T / scale


def _read_workspace(fits: Fits, fitter: Fitter, contrasts: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    rows, _, clusters, solver, units, _, columns, _ = fits.workspace
    count, n_units = len(contrasts), fitter.sample.n_units
    standard = (contrasts - contrasts[:, :1] * fitter.intercept * columns.centre) / np.where(
        columns.scale, columns.scale, 1
    )
    size = np.abs(standard).max(axis=1, keepdims=True)  # the kernel works on contrasts of size 1
    influence = size * units.influence[:count, :n_units]
    jackknife = (
        influence * units.inflation[:n_units]
        if clusters is None
        else size * clusters.jackknife[:count, :n_units]
    )

    if np.isnan(fits.table[:, state.HC0]).all():
        unknown = np.full((count, count), np.nan)
        return influence, jackknife, unknown, unknown
    kept = solver.factor.diagonal() > 0
    lower = (np.tril(solver.factor, -1))[np.ix_(kept, kept)] + np.diag(1 / solver.factor.diagonal()[kept])
    half = np.linalg.solve(lower, standard[:, kept].T)
    inverse_hessian = half.T @ half
    if fitter.sample.family.conditional:
        ratio = np.sqrt(fits.table[:, state.POOLED] / np.maximum(inverse_hessian.diagonal(), 1e-300))
        return influence, jackknife, inverse_hessian, inverse_hessian * np.outer(ratio, ratio)
    own = rows.weight * units.root_share**2
    if fitter.penalty is None and (own[: len(fitter.sample)] == 1).all():
        return influence, jackknife, inverse_hessian, inverse_hessian
    loadings = np.linalg.solve(lower.T, half).T @ rows.x[kept]
    return influence, jackknife, inverse_hessian, (loadings * (rows.curve * own)) @ loadings.T


def _representative(fits: Fits, fitter: Fitter) -> Floats:
    rows, columns = fits.workspace.rows, fits.workspace.columns
    coef, scale = fits.workspace.solver.coef, np.where(columns.scale, columns.scale, np.inf)
    replaced = (columns.source == state.REPLACED).any()
    if np.isnan(fits.table[:, state.HC0]).all() or (replaced and len(scale) != len(fitter.columns)):
        return np.full(len(scale), np.nan)
    if replaced:  # the kernel's coefficients are those of other columns, with the same span
        original = (fitter.columns.T - columns.centre) / scale
        span = np.c_[original, np.full(len(original), fitter.problem().centred and not fitter.intercept)]
        coef = np.linalg.lstsq(span, coef @ rows.x[:, : len(original)], rcond=1e-11)[0][:-1]
    coef = coef / scale
    coef[0] -= fitter.intercept * (coef @ columns.centre)
    return coef
