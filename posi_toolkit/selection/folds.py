"""Models' losses on some of the rows: all of them, or a fold that the fit has not seen."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ..arrays import Booleans, Floats, Integers
from ..engine import NO_COLUMN, Fitter, Objective, Projection
from ..losses import SingleIndex
from ..models import Block, Sample
from ..tolerances import ALIASED

_ONLY_HELD = 1e-9  # the share of a direction that the training rows may have, and still say nothing of it


class Fitted(NamedTuple):
    """`loss` and `rank` have an entry a model, and the rest an entry a coefficient."""

    loss: Floats
    rank: Floats
    models: Integers
    columns: Integers
    estimate: Floats


def fit_losses(fitter: Fitter, block: Block) -> Fitted:
    """Fit some models, which may have no columns."""
    fits = fitter.fit(block)
    first, real = np.searchsorted(fits.model, np.arange(len(block.sizes))), fits.column != NO_COLUMN
    by_coefficient = fits.model[real], fits.column[real], fits.estimate[real]
    return Fitted(fits.loss[first], fits.rank[first], *by_coefficient)


def on_rows(fitter: Fitter, rows: Booleans) -> Fitter:
    """The fitter of some rows. A linear one trades them for their R factor, which has the same loss."""
    sample = fitter.sample
    if not fitter.linear:
        return replace(fitter, sample=sample.without(~rows))
    values = np.vstack([fitter.columns, sample.y]) * np.sqrt(sample.weights)
    varies = np.einsum("ji,ji,i->j", values, values, rows) > ALIASED * np.einsum("ji,ji->j", values, values)
    varies[-1] = True
    factor = np.asarray(np.linalg.qr(values[np.ix_(varies, rows)].T, mode="r"))
    # The row of zeros leaves more rows than coefficients, as the kernel expects.
    values = np.zeros((len(values), len(factor) + 1))
    values[varies, :-1] = factor.T
    ones, index = np.ones(len(factor) + 1), pd.RangeIndex(len(factor) + 1)
    short = Sample(sample.family, sample.response, values[-1], ones, 0 * ones, ones, index.to_numpy(), index)
    absorbed = fitter.absorbed and fitter.absorbed._replace(jackknife=())
    return replace(fitter, sample=short, columns=values[:-1], absorbed=absorbed)


@dataclass(frozen=True, eq=False)
class Fold:
    """Fits on the rows of `training`, judged by the loss on the rest."""

    training: Fitter
    judge: Fitter

    @classmethod
    def of(cls, fitter: Fitter, held: Booleans) -> Self:
        sample = fitter.sample
        if fitter.absorbed is not None and isinstance(fitter.absorbed.projection, Projection):
            fitter = _refit_forced(fitter, fitter.absorbed.projection.basis, held)
        return cls(on_rows(fitter, ~held), fitter if sample.family.conditional else on_rows(fitter, held))

    def loss(self, block: Block) -> tuple[Floats, Integers]:
        """Each model's held-out loss, or NaN, and how many coefficients the training rows cannot estimate."""
        fitted, sample = fit_losses(self.training, block), self.judge.sample
        used, places = np.unique(fitted.columns, return_inverse=True)
        coefs = np.zeros((len(block.sizes), len(used)))
        coefs[fitted.models, places] = fitted.estimate
        lacking = np.isnan(coefs).sum(axis=1)
        coefs[lacking > 0] = 0.0
        if isinstance(sample.family, SingleIndex):
            rows = sample.weights > 0
            eta = coefs @ self.judge.columns[np.ix_(used, rows)] + sample.offset[rows]
            loss = sample.family.value(eta, sample.y[rows]) @ sample.weights[rows]
        else:
            # A conditional loss is no sum over rows, so the held rows' part is what they add to it.
            used, coefs = (used, coefs) if len(used) else (np.zeros(1, int), np.zeros((len(coefs), 1)))
            loss = Objective(sample, self.judge.columns[used]).values(coefs) - fitted.loss
        return np.where(lacking, np.nan, loss), lacking


def _refit_forced(fitter: Fitter, basis: Floats, held: Booleans) -> Fitter:
    """Turn residuals from the forced columns' fit on all rows into those from their fit without `held`.

    What only held rows inform, such as a held cluster's own fixed effect, stays fitted to those rows.
    """
    root = np.sqrt(fitter.sample.weights)
    values, outside = np.vstack([fitter.columns, fitter.sample.y]), basis[:, held]
    shares, axes = np.linalg.eigh(np.eye(len(basis)) - outside @ outside.T)
    axes, shares = axes[:, shares > _ONLY_HELD], shares[shares > _ONLY_HELD]
    values += (((values[:, held] * root[held]) @ outside.T @ axes / shares) @ axes.T) @ basis / root
    return replace(fitter, columns=values[:-1], sample=replace(fitter.sample, y=values[-1]))
