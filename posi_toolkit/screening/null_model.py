"""A screen's model without any feature, fitted to all the rows or to a feature's own."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from ..arrays import Booleans, Floats, Integers, ratio
from ..engine import Added, Fitter, Status
from ..losses import SingleIndex
from ..models import Block, Sample

_BROKEN = [Status.PERFECT_FIT, Status.TOO_FEW_ROWS, Status.NOT_CONVERGED]
_MIN_DF = 3
_FEW_EVENTS = 10
_FAINT = 1e-12  # the least information that a row keeps, against the average
_LEAST_INFORMATION = 1e-280  # so that a faint share of it is still above zero
_CERTAIN = 1e-15  # no chance is taken to be nearer to 0 or 1
_LEAST_ASYMMETRY = 1e-12


@dataclass(frozen=True, eq=False)
class NullModel:
    """Fits of the covariates alone. Arrays are shaped (fits, rows), and are zero on the rows a fit lacks."""

    sample: Sample
    y: Floats
    eta: Floats
    weights: Floats  # the prior weights, times any repeats
    scores: Floats  # each row's, weighted
    information: Floats  # the weighted curvature that the model expects of each row
    status: Integers  # shaped (fits, covariates)
    df: Floats  # the observations, less the coefficients and strata that each fit takes
    usable: Booleans  # whether each fit leaves residuals to test against

    @classmethod
    def of(cls, fitter: Fitter, features: Added | None = None, responses: Floats | None = None) -> Self:
        """The fit to every row; or for each feature, the fit to its rows under any weights that it gets.

        That fit holds any column beside the feature, and is to the feature's own row of any `responses`.
        """
        sample, shared = fitter.sample, len(fitter.columns)
        if features is None:
            fitter, features = fitter.unweighted(), Added(np.zeros((1, len(sample))))
        # A column of zeros changes nothing but the rows, and gives a model even if there are no covariates.
        blanks = Added(
            0 * features.values if features.beside is None else features.beside,
            features.names,
            seen=features.values,
        )
        models = Block.of([[*range(shared), shared + blank] for blank in range(len(blanks.values))])
        fits, rows = fitter.fitted_rows(models, blanks, responses)
        y = np.broadcast_to(sample.y, rows.eta.shape) if responses is None else np.nan_to_num(responses)
        status, lasts = fits.status.reshape(-1, shared + 1), fits.column >= shared
        usable = ~np.isin(status, _BROKEN).any(axis=1) & ~np.isnan(fits.hc0[lasts])
        for values in rows:
            values[~usable] = 0.0
        eta, weights, slopes, information = rows
        eta = np.where(weights > 0, eta, 0.0)
        if isinstance(sample.family, SingleIndex):
            information = weights * sample.family.information(eta)
        floor = _FAINT * np.maximum(information.mean(axis=1, keepdims=True), _LEAST_INFORMATION)
        information = np.where(weights > 0, np.maximum(information, floor), 0.0)
        df = (weights > 0) @ sample.repeats - fits.rank[lasts]
        if sample.family.conditional:
            df -= np.logical_or.reduceat(weights > 0, sample.stratum_bounds[:-1], axis=1).sum(axis=1)
        usable &= slopes.any(axis=1) & (df >= _MIN_DF)
        # With no events, or nothing but events, the residuals are only rounding.
        if sample.family.counts_events:
            usable &= ((weights > 0) & (y > 0)).any(axis=1)
        if sample.binary:
            usable &= ((weights > 0) & (y == 0)).any(axis=1)
        return cls(sample, y, eta, weights, -slopes, information, status[:, :-1], df, usable)

    def take(self, fits: Integers) -> Self:
        """The fits of some features: the same one, if they share it."""
        if len(self.usable) == 1:
            return self
        return replace(self, **{field.name: getattr(self, field.name)[fits] for field in fields(self)[1:]})

    @cached_property
    def counts(self) -> Floats:
        """How many observations each row stands for."""
        return (self.weights > 0) * self.sample.repeats

    @cached_property
    def prior(self) -> Floats:
        """Each observation's weight."""
        return self.weights / self.sample.repeats

    @cached_property
    def residuals(self) -> Floats:
        """Pearson's, weighted."""
        return ratio(self.scores, np.sqrt(self.information))

    @cached_property
    def squares(self) -> Floats:
        """Each row's sum of its observations' squared scores."""
        return self.scores**2 / self.sample.repeats

    @cached_property
    def dispersion(self) -> Floats:
        """The scores' variance, against what the model expects."""
        expected = (self.prior * self.information).sum(axis=1)
        rows, y = self.counts.sum(axis=1), self.y
        found = self.squares.sum(axis=1) / expected * rows / self.df
        if not self.sample.family.counts_events:
            return found
        # A few events cannot show that they vary less than whole events do.
        event = 1.0 if self.sample.family.proportions else y.min(axis=1, where=y > 0, initial=1.0)
        return np.maximum(found, event * np.minimum(_FEW_EVENTS * self.kurtosis / rows, 1.0) ** 2)

    @cached_property
    def kurtosis(self) -> Floats:
        """Of each fit's scores."""
        shares = ratio(self.squares, self.squares.sum(axis=1, keepdims=True))
        return self.counts.sum(axis=1) * (shares**2 / self.sample.repeats).sum(axis=1)

    @cached_property
    def asymmetry(self) -> Floats:
        """The squared skewness of each fit's scores: how strongly a sandwich shrinks as an estimate errs."""
        scaled = ratio(self.scores / self.sample.repeats, np.sqrt(self.squares.sum(axis=1, keepdims=True)))
        third = (scaled**2 * scaled * self.counts).sum(axis=1)
        return np.maximum(self.counts.sum(axis=1) * third**2, _LEAST_ASYMMETRY)

    @cached_property
    def means(self) -> Floats:
        """A score is jump * (outcome - mean), where the outcome is 0/1, or else not negative."""
        family = self.sample.family
        if not self.sample.binary:
            return ratio(self.information, self.weights)
        if isinstance(family, SingleIndex):
            return np.clip(family.mean(self.eta), _CERTAIN, 1 - _CERTAIN)
        return np.clip(self.y - ratio(self.scores, self.weights), _CERTAIN, 1 - _CERTAIN)

    @cached_property
    def jumps(self) -> Floats:
        """How much an observation's score rises with its outcome."""
        family = self.sample.family
        if self.sample.binary and isinstance(family, SingleIndex):
            return self.prior * (family.derivatives(self.eta, 0.0)[0] - family.derivatives(self.eta, 1.0)[0])
        return self.prior

    def by_unit(self, values: Floats) -> Floats:
        """Sum the columns of `values` within clusters, if there are any."""
        return values if self.sample.clusters is None else (self._membership @ values.T).T

    @cached_property
    def _membership(self) -> csr_array:
        n = len(self.sample)
        return csr_array((np.ones(n, np.float32), (self.sample.clusters, np.arange(n))))
