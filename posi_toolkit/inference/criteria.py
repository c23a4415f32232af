"""Scores for comparing models: AIC, BIC and cross-validation. Lower is better."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import gammaln

from ..arrays import Booleans, Floats, Integers
from ..checks import is_whole
from ..data import Sample
from ..data.tallies import repeated_with
from ..engine import Fitter, Objective
from ..engine.absorb import absorb
from ..engine.fitter import QUICK
from ..engine.weighting import varies_by_model
from ..errors import InputError
from ..kernels import state
from ..kernels.cholesky import ALIASED
from ..losses import Gamma, Gaussian, NonlinearLeastSquares, SingleIndex
from ..models import Block
from .splitting import shuffled_units
from .submodels import Submodels

CRITERIA = ("aic", "bic", "cv")


class Scores(NamedTuple):
    """One entry a model.

    Attributes
    ----------
    value
        For a model that lacks an estimate, the score of its limit, or NaN.
    lacking
        How many coefficients have no estimate, over the whole sample and the folds.
    loss
        On the whole sample.
    """

    value: Floats
    lacking: Integers
    loss: Floats


class _Fitted(NamedTuple):
    """`loss` and `rank` have an entry a model, and the rest an entry a coefficient."""

    loss: Floats
    rank: Floats
    models: Integers
    columns: Integers
    estimate: Floats


def _fit(fitter: Fitter, block: Block) -> _Fitted:
    count, shared = len(block.sizes), len(fitter.columns)
    models, columns = np.repeat(np.arange(count), np.diff(block.bounds)), block.members
    if fitter.absorbed is not None:
        kept = ~fitter.absorbed[columns]
        models, columns = models[kept], columns[kept]
    # The kernel reports by coefficient, so a model with none gets a column of zeros.
    empty = np.flatnonzero(np.bincount(models, minlength=count) == 0)
    places = np.searchsorted(models, empty)
    models, columns = np.insert(models, places, empty), np.insert(columns, places, shared)
    bounds = np.searchsorted(models, np.arange(count + 1))
    table = fitter.run(Block(columns, bounds, block.sizes), np.zeros((1, len(fitter.sample)))).table
    first, real = table[bounds[:-1]], columns < shared
    return _Fitted(
        first[:, state.LOSS], first[:, state.RANK], models[real], columns[real], table[real, state.ESTIMATE]
    )


def _on_rows(fitter: Fitter, rows: Booleans) -> Fitter:
    """The fitter of some rows. A linear one trades them for their R factor, which has the same loss."""
    sample = fitter.sample
    if not fitter.linear:
        return replace(fitter, sample=sample.with_weights(sample.weights * rows))
    values = np.vstack([fitter.columns, sample.y]) * np.sqrt(sample.weights)
    varies = np.einsum("ji,ji,i->j", values, values, rows) > ALIASED * np.einsum("ji,ji->j", values, values)
    varies[-1] = True
    factor = np.asarray(np.linalg.qr(values[np.ix_(varies, rows)].T, mode="r"))
    # The row of zeros leaves more rows than coefficients, as the kernel expects.
    values = np.zeros((len(values), len(factor) + 1))
    values[varies, :-1] = factor.T
    ones, index = np.ones(len(factor) + 1), pd.RangeIndex(len(factor) + 1)
    short = Sample(sample.family, sample.response, values[-1], ones, 0 * ones, ones, index.to_numpy(), index)
    return replace(fitter, sample=short, columns=values[:-1], absorbed_leverage=None)


@dataclass(frozen=True, eq=False)
class _Fold:
    """Fits on the rows of `training`, judged by the loss on the rest."""

    training: Fitter
    judge: Fitter

    @classmethod
    def of(cls, fitter: Fitter, forced_basis: Floats | None, held: Booleans) -> Self:
        sample = fitter.sample
        if forced_basis is not None:
            fitter = _refit_forced(fitter, forced_basis, held)
            return cls(_on_rows(fitter, ~held), _on_rows(fitter, held))
        return cls(_on_rows(fitter, ~held), fitter if sample.family.conditional else _on_rows(fitter, held))

    def loss(self, block: Block) -> tuple[Floats, Integers]:
        """Each model's held-out loss, or NaN, and how many coefficients the training rows cannot estimate."""
        fitted, sample = _fit(self.training, block), self.judge.sample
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
    axes, shares = axes[:, shares > 1e-9], shares[shares > 1e-9]
    values += (((values[:, held] * root[held]) @ outside.T @ axes / shares) @ axes.T) @ basis / root
    return replace(fitter, columns=values[:-1], sample=replace(fitter.sample, y=values[-1]))


@dataclass(frozen=True, eq=False)
class Criterion:
    """Scores blocks of a collection's models.

    Attributes
    ----------
    excused
        The forced columns that have no estimate even on their own, which no choice of model can mend.
    """

    name: str
    sample: Sample
    fitter: Fitter
    excused: Booleans
    observations: float
    least_loss: float
    folds: list[_Fold]

    @classmethod
    def of(cls, submodels: Submodels, name: Any, n_folds: Any, seed: int) -> Self:
        """Check the arguments, and prepare what the models share."""
        design, forced = submodels.design, submodels.collection.forced_columns
        sample = design.sample
        _check(sample, name)
        if name == "cv" and sample.clusters is None:  # a fold holds observations, and not whole tallies
            sample, columns = repeated_with(sample, design.columns, "cross-validation")
            design = replace(design, sample=sample, columns=columns)
        fitter = replace(Fitter.of(design).without_clusters(), tolerance=QUICK)
        basis = None
        if fitter.linear:
            fitter, projection = absorb(fitter, forced)
            basis = projection.basis
        fitter = replace(fitter.warmed(forced), with_loss=True)
        whole, base = _on_rows(fitter, np.ones(len(sample), bool)), Block.of([forced])
        alone, excused = _fit(whole, base), np.zeros(len(design.names), bool)
        excused[alone.columns] = np.isnan(alone.estimate)
        folds = (
            [_Fold.of(fitter, basis, held) for held in _held_rows(sample, n_folds, seed)]
            if name == "cv"
            else []
        )
        if any(fold.loss(base)[1][0] for fold in folds):
            raise InputError(
                "Cross-validation cannot predict every fold: without one of them, the terms or strata that "
                "are in every model have no estimate. Use criterion='aic' or 'bic'."
            )
        count = sample.repeats[sample.y > 0].sum() if sample.family.conditional else sample.repeats.sum()
        least = max(fitter.noise_floor, 1e-16 * abs(alone.loss[0]), 1e-300)
        return cls(name, sample, whole, excused, float(count), least, folds)

    def __call__(self, block: Block) -> Scores:
        fitted = _fit(self.fitter, block)
        undefined = np.isnan(fitted.estimate) & ~self.excused[fitted.columns]
        lacking = np.bincount(fitted.models[undefined], minlength=len(block.sizes))
        if self.folds:
            losses, counts = zip(*(fold.loss(block) for fold in self.folds), strict=True)
            value, lacking = np.sum(losses, axis=0), sum(counts, lacking)
            value = np.maximum(value, self.least_loss) if self.fitter.linear else value
        else:
            penalty = 2.0 if self.name == "aic" else np.log(self.observations)
            value = self._deviance(fitted.loss) + penalty * fitted.rank
        unfitted = ~np.isfinite(value) | (fitted.rank >= self.observations)
        return Scores(value, np.maximum(lacking, unfitted), fitted.loss.copy())  # a view would hold the table

    def _deviance(self, loss: Floats) -> Floats:
        """Minus twice the log likelihood, up to a constant, with any dispersion estimated as in R."""
        sample, n = self.sample, self.observations
        if sample.family.unit_dispersion:
            return 2 * loss
        if isinstance(sample.family, Gamma):
            shape = n / np.maximum(2 * (loss - sample.weights @ (1 + np.log(sample.y))), 1e-10 * n)
            return 2 * n * (gammaln(shape) + shape - shape * np.log(shape))
        return n * np.log(np.maximum(loss, self.least_loss))


def _check(sample: Sample, name: Any) -> None:
    if not isinstance(name, str) or name not in CRITERIA:
        raise InputError(f"criterion must be 'aic', 'bic' or 'cv', not {name!r}.")
    if varies_by_model(sample):
        raise InputError(
            "A weight function gives each model a loss of its own, so their losses cannot be compared. "
            "Choose the terms in another way, and pass them to conf_int."
        )
    family = sample.family
    likelihood = family.unit_dispersion or isinstance(family, Gaussian | Gamma | NonlinearLeastSquares)
    if name != "cv" and not likelihood:
        raise InputError(
            f"Family {family.name!r} has no likelihood, so no {name.upper()}. Use criterion='cv'."
        )


def _held_rows(sample: Sample, n_folds: Any, seed: int) -> list[Booleans]:
    units = shuffled_units(sample, seed)
    count = int(units.max()) + 1
    n_folds = min(10, count) if n_folds is None else n_folds
    if not is_whole(n_folds) or not 2 <= n_folds <= count:
        things = "rows" if sample.clusters is None else "clusters or blocks"
        raise InputError(f"folds must be a whole number from 2 to {count:,}, the {things}, not {n_folds!r}.")
    return [units * n_folds // count == fold for fold in range(n_folds)]
