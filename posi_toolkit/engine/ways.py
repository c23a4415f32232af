"""The units that the kernel sums over, and what deleting one does to absorbed effects."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import Booleans, Floats, Integers, ratio
from ..models import Sample, straddles
from ..tolerances import FAINT
from .within import Within
from .workspace import RowIndex, index_rows

_SLACK = 0.01  # a cluster that leaves less of what is known about a coefficient determines it


@dataclass(frozen=True, eq=False)
class Way:
    """A sample with one set of clusters, or with none.

    Deleting a cluster moves the effects of the levels that straddle it. The jackknife follows that exactly
    for the coarsest factor with such levels, cell by cell, and for any others by the rows' leverage.
    """

    sample: Sample
    index: RowIndex
    straddling: Booleans | None = None  # by level
    coarsest: int | None = None  # that factor
    cell_starts: Integers | None = None  # among the clusters' members, which are then sorted by its level
    subtracted: bool = False  # whether the clusters are the intersections of two sets, which need no draws

    @classmethod
    def of(cls, sample: Sample) -> Self:
        effects, clusters = sample.effects, sample.clusters
        if effects is None or clusters is None:
            return cls(sample, index_rows(sample))
        straddling = np.zeros(effects.n_levels, bool)
        for codes in effects.codes.T:
            own = straddles(codes, clusters)
            straddling[: len(own)] |= own
        crossed = np.flatnonzero(np.logical_or.reduceat(straddling, effects.bounds[:-1]))
        if not len(crossed):
            return cls(sample, index_rows(sample), straddling)
        coarsest = int(crossed[np.diff(effects.bounds)[crossed].argmin()])
        cells = clusters * effects.n_levels + effects.codes[:, coarsest]
        members = np.argsort(cells)
        index = None, (members, np.r_[0, np.cumsum(np.bincount(clusters))], _SLACK)
        return cls(sample, index, straddling, coarsest, np.flatnonzero(np.diff(cells[members], prepend=-1)))

    def absorbed(self, within: Within) -> Floats:
        """For each set of curvatures, the rows' leverage among the effects, and their cells' weights."""
        curvature, codes = within.weights, within.effects.codes
        found, each = np.zeros((len(curvature), 2, len(codes))), curvature / self.sample.repeats
        if self.subtracted:  # nor a jackknife
            return found
        room, inverse = np.ones(curvature.shape), ratio(np.ones(1), within.totals)
        for factor, levels in enumerate(codes.T):
            share = each * inverse.take(levels, axis=1)
            if self.straddling is not None:
                singleton = share > 1 - FAINT
                share *= singleton | (self.straddling[levels] & (factor != self.coarsest))
            room *= 1 - share  # exact for one factor, and for a balanced panel
        found[:, 0] = 1 - room
        if self.cell_starts is not None and self.index[1] is not None:
            members = self.index[1][0]
            last_rows = members[np.r_[self.cell_starts[1:], len(members)] - 1]
            totals = within.totals.take(codes[last_rows, self.coarsest], axis=1)
            outside = totals - np.add.reduceat(curvature.take(members, axis=1), self.cell_starts, axis=1)
            found[:, 1, last_rows] = ratio(np.ones(1), outside * (outside > FAINT * totals))
        return found


def ways_of(sample: Sample) -> list[Way]:
    """One way; or with two-way clusters, each set and then their intersections."""
    if sample.clusters is None or sample.second_clusters is None:
        return [Way.of(sample)]
    first, second = sample.clusters, sample.second_clusters
    both = np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]
    cells = sample.clustered_by(both)
    return [
        *(Way.of(sample.clustered_by(own)) for own in (first, second)),
        Way(cells, index_rows(cells), subtracted=True),
    ]
