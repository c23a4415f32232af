"""A contrast's sandwich in two parts: from the units that raise its estimate, and from those that lower it.

For two groups these are Welch's two terms. Each is unbiased under equal variances within its side, as Bell
and McCaffrey's is, and has their degrees of freedom.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import zeta

from ..arrays import Booleans, Floats, Integers, by_group, ratio
from ..engine import Projection
from ..models import Design, Sample
from ..tolerances import FAINT, LEAST_ROOM, TINY
from .joint import whiteners

_NEGLIGIBLE = 1e-7  # of a contrast's largest loading: the rest is rounding
_BYSTANDER = 0.01  # of the typical squared loading on its side, below which a row says little of the contrast
_APART = 0.6  # the whole's degrees of freedom against those of independent sides; for pairs it is a half
_AMPLE_DF, _MOST_SOLVED = 30, 200  # past either, a side's law is not worth its eigenvalues
_LOG_POINTS, _DF_GRID = np.arange(-20.0, 40.0, 0.25), np.geomspace(0.05, 1000.0, 600)
_OF_INDEPENDENT = 0.2  # the least variance that clusters are believed to have, against independent rows
_IN_SPAN = 0.5  # the units' residuals have eigenvalues near 0 and 1


class Sides(NamedTuple):
    """One entry a response. The first four have a column for each side."""

    observed: Floats
    expected: Floats  # at a dispersion of 1
    by_rates: Floats  # for counts, what is added if the units' rates vary with a squared coefficient of 1
    df: Floats
    rest: Floats  # the dispersion among the rows that add next to nothing to either side; 0 without any


@dataclass(frozen=True, eq=False)
class Geometry:
    """One contrast under one or more sets of weights, each along the first axis.

    Rows are scaled by the root of their curvature, so that the estimate is the `loadings` times the rows.
    """

    sample: Sample
    basis: Floats  # orthonormal, shaped (sets, coefficients, rows)
    loadings: Floats
    shared: "Geometry | None" = None  # that under the sample's own weights, which says where the sides are

    @classmethod
    def of(cls, design: Design, projection: Projection, contrast: Floats) -> Self:
        """Under the sample's weights. `projection` is that on all the design's columns."""
        columns, basis = design.columns, projection.basis
        if design.intercept:  # so that a large mean costs no precision
            origin = np.r_[0.0, columns[1:, 0]]
            columns, contrast = columns - origin[:, None], contrast - contrast[0] * origin
        coordinates = (columns * projection.root_weights) @ basis.T
        sizes = np.maximum(np.linalg.norm(coordinates, axis=1), TINY)
        loadings = np.linalg.lstsq(coordinates / sizes[:, None], contrast / sizes)[0] @ basis
        loadings[np.abs(loadings) < _NEGLIGIBLE * np.abs(loadings).max()] = 0.0
        return cls(design.sample, basis[None], loadings[None])

    def reweighted(self, curvatures: Floats) -> tuple[Floats, Floats]:
        """What `under` needs, for each row of `curvatures`. Every contrast of the design shares it."""
        scaled = self.basis * np.sqrt(curvatures / self.sample.weights)[:, None]
        whiten = whiteners(scaled @ scaled.mT, FAINT)[0]
        return whiten, whiten @ scaled

    def under(self, whiten: Floats, basis: Floats) -> "Geometry":
        """The same contrast under other weights."""
        coordinates = whiten @ self.coordinates
        return Geometry(self.sample, basis, (coordinates[:, None] @ basis)[:, 0], self)

    @staticmethod
    def leading(geometries: list["Geometry"]) -> "Geometry":
        """One for several contrasts' `unit_residuals`: each cluster is as in that where it counts most."""
        first = geometries[0]
        if first.sample.clusters is None or len(geometries) == 1:
            return first
        masses = np.vstack([(own.shared or own).masses for own in geometries])
        chosen = (masses / masses.sum(axis=1, keepdims=True)).argmax(axis=0)[first.sample.clusters]
        loadings = np.sum([own.loadings * (chosen == j) for j, own in enumerate(geometries)], axis=0)
        return Geometry(first.sample, first.basis, loadings, first.shared)

    def influences(self, residuals: Floats) -> Floats:
        """Each unit's, enlarged so that its square is unbiased. `residuals` are scaled as the rows are."""
        if self.sample.clusters is None:
            return residuals * (self.loadings * self._enlargement)
        return self._by_unit(residuals * self.loadings) * self._enlargement

    def sides(self, residuals: Floats, influences: Floats, counts: Floats | None = None) -> Sides:
        """Where the sides are not `apart`, each gets half of the whole. `counts` are the expected ones."""
        shared, count = self.shared or self, len(residuals)
        members = shared.members if shared.apart else np.full(shared.members.shape, 0.5)
        observed, expected = np.square(influences) @ members.T, self.masses @ members.T
        if self.sample.clusters is not None:  # a few clusters' totals may tie, as in sparse counts
            by_row = ratio(np.square(residuals).sum(axis=1), np.count_nonzero(residuals, axis=1))
            lacking = _OF_INDEPENDENT * by_row - ratio(observed.sum(axis=1), expected.sum(axis=1))
            observed = observed + np.maximum(lacking, 0.0)[:, None] * expected
        df, whole = self._df
        if shared.apart:
            df = df * np.minimum(ratio(whole, satterthwaite(expected, df)), 1.0)[:, None]
        else:
            df = whole[:, None] / 2
        by_rates = 0.0 if counts is None else self._by_unit(self.loadings * np.sqrt(counts)) ** 2 @ members.T
        others = residuals[:, shared._bystanders]
        room = (1 - np.square(self.basis[..., shared._bystanders]).sum(axis=1)) * (others != 0)
        rest = ratio(np.square(others).sum(axis=1), room.sum(axis=1))
        return Sides._make(
            [observed, *(np.broadcast_to(own, (count, 2)) for own in (expected, by_rates, df)), rest]
        )

    def unit_residuals(self, residuals: Floats) -> Floats:
        """One for each unit, of about the same variance however much the unit counts in the estimate."""
        if self.sample.clusters is None:
            return residuals
        return ratio(self._by_unit(residuals * self.loadings), np.sqrt(self.masses))

    def residual_span(self) -> Floats:
        """Orthonormal rows that span the `unit_residuals`."""
        fitted, present = self.basis[0], np.ones(self.sample.n_units)
        if self.sample.clusters is not None:
            fitted, present = ratio(self._fitted[0], np.sqrt(self.masses)), 1.0 * (self.masses[0] > 0)
        sizes, axes = np.linalg.eigh(np.diag(present) - fitted.T @ fitted)
        return axes[:, sizes > _IN_SPAN].T

    @cached_property
    def coordinates(self) -> Floats:
        """The loadings in the basis, under the first set of weights."""
        return self.basis[0] @ self.loadings[0]

    @cached_property
    def masses(self) -> Floats:
        """Each unit's part of the estimate's variance, at a dispersion of 1."""
        return self._by_unit(np.square(self.loadings))

    @cached_property
    def members(self) -> Floats:
        """Which units are on each side, as two rows of 0 and 1."""
        sums, sizes = self._by_unit(self.loadings)[0], self._by_unit(np.abs(self.loadings))[0]
        lowers = sums < -_NEGLIGIBLE * sizes
        return np.array([~lowers, lowers], float)

    @cached_property
    def apart(self) -> bool:
        """Whether there are two sides, with residuals of their own."""
        df, whole = self._df
        expected = self.masses @ self.members.T
        return bool(df.min() > 0 and whole[0] > _APART * satterthwaite(expected, df)[0])

    def evenness(self, noise: Floats) -> Floats:
        """The share of each side's degrees of freedom that is left if the units' variances go as `noise`."""
        members = self.members if self.apart else np.ones_like(self.members)

        def concentration(parts: Floats) -> Floats:
            return ratio(members @ parts**2, (members @ parts) ** 2)

        [masses] = self.masses / self.masses.sum()
        return np.minimum(ratio(concentration(masses), concentration(masses * noise)), 1.0)

    def shortfall(self, noise: Floats) -> float:
        """What the sandwich must be multiplied by, at least 1, if the units' variances go as `noise`.

        Covariates spread a noisy unit's error over the others' residuals, where it counts for less.
        """
        by_row = noise if self.sample.clusters is None else noise[self.sample.clusters]
        basis, fitted, true = self.basis[0], self._fitted[0], self.masses[0] * noise
        returned = (fitted * ((basis * by_row) @ basis.T @ fitted - 2 * noise * fitted)).sum(axis=0)
        return max(float(true.sum() / ((true + returned) @ self._enlargement[0] ** 2)), 1.0)

    def lightness(self) -> Floats:
        """Each side's degrees of freedom by the spread of its logarithm, against Satterthwaite's.

        A sum of unequal squares is small less often than Satterthwaite's law says.
        """
        factors, sides = np.ones(2), self.members > 0 if self.apart else np.ones(self.members.shape, bool)
        for side, own in enumerate(sides):
            if self._df[1][0] < _AMPLE_DF and own.sum() <= _MOST_SOLVED:
                fitted, masses = (self._fitted * self._enlargement)[0][:, own], self.masses[0, own]
                covariance = np.diag(masses * self._enlargement[0, own] ** 2) - fitted.T @ fitted
                sizes = np.maximum(np.linalg.eigvalsh(covariance / masses.sum()), 0.0)
                factors[side] = _df_by_logarithm(sizes) * np.square(sizes).sum() / sizes.sum() ** 2
        return np.maximum(factors, 1.0)

    @cached_property
    def room(self) -> Floats:
        """The share of each unit's variance that the fit leaves in its residual: 1 - leverage, for a row."""
        fitted = self.basis if self.sample.clusters is None else self._fitted
        scale = np.ones(1) if self.sample.clusters is None else self.masses
        room = 1 - ratio(np.square(fitted).sum(axis=1), scale)
        return np.where(room > LEAST_ROOM, room, 0.0)

    @cached_property
    def _fitted(self) -> Floats:
        """The influences' covariance is the `masses` on the diagonal, less this matrix's cross-products."""
        return self._by_unit(self.basis * self.loadings[:, None])

    @cached_property
    def _enlargement(self) -> Floats:
        return np.sqrt(ratio(np.ones(1), self.room))

    @cached_property
    def _df(self) -> tuple[Floats, Floats]:
        """Of each side, and of their sum."""
        members = (self.shared or self).members
        total = np.maximum(self.masses.sum(axis=1, keepdims=True), TINY)  # keeps fourth powers in range
        masses, fitted = self.masses / total, self._fitted * (self._enlargement / np.sqrt(total))[:, None]
        diagonal = (masses**2 - np.square(fitted).sum(axis=1) ** 2) @ members.T
        grams = np.stack([(fitted * own) @ fitted.mT for own in members], axis=1)
        by_side = ratio((masses @ members.T) ** 2, diagonal + np.square(grams).sum(axis=(2, 3)))
        squares = diagonal.sum(axis=1) + np.square(grams.sum(axis=1)).sum(axis=(1, 2))
        return by_side, ratio(np.ones(len(squares)), squares)

    @cached_property
    def _bystanders(self) -> Booleans:
        if self.sample.clusters is not None:
            return np.zeros(len(self.sample), bool)
        masses = self.masses[0]
        typical = ratio(self.members @ masses**2, self.members @ masses) @ self.members
        return masses < _BYSTANDER * typical

    def _by_unit(self, values: Floats) -> Floats:
        if self.sample.clusters is None:
            return values
        members, bounds = (self.shared or self)._clusters
        return np.add.reduceat(values[..., members], bounds[:-1], axis=-1)

    @cached_property
    def _clusters(self) -> tuple[Integers, Integers]:
        assert self.sample.clusters is not None
        return by_group(self.sample.clusters)


def _df_by_logarithm(sizes: Floats) -> float:
    """Those of the chi-square law whose logarithm varies as does that of a sum of squares of these sizes.

    The sum's Laplace transform is the survival function of an exponential variable divided by it.
    """
    survival = np.exp(-np.log1p(2 * np.outer(np.exp(_LOG_POINTS), sizes)).sum(axis=1) / 2)
    density = -np.gradient(survival, _LOG_POINTS)
    step, weights = _LOG_POINTS[1] - _LOG_POINTS[0], density / density.sum()
    spread = weights @ (_LOG_POINTS - weights @ _LOG_POINTS) ** 2 - step**2 / 3 - np.pi**2 / 6
    return df_with_log_spread(spread)


def df_with_log_spread(spread: float) -> float:
    """The degrees of freedom of a chi-square variable whose logarithm has this variance, within limits."""
    return float(np.interp(-spread, -log_spread(_DF_GRID), _DF_GRID))


def log_spread(df: Floats) -> Floats:
    """The variance of the logarithm of a chi-square variable."""
    return zeta(2, df / 2)


def satterthwaite(parts: Floats, df: Floats) -> Floats:
    """The degrees of freedom of a sum of independent variances, which lie along the last axis."""
    shares = ratio(parts, parts.sum(axis=-1, keepdims=True))
    spread = ratio(np.square(shares), df).sum(axis=-1)
    return ratio(np.ones(spread.shape), spread)
