"""Two-way clusters, from the fits under each set of clusters and under their intersections.

Cameron, Gelbach and Miller's V1 + V2 - V12 can be far too small, or negative. So a variance is the largest
of it, V1 and V2. The two sets of cluster sums, end to end, give the estimates' correlations.
"""

import numpy as np

from ..arrays import Floats, ratio
from ..tolerances import SPANNED
from .fits import Fits
from .status import Status


def combined(first: Fits, second: Fits, both: Fits) -> Fits:
    """The fits under two-way clusters. The jackknife also subtracts the plain V12, which is the smaller."""
    status = np.where(first.ok, second.status, first.status)
    total = np.where(status == Status.OK, first.hc0 + second.hc0, 0.0)
    shares = [np.sqrt(np.nan_to_num(ratio(own.hc0, total)), dtype=np.float32) for own in (first, second)]
    return first._replace(
        status=status,
        directions=np.hstack([first.directions * shares[0][:, None], second.directions * shares[1][:, None]]),
        hc0=_largest(first.hc0, second.hc0, both.hc0),
        hc3=_largest(first.hc3, second.hc3, both.hc0),
        effective_units=np.minimum(first.effective_units, second.effective_units),
        clusters=np.minimum(first.clusters, second.clusters),
    )


def _largest(first: Floats, second: Floats, both: Floats) -> Floats:
    return np.maximum(np.maximum(first, second), first + second - both)


def combined_covariance(first: Floats, second: Floats, both: Floats) -> Floats:
    """A matrix that gives every contrast at least that variance: V1 + V2, less what all three hold."""
    total = first + second
    known = np.flatnonzero(total.diagonal() > 0)
    scale = np.sqrt(total.diagonal()[known])
    sizes, axes = np.linalg.eigh(total[np.ix_(known, known)] / np.outer(scale, scale))
    whiten = np.zeros((np.count_nonzero(sizes > SPANNED), len(total)))
    whiten[:, known] = (axes[:, sizes > SPANNED] / np.sqrt(sizes[sizes > SPANNED])).T / scale
    shared = whiten @ both @ whiten.T
    for own in (first, second):
        excess, axes = np.linalg.eigh(shared - whiten @ own @ whiten.T)
        shared -= (axes * np.maximum(excess, 0.0)) @ axes.T
    return total - (back := total @ whiten.T) @ shared @ back.T
