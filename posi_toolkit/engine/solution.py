"""One model's fit in full: the joint terms of any contrasts of its coefficients."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Integers, entries
from ..kernels import state
from ..models import Block
from ..tolerances import ALIASED, TINY
from .fits import Added, Fits
from .fitter import Fitter, Run
from .two_way import combined, combined_covariance
from .ways import Way
from .workspace import Workspace


class Solution(NamedTuple):
    """Some contrasts of one model."""

    fits: Fits
    influence: Floats  # shaped (contrasts, units)
    hc0: Floats  # this and the next three are the matrices for the variances in `fits`
    hc3: Floats
    inverse_hessian: Floats
    pooled: Floats
    representative: Floats  # coefficients that reproduce the fit, also where some are not identified

    def select(self, which: Integers) -> "Solution":
        """Some of the contrasts."""
        matrices = (
            own[np.ix_(which, which)] for own in (self.hc0, self.hc3, self.inverse_hessian, self.pooled)
        )
        hc0, hc3, inverse_hessian, pooled = matrices
        fits, influence = entries(self.fits, which), self.influence[which]
        return Solution(fits, influence, hc0, hc3, inverse_hessian, pooled, self.representative)


def solve_model(
    fitter: Fitter, model: Sequence[int], contrasts: Floats | None = None, added: Added | None = None
) -> Solution:
    """Fit one model. `contrasts` has a column for each of its own that is not absorbed; by default, I."""
    contrasts = np.eye(len(model)) if contrasts is None else contrasts
    runs = fitter.run(Block.of([model]), added, contrasts=contrasts)
    first, *others = (
        _solution(fitter, run, way, contrasts) for run, way in zip(runs, fitter.ways, strict=True)
    )
    if not others:
        return first
    second, both = others
    return first._replace(
        fits=combined(first.fits, second.fits, both.fits),
        influence=np.hstack([first.influence, second.influence]),
        hc0=combined_covariance(first.hc0, second.hc0, both.hc0),
        hc3=combined_covariance(first.hc3, second.hc3, both.hc0),
    )


def _solution(fitter: Fitter, run: Run, way: Way, contrasts: Floats) -> Solution:
    fits, at, count, n_units = run.fits, run.workspace, len(contrasts), way.sample.n_units
    standard = contrasts - contrasts[:, :1] * at.columns.centre if fitter.intercept else contrasts
    standard = standard / np.where(at.columns.scale, at.columns.scale, 1)
    size = np.abs(standard).max(axis=1, keepdims=True)  # the kernel works on contrasts of size 1
    influence = size * at.units.influence[:count, :n_units]
    if at.clusters is None:
        jackknife = influence * at.units.inflation[:n_units]
    else:
        jackknife = size * at.clusters.jackknife[:count, :n_units]
    with np.errstate(over="ignore", invalid="ignore"):  # a contrast with a status may hold anything
        hc0, hc3 = influence @ influence.T, jackknife @ jackknife.T
    if np.isnan(fits.hc0).all():
        unknown = np.full((count, count), np.nan)
        return Solution(fits, influence, hc0, hc3, unknown, unknown, np.full(contrasts.shape[1], np.nan))
    inverse_hessian, pooled = _matrices(fitter, fits, at, standard)
    return Solution(fits, influence, hc0, hc3, inverse_hessian, pooled, _coefficients(fitter, run))


def _matrices(fitter: Fitter, fits: Fits, at: Workspace, standard: Floats) -> tuple[Floats, Floats]:
    """The inverse Hessian and the pooled covariance, of contrasts of the standardised columns."""
    reciprocals = at.solver.factor.diagonal()  # zero for an aliased column
    kept = reciprocals > 0
    lower = np.tril(at.solver.factor, -1)[np.ix_(kept, kept)] + np.diag(1 / reciprocals[kept])
    half = np.linalg.solve(lower, standard[:, kept].T)
    inverse_hessian = half.T @ half
    if fitter.sample.family.conditional:
        factors = np.sqrt(fits.pooled / np.maximum(inverse_hessian.diagonal(), TINY))
        return inverse_hessian, inverse_hessian * np.outer(factors, factors)
    prior = at.rows.weight * at.units.root_share**2
    if fitter.penalty is None and (prior[: len(fitter.sample)] == 1).all():
        return inverse_hessian, inverse_hessian
    loadings = np.linalg.solve(lower.T, half).T @ at.rows.x[kept]
    return inverse_hessian, (loadings * (at.rows.curve * prior)) @ loadings.T


def _coefficients(fitter: Fitter, run: Run) -> Floats:
    at = run.workspace
    coef, centre = at.solver.coef, at.columns.centre
    scale = np.where(at.columns.scale, at.columns.scale, np.inf)
    if (at.columns.source == state.REPLACED).any():  # the kernel fitted other columns, with the same span
        if len(scale) != len(run.columns):
            return np.full(len(scale), np.nan)
        original = (run.columns.T - centre) / scale
        span = np.c_[original, np.full(len(original), fitter.sample.family.conditional)]
        coef = np.linalg.lstsq(span, coef @ at.rows.x[:, : len(original)], rcond=ALIASED)[0][:-1]
    coef = coef / scale
    if fitter.intercept:
        coef[0] -= coef @ centre
    return coef
