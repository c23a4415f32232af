"""The rows that fixed effects fit perfectly in the limit, such as those of a firm with no events."""

import itertools

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..arrays import Booleans, Floats, Integers
from ..losses import Family
from ..models import Effects
from .within import Within

FAR = 40.0  # a predictor that stands for an infinite one


def outward(family: Family, y: Floats) -> Floats:
    """For each response, -1 or 1 if only an infinite predictor of that sign fits it, and otherwise 0."""
    sides = np.zeros(y.shape)
    for boundary, side in zip(family.boundaries, (-1, 1), strict=False):
        sides[y == boundary] = side
    return sides


def without_separated_rows(effects: Effects, sides: Floats, weights: Floats) -> Floats:
    """The weights, shaped (models, rows), with zeros where one factor or a pair separates the rows."""
    while sides.any():
        before = np.count_nonzero(weights)
        for side in np.unique(sides[sides != 0]):
            others = Within(effects, weights * (sides != side))
            weights = np.where(others.expand(1.0 * (others.totals == 0)) > 0, 0.0, weights)
        every, inner = Within(effects, weights), Within(effects, weights * (sides == 0))
        for pair in itertools.combinations(range(len(effects.factors)), 2):
            # Usually the rows that lie at no boundary link all that the rest do.
            for m in np.flatnonzero(inner.rank_of(*pair) < every.rank_of(*pair)):
                rows = np.flatnonzero(weights[m])
                weights[
                    m, rows[_one_way_links(effects.codes[rows][:, pair], sides[m, rows], effects.n_levels)]
                ] = 0.0
        if np.count_nonzero(weights) == before or (len(effects.factors) <= 2 and sides.max() < 1):
            break
    return weights


def _one_way_links(codes: Integers, sides: Floats, n_levels: int) -> Booleans:
    """The rows whose two levels' effects can part for ever.

    A row whose predictor may not rise links its first level to its second, and one that may not fall links
    them the other way. Only within a cycle of links are the effects held together.
    """
    links = np.vstack([codes[sides <= 0], codes[sides >= 0, ::-1]]).astype(np.int64)
    graph = sparse.csr_array((np.ones(len(links), bool), tuple(links.T)), (n_levels, n_levels))
    parts = connected_components(graph, connection="strong")[1]
    return parts[codes[:, 0]] != parts[codes[:, 1]]
