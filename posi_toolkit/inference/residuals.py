"""Features with a screen's covariates projected out."""

from typing import Any

import numpy as np

from ..arrays import Floats, aligned_zeros, padded, read_only
from ..data import Design
from ..engine.absorb import Projection
from ..kernels.cholesky import ALIASED
from ..kernels.score import Covariates, residualise


class Residualiser:
    """Weighted least-squares residuals of length 1, each on its own complete rows.

    Attributes
    ----------
    basis
        Orthonormal rows that span the weighted covariates; for a conditional family, within its strata.
    room
        1 less each observation's leverage among the covariates and strata.
    """

    def __init__(self, design: Design, weights: Floats) -> None:
        columns, sample, n = design.columns, design.sample, len(weights)
        strata, leverage = np.zeros(0, np.int64), np.zeros(n)
        if sample.family.conditional:  # its strata, which lie together, play the part of intercepts
            codes = np.zeros(n, int) if sample.strata is None else sample.strata
            strata = np.r_[0, np.cumsum(np.bincount(codes))]
            leverage = weights / np.bincount(codes, weights)[codes]
            shifted = columns - columns[:, :1]
            columns = shifted - np.add.reduceat(shifted * leverage, strata[:-1], axis=1)[:, codes]
            columns = columns[columns**2 @ weights > ALIASED * (shifted**2 @ weights)]
        projection = Projection(columns, weights, design.intercept)
        self.basis = projection.basis
        self.room = 1 - (leverage + projection.leverage) / sample.repeats

        rows = aligned_zeros(2 + max(len(self.basis), 1), padded(n))
        rows[0, :n], rows[1, :n] = (
            projection.root_weights,
            np.maximum(self.room - 1e-6, 1e-9) * sample.repeats,
        )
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
        buffers = aligned_zeros(4, length), np.zeros((2, k, k)), np.zeros((2, k))
        roots = np.zeros((0, 0)) if weights is None else np.sqrt(weights)
        out, lengths = np.empty(features.shape, dtype), np.empty(len(features))
        residualise(read_only(features), roots, self._covariates, *buffers, out, lengths)
        return out, lengths
