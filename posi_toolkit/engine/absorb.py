"""Projecting forced, uncovered columns out of a linear problem, once for all its models."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Floats, Integers
from ..models import Design
from ..tolerances import FAINT
from .fitter import Absorbed, Fitter
from .projection import Projection
from .within import Within

_WORTH_ABSORBING = 6  # columns
_WIDE = 100  # levels, past which a factor that crosses the clusters is too slow to keep


def absorb(fitter: Fitter, columns: Sequence[int]) -> Fitter:
    """A linear fitter without the given columns, whose other coefficients and variances are unchanged."""
    fitter = absorb_effects(fitter)
    absorbed, sample = np.isin(np.arange(len(fitter.columns)), columns), fitter.sample
    projection = Projection(fitter.columns[absorbed], sample.weights, bool(fitter.intercept and absorbed[0]))
    rank = len(projection.basis) + (fitter.absorbed.rank if fitter.absorbed else 0)
    jackknife = _by_leverage(projection.leverage / sample.repeats)
    return _without(fitter, Absorbed(absorbed, projection, rank, jackknife, fitter.noise_floor))


def absorb_effects(fitter: Fitter) -> Fitter:
    """The same without any fixed effects that are held as codes."""
    if (effects := fitter.sample.effects) is None:
        return fitter
    within, none = Within(effects, fitter.sample.weights[None]), np.zeros(len(fitter.columns), bool)
    jackknife, rank = [way.absorbed(within) for way in fitter.ways], int(within.ranks()[0])
    return _without(fitter, Absorbed(none, within, rank, jackknife, fitter.noise_floor, fitter.ways))


def _without(fitter: Fitter, gone: Absorbed) -> Fitter:
    sample, remaining = fitter.sample, np.zeros(fitter.columns.shape)
    remaining[~gone.columns] = gone.projection.residuals(fitter.columns[~gone.columns])
    y = gone.projection.residuals((sample.y - sample.offset)[None], aliased=0.0)[0]
    reduced = replace(sample, y=y, offset=np.zeros(len(y)), effects=None)
    return replace(fitter, sample=reduced, columns=remaining, intercept=False, absorbed=gone)


def _by_leverage(leverage: Floats) -> list[Floats]:
    return [np.array([[leverage, np.zeros(len(leverage))]])]


def absorb_if_quicker(fitter: Fitter, design: Design, forced: Sequence[int], exactly: bool = False) -> Fitter:
    """Absorb any fixed effects, or else many forced, uncovered columns where the jackknife allows it.

    Deleting a cluster moves the other clusters' fixed effects unless those are nested in clusters. So
    with clusters only nested factors are absorbed, and very wide ones, whose leverage is then taken
    row by row, unless the result must be `exactly` that of the full model.
    """
    if fitter.linear and design.sample.effects is not None:
        return absorb_effects(fitter)
    needed = fitter.needed
    nuisance = [column for column in forced if not needed[column]]
    few = len(nuisance) < _WORTH_ABSORBING
    if not fitter.linear or few or (design.intercept and needed[0]) or design.sample.two_way:
        return fitter
    clusters = design.sample.clusters
    if clusters is None:
        return absorb(fitter, nuisance)
    factors = [term.columns for term in design.terms if term.categorical and {*term.columns} <= {*nuisance}]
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
    assert reduced.absorbed is not None and isinstance(reduced.absorbed.projection, Projection)
    total = reduced.absorbed.projection.leverage
    leverage = np.zeros(len(clusters))
    if wide:
        within = Projection(design.columns[constant + nested], design.sample.weights, design.intercept)
        leverage = (total - within.leverage if nested else total) / design.sample.repeats
    leverage[total > (1 - FAINT) * design.sample.repeats] = 1.0  # singletons
    return replace(reduced, absorbed=reduced.absorbed._replace(jackknife=_by_leverage(leverage)))


def _is_nested(design: Design, factor: Sequence[int], clusters: Integers) -> bool:
    """Whether the columns span every level of a factor, each of which lies within one cluster."""
    signatures = np.arange(1.0, len(factor) + 1) @ design.columns[list(factor)]  # one value a level
    levels, level = np.unique(signatures, return_inverse=True)
    level_in_cluster = np.unique(level * design.sample.n_units + clusters)
    return len(levels) == len(factor) + design.intercept and len(level_in_cluster) == len(levels)
