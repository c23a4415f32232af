"""Projecting forced, uncovered columns out of a linear problem, once for all its models."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Integers
from ..models import Design
from ..tolerances import FAINT
from .fitter import Absorbed, Fitter
from .projection import Projection

_WORTH_ABSORBING = 6  # columns
_WIDE = 100  # levels, past which a factor that crosses the clusters is too slow to keep


def absorb(fitter: Fitter, columns: Sequence[int]) -> Fitter:
    """A linear fitter without the given columns, whose other coefficients and variances are unchanged."""
    sample = fitter.sample
    absorbed = np.isin(np.arange(len(fitter.columns)), columns)
    takes_intercept = bool(fitter.intercept and absorbed[0])
    projection = Projection(fitter.columns[absorbed], sample.weights, takes_intercept)
    remaining = np.zeros(fitter.columns.shape)
    remaining[~absorbed] = projection.residuals(fitter.columns[~absorbed])
    y = projection.residuals((sample.y - sample.offset)[None], aliased=0.0)[0]
    gone = Absorbed(absorbed, projection, projection.leverage / sample.repeats, fitter.noise_floor)
    reduced = replace(sample, y=y, offset=np.zeros(len(y)))
    return replace(fitter, sample=reduced, columns=remaining, intercept=False, absorbed=gone)


def absorb_if_quicker(fitter: Fitter, design: Design, forced: Sequence[int], exactly: bool = False) -> Fitter:
    """Absorb the forced, uncovered columns where there are many, and the jackknife allows it.

    Deleting a cluster moves the other clusters' fixed effects unless those are nested in clusters. So
    with clusters only nested factors are absorbed, and very wide ones, whose leverage is then taken
    row by row, unless the result must be `exactly` that of the full model.
    """
    nuisance = [column for column in forced if not fitter.covered[column]]
    if not fitter.linear or len(nuisance) < _WORTH_ABSORBING or (design.intercept and fitter.covered[0]):
        return fitter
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
        return fitter
    constant = [0] if design.intercept else []
    reduced = absorb(fitter, constant + nested + wide)
    assert reduced.absorbed is not None
    total = reduced.absorbed.projection.leverage
    leverage = np.zeros(len(clusters))
    if wide:
        within = Projection(design.columns[constant + nested], design.sample.weights, design.intercept)
        leverage = (total - within.leverage if nested else total) / design.sample.repeats
    leverage[total > (1 - FAINT) * design.sample.repeats] = 1.0  # singletons
    return replace(reduced, absorbed=reduced.absorbed._replace(leverage=leverage))


def _is_nested(design: Design, factor: Sequence[int], clusters: Integers) -> bool:
    """Whether the columns span every level of a factor, each of which lies within one cluster."""
    signatures = np.arange(1.0, len(factor) + 1) @ design.columns[list(factor)]  # one value a level
    levels, level = np.unique(signatures, return_inverse=True)
    level_in_cluster = np.unique(level * design.sample.n_units + clusters)
    return len(levels) == len(factor) + design.intercept and len(level_in_cluster) == len(levels)
