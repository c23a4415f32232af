"""The statistic of the permutation test: a feature's partial correlation with the null residuals."""

import math

from ..arrays import Floats, Integers
from .cholesky import ALIASED, factorise, solve
from .columns import load_column
from .compile import kernel
from .vectors import combine, copy, dot, fill, project, weighted_gram


@kernel
def residualise(
    features: Floats,
    centred: bool,
    root_weights: Floats,
    room: Floats,
    basis: Floats,
    order: Integers,
    vectors: Floats,
    matrices: Floats,
    coefs: Floats,
    out: Floats,
) -> None:
    """Weight each feature, project out the orthonormal `basis` on its own rows, and scale it to length 1.

    Missing rows give 0. So does a whole feature that nothing is left of, or that one row determines:
    `room` is 1 less each row's leverage in the basis.
    """
    x, weight, fitted, k = vectors[0], vectors[1], vectors[2], len(basis)
    copy(weight, root_weights, len(weight))
    for feature in range(len(features)):
        gaps = load_column(features[feature], centred, x, weight, fitted)[2]
        before = 0.0
        for i in range(len(x)):
            x[i] *= weight[i]
            before += x[i] ** 2
        project(basis, x, 0, k, coefs[0])
        if gaps:
            for i in range(len(x)):
                fitted[i] = weight[i] > 0
            weighted_gram(basis, fitted, 0, k, matrices[0])
            fill(coefs[1], 1.0)
            factorise(matrices[0], coefs[1], k, 0.0, matrices[1])
            solve(matrices[1], k, coefs[0], coefs[0])
        combine(fitted, basis, order, coefs[0], k)
        for i in range(len(x)):
            x[i] = x[i] - fitted[i] if weight[i] > 0 else 0.0
        after, lone = dot(x, x, len(x)), 0
        for i in range(len(x)):
            lone += x[i] ** 2 > after * max(room[i] - 1e-6, 1e-9)
        scale = 1 / math.sqrt(after) if after > ALIASED * before and not lone else 0.0
        unit = out[feature]
        for i in range(len(unit)):
            unit[i] = x[i] * scale
        if gaps:
            copy(weight, root_weights, len(weight))


@kernel
def correlate(units: Floats, residuals: Floats, inflated: Floats, room: Floats, out: Floats) -> None:
    """Regress `residuals` on each of `units`, all of length 1.

    The rows of `out` get the slope, its HC3 variance, the variance of a sum of `inflated` with
    random signs, and sum unit^4. Then come the sandwich of the reverse regression, and the sum
    of its squared terms.
    """
    single = units.dtype.type
    for feature in range(len(units)):
        unit = units[feature]
        slope = jackknifed = flipped = fourth = reverse = reverse_squares = single(0)
        for i in range(len(unit)):
            slope += unit[i] * residuals[i]
        for i in range(len(unit)):
            share = unit[i] * unit[i]
            deleted = (residuals[i] - slope * unit[i]) / max(room[i] - share, single(1e-6))
            jackknifed += share * deleted * deleted
            flipped += share * inflated[i] * inflated[i]
            fourth += share * share
            term = (inflated[i] * (unit[i] - slope * residuals[i])) ** 2
            reverse += term
            reverse_squares += term * term
        out[0, feature], out[1, feature] = slope, jackknifed
        out[2, feature], out[3, feature] = flipped, fourth
        out[4, feature], out[5, feature] = reverse, reverse_squares
