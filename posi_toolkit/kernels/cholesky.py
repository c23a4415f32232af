"""Cholesky factors of small matrices that may be singular.

A column that earlier ones explain is aliased: its column of the factor is zero, and solves leave it
out. The factor's diagonal holds reciprocals, so zero there marks an aliased column.
"""

import math

from ..arrays import Floats
from ..tolerances import ALIASED
from .compile import routine
from .vectors import dot

_INDEFINITE = -1e-6  # a relative pivot below this is more than the rounding of a singular matrix


@routine
def factorise(matrix: Floats, reference: Floats, k: int, ridge: float, factor: Floats) -> int:
    """Factor the lower triangle of matrix + ridge diag(reference). Returns its rank, or -1 if indefinite."""
    rank, indefinite = 0, False
    for j in range(k):
        row = factor[j]
        for m in range(j):
            row[m] = (matrix[j, m] - dot(row, factor[m], m)) * factor[m, m]
        pivot = matrix[j, j] + ridge * reference[j] - dot(row, row, j)
        row[j] = 1 / math.sqrt(pivot) if pivot > ALIASED * reference[j] else 0.0
        rank += row[j] > 0
        indefinite |= pivot < _INDEFINITE * reference[j]
    return -1 if indefinite else rank


@routine
def solve_transposed(factor: Floats, k: int, vector: Floats) -> None:
    """vector <- L'^-1 vector."""
    for j in range(k - 1, -1, -1):
        value, row = vector[j] * factor[j, j], factor[j]
        for m in range(j):
            vector[m] -= value * row[m]
        vector[j] = value


@routine
def solve(factor: Floats, k: int, right: Floats, out: Floats) -> float:
    """out = A^-1 right. Returns right' A^-1 right."""
    for j in range(k):
        out[j] = (right[j] - dot(factor[j], out, j)) * factor[j, j]
    form = dot(out, out, k)
    solve_transposed(factor, k, out)
    return form


@routine
def null_vector(factor: Floats, k: int, aliased: int, out: Floats) -> None:
    """The combination of columns, ending at the `aliased` one, that vanishes."""
    for j in range(k):
        out[j] = -factor[aliased, j] if j < aliased else 0.0
    solve_transposed(factor, aliased, out)
    out[aliased] = 1.0
