"""Least-squares residuals on some fixed columns."""

import numpy as np

from ..arrays import Floats
from ..tolerances import FAINT, TINY

_PASSES, _WELL_CONDITIONED = 4, 1e-4  # a pass whose smallest eigenvalue is above this needs no other


class Projection:
    """Weighted least-squares residuals on some fixed columns, shaped (columns, rows)."""

    def __init__(self, columns: Floats, weights: Floats, intercept: bool) -> None:
        self.root_weights, self.intercept = np.sqrt(weights), intercept
        scaled = self._centre(columns)
        scaled[:intercept] = 1.0
        scaled *= self.root_weights
        scaled /= np.maximum(np.linalg.norm(scaled, axis=1, keepdims=True), TINY)
        # Each pass removes the last one's rounding. A faint direction takes an extra one to tell from none.
        for step in range(_PASSES):
            sizes, axes = np.linalg.eigh(scaled @ scaled.T)
            kept = sizes > (FAINT if step else -np.inf)
            scaled = (axes[:, kept] / np.sqrt(np.maximum(sizes[kept], FAINT))).T @ scaled
            if sizes.min(initial=1.0) > _WELL_CONDITIONED:
                break
        self.basis: Floats = scaled  # orthonormal rows that span the columns times the root weights

    @property
    def leverage(self) -> Floats:
        """Each row's leverage in the regression on the fixed columns."""
        return np.einsum("ji,ji->i", self.basis, self.basis)

    def residuals(self, values: Floats, aliased: float = FAINT**2) -> Floats:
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
        return values - (values[:, :1] if self.intercept else 0.0)
