"""Projecting forced, uncovered columns out of a linear problem, once for all its models."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Floats, Integers
from ..data import Design
from .fitter import Fitter

_WORTH_ABSORBING = 6
_WIDE = 100
_FAINT = 1e-10


class Projection:
    """Weighted least-squares residuals on some fixed columns, shaped (columns, rows).

    Attributes
    ----------
    basis
        Orthonormal rows that span the columns times the root weights.
    """

    def __init__(self, columns: Floats, weights: Floats, intercept: bool) -> None:
        self.root_weights, self.intercept = np.sqrt(weights), intercept
        scaled = self._centre(columns)
        scaled[:intercept] = 1.0
        scaled *= self.root_weights
        scaled /= np.maximum(np.linalg.norm(scaled, axis=1, keepdims=True), 1e-300)
        # Each pass removes the last one's rounding. A faint direction takes an extra one to tell from none.
        for step in range(4):
            sizes, axes = np.linalg.eigh(scaled @ scaled.T)
            kept = sizes > (_FAINT if step else -np.inf)
            scaled = (axes[:, kept] / np.sqrt(np.maximum(sizes[kept], _FAINT))).T @ scaled
            if sizes.min(initial=1.0) > 1e-4:
                break
        self.basis: Floats = scaled

    @property
    def leverage(self) -> Floats:
        """Each row's leverage in the regression on the fixed columns."""
        return np.einsum("ji,ji->i", self.basis, self.basis)

    def residuals(self, values: Floats, aliased: float = _FAINT**2) -> Floats:
        """Each row of `values` less its fit; zeros where under `aliased` of its sum of squares is left."""
        values = self._centre(values)
        values *= self.root_weights
        before = np.einsum("ji,ji->j", values, values)
        values -= (values @ self.basis.T) @ self.basis
        values[np.einsum("ji,ji->j", values, values) <= aliased * before] = 0.0
        values /= self.root_weights
        return values

    def _centre(self, values: Floats) -> Floats:
        # Subtracting a column's own first value is exact, so that a constant leaves no rounding.
        return values - values[:, :1] * self.intercept


def absorb(fitter: Fitter, columns: Sequence[int]) -> tuple[Fitter, Projection]:
    """A linear fitter without the given columns, whose other coefficients and variances are unchanged."""
    sample = fitter.sample
    absorbed = np.isin(np.arange(len(fitter.columns)), columns)
    takes_intercept = bool(fitter.intercept and absorbed[0])
    projection = Projection(fitter.columns[absorbed], sample.weights, takes_intercept)
    remaining = np.zeros(fitter.columns.shape)
    remaining[~absorbed] = projection.residuals(fitter.columns[~absorbed])
    y = projection.residuals((sample.y - sample.offset)[None], aliased=0.0)[0]
    reduced = replace(
        fitter,
        sample=replace(sample, y=y, offset=np.zeros(len(y))),
        columns=remaining,
        intercept=False,
        absorbed=absorbed,
        absorbed_rank=len(projection.basis),
        absorbed_leverage=projection.leverage / sample.repeats,
        inherited_noise=fitter.noise_floor,
    )
    return reduced, projection


def absorb_if_quicker(
    fitter: Fitter, design: Design, forced: Sequence[int], exactly: bool = False
) -> tuple[Fitter, Projection | None]:
    """Absorb the forced, uncovered columns where there are many, and the jackknife allows it.

    Deleting a cluster moves the other clusters' fixed effects unless those are nested in clusters. So
    with clusters only nested factors are absorbed, and very wide ones, whose leverage is then taken
    row by row, unless the result must be `exactly` that of the full model.
    """
    nuisance = [column for column in forced if not fitter.covered[column]]
    if not fitter.linear or len(nuisance) < _WORTH_ABSORBING or (design.intercept and fitter.covered[0]):
        return fitter, None
    clusters = design.sample.clusters
    if clusters is None:
        return absorb(fitter, nuisance)
    factors = [term.columns for term in design.terms if term.categorical and term.columns[0] in nuisance]
    nested: list[int] = []
    wide: list[int] = []
    for factor in filter(None, [*factors, design.strata_columns]):
        if _is_nested(design, factor, clusters):
            nested += factor
        elif len(factor) > _WIDE and not exactly:
            wide += factor
    if not nested + wide:
        return fitter, None
    constant = [0] * design.intercept
    reduced, projection = absorb(fitter, constant + nested + wide)
    leverage = np.zeros(len(clusters))
    if wide:
        within = Projection(design.columns[constant + nested], design.sample.weights, design.intercept)
        leverage = (projection.leverage - within.leverage * bool(nested)) / design.sample.repeats
    leverage[projection.leverage > (1 - _FAINT) * design.sample.repeats] = 1.0  # singletons
    return replace(reduced, absorbed_leverage=leverage), projection


def _is_nested(design: Design, factor: Sequence[int], clusters: Integers) -> bool:
    """Whether the columns span every level of a factor, each of which lies within one cluster."""
    signatures = np.arange(1.0, len(factor) + 1) @ design.columns[list(factor)]  # one value a level
    levels, level = np.unique(signatures, return_inverse=True)
    level_in_cluster = np.unique(level * design.sample.n_units + clusters)
    return len(levels) == len(factor) + design.intercept and len(level_in_cluster) == len(levels)
