"""Features with a screen's covariates projected out."""

from typing import Any

import numpy as np

from ..arrays import Floats, aligned_zeros, padded, read_only
from ..data import Design
from ..engine.absorb import Projection
from ..kernels.permutation import residualise
from ..losses import Cox


class Residualiser:
    """Weighted least-squares residuals of length 1, each on its own complete rows.

    Attributes
    ----------
    basis
        Orthonormal rows that span the weighted covariates.
    room
        1 less each row's leverage among them.
    """

    def __init__(self, design: Design, weights: Floats) -> None:
        columns, self._centred, sample = design.columns, design.intercept, design.sample
        if isinstance(sample.family, Cox):  # its baseline hazards play the part of intercepts
            strata = np.zeros(len(sample), int) if sample.strata is None else sample.strata
            dummies = strata == np.arange(1, strata.max() + 1)[:, None]
            columns, self._centred = np.vstack([np.ones(len(sample)), dummies, columns]), True
        projection = Projection(columns, weights, self._centred)
        self.basis, self.room = projection.basis, 1 - projection.leverage
        self._padded = aligned_zeros(3 + len(self.basis), padded(len(sample)))
        self._padded[0, : len(sample)], self._padded[1, : len(sample)] = projection.root_weights, self.room
        self._padded[2:-1, : len(sample)] = self.basis

    def __call__(self, features: Floats, dtype: Any = np.float32) -> Floats:
        """A row for each row of `features`: zeros where nothing of it is left to test."""
        k = max(len(self.basis), 1)
        root_weights, room, basis = self._padded[0], self._padded[1], self._padded[2 : 2 + k]
        buffers = aligned_zeros(3, len(room)), np.zeros((2, k, k)), np.zeros((2, k))
        out = np.empty(features.shape, dtype)
        residualise(
            read_only(features), self._centred, root_weights, room, basis, np.arange(k), *buffers, out
        )
        return out
