"""The sums of a score test: features less their covariates, against the null residuals, and in the tails."""

from typing import Any, NamedTuple

import numpy as np

from ..arrays import Floats, Integers, aligned_zeros, length_of, padded, ratio, read_only
from ..kernels.saddlepoint import saddlepoints
from ..kernels.score import Covariates, NullRows, correlate, residualise
from ..models import Design, Sample
from ..tolerances import ALIASED, LEAST_ROOM, TINY_ROOT
from .projection import Projection
from .ways import Way
from .within import Within

_LEAST_LIMIT = 1e-9  # a row that the covariates fit exactly may still hold so much of a residual, by rounding


class Residualiser:
    """Weighted least-squares residuals of length 1, each on its own complete rows. `room` is 1 - leverage."""

    def __init__(self, design: Design, weights: Floats) -> None:
        columns, sample, n = design.columns, design.sample, len(weights)
        strata: Integers = np.zeros(0, np.int64)
        leverage = np.zeros(n)
        if sample.family.conditional:  # its strata, which lie together, play the part of intercepts
            codes, strata = sample.stratum, sample.stratum_bounds
            leverage = weights / np.bincount(codes, weights)[codes]
            shifted = columns - columns[:, :1]
            columns = shifted - np.add.reduceat(shifted * leverage, strata[:-1], axis=1)[:, codes]
            columns = columns[columns**2 @ weights > ALIASED * (shifted**2 @ weights)]
        self.within, absorbed_rank = None, 0
        if sample.effects is not None:
            self.within = Within(sample.effects, weights[None])
            leverage = Way.of(sample.clustered_by(None)).absorbed(self.within)[0, 0] * sample.repeats
            columns, absorbed_rank = self.within.residuals(columns), int(self.within.ranks()[0])
        projection = Projection(columns, weights, design.intercept)
        self.rank = len(projection.basis) + absorbed_rank
        self._repeats, self._weights, self._level_leverage = sample.repeats, weights, leverage
        self.basis = projection.basis  # spans the weighted covariates; if conditional, within strata
        self.room = 1 - (leverage + projection.leverage) / sample.repeats  # by observation

        rows = aligned_zeros(2 + max(len(self.basis), 1), padded(n))
        rows[0, :n] = projection.root_weights
        rows[1, :n] = np.maximum(self.room - LEAST_ROOM, _LEAST_LIMIT) * sample.repeats
        rows[2 : 2 + len(self.basis), :n] = self.basis
        centred = bool(design.intercept or sample.family.conditional)
        self._covariates = Covariates(centred, strata, rows[0], rows[1], rows[2:], np.arange(len(rows) - 2))

    def __call__(self, features: Floats, dtype: Any = np.float32) -> Floats:
        """A row for each row of `features`: zeros where nothing of it is left to test."""
        return self.with_lengths(features, None, dtype)[0]

    def with_lengths(
        self, features: Floats, weights: Floats | None = None, dtype: Any = np.float32
    ) -> tuple[Floats, Floats]:
        """The same, with each residual's length before scaling. `weights` may give each feature its own."""
        k, length = self._covariates.basis.shape
        if self.within is not None:
            features = _within_effects(self.within, features, weights)
        buffers = aligned_zeros(4, length), np.zeros((2, k, k)), np.zeros((2, k))
        roots = np.zeros((0, 0)) if weights is None else np.sqrt(weights)
        out, lengths = np.empty(features.shape, dtype), np.empty(len(features))
        residualise(read_only(features), roots, self._covariates, *buffers, out, lengths)
        return out, lengths

    def beside(self, features: Floats, others: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """`with_lengths`, with each feature's row of `others` among its covariates; and the room left."""
        (units, lengths), (other, _) = (self.with_lengths(own, weights, float) for own in (features, others))
        units -= np.einsum("ji,ji->j", units, other)[:, None] * other
        basis = self.basis * np.sqrt(ratio(weights, self._weights))[:, None]
        leverage = np.einsum(
            "jki,jki->ji", np.linalg.pinv(basis @ basis.mT, ALIASED, hermitian=True) @ basis, basis
        )
        left, room = length_of(units), 1 - (self._level_leverage + leverage + other**2) / self._repeats
        units = ratio(units, (left * (left**2 > ALIASED))[:, None])
        units[(units**2 > np.maximum(room - LEAST_ROOM, _LEAST_LIMIT) * self._repeats).any(axis=1)] = 0.0
        return units.astype(np.float32), lengths * left, room


def _within_effects(shared: Within, features: Floats, weights: Floats | None) -> Floats:
    """Each feature less the effects, on its own rows and under any weights of its own. Gaps stay."""
    gaps = np.isnan(features)
    if weights is not None:
        found = Within(shared.effects, weights * ~gaps).residuals(np.nan_to_num(features))
    else:
        found, own = shared.residuals(np.nan_to_num(features)), np.flatnonzero(gaps.any(axis=1))
        if len(own):
            found[own] = _within_effects(shared, features[own], shared.weights)
    found[gaps] = np.nan
    return found


class Correlated(NamedTuple):
    """For each feature of length 1, with the null residuals at length 1."""

    slope: Floats  # of the residuals on the feature
    jackknifed: Floats  # its HC3 variance
    spread: Floats  # the sum of the feature's weighted squares
    concentration: Floats  # the sum of their squares
    reverse: Floats  # the sandwich of the reverse regression
    reverse_squares: Floats  # the sum of its squared terms


def correlated(units: Floats, sample: Sample, **null_rows: Floats) -> Correlated:
    """The sums of each of `units`, or NaN for a row of zeros. `null_rows` are those of `NullRows`."""
    clusters = read_only(() if sample.clusters is None else sample.clusters, np.int64)
    rows = NullRows(clusters, **{name: read_only(own, np.float32) for name, own in null_rows.items()})
    sums, buffers = np.empty((len(Correlated._fields), len(units))), np.empty((2, len(sample)), np.float32)
    correlate(units, rows, buffers[0], buffers[1, : sample.n_units], sums)
    return Correlated(*np.where(Correlated(*sums).concentration > 0, sums, np.nan))


class TwoSums(NamedTuple):
    """Shaped (problems, variables): the sums' coefficients, and the variables' means and numbers."""

    tested: Floats
    given: Floats
    means: Floats
    counts: Floats


def tilt_to(excess: Floats, sums: TwoSums, bernoulli: bool) -> tuple[Floats, Floats, Floats]:
    """Tilt each tested sum to `excess` above its mean, with the given one held at its own.

    Returns the deviance, the tilt, and Skovgaard's ratio of determinants, each kept above zero.
    """
    problems, found = np.empty((len(excess), len(sums), sums.tested.shape[1])), np.empty((3, len(excess)))
    for row, part in enumerate(sums):
        problems[:, row] = part
    saddlepoints(bernoulli, problems, excess, found)
    deviance, tilt, information = np.maximum(found, TINY_ROOT**2)
    return deviance, tilt, information
