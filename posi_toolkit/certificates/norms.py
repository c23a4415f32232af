"""Lengths and norms of stacks of vectors and matrices."""

import numpy as np

from ..arrays import Floats


def length_of(vectors: Floats) -> Floats:
    """Euclidean lengths along the last axis."""
    return np.sqrt(np.einsum("...j,...j->...", vectors, vectors))


def apply(matrices: Floats, vectors: Floats) -> Floats:
    """Each matrix times its vector."""
    return (matrices @ vectors[..., None])[..., 0]


def largest_eigenvalue(matrices: Floats) -> Floats:
    """Of each symmetric matrix; infinite for one that is not finite."""
    finite = np.asarray(np.isfinite(matrices).all(axis=(-2, -1)))
    found = np.linalg.eigvalsh(np.where(finite[..., None, None], matrices, 0.0))[..., -1]
    return np.where(finite, found, np.inf)


def operator_norm(matrices: Floats) -> Floats:
    """Each matrix's largest singular value."""
    return np.sqrt(largest_eigenvalue(matrices.mT @ matrices))
